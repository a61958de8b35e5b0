// What needs a kernel of our own, whose settings a test may change.

#include <fcntl.h>
#include <gmock/gmock.h>

#include "test/support/programs.h"
#include "test/support/sample_log.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

// Writes a file of the kernel, and puts back what it held.
class KernelSetting {
public:
    KernelSetting(std::string path, std::string_view value)
        : path_(std::move(path)), old_(read_file(path_).value()) {
        set(value);
    }
    ~KernelSetting() { set(old_); }

    void set(std::string_view value) const {
        const UniqueFd file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
        EXPECT_TRUE(write_all(file.get(), bytes_of(value))) << path_;
    }

private:
    std::string path_, old_;
};

constexpr const char* kSpin = "sh -c 'while :; do :; done'";

TEST(Selftest, FindsTheKnownRemoteShare) {
    const Ran ran = run("taskset -c 0 " + numatop_path() + " selftest -t 2");
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
    EXPECT_THAT(ran.out, HasSubstr("A on node 0 and B on node 1"));
    EXPECT_THAT(ran.out, testing::ContainsRegex("timer +remote share of cpu-time .* ok"));
}

TEST(FirstTouch, AHintingFaultFindsAPageThere) {
    const KernelSetting balancing("/proc/sys/kernel/numa_balancing", "1");
    SampleLog log({.fixed_rate_hz = 100, .chains = false});
    FreshPages pages(2000);
    const auto faults = [&](bool first) {
        return log
            .samples_of(SampleRole::page_fault,
                        [&](const perf::Sample& sample) {
                            return pages.faulted_in(sample) &&
                                   (sample.data_page_size == 0) == first;
                        })
            .size();
    };
    pages.touch();
    const size_t first_touches = faults(true);
    EXPECT_GT(first_touches, 0);
    // Balancing looks only at a task that has run for a while.
    const Time deadline = monotonic_now() + std::chrono::seconds(60);
    while (faults(false) == 0 && monotonic_now() < deadline) {
        for (int round = 0; round < 20; ++round) pages.touch();
    }
    EXPECT_GT(faults(false), 0);
    EXPECT_EQ(faults(true), first_touches);
}

TEST(Hotplug, ACpuIsSampledAgainOnceItIsBack) {
    SampleLog log({.fixed_rate_hz = 100, .chains = false, .first_touch = false});
    {
        const KernelSetting offline("/sys/devices/system/cpu/cpu1/online", "0");
    }
    const Background busy(std::string("taskset -c 1 ") + kSpin);
    EXPECT_TRUE(eventually([&] {
        return !log.samples_of(SampleRole::timer,
                               [&](const perf::Sample& sample) {
                                   return raw(sample.pid) == busy.pid() && sample.cpu == CpuId{1};
                               })
                    .empty();
    }));
}

TEST(Cgroup, OnlyItsMembersAreSampledOnEitherVersion) {
    // The kernel filters by the first, and knows nothing of the second.
    ASSERT_EQ(run("mkdir -p /sys/fs/cgroup/db.slice/db.service /run/v1 && "
                  "mount -t cgroup -o none,name=old cgroup /run/v1 && mkdir /run/v1/batch")
                  .status,
              0);
    const Background inside(kSpin), outside(kSpin);
    ASSERT_EQ(run(fmt::format("echo {} | tee /sys/fs/cgroup/db.slice/db.service/cgroup.procs "
                              "/run/v1/batch/cgroup.procs",
                              inside.pid()))
                  .status,
              0);
    for (const char* typed : {"db.slice", "/batch"}) {
        SampleLog log({.cgroup = typed, .fixed_rate_hz = 200, .chains = false});
        EXPECT_TRUE(eventually([&] {
            return log.samples_of(SampleRole::timer, [](const perf::Sample&) { return true; })
                       .size() > 30;
        }));
        for (const auto& entry : log.entries)
            ASSERT_EQ(raw(entry.sample.pid), inside.pid()) << typed;
    }
}

}  // namespace
}  // namespace numatop::test
