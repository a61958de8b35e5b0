// Each known way to misplace memory, on a real kernel. In the cxl layout CPUs 0 and 1 are on nodes
// 0 and 1, CPU 2 has no memory and is nearest to node 1, and node 3 has no CPU.
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <csignal>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/files.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kBalancing = "/proc/sys/kernel/numa_balancing";
constexpr const char* kZoneReclaim = "/proc/sys/vm/zone_reclaim_mode";

std::string must_run(const std::string& command) {
    const Ran ran = run(command);
    EXPECT_EQ(ran.status, 0) << command << "\n" << ran.out << ran.err;
    return ran.out;
}

std::string text_at(const json& finding, const char* key) {
    return finding.contains(key) && finding[key].is_string() ? finding[key].get<std::string>() : "";
}

uint64_t directly_reclaimed_pages() {
    const std::string text = read_file("/proc/vmstat").value();
    const std::string key = "pgsteal_direct ";
    return std::stoull(text.substr(text.find(key) + key.size()));
}

class Scenario : public testing::Test {
protected:
    void SetUp() override {
        // These tests change kernel settings and fill nodes.
        if (!std::filesystem::exists("/run/job/command")) GTEST_SKIP() << "needs test/vm/boot";
        for (const char* setting : {kBalancing, kZoneReclaim}) {
            settings_[setting] = read_file(setting).value();
            std::ofstream(setting) << 0;
        }
    }

    void TearDown() override {
        workloads_.clear();
        for (const auto& [setting, value] : settings_) std::ofstream(setting) << value;
    }

    // Each page that moves interrupts the CPUs that use it, which is very slow in an emulator.
    void with_workloads_paused(const std::function<void()>& action) const {
        for (const Background& workload : workloads_) ::kill(workload.pid(), SIGSTOP);
        action();
        for (const Background& workload : workloads_) ::kill(workload.pid(), SIGCONT);
    }

    // An emulator fills a table much sooner while its other CPUs are idle.
    pid_t start(const std::string& launcher, const std::string& settings = "") {
        with_workloads_paused([&] {
            Background& workload = workloads_.emplace_back(
                fmt::format("{} {} {}", launcher, workload_path("placement"), settings));
            EXPECT_EQ(workload.read_line(), "ready");
        });
        return workloads_.back().pid();
    }

    // Yields a launcher that starts programs in the new cgroup.
    static std::string make_cgroup(const std::string& path, int cpu, int node) {
        std::filesystem::path folder = "/sys/fs/cgroup";
        for (const auto& part : std::filesystem::path(path)) {
            std::ofstream(folder / "cgroup.subtree_control") << "+cpuset";
            std::filesystem::create_directory(folder /= part);
        }
        std::ofstream(folder / "cpuset.cpus") << cpu;
        std::ofstream(folder / "cpuset.mems") << node;
        // Joining moves the launcher's pages. A static one leaves the shared libraries alone.
        return fmt::format(R"(busybox sh -c 'echo $$ >{}/cgroup.procs && exec "$@"' -)",
                           folder.string());
    }

    std::string all_workloads() const {
        std::vector<pid_t> pids;
        for (const Background& workload : workloads_) pids.push_back(workload.pid());
        return fmt::format("-p {}", fmt::join(pids, ","));
    }

    std::string record(const std::string& name, const std::string& input, int seconds) const {
        must_run(fmt::format("{} {} record --force -F 499 -t {} -o {} {} {}", launcher_,
                             numatop_path(), seconds, scratch_ / name,
                             with_chains_ ? "" : "--no-chains",
                             input.empty() ? all_workloads() : input));
        return scratch_ / name;
    }

    json report(const std::string& input, int seconds) const {
        return json::parse(must_run(fmt::format("{} report --format json -i {}", numatop_path(),
                                                record("before", input, seconds))));
    }

    // On a crowded host the guest may hardly run during one recording, and the emulator may
    // run one of its CPUs at a sixth of the others' speed. So it gets a few tries.
    json first_finding(const std::string& kind, const std::string& input = "",
                       int shortest = 1) const {
        json whole;
        for (int tries = 0; tries < 5; ++tries) {
            whole = report(input, std::min(shortest << tries, 16));
            if (!whole["findings"].empty() && whole["findings"][0]["kind"] == kind) break;
        }
        json first = whole["findings"].empty() ? json::object() : whole["findings"][0];
        EXPECT_EQ(text_at(first, "kind"), kind) << whole["findings"].dump(1);
        return first;
    }

    void apply_command(const json& finding) const {
        EXPECT_NE(text_at(finding, "command"), "");
        with_workloads_paused([&] { must_run(text_at(finding, "command")); });
    }

    void expect_cure(const json& finding) const {
        apply_command(finding);
        expect_remote_share_to_have_fallen();
    }

    void expect_remote_share_to_have_fallen() const {
        json diff;
        for (const int seconds : {1, 4, 16}) {
            diff = json::parse(
                must_run(fmt::format("{} diff --format json {} {}", numatop_path(),
                                     scratch_ / "before", record("after", "", seconds))));
            if (diff["remote_share"]["exceeds_error"] == true) break;
        }
        EXPECT_EQ(diff["remote_share"]["exceeds_error"], true) << diff["remote_share"];
        EXPECT_LT(diff["remote_share"]["after"], 0.1) << diff["remote_share"];
        EXPECT_LT(diff["remote_share"]["change"], -0.2) << diff["remote_share"];
        for (const json& change : diff["findings"]) EXPECT_EQ(change["state"], "gone") << change;
    }

    // For a problem that is not one of remote accesses.
    void expect_gone_after_its_command(const json& finding) const {
        apply_command(finding);
        const json after = report("", 1);
        for (const json& other : after["findings"]) EXPECT_NE(other["kind"], finding["kind"]);
    }

    json healthy_report() const {
        json whole;
        for (const int seconds : {2, 8}) {
            whole = report("", seconds);
            if (whole["samples"] > 200) break;
        }
        EXPECT_GT(whole["samples"], 200);
        EXPECT_EQ(whole["findings"], json::array());
        return whole;
    }

    Scratch scratch_;
    std::string launcher_;      // of numatop record
    bool with_chains_ = false;  // they double the time that a recording takes here
    std::list<Background> workloads_;
    std::map<std::string, std::string> settings_;
};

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

TEST_F(Scenario, a_containers_cpuset_parts_its_cpus_from_its_memory) {
    const std::string scope = "system.slice/docker-3f2a9c1b04de" + std::string(52, '0') + ".scope";
    const std::string in_container = make_cgroup(scope, 1, 0);
    start(in_container);
    start(in_container);
    const json finding = first_finding("remote-memory", "--cgroup /" + scope);
    EXPECT_THAT(text_at(finding, "text"), HasSubstr("2 processes of docker:3f2a9c1b04de"));
    EXPECT_THAT(text_at(finding, "command"), HasSubstr("cpuset.mems"));
    expect_cure(finding);
}

TEST_F(Scenario, one_thread_fills_the_table_that_all_use) {
    with_chains_ = true;
    const json finding = first_finding(
        "first-touch",
        "-- " + workload_path("placement") + " mib=128 fill=0 use=0,1 parts=1 rounds=60", 16);
    EXPECT_THAT(text_at(finding, "text"), testing::ContainsRegex("fill_table.* placed on node 0"));
    EXPECT_THAT(finding.value("evidence", json()).dump(),
                testing::ContainsRegex("pages, in [^\"]*fill_table.* < "));
    // The change to the code that it advises.
    with_chains_ = false;
    start("", "mib=128 fill=0,1 use=0,1 parts=1");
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
    std::ofstream(kBalancing) << 1;
    start("", "mib=128 huge=0 fill=0,1 use=0,1");
    expect_gone_after_its_command(first_finding("autonuma-thrashing", "", 2));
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
    const pid_t pid = start(make_cgroup("kubepods/pod0b1c2d3e-aaaa-bbbb-cccc-0123456789ab", 1, 1) +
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
    EXPECT_GT(process["remote_share"], 0.4);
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
    start("numactl --physcpubind=0", "mib=600 rounds=0 linger=1");
    const uint64_t reclaimed_before = directly_reclaimed_pages();
    std::ofstream(kZoneReclaim) << 1;
    workloads_.emplace_back(
        "numactl --physcpubind=0 sh -c 'while :; do "
        "cat /usr/lib/x86_64-linux-gnu/*.so.* >/dev/null 2>&1; done'");
    EXPECT_TRUE(eventually([&] { return directly_reclaimed_pages() > reclaimed_before; },
                           std::chrono::seconds(120)));
    expect_gone_after_its_command(first_finding("zone-reclaim"));
}

}  // namespace
}  // namespace numatop::test
