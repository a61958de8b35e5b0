#pragma once

#include "profile/recording/size_budget.h"

namespace numatop {

// A recording that forgets its oldest intervals. It is one ordinary file at every moment: now and
// then the part to keep is copied to a new one, which takes its place by rename.
class FlightRecorder {
public:
    struct Limits {
        Time keep{};
        uint64_t bytes = 0;
    };

    // Goes on with what an earlier flight recorder left at `path`. Any other file there is refused
    // with EEXIST, unless `existing` says to replace it.
    static Result<FlightRecorder> open(const std::string& path, Limits limits,
                                       OutputFile::Existing existing);

    Status write(Snapshot interval);

    const SizeBudget& budget() const { return budget_; }
    uint64_t bytes() const { return writer_->bytes_written(); }

private:
    FlightRecorder(std::string path, Limits limits)
        : path_(std::move(path)), limits_(limits), budget_(limits.keep, most_kept()) {}

    // The room that a copy makes must last, or every interval would cost one.
    uint64_t most_kept() const { return limits_.bytes / 8 * 7; }
    Status begin_file(Time now, OutputFile::Existing existing, uint64_t next_bytes = 0);

    std::string path_;
    Limits limits_;
    SizeBudget budget_;
    std::optional<RecordingWriter> writer_;
    UniqueFd earlier_;  // locked until the new file has its name
    std::optional<Time> oldest_;
    uint32_t first_generation_ = 0;
};

}  // namespace numatop
