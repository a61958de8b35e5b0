#include "test/unit/findings/findings_fixture.h"

namespace numatop {
namespace {

class Gains : public Findings {
protected:
    Gains() {
        snapshot().measurement.has_wait = true;
        set_remote_latency(200);
    }

    void set_remote_latency(double ns) {
        const NodeId zero{0}, one{1};
        machine().latencies = {
            {zero, zero, 100}, {zero, one, ns}, {one, zero, ns}, {one, one, 100}};
    }

    void spend(Wait wait, uint64_t samples, int cpu_node, int memory_node) {
        access({samples, cpu_node, memory_node}).key.wait = wait;
    }

    Gain gain(const std::string& kind = "remote-memory") const { return only(kind).gain.value(); }
};

TEST_F(Gains, a_pointer_chase_at_twice_the_latency_gains_half) {
    program();
    spend(Wait::waiting, 980, 0, 1);
    spend(Wait::computing, 20, 0, 1);
    EXPECT_NEAR(gain().value, 0.49, 1e-9);
    EXPECT_TRUE(gain().low > 0.3 && gain().low < 0.46 && gain().high > 0.52 && gain().high < 0.65);
    EXPECT_NEAR(only("remote-memory").cost, 0.49, 1e-9);
    EXPECT_THAT(gain_sentence(only("remote-memory")),
                testing::ContainsRegex(R"(about 49% \(.. to ..\) less CPU time)"));

    const Gain measured = gain();
    for (NodeLatency& latency : machine().latencies)
        latency.origin = NodeLatency::Origin::distances;
    EXPECT_TRUE(gain().low < measured.low && gain().high > measured.high);
}

TEST_F(Gains, work_that_hardly_waits_raises_none_and_neither_do_equally_fast_nodes) {
    program();
    spend(Wait::waiting, 70, 0, 1);
    spend(Wait::computing, 930, 0, 1);
    EXPECT_THAT(kinds(), ElementsAre());
    spend(Wait::waiting, 900, 0, 1);
    EXPECT_THAT(kinds(), ElementsAre("remote-memory"));
    set_remote_latency(101);
    EXPECT_THAT(kinds(), ElementsAre());
    EXPECT_THAT(why_no_findings(build()), HasSubstr("equally fast"));
}

TEST_F(Gains, few_remote_accesses_matter_if_they_are_the_ones_that_wait) {
    program();
    spend(Wait::computing, 860, 0, 0);
    spend(Wait::waiting, 140, 0, 1);
    EXPECT_NEAR(gain().value, 0.07, 1e-9);
}

TEST_F(Gains, a_doubtful_stall_widens_the_range_and_saves_no_more_than_the_wait) {
    program();
    spend(Wait::waiting, 200, 0, 1);
    spend(Wait::doubtful, 800, 0, 1);
    EXPECT_NEAR(gain().value, 0.2, 1e-9);
    EXPECT_LT(gain().low, 0.1);
    EXPECT_GT(gain().high, 0.5);
}

TEST_F(Gains, threads_that_move_lose_the_memory_that_they_leave_behind) {
    program().allowed_cpus = {CpuId{0}, CpuId{2}};
    spend(Wait::waiting, 800, 0, 1);
    region("[heap]");
    spend(Wait::waiting, 200, 0, 0);
    EXPECT_EQ(only("remote-memory").command, "taskset -acp 2-3 10");
    EXPECT_NEAR(gain().value, 0.8 * 0.5 - 0.2, 1e-9);
}

TEST_F(Gains, a_doubtful_stall_grows_where_its_data_goes_farther) {
    program().allowed_cpus = {CpuId{0}, CpuId{2}};
    spend(Wait::waiting, 800, 0, 1);
    region("[heap]");
    spend(Wait::waiting, 100, 0, 0);
    spend(Wait::doubtful, 100, 0, 0);
    EXPECT_NEAR(gain().value, 0.8 * 0.5 - 0.2, 1e-9);
}

TEST_F(Gains, pages_that_move_are_lost_to_their_other_users) {
    machine().nodes[1].busy_seconds = 2;
    for (const int node : {0, 1}) {
        program(10 + node);
        region("/dev/shm/table", kGiB, RegionKind::posix_shared).backing = Backing{1, 7};
        spend(Wait::waiting, node == 0 ? 1000 : 200, node, 1);
    }
    EXPECT_EQ(only("first-touch").command, "migratepages 10 1 0");
    EXPECT_NEAR(gain("first-touch").value, 0.5 - 0.2, 1e-9);
    spend(Wait::waiting, 800, 1, 1);
    EXPECT_THAT(kinds(), ElementsAre());
    EXPECT_THAT(why_no_findings(build()), HasSubstr("50% of the CPU time waits for remote memory"));
}

TEST_F(Gains, first_touch_gains_only_where_each_node_has_a_part_of_its_own) {
    machine().nodes[0].busy_seconds = machine().nodes[1].busy_seconds = 1;
    Process& app = program();
    spend(Wait::waiting, 1000, 0, 0);
    thread(11, "worker");
    spend(Wait::waiting, 1000, 1, 0);
    EXPECT_EQ(gain("first-touch").low, 0) << "nothing tells whether the data can be split";
    app.regions[0].strip = {{0, NodeId{0}, 0, 1000}, {1, NodeId{1}, 0, 1000}};
    EXPECT_NEAR(gain("first-touch").value, 0.25, 1e-9);
    app.regions[0].strip = {{0, NodeId{0}, 0, 1000}, {0, NodeId{1}, 0, 1000}};
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST_F(Gains, findings_rank_by_seconds_saved) {
    program(10);
    spend(Wait::waiting, 100, 0, 1);
    program(20);
    spend(Wait::waiting, 300, 0, 1);
    spend(Wait::computing, 700, 0, 1);
    const auto findings = find_problems(build());
    ASSERT_EQ(findings.size(), 2);
    EXPECT_EQ(findings[0].process->pid, ProcessId{20});
    EXPECT_LT(findings[0].gain->value, findings[1].gain->value);
}

TEST_F(Gains, beside_a_hardware_source_the_clock_gives_the_wait) {
    snapshot().measurement.basis = Basis::sampled_loads;
    program();
    access({900, 0, 1}).sums.weight = 9e6;
    for (const auto& [wait, samples] : {std::pair(Wait::waiting, 200), {Wait::computing, 800}}) {
        TallyKey& key = access({static_cast<uint64_t>(samples), 0, 1}).key;
        key.event = Event::clock;
        key.wait = wait;
    }
    EXPECT_NEAR(gain().value, 0.1, 1e-9);
}

}  // namespace
}  // namespace numatop
