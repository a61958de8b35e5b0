// Cases in which the obvious command would do harm, or would not work.
#include <sys/mount.h>

#include "common/os/memory_stats.h"
#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

class Remedy : public Scenario {
protected:
    std::string nodes_of(const std::string& cgroup) const {
        return read_file(cgroup_mount_ / cgroup / "cpuset.mems").value();
    }

    // A container whose CPU is on node 1, while it and its parent take memory only from node 0.
    // Yields the options that choose it.
    std::string run_container() {
        make_cgroup("system.slice", "0-2", "0");
        const std::string in_container = make_cgroup(scope_, "1", "0");
        start(in_container);
        start(in_container, "mib=32");
        return "--cgroup " + (cgroup_mount_ / scope_).string();
    }

    json start_container() { return first_finding("remote-memory", run_container()); }

    void expect_widening_to_cure(const json& finding) const {
        EXPECT_THAT(text_at(finding, "text"), HasSubstr("2 processes of docker:3f2a9c1b04de"));
        expect_cure(finding);
        EXPECT_EQ(nodes_of("system.slice"), "0-1\n");
        EXPECT_EQ(nodes_of(scope_), "0-1\n");
    }

    const std::string scope_ = "system.slice/docker-3f2a9c1b04de" + std::string(52, '0') + ".scope";
};

// A controller is in one version of cgroups at a time, and changes over once nothing uses it.
class RemedyOnV1 : public Remedy {
protected:
    void SetUp() override {
        Remedy::SetUp();
        if (IsSkipped()) return;
        cgroup_mount_ = scratch_ / "cpuset";
        std::filesystem::create_directory(cgroup_mount_);
        ASSERT_TRUE(eventually(
            [&] { return ::mount("cgroup", cgroup_mount_.c_str(), "cgroup", 0, "cpuset") == 0; }));
    }

    // The hierarchy outlives an unmount while a removed cgroup of it has not been freed yet.
    void TearDown() override {
        Remedy::TearDown();
        if (IsSkipped()) return;
        EXPECT_TRUE(eventually(
            [] { return run("grep -P '^cpuset\\t\\d+\\t1\\t' /proc/cgroups").status == 0; }));
        ::umount(cgroup_mount_.c_str());
        EXPECT_TRUE(eventually(
            [] { return read_file("/sys/fs/cgroup/cgroup.controllers")->starts_with("cpuset"); }));
    }
};

TEST_F(RemedyOnV1, a_cpuset_is_widened_from_its_parent_down) {
    expect_widening_to_cure(start_container());
}

TEST_F(Remedy, a_cpuset_is_widened_only_once_tmpfs_has_left_room_on_the_node) {
    constexpr uint64_t kLeft = 170 << 20;  // too little for both tables beside the kernel's reserve
    const os::NodeMemory memory = os::read_node_memory(os::Root(), NodeId{1});
    const std::string ballast = scratch_ / "ballast";
    must_run(fmt::format("numactl --membind=1 fallocate -l {} {}",
                         *memory.free + *memory.evictable - kLeft, ballast));
    // Where page cache takes up what is left, the node is rightly called full as well.
    json refusal;
    const json whole = report(run_container());
    for (const json& finding : whole.at("findings")) {
        if (finding.at("kind") == "remote-memory") refusal = finding;
    }
    EXPECT_EQ(text_at(refusal, "command"), "");
    EXPECT_THAT(text_at(refusal, "advice"), HasSubstr("node 1, which has no room"));

    std::filesystem::remove(ballast);
    expect_widening_to_cure(first_finding("remote-memory"));
}

// The neighbour names only node 1, and gets node 0 for as long as the parent lacks that.
TEST_F(Remedy, a_parent_is_not_widened_where_that_would_take_a_neighbours_node_away) {
    make_cgroup("system.slice/neighbour", "0", "1");
    const json finding = start_container();
    EXPECT_EQ(text_at(finding, "command"), "");
    EXPECT_THAT(text_at(finding, "advice"), HasSubstr("cpuset"));
}

TEST_F(Remedy, a_process_whose_main_thread_has_exited_is_reached_by_another) {
    start("numactl --physcpubind=0 --preferred=3", "leave=1");
    const json whole = report();
    EXPECT_EQ(whole["processes"][0]["policy"], "prefer:3");
    EXPECT_GE(whole["processes"][0]["residency"]["nodes"].back()["bytes"], 64 << 20);
    EXPECT_THAT(text_at(whole["findings"].at(0), "command"), HasSubstr("migratepages"));
    expect_cure(whole["findings"][0]);
}

TEST_F(Remedy, numactl_is_not_offered_against_a_mappings_own_policy) {
    start("numactl --physcpubind=0", "bind=3");
    const json finding = first_finding("slow-tier");
    EXPECT_THAT(text_at(finding, "advice"), HasSubstr("mbind"));
    EXPECT_THAT(text_at(finding, "advice"), testing::Not(HasSubstr("--preferred")));
    expect_cure(finding);
}

TEST_F(Remedy, threads_do_not_go_to_a_cpu_that_other_work_keeps_busy) {
    const pid_t pid = start("numactl --physcpubind=1 --membind=0");
    const Background other("taskset -c 0 busybox sh -c 'while :; do :; done'");
    const json finding = first_finding("remote-memory");
    EXPECT_EQ(text_at(finding, "command"), fmt::format("migratepages {} 0 1", pid));
    expect_cure(finding);
}

TEST_F(Remedy, the_file_of_an_ended_program_is_dropped_from_the_cache) {
    const std::string library = kLargeFileOnDisk;
    if (!std::filesystem::exists(library)) GTEST_SKIP() << "needs " << library;
    const std::string table = "mib=40 file=" + library;
    must_run(fmt::format("numactl --physcpubind=1 {} {} ms=0", workload_path("placement"), table));
    apply_command(first_finding("page-cache", fmt::format("-- taskset -c 0 {} {} ms=600",
                                                          workload_path("placement"), table)));
    start("numactl --cpunodebind=0 --preferred=0", table);
    expect_remote_share_to_have_fallen();
    workloads_.clear();
    must_run(fmt::format("dd if={} iflag=nocache count=0", library));
}

}  // namespace
}  // namespace numatop::test
