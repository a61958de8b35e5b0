#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/unit/findings/findings_fixture.h"

namespace numatop {
namespace {

using testing::Not;

class Remedies : public Findings {
protected:
    // It runs on node 0, and must stay there.
    Process& pinned_program(uint64_t bytes_on_node_1) {
        Process& app = misplaced_program();
        app.allowed_cpus = {CpuId{0}};
        app.residency = Residency{{{NodeId{1}, bytes_on_node_1}}};
        machine().nodes[1].busy_seconds = 2;
        return app;
    }

    void confine(std::vector<os::CpusetLevel> levels) {
        snapshot().cgroups = {{"/db", "db.service", {CpuId{0}}, {NodeId{1}}, std::move(levels)}};
        for (Process& process : snapshot().processes) process.cgroup = 0;
    }

    void lay_out(int nodes, int cpus_per_node) {
        static_cast<SnapshotBuilder&>(*this) = SnapshotBuilder(nodes, cpus_per_node);
    }

    Finding about_the_program() const {
        const auto findings = find_problems(build());
        const auto it = std::ranges::find_if(
            findings, [](auto& finding) { return finding.process.has_value(); });
        return it == findings.end() ? Finding{} : *it;
    }
    std::string command() const { return about_the_program().command; }
    std::string advice() const { return about_the_program().advice; }
};

TEST_F(Remedies, a_cpuset_keeps_its_nodes_and_those_that_it_has_gained_since) {
    const test::Scratch scratch;
    const std::string file = "it's $(a) \n`b`/cpuset.mems";
    for (const int pid : {10, 11, 12, 13}) {
        program(pid);
        access({20, 0, 1});  // too few for a finding of its own
    }
    confine({{scratch.write(file, "1,5\n"), {NodeId{1}}}});
    const Finding finding = only("remote-memory");
    EXPECT_EQ(finding.cgroup, 0);
    EXPECT_THAT(finding.text, HasSubstr("4 processes of db.service"));
    EXPECT_THAT(finding.text, HasSubstr("cpuset of db.service allows memory only on node 1"));
    EXPECT_EQ(test::run("migratepages() { echo $*; }; " + finding.command).out,
              "10 1 0\n11 1 0\n12 1 0\n13 1 0\n");
    EXPECT_EQ(scratch.read(file), "1,5,0-1\n");
}

TEST_F(Remedies, each_level_that_restricts_is_widened_and_none_is_narrowed_meanwhile) {
    pinned_program(kGiB);
    const std::vector both{NodeId{0}, NodeId{1}}, one{NodeId{1}}, zero{NodeId{0}};
    confine({{"", both}, {"/a", one}, {"/a/b", both}, {"/a/b/c", one}});
    EXPECT_THAT(command(), testing::StartsWith("for f in /a /a/b/c; do"));
    confine({{"", both}, {"/a", one}, {"/a/b", zero}});
    EXPECT_THAT(command(), testing::StartsWith("for f in /a/b /a; do"));
    confine({{"", one}, {"/a", one}});
    EXPECT_EQ(command(), "") << "the limit is set outside our cgroup namespace";
    confine({{"/a", one}});
    machine().nodes[0].memory.free = kGiB;
    EXPECT_EQ(command(), "");
    EXPECT_THAT(advice(), HasSubstr("no room"));
}

TEST_F(Remedies, page_cache_is_room_and_tmpfs_is_not) {
    pinned_program(2 * kGiB);
    os::NodeMemory& memory = machine().nodes[0].memory;
    memory = {.total = 16 * kGiB,
              .free = kGiB,
              .mapped = 0,
              .file_pages = 12 * kGiB,
              .shmem = 12 * kGiB,
              .evictable = 0};
    EXPECT_EQ(command(), "");
    memory.shmem = memory.evictable = std::nullopt;
    EXPECT_EQ(command(), "") << "a recording of version 1 does not tell which it is";
    memory.shmem = memory.mapped = memory.evictable = 6 * kGiB;
    EXPECT_EQ(command(), "migratepages 10 1 0");
}

TEST_F(Remedies, a_services_own_memory_adds_up_and_its_shared_memory_counts_once) {
    for (const int pid : {10, 11, 12}) {
        program(pid).residency = Residency{{{NodeId{1}, 3 * kGiB}}};
        Region& buffers = region("/dev/zero", 2 * kGiB, RegionKind::anonymous_shared);
        buffers.backing = Backing{1, 7};
        buffers.residency = Residency{{{NodeId{1}, 2 * kGiB}}};
        access({300, 0, 1});
    }
    machine().nodes[1].busy_seconds = 2;
    machine().nodes[0].memory.free = 6 * kGiB;
    EXPECT_THAT(command(), HasSubstr("migratepages"));
    machine().nodes[0].memory.free = 5 * kGiB;
    EXPECT_EQ(command(), "");
}

TEST_F(Remedies, memory_that_was_not_counted_is_not_taken_to_be_none) {
    pinned_program(0).residency.reset();
    region("[anon]", 12 * kGiB);
    access({90, 0, 1});
    EXPECT_THAT(advice(), HasSubstr("no room"));
}

TEST_F(Remedies, gigantic_pages_move_only_into_a_free_pool) {
    Process& app = pinned_program(2 * kGiB);
    app.regions[0].residency = app.residency;
    app.regions[0].page_bytes = 2 << 20;
    EXPECT_EQ(command(), "migratepages 10 1 0");
    app.regions[0].page_bytes = kGiB;
    machine().nodes[0].huge_page_pools = {{2 << 20, 4 * kGiB}, {kGiB, kGiB}};
    EXPECT_EQ(command(), "");
    EXPECT_THAT(advice(), HasSubstr("node0/hugepages"));
    machine().nodes[0].huge_page_pools = {{kGiB, 2 * kGiB}};
    machine().nodes[0].memory.free = kGiB;
    EXPECT_EQ(command(), "migratepages 10 1 0");
}

TEST_F(Remedies, a_mappings_own_policy_is_not_met_with_numactl) {
    Process& app = pinned_program(kGiB);
    app.regions[0].policy = "bind:1";
    EXPECT_THAT(advice(), HasSubstr("mbind"));
    EXPECT_THAT(advice(), Not(HasSubstr("--preferred")));
    app.exited = true;
    machine().nodes[1].busy_seconds = 0;
    EXPECT_THAT(advice(), HasSubstr("numactl --cpunodebind=1"));
    for (const int tid : {11, 12, 13}) {
        thread(tid, "worker");
        access({900, 1, 1});
    }
    access({900, 0, 1});
    EXPECT_THAT(advice(), HasSubstr("mbind"));
    EXPECT_THAT(advice(), Not(HasSubstr("--interleave")));
}

TEST_F(Remedies, an_ended_program_gets_advice_and_no_command) {
    misplaced_program().exited = true;
    EXPECT_EQ(command(), "");
    EXPECT_THAT(advice(), HasSubstr("numactl --cpunodebind=0 --preferred=0 before its command"));
    EXPECT_TRUE(about_the_program().needs_restart);
}

TEST_F(Remedies, a_live_thread_stands_for_a_process_whose_main_thread_has_exited) {
    pinned_program(kGiB).live_thread = ThreadId{11};
    EXPECT_EQ(command(), "migratepages 11 1 0");
}

TEST_F(Remedies, two_threads_are_not_squeezed_onto_one_cpu) {
    lay_out(2, 1);
    Process& stencil = program();
    access({560, 0, 0});  // each sleeps at barriers
    thread(11, "worker");
    access({440, 1, 0});
    EXPECT_EQ(command(), "");
    stencil.exited = true;
    EXPECT_THAT(advice(), Not(HasSubstr("--cpunodebind")));
}

TEST_F(Remedies, threads_that_were_seen_to_run_at_once_count_however_briefly) {
    lay_out(2, 1);
    Process& late = program();
    two_threads_use(0, 60);
    EXPECT_EQ(command(), "taskset -acp 0 10");
    late.runnable_threads = 2;
    EXPECT_EQ(command(), "");
}

TEST_F(Remedies, only_the_work_on_the_cpus_that_it_would_get_counts) {
    misplaced_program().cgroup = 0;
    snapshot().processes[0].allowed_cpus = {CpuId{0}, CpuId{2}};
    snapshot().cgroups = {{"/db", "db.service", {CpuId{0}, CpuId{2}}}};
    machine().nodes[1].busy_seconds = 0.88;
    machine().nodes[1].cpu_busy_seconds = {0, 0.88};
    EXPECT_EQ(command(), "taskset -acp 2 10");
    machine().nodes[1].cpu_busy_seconds = {0.88, 0};
    EXPECT_EQ(command(), "taskset -acp 0 10 && migratepages 10 1 0");
}

TEST_F(Remedies, memory_without_cpus_is_a_slow_tier_only_if_it_is_slower) {
    lay_out(3, 2);
    machine().topology.nodes[2].cpus.clear();
    machine().topology.nodes[0].distances = {10, 21, 13};
    program();
    access({900, 0, 2, {"main"}, Outcome::remote_cpuless});
    machine().nodes[0].speed = {110, 260'000, 4};
    const auto kinds_at = [&](os::NodeSpeed speed) {
        machine().nodes[2].speed = speed;
        return kinds();
    };
    EXPECT_THAT(kinds_at({130, 800'000, 22}), ElementsAre()) << "HBM, as Linux 6.1 files it";
    EXPECT_THAT(kinds_at({}), ElementsAre()) << "near, and nothing says that it is slower";
    EXPECT_THAT(kinds_at({400, 800'000}), ElementsAre("slow-tier"));
    EXPECT_THAT(kinds_at({250, 30'000}), ElementsAre("slow-tier"));
    EXPECT_THAT(kinds_at({.tier = 22}), ElementsAre("slow-tier"));
    machine().settings.numa_balancing = 1;
    EXPECT_THAT(about_the_program().evidence, Contains(HasSubstr("kernel.numa_balancing=3")));

    snapshot().processes.clear();
    program().allowed_cpus = {CpuId{0}, CpuId{2}};
    machine().nodes[0].busy_seconds = 0;
    access({900, 1, 2, {"main"}, Outcome::remote_cpuless});
    EXPECT_THAT(kinds_at({130, 800'000}), ElementsAre("remote-memory")) << "the other socket's HBM";
    EXPECT_EQ(command(), "taskset -acp 0-1 10");
}

}  // namespace
}  // namespace numatop
