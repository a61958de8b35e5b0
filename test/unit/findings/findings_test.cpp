#include <random>

#include "profile/findings/shared_memory.h"
#include "test/unit/findings/findings_fixture.h"

namespace numatop {
namespace {

TEST_F(Findings, the_profiler_itself_raises_none) {
    Process& profiler = misplaced_program();
    EXPECT_THAT(kinds(), ElementsAre("remote-memory"));
    profiler.comm = "numatop";
    EXPECT_THAT(kinds(), testing::IsEmpty());
}

TEST_F(Findings, pinned_threads_get_their_memory_moved) {
    misplaced_program().allowed_cpus = {CpuId{0}};
    const Finding finding = only("remote-memory");
    EXPECT_EQ(finding.text, "Threads of app (10) run on node 0 but use memory on node 1.");
    EXPECT_EQ(finding.command, "migratepages 10 1 0");
    EXPECT_THAT(finding.evidence, Contains("100% paid in scan < main"));
    EXPECT_FALSE(finding.needs_restart);
    EXPECT_EQ(finding.gain, std::nullopt);
    EXPECT_THAT(gain_sentence(finding), HasSubstr("rests on the share"));
}

TEST_F(Findings, chains_leave_out_only_the_arguments_of_cpp_names) {
    program();
    access({900,
            0,
            1,
            {"Map<int>::find(int) const", "operator<(A, A)", "<T as Iterator>::next",
             "run (app.js:3)"}});
    EXPECT_THAT(only("remote-memory").evidence,
                Contains("100% paid in Map<int>::find < operator< < <T as Iterator>::next < "
                         "run (app.js:3)"));
}

TEST_F(Findings, chains_drop_the_frames_of_the_runtime) {
    program();
    access({900,
            0,
            1,
            {"scan", "void std::__invoke_impl<void, void (*)()>(void (*&&)())", "serve",
             "std::thread::_State_impl<T>::_M_run()", "main", "__libc_start_call_main", "_start"}});
    EXPECT_THAT(only("remote-memory").evidence, Contains("100% paid in scan < serve < main"));
}

TEST_F(Findings, a_placer_is_named_only_for_the_data_that_the_finding_is_about) {
    Process& app = program();
    app.regions[0].first_touches = {
        {stack({"sysmalloc"}), ThreadId{10}, NodeId{1}, NodeId{1}, 1, 1}};
    access({900, 0, 1});
    region("[heap]", 132 << 10).first_touches = {
        {stack({"sysmalloc", "_dl_init"}), ThreadId{10}, NodeId{1}, NodeId{1}, 30, 30}};
    access({40, 0, 1});
    EXPECT_THAT(only("remote-memory").evidence, testing::Not(Contains(HasSubstr("sysmalloc"))));
}

TEST_F(Findings, many_short_processes_of_one_program_make_one_finding) {
    const auto run = [&](int pid, uint64_t samples, int memory_node) {
        program(pid).exited = true;
        access({samples, 0, memory_node});
    };
    for (int pid = 100; pid < 300; ++pid) run(pid, 2, 1);
    EXPECT_THAT(only("remote-memory").text, HasSubstr("200 processes of app"));
    for (int pid = 300; pid < 305; ++pid) run(pid, 40, 1);
    program(305);  // the one that runs now
    access({2, 0, 1});
    EXPECT_THAT(only("remote-memory").text, HasSubstr("206 processes of app"));
    EXPECT_EQ(only("remote-memory").command, "");
    for (int pid = 1000; pid < 6000; ++pid) run(pid, 2, 0);
    EXPECT_THAT(kinds(), ElementsAre()) << "the unlucky few do not speak for the program";
}

TEST_F(Findings, files_that_are_read_are_dropped_or_joined_but_never_migrated) {
    for (const int pid : {10, 11}) {
        program(pid).allowed_cpus = {CpuId{0}};
        access({100, 0, 0});
        for (const uint64_t inode : {1, 2}) {
            Region& file = region(fmt::format("/db/{}", inode), 0, RegionKind::cached_file);
            file.backing = Backing{1, inode};
            file.evictable_path = file.name;
            access({250 - 50 * inode, 0, 1});
        }
    }
    EXPECT_EQ(only("page-cache").text,
              "2 files, such as /db/1, are cached on node 1, but used by 2 processes of app from "
              "node 0.");
    EXPECT_THAT(only("page-cache").command,
                testing::MatchesRegex("dd if=/db/1 [^&]*&& dd if=/db/2 [^&]*"));
    for (Process& process : snapshot().processes) {
        for (Region& file : process.regions) file.evictable_path.clear();  // as in tmpfs
    }
    EXPECT_EQ(only("page-cache").command,
              "for pid in 10 11; do taskset -acp 2-3 $pid; done && for pid in 10 11; do "
              "migratepages $pid 0 1; done");
    machine().nodes[1].busy_seconds = 2;
    EXPECT_EQ(only("page-cache").command, "");
}

TEST_F(Findings, a_file_that_was_closed_too_soon_to_be_named_is_still_page_cache) {
    const auto run = [&](int pid, const std::string& caller) {
        Process& dd = program(pid);
        dd.exited = true;
        region("[kernel buffer]", 0, RegionKind::kernel_buffer);
        access({40, 0, 1, {"copy_user", caller}});
    };
    run(10, "filemap_read");
    EXPECT_THAT(only("page-cache").text, HasSubstr("closed too soon to be named"));
    run(11, "read");
    program(12);  // it still runs
    Region& file = region("/data", 0, RegionKind::cached_file);
    file.backing = Backing{1, 2};
    file.evictable_path = file.name;
    access({30, 0, 1});
    EXPECT_THAT(only("page-cache").text,
                HasSubstr("/data is cached on node 1, but used by 3 processes"));
    EXPECT_THAT(only("page-cache").command, HasSubstr("dd if=/data "));
}

TEST_F(Findings, nothing_to_mend_is_said_only_where_enough_was_judged) {
    const auto verdict = [&] { return why_no_findings(build()); };
    program();
    EXPECT_EQ(verdict(), "None, but no memory access was measured.");
    access({30, 0, 0});
    EXPECT_THAT(verdict(), HasSubstr("too few"));
    access({2000, 0, 0});
    EXPECT_EQ(verdict(), "Nothing to mend was found.");
    process(20, "sqlite3");
    access({100, 0, 0});
    access({300, 0, -1}).key.mode = Mode::kernel;
    EXPECT_THAT(
        verdict(),
        HasSubstr("75% of the samples of sqlite3 could not be judged: they fell in the kernel"));
    snapshot().quality.lost = 5000;
    EXPECT_THAT(verdict(), HasSubstr("were lost"));
}

TEST_F(Findings, free_threads_go_to_their_memory_unless_its_cpus_are_busy) {
    misplaced_program().allowed_cpus = {CpuId{0}, CpuId{1}, CpuId{2}, CpuId{3}};
    EXPECT_EQ(only("remote-memory").command, "taskset -acp 2-3 10");
    machine().nodes[1].busy_seconds = 2;
    EXPECT_EQ(only("remote-memory").command, "taskset -acp 0-1 10 && migratepages 10 1 0");
    machine().nodes[0].memory.free = 0;
    const auto findings = find_problems(build());
    EXPECT_THAT(kinds(), ElementsAre("node-full", "remote-memory"));
    EXPECT_EQ(findings.at(1).command, "");
}

TEST_F(Findings, a_policy_is_named_and_outlasts_a_migration) {
    misplaced_program("bind:1");
    EXPECT_THAT(only("remote-memory").text, HasSubstr("policy is bind:1"));
    machine().nodes[1].busy_seconds = 2;
    EXPECT_THAT(only("remote-memory").advice, HasSubstr("numactl --cpunodebind=0 --preferred=0"));
}

TEST_F(Findings, crossed_threads_swap_nodes) {
    misplaced_program();
    thread(11, "worker");
    access({800, 1, 0});
    EXPECT_EQ(only("remote-memory").command, "taskset -cp 2-3 10 && taskset -cp 0-1 11");
}

TEST_F(Findings, one_thread_that_placed_data_for_all_is_named) {
    Process& app = program();
    app.regions[0].first_touches = {
        {stack({"fill", "main"}), ThreadId{10}, NodeId{0}, NodeId{0}, 16384, 100}};
    two_threads_use(0);
    EXPECT_THAT(only("first-touch").text, HasSubstr("which fill placed on node 0"));
    EXPECT_THAT(only("first-touch").evidence, Contains(HasSubstr("fill < main")));
    EXPECT_EQ(only("first-touch").command, "taskset -acp 0-1 10");

    two_threads_use(0);  // now it needs the CPUs of both nodes
    EXPECT_EQ(only("first-touch").command, "");
    EXPECT_TRUE(only("first-touch").needs_restart);

    app.regions[0].predates_attach = true;
    app.regions[0].first_touches[0].pages = 3;
    EXPECT_THAT(only("first-touch").evidence, Contains(HasSubstr("before numatop attached")));
}

TEST_F(Findings, a_fault_that_may_only_have_mapped_a_page_is_not_blamed) {
    for (const RegionKind kind : {RegionKind::file, RegionKind::sysv_shared}) {
        const int pid = 20 + raw(kind);
        program(pid);
        Region& mapped = region("/data", 64 << 20, kind);
        mapped.backing = Backing{1, raw(kind)};
        mapped.predates_attach = kind != RegionKind::file;
        mapped.first_touches = {{stack({"reader"}), ThreadId{pid}, NodeId{0}, NodeId{0}, 16384, 9}};
        two_threads_use(0);
    }
    EXPECT_THAT(kinds(), testing::UnorderedElementsAre("page-cache", "first-touch"));
    for (const Finding& finding : find_problems(build())) {
        EXPECT_THAT(finding.evidence, testing::Not(Contains(HasSubstr("reader"))));
    }

    snapshot().processes.erase(snapshot().processes.begin());
    snapshot().processes[0].regions[1].predates_attach = false;  // the object may still be older
    EXPECT_THAT(only("first-touch").text, HasSubstr("which lies on node 0"));
    EXPECT_THAT(only("first-touch").evidence, Contains(HasSubstr("any that were new, in reader")));
}

TEST_F(Findings, a_process_too_large_to_walk_is_judged_by_its_own_policy_and_its_strip) {
    Process& app = program();
    Region& table = app.regions[0];
    table.policy.clear();
    access({400, 0, 0});
    access({500, 0, 1});
    for (uint8_t slice = 0; slice < kStripSlices; ++slice) {
        table.strip.push_back({slice, NodeId(slice < kStripSlices / 2 ? 0 : 1), 8});
    }
    EXPECT_THAT(kinds(), ElementsAre("remote-memory"));  // half of it spilled over
    app.policy = "interleave:0-1";
    EXPECT_THAT(kinds(), ElementsAre());

    app.policy = "default";  // and the table is interleaved by mbind
    for (uint8_t slice = 0; slice < kStripSlices; ++slice) {
        table.strip.push_back({slice, NodeId(slice < kStripSlices / 2 ? 1 : 0), 4});
    }
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST_F(Findings, interleaving_does_not_excuse_a_file_that_was_cached_before) {
    program(10, "interleave:0-1");
    Region& model = region("/model.bin", kGiB, RegionKind::file);
    model.backing = Backing{1, 2};
    model.residency = Residency{{{NodeId{1}, kGiB}}};
    two_threads_use(1);
    EXPECT_THAT(kinds(), ElementsAre("page-cache"));
    model.residency = Residency{{{NodeId{0}, kGiB / 5}, {NodeId{1}, kGiB / 5 * 4}}};
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST_F(Findings, shared_memory_gives_one_answer_for_all_its_users) {
    for (int pid = 100; pid < 400; ++pid) {
        process(pid, "postgres");
        region("/dev/zero", kGiB, RegionKind::anonymous_shared).backing = Backing{1, 7};
        access({2, 1, 0});
        region("counter", 8, RegionKind::variable).backing = Backing{1, 8};
        access({1, 1, 1});
    }
    EXPECT_THAT(only("remote-memory").text, HasSubstr("300 processes of postgres"));
    const Snapshot built = build();
    const auto objects = shared_objects(built);
    ASSERT_EQ(objects.size(), 1);
    EXPECT_EQ(objects[0].users.size(), 300);
    EXPECT_EQ(objects[0].bytes, kGiB);
    EXPECT_EQ(objects[0].counts.remote, 600);
}

TEST_F(Findings, a_hot_file_is_named_and_evicted_before_a_new_run) {
    Process& app = program();
    region("/models/a b.bin", kGiB, RegionKind::file).backing = Backing{1, 2};
    access({900, 1, 0});
    EXPECT_THAT(only("page-cache").text, HasSubstr("/models/a b.bin (1G) is cached on node 0"));
    app.exited = true;
    app.allowed_cpus = {CpuId{2}};
    EXPECT_EQ(only("page-cache").command, "") << "it may be in tmpfs, or in a container";
    app.regions.back().evictable_path = "/models/a b.bin";
    EXPECT_EQ(only("page-cache").command,
              "dd if='/models/a b.bin' iflag=nocache,nofollow,nonblock count=0");
}

TEST_F(Findings, a_thread_that_keeps_moving_is_pinned) {
    Process& app = program();
    access({500, 0, 0});
    access({450, 1, 0});
    app.threads[0].node_changes = 20;
    EXPECT_EQ(only("thread-migration").command, "taskset -acp 0-1 10");
}

TEST_F(Findings, hot_data_leaves_a_slow_tier) {
    machine().topology.nodes[1].cpus.clear();
    program();
    access({300, 0, 1, {"main"}, Outcome::remote_cpuless});
    access({600, 0, 0});
    EXPECT_EQ(only("slow-tier").command, "migratepages 10 1 0");
}

TEST_F(Findings, a_contended_line_names_its_variable_and_writers) {
    Process& app = program();
    region("hits", 8, RegionKind::variable);
    two_threads_use(0);
    app.shared_lines = {{VirtualAddress{0x4040},
                         RegionIndex{1},
                         {{ThreadId{10}, NodeId{0}, stack({"count"}), 900, 0.9},
                          {ThreadId{11}, NodeId{1}, stack({"tick"}), 900, 0.9}}}};
    EXPECT_THAT(only("shared-line").text, HasSubstr("cache line of hits (0x4040)"));
    EXPECT_THAT(only("shared-line").evidence, Contains("thread 11 on node 1 writes hits in tick"));
}

TEST_F(Findings, a_line_of_shared_memory_is_known_by_its_offset_in_the_file) {
    for (const int node : {0, 1}) {
        Process& app = program(10 + node);
        // Each maps another part of the segment, and writes at offset 0x5040.
        Region& segment = region("/dev/shm/queue", 1 << 20, RegionKind::posix_shared);
        segment.backing = Backing{1, 2};
        segment.offset = FileOffset(node * 0x4000);
        const VirtualAddress line = segment.range.start + (0x5040 - raw(segment.offset));
        access({900, node, 0});
        app.shared_lines = {{line,
                             RegionIndex{1},
                             {{ThreadId(10 + node), NodeId(node), stack({"push"}), 900, 0.9}}}};
    }
    EXPECT_THAT(kinds(), Contains("shared-line"));
}

TEST_F(Findings, the_balancer_thrashes_only_where_pages_have_no_right_node) {
    machine().settings.numa_balancing = 1;
    machine().counters = {.hint_faults = 40000, .hint_faults_local = 20000, .pages_migrated = 9000};
    program();
    access({900, 0, 0});
    EXPECT_THAT(kinds(), ElementsAre());
    program(20);
    two_threads_use(0, 400);
    two_threads_use(1, 400);
    EXPECT_EQ(only("autonuma-thrashing").command, "sysctl -w kernel.numa_balancing=0");
    machine().settings.numa_balancing = 3;
    EXPECT_EQ(only("autonuma-thrashing").command, "sysctl -w kernel.numa_balancing=2");
    machine().settings.numa_balancing = 2;
    EXPECT_THAT(kinds(), ElementsAre()) << "those pages are promoted from a slow tier";
}

TEST_F(Findings, a_node_full_of_cache_matters_once_allocations_suffer) {
    machine().nodes[0].memory = {.total = 16 * kGiB, .free = kGiB / 10, .file_pages = 12 * kGiB};
    machine().settings.zone_reclaim_mode = 1;
    EXPECT_THAT(kinds(), ElementsAre());
    machine().nodes[0].counters.spilled_out = 5000;
    EXPECT_EQ(only("node-full").text, "Node 0 is out of memory while node 1 has 8G free.");
    machine().counters.direct_reclaimed_pages = 5000;
    EXPECT_EQ(only("zone-reclaim").command, "sysctl -w vm.zone_reclaim_mode=0");
    machine().nodes[1].memory.free = kGiB / 10;
    EXPECT_THAT(kinds(), ElementsAre()) << "all memory is short, which is no NUMA problem";
}

TEST_F(Findings, a_process_far_from_the_gpu_that_it_really_uses) {
    machine().gpus = {{.id = gpu::AgentId{2}, .target = "gfx90a", .numa_node = NodeId{0}},
                      {.id = gpu::AgentId{3}, .target = "gfx90a", .numa_node = NodeId{1}}};
    Process& app = program();
    app.gpus = {{.agent = gpu::AgentId{2}, .vram_bytes = 0, .queues = 0},
                {.agent = gpu::AgentId{3}, .vram_bytes = kGiB, .queues = 2}};
    app.allowed_cpus = {CpuId{0}};
    app.residency = Residency{{{NodeId{0}, kGiB}}};
    EXPECT_EQ(only("far-gpu").text,
              "app (10) uses GPU 3 (gfx90a) on node 1, but has its threads and memory on node 0.");
    EXPECT_EQ(only("far-gpu").command, "taskset -acp 2-3 10 && migratepages 10 0 1");
    app.gpus[0].queues = 1;
    EXPECT_THAT(kinds(), ElementsAre()) << "it feeds GPUs on both sockets";
    app.gpus[0].queues = 0;
    machine().gpus[1].numa_node = kNoNode;
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST_F(Findings, a_gpu_can_be_far_within_one_socket) {
    machine().gpus = {{.id = gpu::AgentId{2}, .numa_node = NodeId{1}}};
    Process& app = program();
    app.gpus = {{.agent = gpu::AgentId{2}, .queues = 1}};
    app.allowed_cpus = {CpuId{0}};
    std::vector<os::Node>& nodes = machine().topology.nodes;
    nodes[1].socket = nodes[0].socket;
    nodes[0].distances[1] = nodes[1].distances[0] = 12;
    EXPECT_THAT(kinds(), ElementsAre("far-gpu"));
    nodes[0].distances[1] = nodes[1].distances[0] = 11;
    EXPECT_THAT(kinds(), ElementsAre()) << "the two nodes share their memory controllers";
}

TEST_F(Findings, distance_weighs_in_the_ranking) {
    static_cast<SnapshotBuilder&>(*this) = SnapshotBuilder(3);
    machine().topology.nodes[0].distances = {10, 11, 32};
    misplaced_program();
    program(20);
    access({400, 0, 2});
    const auto findings = find_problems(build());
    ASSERT_EQ(findings.size(), 2);
    EXPECT_EQ(findings[0].process->pid, ProcessId{20});
}

TEST_F(Findings, healthy_programs_give_none) {
    program(1);  // well placed, with a cold library on the other node
    access({900, 0, 0});
    region("/usr/lib/libc.so.6", 2 << 20, RegionKind::file).backing = Backing{1, 1};
    access({30, 0, 1});
    program(2, "interleave:0-1");
    access({100, 0, 0});
    access({800, 0, 1});
    program(3, "");  // evenly spread, by a policy that was not read
    access({450, 0, 0});
    access({450, 0, 1});
    program(4);  // nearly all cached
    access({2000, 0, 1, {"main"}, Outcome::cached});
    access({30, 0, 1});
    program(5);  // too few samples
    access({20, 0, 1});
    program(6);  // every thread uses all of evenly spread memory
    two_threads_use(0);
    two_threads_use(1);
    program(7, "");  // interleaved, in regions with a sample or two each
    for (int index = 0; index < 400; ++index) {
        region("[anon]");
        access({2, 0, index % 2});
    }
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST_F(Findings, one_node_gives_none) {
    misplaced_program();
    machine().topology.nodes.pop_back();
    EXPECT_THAT(kinds(), ElementsAre());
}

TEST(FindingsOfAnySnapshot, are_ranked_bounded_and_say_what_to_do) {
    std::mt19937 random(5);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    size_t total = 0;
    for (int round = 0; round < 100; ++round) {
        test::SnapshotBuilder builder(4);
        builder.snapshot().machine.topology.nodes[below(4)].memory_bytes = 0;
        builder.snapshot().machine.topology.nodes[below(4)].cpus.clear();
        builder.snapshot().cgroups = {
            {"/a", "a", {CpuId{0}}, {NodeId(below(4))}, {{"/a", {NodeId{3}}}}}};
        for (int pid = 1; pid < (round == 0 ? 10000 : 8); ++pid) {
            Process& process = builder.process(pid, "app");
            process.exited = below(4) == 0;
            process.policy = std::array{"", "default", "bind:1"}[below(3)];
            process.threads[0].node_changes = below(6);
            if (below(2) == 0) process.cgroup = 0;
            for (int step = below(4); step > 0; --step) {
                if (below(2) == 0) builder.region("r", 4096, RegionKind(below(10)));
                if (below(4) == 0) builder.region("s").backing = Backing{1, 1};
                builder.access(
                    {random() % 200, below(5) - 1, below(5) - 1, {"main"}, Outcome(below(4))});
            }
        }
        const auto findings = find_problems(builder.build());
        EXPECT_LE(findings.size(), 50);
        EXPECT_TRUE(std::ranges::is_sorted(findings, std::greater{}, [](auto& finding) {
            return std::llround(finding.cost * 1e6);
        }));
        for (const Finding& finding : findings) {
            EXPECT_TRUE(finding.cost > 0 && !finding.advice.empty()) << finding.text;
            EXPECT_THAT(finding.text + finding.advice, testing::Not(HasSubstr(" -1")));
        }
        total += findings.size();
    }
    EXPECT_GT(total, 100);
}

}  // namespace
}  // namespace numatop
