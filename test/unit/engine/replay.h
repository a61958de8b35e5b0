#pragma once

#include <string>

#include "profile/engine/engine.h"

namespace numatop::test {

constexpr uint64_t kPageBytes = os::MemoryUnits{}.page_bytes;

// Feeds made-up records to the real engine, as if from a file of a machine of two nodes with one
// CPU each. The mapped files do not exist, so every frame reads as "file+offset".
class Replay {
public:
    explicit Replay(const EngineOptions& options = {}) : engine(options, two_nodes()) {}

    static os::Topology two_nodes() {
        return {.nodes = {{NodeId{0}, {CpuId{0}}, 1 << 30, {10, 21}, 0},
                          {NodeId{1}, {CpuId{1}}, 1 << 30, {21, 10}, 1}}};
    }

    void exec(int pid, std::string_view name) {
        engine.on_record(perf::Comm{ProcessId{pid}, ThreadId{pid}, tick(), true, name});
    }
    void fork(int parent, int child) {
        engine.on_record(perf::Fork{ProcessId{child}, ProcessId{parent}, ThreadId{child},
                                    ThreadId{parent}, tick()});
    }
    void spawn(int pid, int tid) {
        engine.on_record(
            perf::Fork{ProcessId{pid}, ProcessId{pid}, ThreadId{tid}, ThreadId{pid}, tick()});
    }
    void exit(int pid, int tid) {
        engine.on_record(perf::Exit{ProcessId{pid}, ThreadId{tid}, tick()});
    }
    void map(int pid, uint64_t start, uint64_t end, const std::string& path = "") {
        const bool is_code = path.starts_with("/absent");
        engine.on_record(perf::Mmap{ProcessId{pid},
                                    ThreadId{pid},
                                    tick(),
                                    {.range = {VirtualAddress{start}, VirtualAddress{end}},
                                     .writable = !is_code,
                                     .executable = is_code,
                                     .inode = is_code ? std::hash<std::string>{}(path) : 0,
                                     .path = path}});
    }

    // On CPU 0.
    perf::Sample sample_of(int pid, uint64_t ip, std::optional<uint64_t> data = {}) {
        perf::Sample sample{.pid = ProcessId{pid},
                            .tid = ThreadId{pid},
                            .time = tick(),
                            .mode = perf::CpuMode::user,
                            .ip = VirtualAddress{ip},
                            .cpu = CpuId{0}};
        if (data) sample.data_address = VirtualAddress{*data};
        return sample;
    }
    void sample(int pid, uint64_t ip, std::optional<uint64_t> data = {}, int memory_node = -1) {
        engine.on_sample(sample_of(pid, ip, data),
                         {.role = SampleRole::generic, .memory_node = NodeId(memory_node)});
    }

    Snapshot close() {
        engine.finish_batch(tick());
        return engine.close_interval(false);
    }

    Engine engine;
    Time now{1};

private:
    Time tick() { return now += std::chrono::microseconds(1); }
};

}  // namespace numatop::test
