#pragma once

#include <memory>
#include <vector>

#include "common/base/ids.h"
#include "common/perf/file/record_buffer.h"

namespace numatop::perf {

// Perf copies each CPU's ring to the file in turn, and marks the end of every such round. So no
// record is older than the newest of the round before the last. This puts those that are sure of
// their place in time order. Records of equal time keep the file's order.
class RecordSorter {
public:
    // `time` is 0 for a record that has none.
    void add(Bytes record, Time time, const std::shared_ptr<Chunk>& chunk);
    void end_round();

    // These let records go although older ones might follow.
    void settle_oldest_quarter();
    void settle_all() { settle(Time::max()); }

    // The oldest settled record; empty where there is none.
    Bytes next();

    // The chunks whose records have all gone out. Those stay valid until the result is dropped.
    std::vector<std::shared_ptr<Chunk>> take_spent_chunks();

    size_t waiting_bytes() const {
        constexpr size_t kLists = 4;  // each may grow as long as the first
        return held_.size() * sizeof(Chunk) + waiting_.size() * kLists * sizeof(Place);
    }

private:
    struct Place {
        Time time{};
        const std::byte* record = nullptr;
    };
    struct HeldChunk {
        std::shared_ptr<Chunk> chunk;
        Time newest{};
    };

    void settle(Time until);
    void set_spent_chunks_aside();

    std::vector<Place> waiting_, settled_;  // in the file's order
    std::vector<Place> sorted_;
    size_t given_out_ = 0;  // of sorted_
    std::vector<HeldChunk> held_;
    std::vector<std::shared_ptr<Chunk>> spent_;
    Time newest_{}, newest_of_last_round_{}, settled_until_{};
};

}  // namespace numatop::perf
