#pragma once

#include <string>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/output_file.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

// From the first 8 bytes or more.
bool looks_like_recording(Bytes head);

class RecordingWriter {
public:
    static Result<RecordingWriter> start(OutputFile file);

    // Once it has returned, the interval survives whatever happens to this process.
    Status write(const Snapshot& interval);

    size_t intervals_written() const { return intervals_; }
    uint64_t bytes_written() const { return bytes_; }

private:
    explicit RecordingWriter(OutputFile file) : file_(std::move(file)) {}

    OutputFile file_;
    size_t intervals_ = 0;
    uint64_t bytes_ = 0;
};

// Holds only where each interval is. Any thread may read from it.
class RecordingReader {
public:
    // `head` is what has already been read from `file`, which may be a pipe. It fails for a
    // recording without one whole interval.
    static Result<RecordingReader> open(UniqueFd file, Bytes head, const std::string& name);

    size_t size() const { return intervals_.size(); }

    // A failure concerns this interval alone. Whatever else was wrong with the file is told in
    // the notices of the nearest interval.
    Result<Snapshot> read(size_t index) const;

    // Where there are others to go on with, an interval that fails is one of no length, with the
    // failure as its notice.
    Result<Snapshot> read_or_gap(size_t index) const;

private:
    struct Place {
        FileOffset offset{};
        uint32_t bytes = 0;
        bool after_damage = false;
    };

    RecordingReader(UniqueFd file, std::string name)
        : file_(std::move(file)), name_(std::move(name)) {}

    Status find_intervals();
    Result<Snapshot> decode(const Place& place) const;

    UniqueFd file_;
    std::string name_;
    std::vector<Place> intervals_;
    bool ends_early_ = false;
};

}  // namespace numatop
