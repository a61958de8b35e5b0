// The built program where the kernel refuses, limits or outruns it.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "common/base/files.h"
#include "common/os/process_status.h"
#include "test/support/scratch.h"
#include "test/system/sources/sampling_here.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr std::string_view kAsNobody = "setpriv --reuid 65534 --regid 65534 --clear-groups ";

std::string report_command(const std::string& arguments) {
    return numatop_path() + " report --format json " + arguments;
}

// Not one of our workloads, which may lie in a folder that only its owner can enter.
std::string burner() {
    return "awk 'BEGIN {for (i = 0; i < 1e7; ++i);}'";
}

// A filter binds only the thread that installs it, and its children.
Ran run_with_perf_denied(const std::string& command, uint32_t error) {
    Ran ran;
    std::thread([&] {
        sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        const sock_fprog filter{std::size(steps), steps};
        ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
        ran = run(command);
    }).join();
    return ran;
}

TEST(Limits, UnderSeccompCpuTimeRemainsAndTheRemedyIsNamed) {
    if (::prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "needs seccomp";
    const Background busy("sh -c 'while :; do :; done'");
    const std::string command = report_command(fmt::format("-t 0.5 -p {}", busy.pid()));
    for (const uint32_t error : {EPERM, ENOSYS}) {
        const Ran ran = run_with_perf_denied(command, error);
        ASSERT_EQ(ran.status, 0) << ran.err;
        const json report = json::parse(ran.out);
        EXPECT_EQ(report["source"], "none");
        EXPECT_THAT(report["notices"].dump(),
                    AllOf(HasSubstr(std::strerror(error)), HasSubstr("--cap-add PERFMON")));
        EXPECT_GT(report["processes"][0]["cpu_seconds"], 0);
        EXPECT_TRUE(report["processes"][0]["remote_share"].is_null());

        const Ran named = run_with_perf_denied(command + " --source timer", error);
        EXPECT_EQ(named.status, 1);
        EXPECT_THAT(named.err, HasSubstr("seccomp"));
    }
}

TEST(Limits, TooFewDescriptorsAreNamedWithTheRemedy) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    const Ran ran = run("ulimit -n 16; " + numatop_path() + " report -t 0.1 --source timer");
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, HasSubstr("ulimit -Hn"));
}

TEST(Limits, APidNamespaceIsPointedOut) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    if (run("unshare --pid --fork --mount-proc true").status != 0)
        GTEST_SKIP() << "needs a pid namespace";
    const Ran ran =
        run("unshare --pid --fork --mount-proc " + numatop_path() + " report -t 0.2 --format json");
    EXPECT_THAT(ran.out, HasSubstr("outside this pid namespace"));
    const auto report = nlohmann::json::parse(ran.out);
    for (const auto& process : report.at("processes")) EXPECT_EQ(process.at("pid"), 1);
}

class PlainUser : public testing::Test {
protected:
    void SetUp() override {
        SKIP_UNLESS_SAMPLING_AS_ROOT();
        SKIP_WITHOUT_PROGRAM("setpriv");
        const Ran ran =
            run(fmt::format("{}{}", kAsNobody, report_command("--source timer -- true")));
        if (ran.status != 0) GTEST_SKIP() << "a plain user cannot sample here: " << ran.err;
    }

    // The target burns 0.4 s and ends, all while the monitor is stopped.
    json report_across_a_stop(const std::string& options) {
        const Scratch scratch;
        std::filesystem::permissions(scratch.path(), std::filesystem::perms::all);
        Background target(fmt::format("{}{} late-thread", kAsNobody, workload_path("lifecycle")));
        EXPECT_EQ(target.read_line(), "ready");
        Background monitor(
            std::string(kAsNobody) +
            report_command(fmt::format("--source timer --interval 0.1 -p {} {} -o {} -l 2 -f {}",
                                       target.pid(), options, scratch / "out", scratch / "log")));
        EXPECT_TRUE(eventually([&] { return scratch.read("log").find("interval of") != npos; }));
        ::kill(monitor.pid(), SIGSTOP);
        EXPECT_TRUE(eventually([&] {
            const std::string stat = read_file(fmt::format("/proc/{}/stat", monitor.pid())).value();
            return stat.find(") T ") != npos;
        }));
        ::kill(target.pid(), SIGUSR1);
        target.wait();
        ::kill(monitor.pid(), SIGCONT);
        EXPECT_EQ(monitor.wait(), 0);
        return json::parse(scratch.read("out"));
    }

    static constexpr size_t npos = std::string::npos;
};

// A busy hypervisor takes some of the 0.4 s away.
constexpr double kLeastSeconds = 0.15, kMostSeconds = 0.45;

TEST_F(PlainUser, AStopThatTheRingsOutlastChangesNoFigure) {
    const json report = report_across_a_stop("-F 300 --no-chains");
    EXPECT_EQ(report["lost"], 0);
    EXPECT_GT(report["seconds"], 0.4);
    EXPECT_GT(report["processes"][0]["cpu_seconds"], kLeastSeconds);
    EXPECT_LT(report["processes"][0]["cpu_seconds"], kMostSeconds);
}

TEST_F(PlainUser, AnOverflowIsCountedThoughNoRecordFollowsIt) {
    if (run("uname -r | grep '^[0-5][.]'").status == 0) GTEST_SKIP() << "needs Linux 6.0";
    const json report = report_across_a_stop("-F 4000");
    const double kept = report["samples"], lost = report["lost"];
    EXPECT_GT(lost, 0);
    EXPECT_TRUE(report["processes"][0]["cpu_seconds"].is_null());
    // Each of a PMU's counters adds its own samples.
    const double events = report["processes"][0]["cycles"].is_null() ? 1 : 2;
    EXPECT_GT(kept + lost, 4000 * kLeastSeconds);
    EXPECT_LT(kept + lost, 4000 * kMostSeconds * events + 100);
}

TEST_F(PlainUser, TimeInTheKernelCountsAsCpuTime) {
    const Background copier(std::string(kAsNobody) + "dd if=/dev/zero of=/dev/null bs=256K");
    const auto kernels_account = [&] {
        return os::read_process_stat(os::Root(), ProcessId{copier.pid()})->cpu_seconds;
    };
    ASSERT_TRUE(eventually([&] { return kernels_account() > 0.05; }));
    const double before = kernels_account();
    const Ran ran =
        run(std::string(kAsNobody) + report_command(fmt::format("-t 1 -p {}", copier.pid())));
    const double used = kernels_account() - before;
    EXPECT_GT(json::parse(ran.out)["processes"][0]["cpu_seconds"], 0.4 * used) << ran.err;
}

TEST_F(PlainUser, RingsFitInNoLockedMemoryOfTheirOwn) {
    const Ran ran = run(fmt::format("ulimit -l 0; {}{}", kAsNobody,
                                    report_command("--source timer -- " + burner())));
    ASSERT_EQ(ran.status, 0) << ran.err;
    EXPECT_GT(json::parse(ran.out)["processes"][0]["samples"], 0);
}

TEST(Limits, TooLittleAddressSpaceIsAnErrorAndNoCrash) {
#ifdef NUMATOP_SANITIZED
    GTEST_SKIP() << "a sanitizer needs terabytes of address space";
#endif
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    const Background busy("sh -c 'while :; do :; done'");
    for (const int mib : {24, 32, 40, 48, 64, 96, 1024}) {
        const Ran ran = run(
            fmt::format("ulimit -v {}; {}", mib << 10, report_command("--source timer -t 0.1")));
        if (ran.status == 127) continue;  // the loader has no room
        if (ran.status == 0 || mib == 1024) {
            EXPECT_EQ(json::parse(ran.out)["source"], "timer") << mib;
        } else {
            EXPECT_EQ(ran.status, 1) << mib << ": " << ran.err;
            EXPECT_THAT(ran.err, HasSubstr("memory")) << mib;
        }
    }
}

TEST(Limits, WithoutRoomForAThreadARecordingIsReadAndOtherWorkSaysWhy) {
#ifdef NUMATOP_SANITIZED
    GTEST_SKIP() << "a sanitizer needs terabytes of address space";
#endif
    const Scratch scratch;
    const std::string data = scratch / "perf.data", recording = scratch / "run";
    ASSERT_EQ(run(fmt::format("{0} loads 0.1 >{1} && {2} record -i {1} -o {3}",
                              workload_path("server_stream"), data, numatop_path(), recording))
                  .status,
              0);
    const auto with_room_for = [](int threads, const std::string& arguments) {
        return run(fmt::format("ulimit -s 2000000; ulimit -v {}; {} {}",
                               1'000'000 + threads * 2'000'000, numatop_path(), arguments));
    };
    EXPECT_THAT(with_room_for(0, "report -i " + recording).out, HasSubstr("51200 samples"));
    const Ran ran = with_room_for(1, "-d - -i " + data);
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, HasSubstr("cannot start a thread"));
}

TEST(NarrowTarget, HasDataAddressesAndWholeChains) {
    SKIP_UNLESS_SAMPLING_AS_ROOT();
    const Scratch scratch;
    const std::string program = scratch / "narrow", source = scratch.write("narrow.c", R"(
        #include <time.h>
        enum { kCount = 1 << 23 };
        unsigned table[kCount];
        __attribute__((noipa)) unsigned chase(unsigned at) {
            for (int i = 0; i < 100000; ++i) at = table[at];
            return at;
        }
        __attribute__((noipa)) unsigned work(void) {
            unsigned at = 0;
            for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) at = chase(at);
            return at;
        }
        int main(void) {
            for (unsigned i = 0; i < kCount; ++i) table[i] = (i * 1664525 + 1013904223) % kCount;
            return work() == kCount;
        })");
    if (run(fmt::format("gcc -m32 -O2 -fomit-frame-pointer {0} -o {1} && gcc -m32 -xc -o {1}0 - "
                        "<<<'int main(){{}}' && {1}0",
                        source, program))
            .status != 0) {
        GTEST_SKIP() << "needs to build and run 32-bit x86 programs";
    }
    const std::string recording = scratch / "recording";
    ASSERT_EQ(run(fmt::format("{} record --source timer -F 1000 -o {} -- {}", numatop_path(),
                              recording, program))
                  .status,
              0);
    const json process = json::parse(run(report_command("-i " + recording)).out)["processes"][0];
    const auto samples_named = [&](const char* list, std::string_view name) {
        double samples = 0;
        for (const json& entry : process[list]) {
            if (entry["name"].get<std::string>().starts_with(name))
                samples += entry["samples"].get<double>();
        }
        return samples;
    };
    const double in_chase = samples_named("functions", "chase");
    EXPECT_GT(in_chase, 100);
    EXPECT_GT(samples_named("regions", "table"), 0.9 * in_chase);
    EXPECT_THAT(run(numatop_path() + " report --format folded -i " + recording).out,
                testing::ContainsRegex("narrow;_start;[^ ]*;main;work;chase [0-9]{3}"));
}

}  // namespace
}  // namespace numatop::test
