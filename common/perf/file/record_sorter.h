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

    size_t overhead_bytes() const { return runs_.size() * sizeof(Run); }

private:
    struct Run {
        Entry first;
        const std::byte* end = nullptr;
        uint64_t sequence = 0;
        std::shared_ptr<Chunk> chunk;

        // For a heap with the oldest on top.
        bool operator<(const Run& other) const {
            return std::pair(first.time, sequence) > std::pair(other.first.time, other.sequence);
        }
    };

    Entry entry_of(Bytes record) const;
    void push(Run& run);

    const FileDescription& description_;
    std::vector<Run> runs_;   // a heap
    Run growing_, draining_;  // outside it; without a chunk they are empty
    uint64_t sequence_ = 0;
    Time last_added_{}, newest_{}, newest_of_last_round_{}, settled_until_{};
};

}  // namespace numatop::perf
