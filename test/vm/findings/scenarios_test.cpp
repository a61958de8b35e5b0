// Each known way to misplace memory, and healthy programs that look like them, on a real kernel.
#include <sched.h>

#include <thread>

#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

TEST_F(Scenario, memory_bound_to_the_wrong_node) {
    const pid_t pid = start("numactl --physcpubind=0 --membind=1");
    const json finding = first_finding("remote-memory");
    EXPECT_EQ(finding["pid"], pid);
    EXPECT_THAT(text_at(finding, "text"), HasSubstr("bind:1"));
    expect_cure(finding);
}

TEST_F(Scenario, each_thread_has_its_memory_on_the_other_node) {
    start("", "mib=128 fill=1,0 use=0,1 parts=1");
    expect_cure(first_finding("remote-memory"));
}

TEST_F(Scenario, one_thread_fills_the_table_that_all_use) {
    with_chains_ = true;
    // In huge pages it would take 32 faults, which may all fall between two samples.
    const json finding = first_finding_of_command(
        "first-touch", workload_path("placement") + " mib=64 huge=0 fill=0 use=0,1 parts=1", 2);
    EXPECT_THAT(text_at(finding, "text"), testing::ContainsRegex("fill_table.* placed on node 0"));
    EXPECT_THAT(finding.value("evidence", json()).dump(),
                testing::AllOf(HasSubstr("pages, in placement::fill_table"),
                               testing::Not(HasSubstr("std::thread"))));
    EXPECT_THAT(text_at(finding, "advice"), testing::StartsWith("In the code, at placement::fill"));
    EXPECT_THAT(text_at(finding, "command"), testing::AnyOf("", testing::StartsWith("taskset")))
        << "a restart needs arguments that we do not keep";
    // The change to the code that it advises.
    with_chains_ = false;
    start("", "mib=64 fill=0,1 use=0,1 parts=1");
    expect_remote_share_to_have_fallen();
}

TEST_F(Scenario, an_earlier_run_left_the_file_cached_on_another_node) {
    const std::string model = scratch_ / "model.bin";
    must_run("numactl --physcpubind=0 dd if=/dev/zero bs=1M count=64 of=" + model);
    start("numactl --physcpubind=1", "file=" + model);
    const json finding = first_finding("page-cache");
    EXPECT_THAT(text_at(finding, "text"), HasSubstr(model));
    expect_cure(finding);
}

TEST_F(Scenario, a_thread_keeps_moving_between_nodes) {
    const pid_t pid = start("numactl --physcpubind=0");
    std::jthread scheduler([pid](const std::stop_token& stop) {
        for (int turn = 0; !stop.stop_requested(); ++turn) {
            cpu_set_t cpus{};
            CPU_SET(turn % 2, &cpus);
            ::sched_setaffinity(pid, sizeof cpus, &cpus);
            std::this_thread::sleep_for(std::chrono::milliseconds(50));
        }
    });
    const json finding = first_finding("thread-migration");
    scheduler = {};
    must_run(fmt::format("taskset -cp 1 {}", pid));
    expect_cure(finding);
}

TEST_F(Scenario, hot_data_lies_on_the_slow_tier) {
    start("numactl --physcpubind=0 --preferred=3");
    expect_cure(first_finding("slow-tier"));
}

TEST_F(Scenario, two_nodes_write_one_counter) {
    start("", "mib=1 use=0,1 count=1");
    const json finding = first_finding("shared-line");
    EXPECT_THAT(text_at(finding, "text"), HasSubstr("requests_served"));
    EXPECT_THAT(finding.value("evidence", json()).dump(), HasSubstr("count_requests"));
}

TEST_F(Scenario, the_balancer_moves_pages_that_both_nodes_use) {
    std::ofstream(kBalancing) << 3;
    start("", "mib=128 huge=0 fill=0,1 use=0,1");
    wait_for_counter("numa_pages_migrated");
    awaited_migrations_ = 6000;  // they come in bursts, seconds apart
    const json finding = first_finding("autonuma-thrashing");
    awaited_migrations_ = 0;
    expect_gone_after_its_command(finding);
    EXPECT_EQ(read_file(kBalancing).value(), "2\n") << "promotion from slow tiers stays on";
}

TEST_F(Scenario, a_process_feeds_a_gpu_of_the_other_socket) {
    const pid_t pid = start("numactl --physcpubind=0");
    const std::string nodes = "class/kfd/kfd/topology/nodes/";
    const auto process = fmt::format("class/kfd/kfd/proc/{}/", pid);
    scratch_.write(nodes + "1/properties", "cpu_cores_count 1\n");
    scratch_.write(nodes + "2/properties", "simd_count 416\ngfx_target_version 90010\n");
    scratch_.write(nodes + "2/gpu_id", "77\n");
    scratch_.write(nodes + "2/io_links/0/properties", "node_to 1\n");
    scratch_.write(process + "vram_77", "1048576\n");
    scratch_.write(process + "queues/0/gpuid", "77\n");
    launcher_ = fmt::format(R"(unshare -m sh -c 'mount --bind {} /sys/class && exec "$@"' -)",
                            scratch_ / "class");
    const json finding = first_finding("far-gpu");
    EXPECT_THAT(text_at(finding, "text"), HasSubstr("on node 1, but has its threads and memory"));
    expect_gone_after_its_command(finding);
}

TEST_F(Scenario, a_well_placed_pod_with_cold_libraries_elsewhere_is_healthy) {
    const std::string library = scratch_ / "libstdc++.so.6";
    must_run("numactl --membind=0 cp /usr/lib/x86_64-linux-gnu/libstdc++.so.6 " + library);
    const pid_t pid =
        start(make_cgroup("kubepods/pod0b1c2d3e-aaaa-bbbb-cccc-0123456789ab", "1", "1") +
              " /usr/bin/env LD_LIBRARY_PATH=" + scratch_.path());
    EXPECT_THAT(read_file(fmt::format("/proc/{}/numa_maps", pid)).value(),
                testing::ContainsRegex("libstdc[^\n]* N0="));
    const json pod = healthy_report()["cgroups"][0];
    EXPECT_EQ(pod["name"], "k8s:pod-0b1c2d3e");
    EXPECT_EQ(pod["cpus"], json::array({1}));
    EXPECT_EQ(pod["memory_nodes"], json::array({1}));
}

TEST_F(Scenario, interleaved_cached_and_nearest_memory_are_healthy) {
    start("numactl --physcpubind=0 --interleave=0,1");
    start("numactl --physcpubind=1 --membind=0", "kib=16");
    start("numactl --physcpubind=2");
    healthy_report();
}

TEST_F(Scenario, a_process_too_large_to_walk_is_healthy_with_a_table_interleaved_by_mbind) {
    start("numactl --physcpubind=0", "huge=0 mib=32 interleave=1 mappings=8200");
    const json process = healthy_report()["processes"][0];
    EXPECT_GT(process["remote_share"].get<double>(), 0.4);
    EXPECT_EQ(process["policy"], "default");
    EXPECT_NE(process["regions"][0]["policy"], "interleave:0-1,3");
}

TEST_F(Scenario, threads_that_fill_their_own_parts_are_healthy_under_the_balancer) {
    std::ofstream(kBalancing) << 1;
    start("", "mib=128 fill=0,1 use=0,1 parts=1");
    // Half of its memory is on each node, and only the matrix shows that this is right.
    const json process = healthy_report()["processes"][0];
    std::map<std::pair<int, int>, int> accesses;
    for (const json& cell : process["matrix"]) {
        if (!cell["cpu_node"].is_number() || !cell["memory_node"].is_number()) continue;
        accesses[{cell["cpu_node"], cell["memory_node"]}] =
            cell["local"].get<int>() + cell["remote"].get<int>();
    }
    EXPECT_GT((accesses[{0, 0}]), (10 * accesses[{0, 1}]));
    EXPECT_GT((accesses[{1, 1}]), (10 * accesses[{1, 0}]));
}

// These two come last: they evict the programs, which the emulator must then read and translate
// again.

TEST_F(Scenario, one_node_is_full_while_another_is_free) {
    start("numactl --physcpubind=0", "mib=1100");
    EXPECT_THAT(text_at(first_finding("node-full"), "text"), HasSubstr("Node 0 is out of memory"));
}

TEST_F(Scenario, zone_reclaim_evicts_the_page_cache) {
    start("numactl --physcpubind=0", "mib=600 ms=0 linger=1");
    std::ofstream(kZoneReclaim) << 1;
    workloads_.emplace_back(
        "numactl --physcpubind=0 sh -c 'while :; do "
        "cat /usr/lib/x86_64-linux-gnu/*.so.* >/dev/null 2>&1; done'");
    wait_for_counter("pgsteal_direct");
    expect_gone_after_its_command(first_finding("zone-reclaim"));
}

}  // namespace
}  // namespace numatop::test
