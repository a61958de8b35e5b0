#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/base/ids.h"
#include "common/perf/file/description.h"
#include "common/perf/file/record_buffer.h"

namespace numatop::perf {

// Perf copies each CPU's ring to the file in turn, and marks the end of every such round. So the
// file is a series of runs, each in time order, and no record is older than the newest of the
// round before the last. This merges the runs. Records of equal time keep the file's order.
class RecordSorter {
public:
    struct Entry {
        Bytes record;
        Time time{};  // 0 where it has none
        std::optional<size_t> event;
    };

    explicit RecordSorter(const FileDescription& description) : description_(description) {}

    void add(Bytes record, const std::shared_ptr<Chunk>& chunk);
    void end_round();

    // The oldest record, if nothing older can come or if `forced`. It is valid until the next call.
    std::optional<Entry> next(bool forced);

    size_t overhead_bytes() const { return heap_.size() * (sizeof(Run) + sizeof(Turn)); }

private:
    struct Run {
        Entry first;
        const std::byte* end = nullptr;
        std::shared_ptr<Chunk> chunk;  // without one, the run is empty
    };

    // With hundreds of CPUs every record moves its run through the heap, so this is kept small.
    struct Turn {
        Time time{};
        uint64_t sequence = 0;
        size_t run = 0;

        // As one number it compares without a branch.
        __uint128_t key() const { return __uint128_t(time.count()) << 64 | sequence; }
        bool operator>(const Turn& other) const { return key() > other.key(); }
    };

    Entry entry_of(Bytes record) const;
    void finish_growing();
    void sink_top();

    const FileDescription& description_;
    std::vector<Run> runs_;
    std::vector<size_t> free_runs_;
    std::vector<Turn> heap_;  // the oldest on top
    Run growing_;
    std::shared_ptr<Chunk> last_chunk_;  // keeps the record that next() gave out
    uint64_t sequence_ = 0;
    Time last_added_{}, newest_{}, newest_of_last_round_{}, settled_until_{};
};

}  // namespace numatop::perf
