// What decides when and whom to sample, apart from any kernel.

#include <gmock/gmock.h>

#include <filesystem>

#include "common/os/cgroup_directory.h"
#include "profile/source/cache_monitor.h"
#include "profile/source/live/fault_bursts.h"
#include "profile/source/live/sampling_rate.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

TEST(TimerPeriod, SeesEveryPhaseOfAMillisecondCycle) {
    std::minstd_rand random(1);
    for (const double hertz : {100, 250, 1000, 4000}) {
        for (int draw = 0; draw < 200; ++draw) {
            const int64_t period = live::choose_timer_period(hertz, random).count();
            int in_first_part = 0;
            for (int64_t tick = 0; tick < 2000; ++tick)
                in_first_part += tick * period % 1'000'000 < 290'000 ? 1 : 0;
            ASSERT_NEAR(in_first_part / 2000.0, 0.29, 0.06) << period;
        }
    }
}

// The share of one core that was used in the last of `seconds`.
double govern(live::RateGovernor& governor, int seconds, double busy_cpus, double sample_cost,
              double other_cost = 0) {
    double cost = 0;
    for (; seconds > 0; --seconds) {
        cost = governor.rate() * busy_cpus * sample_cost + other_cost;
        governor.observe({1, cost, busy_cpus});
    }
    return cost;
}

TEST(RateGovernor, SpendsItsBudgetAndNoMore) {
    for (const double cpus : {2, 64, 512}) {
        live::RateGovernor governor(Precision::normal, 512, true);
        EXPECT_LT(governor.rate(), 100);  // all 512 may be busy
        const double budget = 0.05 + 0.001 * cpus;
        EXPECT_THAT(govern(governor, 20, cpus, 40e-6, 0.01),
                    testing::AllOf(testing::Le(budget), testing::Ge(budget / 2)));
    }
}

TEST(RateGovernor, IgnoresOneOffWorkButFollowsLoadAtOnce) {
    live::RateGovernor governor(Precision::normal, 512, true);
    govern(governor, 10, 2, 10e-6);
    govern(governor, 4, 2, 10e-6, 1.0);
    EXPECT_EQ(governor.rate(), 1000);
    EXPECT_LT(govern(governor, 2, 512, 10e-6), 0.05 + 0.512);
}

TEST(Pace, HurriesAsMuchAsTheAgeOfMemoryNeeds) {
    using namespace std::chrono_literals;
    Time now{};
    live::Pace pace(true, now);
    EXPECT_EQ(pace.delay(), 0ms);
    const auto delay_after = [&](Time age, double cores) {
        for (int batch = 0; batch < 200; ++batch) {
            YoungMemory young;
            young.add(age, 0.1 * cores);
            pace.observe(young, now += 100ms);
        }
        return pace.delay();
    };
    EXPECT_EQ(delay_after(1s, 64), std::nullopt);
    EXPECT_EQ(delay_after(1ms, 0.01), std::nullopt);
    EXPECT_EQ(delay_after(100ms, 1), 64ms);
    EXPECT_EQ(delay_after(500us, 0.1), 0ms);
    EXPECT_EQ(delay_after(5ms, 1), 4ms);
}

TEST(RateGovernor, PrecisionSetsTheHighestRate) {
    EXPECT_EQ(live::RateGovernor(Precision::low, 2, true).rate(), 250);
    EXPECT_EQ(live::RateGovernor(Precision::normal, 2, true, true).rate(), 500);
    EXPECT_EQ(live::RateGovernor(Precision::high, 2, true).rate(), 4000);
}

TEST(FaultBursts, LastAsLongAsTheStormAndLeaveTheEventsOpen) {
    std::vector<double> weights;
    live::FaultBursts bursts(
        [&](double weight) {
            weights.push_back(weight);
            return weights.size() < 4 ? 1e9 : 0;
        },
        2);
    bursts.observe(20'000);
    EXPECT_FALSE(bursts.is_running());
    bursts.observe(1e9);
    ASSERT_TRUE(eventually([&] { return !bursts.is_running(); }));
    ASSERT_GE(weights.size(), 6);
    for (size_t at = 0; at + 1 < weights.size(); ++at) EXPECT_EQ(weights[at], at % 2 * 8);
    EXPECT_EQ(weights.back(), 1);
}

TEST(CgroupDirectory, IsFoundAsUsersTypeIt) {
    const Scratch files;
    files.write("proc/self/mountinfo",
                "1 0 0:1 / /cg/memory rw - cgroup cgroup rw,memory\n"
                "2 0 0:2 / /cg/unified rw - cgroup2 cgroup2 rw\n");
    files.write("cg/unified/system.slice/db.service/cgroup.procs", "7\n");
    files.write("cg/unified/system.slice/db.service/init/cgroup.procs", "8\n0\n");
    files.write("cg/unified/jobs/init/cgroup.procs", "");
    files.write("cg/memory/jobs/init/cgroup.procs", "9\n");
    files.write("cg/memory/system.slice/db.service/cgroup.procs", "7\n");
    const auto found = [&](const std::string& typed) {
        const auto directory = os::find_cgroup_directory(os::Root(files.path()), typed);
        return directory ? *directory : directory.error().message;
    };
    const std::string service = files / "cg/unified/system.slice/db.service";
    for (const std::string& typed :
         std::vector<std::string>{service, "system.slice/db.service", "/system.slice/db.service/",
                                  "0::/system.slice/db.service\r\n", "db.service"}) {
        EXPECT_EQ(found(typed), service) << typed;
    }
    EXPECT_EQ(found("4:memory:/system.slice/db.service"),
              files / "cg/memory/system.slice/db.service");
    EXPECT_EQ(found("/jobs/init"), files / "cg/memory/jobs/init");
    EXPECT_THAT(found("init"), testing::HasSubstr("several cgroups are named init"));
    EXPECT_THAT(found("web.service"), testing::HasSubstr("there is no cgroup web.service"));
    EXPECT_THAT(os::processes_in_cgroup(service), testing::ElementsAre(ProcessId{7}, ProcessId{8}));
}

class Resctrl : public testing::Test {
protected:
    Resctrl() {
        files.write("proc/7/task/7/comm", "");
        files.write("proc/7/task/9/comm", "");
        files.write("sys/fs/resctrl/info/L3_MON/num_rmids", "8\n");
        files.write("sys/fs/resctrl/tasks", "1\n");
        files.write("sys/fs/resctrl/gold/tasks", "7\n9\n");
        std::filesystem::create_directories(groups + "numatop-1");  // left by one that was killed
    }

    void count(const char* cache, const char* event, const char* text) {
        files.write(fmt::format("{}/mon_data/mon_L3_{}/{}", ours, cache, event), text);
    }

    Scratch files;
    os::Root root{files.path()};
    std::string groups = files / "sys/fs/resctrl/gold/mon_groups/";
    std::string ours = fmt::format("sys/fs/resctrl/gold/mon_groups/numatop-{}", ::getpid());
};

TEST_F(Resctrl, WatchesEveryThreadWithinItsControlGroupAndLeavesNothing) {
    {
        CacheMonitor monitor(root, {ProcessId{7}}, std::nullopt);
        EXPECT_EQ(files.read(ours + "/tasks"), "7\n9\n");
        for (const char* cache : {"00", "01"}) {
            for (const char* event : {"llc_occupancy", "mbm_total_bytes", "mbm_local_bytes"})
                count(cache, event, "100\n");
        }
        monitor.read();
        count("00", "mbm_total_bytes", "150\n");
        count("01", "mbm_local_bytes", "Unavailable\n");
        EXPECT_EQ(monitor.read(), (CacheUse{.process = {ProcessId{7}},
                                            .occupancy_bytes = 200,
                                            .total_bytes = 50,
                                            .local_bytes = 0}));
        // The kernel's own files vanish with the group.
        for (const char* name : {"/tasks", "/mon_data"})
            std::filesystem::remove_all(files / (ours + name));
    }
    EXPECT_TRUE(std::filesystem::is_empty(groups));
}

TEST_F(Resctrl, SumsTheGrowthOfTheCachesThatFollowTheGroup) {
    CacheMonitor monitor(root, {ProcessId{7}}, std::nullopt);
    const auto growth = [&](const char* first, const char* second) {
        count("00", "mbm_total_bytes", first);
        count("01", "mbm_total_bytes", second);
        return monitor.read().total_bytes;
    };
    growth("100\n", "Unavailable\n");
    EXPECT_EQ(growth("150\n", "Unavailable\n"), 50);
    EXPECT_EQ(growth("Unavailable\n", "7\n"), 7);
    EXPECT_EQ(growth("160\n", "9\n"), 12);
    EXPECT_EQ(growth("Unavailable\n", "Unavailable\n"), std::nullopt);
    EXPECT_EQ(growth("170\n", "Error\n"), std::nullopt);
    EXPECT_EQ(growth("180\n", "9\n"), std::nullopt);
    EXPECT_EQ(growth("181\n", "9\n"), 1);
    EXPECT_EQ(growth("1125899906842000\n", "9\n"), std::nullopt) << "a false overflow";
    EXPECT_EQ(growth("1125899906842064\n", "9\n"), 64);
}

TEST_F(Resctrl, TakesNoTaskFromAnotherMonitorAndMountsNothing) {
    files.write("sys/fs/resctrl/gold/mon_groups/pqos/tasks", "9\n");
    EXPECT_THAT(CacheMonitor(root, {ProcessId{7}}, std::nullopt).read().problem,
                testing::HasSubstr("another program"));
    EXPECT_FALSE(root.exists(ours));
    std::filesystem::remove_all(files / "sys/fs/resctrl/info");
    EXPECT_THAT(CacheMonitor(root, {ProcessId{7}}, ThreadId{7}).read().problem,
                testing::HasSubstr("not mounted"));
}

}  // namespace
}  // namespace numatop::test
