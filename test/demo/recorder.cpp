// recorder FOLDER PID...: writes the demo recording to standard output; see test/demo/make.
//
// The samples, their waits, chains and data are this machine's. The second node is made up, and so
// are the pages' nodes, the latencies, the nodes' memory and the host's name.
#include <absl/strings/str_replace.h>

#include <atomic>

#include "common/base/text.h"
#include "profile/recording/recording.h"
#include "test/support/made_up_nodes.h"

namespace numatop::test {
namespace {

using namespace std::chrono_literals;

constexpr int kWarmUpSeconds = 6, kKeptSeconds = 60, kEpisodeStart = 24, kEpisodeEnd = 36;
constexpr VirtualAddress kSearchStart{0x40000000}, kSearchEnd{0x100000000};

std::atomic<int> second = -kWarmUpSeconds;

// `orders` runs on node 0 and has its arrays on node 1. `search` runs on node 1, as does its heap
// but for one episode.
NodeId demo_node_of(VirtualAddress address) {
    const bool is_episode = second >= kEpisodeStart && second < kEpisodeEnd;
    return address >= kSearchStart && address < kSearchEnd && is_episode ? NodeId{0} : NodeId{1};
}

// These were read from the real node.
NodeBytes move_to_made_up_node(Region& region) {
    const NodeId node = demo_node_of(region.range.start);
    for (SliceUse& use : std::exchange(region.strip, {})) {
        if (use.probed_pages > 0)
            use_in(region.strip, use.slice, node).probed_pages += use.probed_pages;
        if (use.samples > 0) use_in(region.strip, use.slice, use.node).samples += use.samples;
    }
    if (!region.residency || region.residency->nodes.empty()) return {node, 0};
    region.residency->nodes = {{node, region.residency->nodes.front().bytes}};
    return region.residency->nodes.front();
}

void move_to_made_up_nodes(Process& process) {
    std::map<NodeId, uint64_t> resident;
    for (Region& region : process.regions) {
        if (const auto [node, bytes] = move_to_made_up_node(region); bytes > 0)
            resident[node] += bytes;
    }
    for (Region& object : process.objects) move_to_made_up_node(object);
    if (process.residency) process.residency->nodes.clear();
    for (const auto& [node, bytes] : resident) {
        if (process.residency) process.residency->nodes.push_back({node, bytes});
    }
    process.allowed_nodes = {NodeId{0}, NodeId{1}};
    process.cgroup.reset();
}

Machine made_up_machine(const Snapshot& snapshot) {
    Machine machine{.topology = snapshot.machine.topology, .host_name = "demo"};
    machine.topology.virtualized = false;
    for (const os::Node& node : machine.topology.nodes) {
        double busy = 0;
        for (const Process& process : snapshot.processes) {
            for (const NodeSeconds& entry : process.cpu.nodes)
                busy += entry.node == node.id ? entry.seconds : 0;
        }
        machine.nodes.push_back({.id = node.id,
                                 .busy_seconds = busy,
                                 .memory = {node.memory_bytes, *node.memory_bytes / 4 * 3}});
        for (const os::Node& other : machine.topology.nodes) {
            machine.latencies.push_back({node.id, other.id, node.id == other.id ? 90.0 : 160.0,
                                         NodeLatency::Origin::firmware});
        }
    }
    return machine;
}

void make_up(Snapshot& snapshot, const std::string& folder) {
    const auto relocate = [&](std::string& path) {
        absl::StrReplaceAll({{folder, "/opt/demo"}}, &path);
    };
    snapshot.machine = made_up_machine(snapshot);
    snapshot.cgroups.clear();
    snapshot.measurement.notices = {notice(
        NoticeKind::other,
        "A demo: the samples are real, but node 1, the pages' nodes and the latencies are made up, "
        "and so are the remote shares and gains that follow from them.")};
    for (CodeModule& module : snapshot.code.modules) relocate(module.path);
    for (Process& process : snapshot.processes) {
        move_to_made_up_nodes(process);
        relocate(process.executable);
        for (Region& region : process.regions) {
            relocate(region.name);
            region.evictable_path = {};
        }
    }
}

void record_demo(const std::string& folder, std::span<char*> pids) {
    SamplingOptions sampling{.fixed_rate_hz = 1000, .collection = {.detail = CodeDetail::listings}};
    for (const char* pid : pids) sampling.pids.emplace_back(ProcessId{std::stoi(pid)});
    const auto run = MadeUpNodes{demo_node_of}.start(
        {.sampling = sampling, .first_interval = 1s, .interval = 1s});
    auto writer = RecordingWriter::start(OutputFile::create("-").value()).value();
    for (; second < kKeptSeconds; ++second) {
        run->advance().value();
        Snapshot snapshot = run->close_interval().value();
        make_up(snapshot, folder);
        const Status written = second >= 0 ? writer.write(snapshot) : Status{};
        if (!written) throw std::runtime_error(written.error().message);
    }
}

}  // namespace
}  // namespace numatop::test

int main(int argc, char** argv) {
    try {
        if (argc < 3) throw std::invalid_argument("usage: recorder FOLDER PID...");
        numatop::test::record_demo(argv[1], {argv + 2, argv + argc});
    } catch (const std::exception& exception) {
        std::fprintf(stderr, "recorder: %s\n", exception.what());
        return 1;
    }
}
