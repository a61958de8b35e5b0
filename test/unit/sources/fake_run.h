#pragma once

#include "profile/run/live_run.h"
#include "test/unit/sources/fake_machine.h"

namespace numatop::test {

inline std::unique_ptr<LiveRun> start_on(FakeMachine& machine, SamplingOptions sampling = {}) {
    sampling.root = machine.root();
    auto run = LiveRun::open({.sampling = std::move(sampling)}, machine);
    if (!run) throw std::runtime_error(run.error().message);
    machine.start_process();
    return *std::move(run);
}

inline Snapshot interval_on(FakeMachine& machine, LiveRun& run, CpuId cpu = {}, int rounds = 1) {
    for (int round = 0; round < rounds; ++round) machine.run_process(cpu);
    Snapshot snapshot = run.close_interval().value();
    // The made-up process has no file.
    std::erase_if(snapshot.measurement.notices,
                  [](const Notice& notice) { return notice.kind == NoticeKind::unnamed_code; });
    return snapshot;
}

inline const Process& workload_in(const Snapshot& snapshot) {
    const auto it = std::ranges::find(snapshot.processes, "mgen", &Process::comm);
    if (it == snapshot.processes.end()) throw std::runtime_error("the workload is missing");
    return *it;
}

}  // namespace numatop::test
