#pragma once

#include "profile/recording/recording.h"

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

    // Whether the size, and not the time, has ever decided what was dropped.
    bool is_short_of_room() const { return is_short_of_room_; }
    uint64_t bytes() const { return writer_->bytes_written(); }

private:
    FlightRecorder(std::string path, Limits limits) : path_(std::move(path)), limits_(limits) {}

    Status begin_file(Time now, OutputFile::Existing existing);

    std::string path_;
    Limits limits_;
    std::optional<RecordingWriter> writer_;
    UniqueFd earlier_;  // locked until the new file has its name
    std::optional<Time> oldest_;
    uint32_t first_generation_ = 0;
    bool is_short_of_room_ = false;
};

}  // namespace numatop
