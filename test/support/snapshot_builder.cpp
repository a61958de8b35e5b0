#include "test/support/snapshot_builder.h"

#include "profile/snapshot/latency.h"
#include "profile/snapshot/query.h"

namespace numatop::test {
namespace {

constexpr double kSampleSeconds = 0.001;
constexpr uint64_t kNodeBytes = uint64_t{16} << 30;

}  // namespace

SnapshotBuilder::SnapshotBuilder(int node_count, int cpus_per_node) {
    snapshot_.duration = std::chrono::seconds(1);
    snapshot_.measurement = {.source = Source::timer, .rate_hz = 1000, .has_cpu_time = true};
    snapshot_.code.modules.push_back({.path = "/usr/bin/app"});
    for (int id = 0; id < node_count; ++id) {
        os::Node node{.id = NodeId(id), .memory_bytes = kNodeBytes, .socket = id};
        for (int cpu = 0; cpu < cpus_per_node; ++cpu) {
            node.cpus.push_back(CpuId{id * cpus_per_node + cpu});
        }
        for (int to = 0; to < node_count; ++to) node.distances.push_back(to == id ? 10 : 21);
        snapshot_.machine.nodes.push_back(
            {.id = node.id,
             .busy_seconds = 0,
             .memory = {.total = kNodeBytes, .free = kNodeBytes / 2}});
        snapshot_.machine.topology.nodes.push_back(std::move(node));
    }
}

Process& SnapshotBuilder::process(int pid, const std::string& comm) {
    snapshot_.processes.push_back({.key = {ProcessId{pid}}, .comm = comm, .thread_count = 0});
    thread(pid, comm);
    return snapshot_.processes.back();
}

Thread& SnapshotBuilder::thread(int tid, const std::string& comm) {
    Process& process = snapshot_.processes.back();
    process.threads.push_back({.tid = ThreadId{tid}, .comm = comm});
    process.thread_count = process.threads.size();
    return process.threads.back();
}

Region& SnapshotBuilder::region(const std::string& name, uint64_t bytes, RegionKind kind) {
    const VirtualAddress start = std::exchange(next_address_, next_address_ + bytes);
    return snapshot_.processes.back().regions.emplace_back(Region{
        .serial = ++region_serial_, .range = {start, next_address_}, .kind = kind, .name = name});
}

Tally& SnapshotBuilder::add_tally(int cpu_node, const std::vector<std::string>& chain) {
    Process& process = snapshot_.processes.back();
    return process.tallies.emplace_back(
        Tally{.key = {.thread = ThreadIndex(process.threads.size() - 1),
                      .stack = stack(chain),
                      .cpu_node = NodeId(cpu_node)}});
}

Tally& SnapshotBuilder::access(const Access& access) {
    Process& process = snapshot_.processes.back();
    Tally& tally = add_tally(access.cpu_node, access.chain);
    const bool has_page = access.memory_node >= 0;
    if (has_page && !process.regions.empty()) {
        tally.key.region = RegionIndex(process.regions.size() - 1);
    }
    tally.key.memory_node = NodeId(access.memory_node);
    const Outcome by_nodes =
        access.cpu_node == access.memory_node ? Outcome::local : Outcome::remote_other_socket;
    tally.key.outcome = access.outcome.value_or(has_page ? by_nodes : Outcome::unknown);
    tally.key.mode = access.mode;
    tally.key.latency_bucket = latency_bucket(access.latency_cycles);
    const double time = static_cast<double>(access.samples) * kSampleSeconds;
    tally.sums = {access.samples, time, time * kSampleSeconds,
                  access.samples * access.latency_cycles};
    process.cpu.add(tally.key.cpu_node, time);
    process.threads.back().cpu.add(tally.key.cpu_node, time);
    for (NodeState& node : snapshot_.machine.nodes) {
        if (node.id == tally.key.cpu_node) node.busy_seconds = node.busy_seconds.value_or(0) + time;
    }
    return tally;
}

Tally& SnapshotBuilder::counter(Event event, double count, int cpu_node,
                                const std::vector<std::string>& chain) {
    if (!snapshot_.measurement.counts(event)) snapshot_.measurement.counters.push_back(event);
    Tally& tally = add_tally(cpu_node, chain);
    tally.key.event = event;
    tally.sums = {.samples = 1, .weight = count};
    return tally;
}

FrameId SnapshotBuilder::frame_id(const std::string& function) {
    Code& code = snapshot_.code;
    const auto [it, is_new] = frames_.try_emplace(function, FrameId(code.frames.size()));
    if (is_new) {
        code.frames.push_back({.function = FunctionId(code.functions.size()),
                               .offset = FileOffset{0x1000 * (code.frames.size() + 1)}});
        code.functions.push_back({.name = function});
    }
    return it->second;
}

Frame& SnapshotBuilder::frame(const std::string& function) {
    const FrameId id = frame_id(function);
    return snapshot_.code.frames[raw(id)];
}

StackId SnapshotBuilder::stack(const std::vector<std::string>& chain, StackEnd end) {
    Code& code = snapshot_.code;
    const auto [it, is_new] = stacks_.try_emplace({chain, end}, StackId(code.stacks.size()));
    if (is_new) {
        code.stacks.push_back({static_cast<uint32_t>(code.stack_frames.size()),
                               static_cast<uint32_t>(chain.size()), end});
        for (const std::string& function : chain) code.stack_frames.push_back(frame_id(function));
    }
    return it->second;
}

Snapshot SnapshotBuilder::build() const {
    Snapshot snapshot = snapshot_;
    for (Process& process : snapshot.processes) {
        process.counts = sum_tallies(process);
        for (const Tally& tally : process.tallies) {
            const StackEnd end = snapshot.code[tally.key.stack].end;
            snapshot.quality.samples += tally.sums.samples;
            if (end == StackEnd::whole) snapshot.quality.whole_stacks += tally.sums.samples;
            if (end == StackEnd::cut) snapshot.quality.cut_stacks += tally.sums.samples;
        }
    }
    return snapshot;
}

}  // namespace numatop::test
