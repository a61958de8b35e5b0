#include "test/support/sample_server.h"

#include "profile/snapshot/fields.h"
#include "test/support/snapshot_builder.h"

namespace numatop::test {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;
constexpr Backing kSegment{.device = 1, .inode = 7};

void describe_segment(SnapshotBuilder& builder, Region& region, const std::string& taint,
                      NodeId home) {
    region.backing = kSegment;
    region.policy = "default";
    region.page_bytes = 2 * kMebibyte;
    region.residency = Residency{{{home, 512 * kMebibyte}}};
    region.first_touches = {{builder.stack({taint + "init_buffers", "main"}), ThreadId{100}, home,
                             home, 256, 16, 512 * kMebibyte}};
    for (uint8_t slice = 0; slice < kStripSlices / 2; ++slice) {
        region.strip.push_back({slice, home, 4, 0});
        if (slice < 8) region.strip.push_back({slice, NodeId{0}, 0, 75});
    }
}

void add_listing(SnapshotBuilder& builder, const std::string& taint) {
    Frame& scan = builder.frame(taint + "scan");
    FieldInterner fields(builder.snapshot().code);
    const sym::TypeLayout row{taint + "struct row", 16, {{taint + "value", taint + "long", 8, 8}}};
    scan.field = fields.add({fields.add(row), taint + "value", 8, 8});
    scan.source = {{taint + "next_tuple", taint + "heap.h", 12}, {"scan", "src/scan.c", 40}};
    using Kind = sym::ListingLine::Kind;
    builder.snapshot().code.listings.push_back(
        {scan.function,
         {{.kind = Kind::source, .text = taint + "scan.c:40  sum += row->value;"},
          {Kind::instruction, scan.offset - 3, LinkAddress{0x401000}, 3, "xor eax, eax"},
          {Kind::instruction, scan.offset, LinkAddress{0x401003}, 4, "add rax, [rdi+0x8]"},
          {Kind::instruction, scan.offset + 4, LinkAddress{0x401007}, 1, "ret"}}});
}

void add_postgres(SnapshotBuilder& builder, const SampleServer& server) {
    const std::string& taint = server.taint;
    const int far = server.nodes - 1;
    const uint32_t cycles = server.has_pmu ? 100 : 0;
    Process& process = builder.process(100, taint + "postgres");
    process.cgroup = 0;
    process.executable = taint + "/usr/bin/postgres";
    process.residency = Residency{{{NodeId(far), 512 * kMebibyte}}};
    builder.region("[heap]", 16 * kMebibyte, RegionKind::heap);
    builder.access({200, 0, 0, {"parse", "backend", "main"}, {}, 2 * cycles});
    builder.access({150, 0, 0, {"parse", "backend", "main"}, Outcome::cached, cycles / 10});
    builder.access({50, 0, -1, {"schedule"}, {}, 0, Mode::kernel}).key.stack =
        builder.stack({"schedule"}, StackEnd::cut);
    builder.thread(101, taint + "worker");
    describe_segment(
        builder, builder.region(taint + "/SYSV0052e2c1", 1024 * kMebibyte, RegionKind::sysv_shared),
        taint, NodeId(far));
    builder.access({500, 0, far, {taint + "scan", "execute", "backend", "main"}, {}, 4 * cycles});
    builder.access({100, 0, far, {taint + "scan", "vacuum", "main"}, {}, 10 * cycles});
    add_listing(builder, taint);
    if (!server.has_pmu) return;
    builder.counter(Event::remote_dram, 380'000, 0, {taint + "scan", "vacuum", "main"});
    builder.counter(Event::local_dram, 190'000, 0, {"parse", "backend", "main"});
    builder.counter(Event::cycles, 2e9);
    builder.counter(Event::instructions, 4e9);
}

void add_pmu(Snapshot& snapshot) {
    snapshot.measurement.source = Source::pebs;
    snapshot.measurement.has_latency = true;
    snapshot.measurement.cpu_hz = 2e9;
    snapshot.machine.traffic = {{Traffic::Kind::memory, 0, {NodeId{0}}, 900 * kMebibyte},
                                {Traffic::Kind::link, 1, {NodeId{0}}, 300 * kMebibyte}};
    snapshot.machine.cache_use = {
        {ProcessId{100}}, {}, 12 * kMebibyte, 700 * kMebibyte, 200 * kMebibyte};
    for (Tally& tally : snapshot.processes[0].tallies) {
        if (tally.key.outcome == Outcome::local) tally.key.level = perf::MemoryLevel::local_dram;
        if (is_remote(tally.key.outcome)) tally.key.level = perf::MemoryLevel::remote_dram;
    }
}

void add_gpus(Snapshot& snapshot, const std::string& taint) {
    const NodeId node = snapshot.machine.topology.nodes.back().id;
    snapshot.machine.gpus = {{.id = gpu::AgentId{2},
                              .target = "gfx90a",
                              .name = taint + "Instinct",
                              .pci_address = "0000:c1:00.0",
                              .compute_units = 104,
                              .numa_node = node,
                              .vram_bytes = 65536 * kMebibyte,
                              .vram_used_bytes = 4096 * kMebibyte,
                              .busy_share = 0.37}};
    snapshot.machine.devices = {
        {os::PciDevice::Kind::network, "0000:0a:00.0", taint + "eth0", NodeId{0}}};
    snapshot.stall_reasons = {taint + "WAITCNT"};
    Process& user = snapshot.processes[0];
    user.tallies[0].key.stall = 1;
    user.gpus = {{.agent = gpu::AgentId{2}, .vram_bytes = 4096 * kMebibyte, .queues = 3}};
    user.code_objects = {
        {taint + "file:///lib/libblas.so#offset=4096",
         "gfx90a",
         VirtualAddress{0x7e0000000000},
         {{.name = taint + "gemm", .vgprs = 128, .occupancy = 4, .limited_by = "vgprs"}}}};
}

}  // namespace

Snapshot snapshot_of(const SampleServer& server) {
    const std::string& taint = server.taint;
    SnapshotBuilder builder(server.nodes);
    add_postgres(builder, server);
    builder.process(200, "redis").cgroup = 1;
    builder.region("[anon]");
    builder.access({1400, server.nodes - 1, server.nodes - 1, {"lookup", "main"}});
    builder.region(taint + "/SYSV0052e2c1", 1024 * kMebibyte, RegionKind::sysv_shared).backing =
        kSegment;
    builder.access({100, 0, server.nodes - 1, {"copy", "main"}});
    builder.process(300, "sleeper").cgroup = 1;

    Snapshot& snapshot = builder.snapshot();
    snapshot.measurement.has_first_touch = true;
    snapshot.code.modules[0].path += taint;
    snapshot.cgroups = {{taint + "/system.slice/postgresql.service",
                         taint + "postgresql.service",
                         {CpuId{0}, CpuId{1}},
                         {NodeId{0}}},
                        {"/user.slice", "user.slice"}};
    if (server.nodes > 1) {
        snapshot.findings = {
            {.kind = FindingKind::remote_memory,
             .process = ProcessKey{ProcessId{100}},
             .text = taint + "postgres runs on node 0, but its memory is elsewhere.",
             .evidence = {taint + "75% of its memory time is remote."},
             .advice = taint + "Move its pages.",
             .command = "migratepages 100 1 0",
             .cost = 1.26}};
    }
    if (server.has_pmu) add_pmu(snapshot);
    if (server.has_gpus) add_gpus(snapshot, taint);
    return builder.build();
}

}  // namespace numatop::test
