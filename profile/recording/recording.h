#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/output_file.h"
#include "profile/snapshot/late_names.h"

namespace numatop {

// From the first 8 bytes or more.
bool looks_like_recording(Bytes head);

// An interval as a block holds it.
Result<std::string> pack_interval(const Snapshot& interval);
Result<Snapshot> unpack_interval(Bytes packed);
constexpr size_t kBlockOverhead = 16;

enum class RecordingKind : uint8_t { plain, flight };
bool is_flight_recording(int fd);

class RecordingReader;

class RecordingWriter {
public:
    static Result<RecordingWriter> start(OutputFile file,
                                         RecordingKind kind = RecordingKind::plain);

    // Once it has returned, the interval survives whatever happens to this process. The first
    // publishes the file.
    Status write(const Snapshot& interval);
    Status write_packed(std::string_view packed, bool has_late_names);

    // Another recording's intervals, as they are. They do not count as written.
    Status copy(const RecordingReader& earlier);

    size_t intervals_written() const { return intervals_; }
    uint64_t bytes_written() const { return bytes_; }

private:
    explicit RecordingWriter(OutputFile file) : file_(std::move(file)) {}

    Status append(std::string_view bytes);

    OutputFile file_;
    size_t intervals_ = 0;
    uint64_t bytes_ = 0;
};

// Holds only where each interval is. Any thread may read from it.
class RecordingReader {
public:
    // Is told the time that the whole recording covers.
    using ChoosePeriod = std::function<Result<Period>(Period)>;

    // `head` is what has already been read from `file`, which may be a pipe. A period is found by
    // bisection, without reading the rest. It fails with ENODATA where no whole interval is left.
    static Result<RecordingReader> open(UniqueFd file, Bytes head, const std::string& name,
                                        const ChoosePeriod& choose = {});

    // Says whether any had to go, to leave that many bytes at most.
    bool drop_oldest_beyond(uint64_t bytes);

    size_t size() const { return intervals_.size(); }

    // A failure concerns this interval alone. Whatever else was wrong with the file is told in
    // the notices of the nearest interval.
    Result<Snapshot> read(size_t index) const;

    // Where there are others to go on with, an interval that fails is one of no length, with the
    // failure as its notice.
    Result<Snapshot> read_or_gap(size_t index) const;

private:
    friend class RecordingWriter;

    struct Place {
        FileOffset offset{};
        uint32_t bytes = 0;
        bool after_damage = false, has_late_names = false;

        uint64_t block_start() const { return raw(offset) - kBlockOverhead; }
        uint64_t end() const { return raw(offset) + bytes; }
    };

    RecordingReader(UniqueFd file, std::string name)
        : file_(std::move(file)), name_(std::move(name)) {}

    struct Probe {
        uint64_t end = 0;
        Period period;
    };

    Status find_intervals(const ChoosePeriod& choose);
    Result<std::optional<Place>> next_place(uint64_t offset, uint64_t limit) const;
    Result<std::optional<Probe>> next_probe(uint64_t offset, uint64_t limit) const;
    Result<Probe> last_probe_that(const std::function<bool(Period)>& is_early) const;
    Result<Snapshot> decode(const Place& place) const;
    const LateNames& late_names() const;

    UniqueFd file_;
    std::string name_;
    std::vector<Place> intervals_;
    uint64_t file_bytes_ = 0;
    std::optional<Time> origin_;  // where the first interval starts, if it has no date
    bool ends_early_ = false;
    // Found when an interval first needs them, since that takes a look at every later block.
    struct NamesToCome {
        std::once_flag is_read;
        LateNames names;
    };
    std::unique_ptr<NamesToCome> names_to_come_ = std::make_unique<NamesToCome>();
};

}  // namespace numatop
