#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "profile/engine/engine.h"
#include "profile/run/code_details.h"
#include "profile/source/perf_data_source.h"

namespace numatop {

struct PerfDataOptions {
    Collection collection;
    std::optional<Time> interval;  // without one, intervals end only where memory must be bounded
    bool cuts_only_with_nodes = false;  // with one node there are no findings to date
    bool wants_data = true;             // as in EngineOptions
};

// A perf.data file, through the engine.
class PerfDataRun final : private RecordSink {
public:
    using UseInterval = std::function<Status(Snapshot)>;
    // Told the share read, where that is known. It returns false to stop.
    using OnProgress = std::function<bool(std::optional<double>)>;

    PerfDataRun(std::unique_ptr<PerfDataSource> source, PerfDataOptions options)
        : source_(std::move(source)), options_(std::move(options)) {}

    // There is always one interval at least. They have no findings yet.
    Status read(const UseInterval& use, const OnProgress& on_progress);

    // After read().
    void add_details(const Focus& focus, Snapshot& snapshot) const;

private:
    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override;
    void on_record(const perf::Record& record) override { engine().on_record(record); }
    Engine& engine();
    void close_interval(Time end);

    std::unique_ptr<PerfDataSource> source_;
    PerfDataOptions options_;
    std::optional<Engine> engine_;  // made late: a pipe tells its architecture and nodes on the way
    const UseInterval* use_ = nullptr;
    Status status_;
    std::optional<Time> interval_start_;
    Time first_sample_{}, last_sample_{};
    bool was_stopped_ = false;
};

}  // namespace numatop
