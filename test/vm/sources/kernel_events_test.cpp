// What needs a kernel of our own, whose settings a test may change.

#include <fcntl.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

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
    // An emulator has no wait to predict from, but the array is moved and timed all the same.
    EXPECT_THAT(ran.out,
                testing::ContainsRegex("timer +gain from moving B .*% +- +not measured here"));
}

TEST(FirstTouch, AHintingFaultFindsAPageThere) {
    const KernelSetting balancing("/proc/sys/kernel/numa_balancing", "1");
    SampleLog log({.fixed_rate_hz = 100, .collection = {.chains = Chains::none}});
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
    SampleLog log(
        {.fixed_rate_hz = 100, .collection = {.chains = Chains::none, .first_touch = false}});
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
        SampleLog log(
            {.cgroup = typed, .fixed_rate_hz = 200, .collection = {.chains = Chains::none}});
        EXPECT_TRUE(eventually([&] {
            return log.samples_of(SampleRole::timer, [](const perf::Sample&) { return true; })
                       .size() > 30;
        }));
        for (const auto& entry : log.entries)
            ASSERT_EQ(raw(entry.sample.pid), inside.pid()) << typed;
    }
}

// One busy process of root's and one of nobody's, and reports that nobody makes.
class TwoUsers : public testing::Test {
protected:
    static constexpr std::string_view kNobody =
        "setpriv --reuid 65534 --regid 65534 --clear-groups";
    static constexpr std::string_view kPerfmon = "--inh-caps +perfmon --ambient-caps +perfmon";

    void SetUp() override {
        ASSERT_EQ(roots_.read_line(), "ready");
        ASSERT_EQ(own_.read_line(), "ready");
    }

    // An emulated kernel takes seconds to list its symbols, so they are covered up.
    static Ran report(std::string_view capabilities, std::string_view options = "",
                      std::string_view hidepid = "off") {
        return run(
            fmt::format("unshare --mount sh -c 'mount -t proc -o hidepid={} proc /proc && "
                        "mount --bind /dev/null /proc/kallsyms && "
                        "exec {} {} {} report -t 0.3 -F 200 --no-chains --no-lines "
                        "--format json {}'",
                        hidepid, kNobody, capabilities, numatop_path(), options));
    }

    static nlohmann::json process_in(const nlohmann::json& report, const Background& wanted) {
        for (const auto& process : report["processes"]) {
            if (process["pid"] == wanted.pid()) return process;
        }
        return {{"samples", 0}};
    }

    static bool is_sampled(const nlohmann::json& report, const Background& wanted) {
        return process_in(report, wanted)["samples"] > 0;
    }

    // They share a CPU, and leave it to anything else.
    static constexpr std::string_view kBusy =
        "nice -n 19 taskset -c 1 sh -c 'echo ready; while :; do :; done'";
    Background roots_{std::string(kBusy)}, own_{fmt::format("{} {}", kNobody, kBusy)};
};

TEST_F(TwoUsers, EachParanoidLevelGivesWhatItAllowsAndNamesTheRemedy) {
    for (int level = -1; level <= 4; ++level) {
        const KernelSetting paranoid("/proc/sys/kernel/perf_event_paranoid", std::to_string(level));
        for (const std::string_view capabilities : {std::string_view(), kPerfmon}) {
            SCOPED_TRACE(fmt::format("level {} {}", level, capabilities));
            const Ran ran = report(capabilities);
            ASSERT_EQ(ran.status, 0) << ran.err;
            const auto result = nlohmann::json::parse(ran.out);
            const std::string notices = result["notices"].dump();
            // Past 2, Debian's kernel does not honour CAP_PERFMON.
            const bool anything = level <= 2;
            const bool everything = anything && (level <= 0 || !capabilities.empty());
            EXPECT_EQ(result["source"], anything ? "timer" : "none");
            EXPECT_EQ(is_sampled(result, own_), anything);
            EXPECT_EQ(is_sampled(result, roots_), everything);
            const auto says = [&](const std::string& text) {
                return notices.find(text) != std::string::npos;
            };
            EXPECT_EQ(says(fmt::format("perf_event_paranoid is {}", level)), !everything);
            EXPECT_EQ(says("grant CAP_PERFMON"), anything && !everything);
            EXPECT_EQ(says("in user mode"), level == 2 && !everything);
            EXPECT_EQ(says("lower it to 2"), !anything);
            EXPECT_GT(process_in(result, roots_).value("cpu_seconds", 0.0), 0);
        }
    }
}

TEST_F(TwoUsers, HidepidHidesOthersAndNothingElse) {
    const KernelSetting paranoid("/proc/sys/kernel/perf_event_paranoid", "2");
    for (const char* hidepid : {"noaccess", "invisible"}) {
        for (const std::string_view capabilities : {std::string_view(), kPerfmon}) {
            SCOPED_TRACE(fmt::format("hidepid={} {}", hidepid, capabilities));
            const Ran ran = report(capabilities, "", hidepid);
            ASSERT_EQ(ran.status, 0) << ran.err;
            const auto result = nlohmann::json::parse(ran.out);
            EXPECT_TRUE(is_sampled(result, own_));
            EXPECT_EQ(process_in(result, own_)["comm"], "sh");
            EXPECT_EQ(is_sampled(result, roots_), !capabilities.empty());
            EXPECT_THAT(result["notices"].dump(), HasSubstr("hidepid"));
        }
        const Ran named = report("", fmt::format("-p {}", roots_.pid()), hidepid);
        EXPECT_EQ(named.status, 1);
        EXPECT_THAT(named.err, HasSubstr(std::to_string(roots_.pid())));
    }
}

}  // namespace
}  // namespace numatop::test
