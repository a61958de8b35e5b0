#include "common/perf/file/record_buffer.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <utility>

namespace numatop::perf {

std::shared_ptr<Chunk> ChunkPool::acquire() {
    if (free_.empty()) free_.push_back(std::make_unique_for_overwrite<Chunk>());
    Chunk* chunk = free_.back().release();
    free_.pop_back();
    return {chunk, [this](Chunk* released) { free_.emplace_back(released); }};
}

std::span<std::byte> RecordBuffer::space() {
    if (!chunk_ || end_ == sizeof(Chunk)) {
        const std::shared_ptr<Chunk> full = std::exchange(chunk_, pool_.acquire());
        if (full) std::memcpy(chunk_->bytes.data(), full->bytes.data() + begin_, end_ - begin_);
        end_ -= std::exchange(begin_, 0);
    }
    return std::span(chunk_->bytes).subspan(end_);
}

Bytes RecordBuffer::next() {
    const size_t skipped = std::min<uint64_t>(to_skip_, end_ - begin_);
    begin_ += skipped;
    to_skip_ -= skipped;
    if (end_ - begin_ < sizeof(perf_event_header)) return {};
    std::byte* record = chunk_->bytes.data() + begin_;
    const size_t size = ByteCursor({record, end_ - begin_}).read<perf_event_header>().size;
    damaged_ = size < sizeof(perf_event_header);
    if (damaged_ || size > end_ - begin_) return {};
    // Only perf's own records have odd sizes, and those are used up before the next is asked for.
    if (const size_t excess = begin_ % alignof(Chunk); excess != 0) {
        std::memmove(record - excess, record, size);
        record -= excess;
    }
    begin_ += size;
    return {record, size};
}

}  // namespace numatop::perf
