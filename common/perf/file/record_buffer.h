#pragma once

#include <array>
#include <memory>
#include <vector>

#include "common/base/byte_cursor.h"

// Records are read into chunks, and stay there until their turn comes: they are never copied.
namespace numatop::perf {

struct alignas(uint64_t) Chunk {
    std::array<std::byte, 256 << 10> bytes;
};

// Reuses chunks, which keeps them in the CPU's cache. It must outlive them.
class ChunkPool {
public:
    std::shared_ptr<Chunk> acquire();

private:
    std::vector<std::unique_ptr<Chunk>> free_;
};

// Cuts a stream of bytes, which arrives in pieces of any size, into records.
class RecordBuffer {
public:
    explicit RecordBuffer(ChunkPool& pool) : pool_(pool) {}

    // Where the next bytes go. Call it only once next() has run dry.
    std::span<std::byte> space();
    void commit(size_t bytes) { end_ += bytes; }

    // The next whole record, aligned to 8 bytes, inside chunk(); empty if there is none yet.
    Bytes next();
    const std::shared_ptr<Chunk>& chunk() const { return chunk_; }

    // Passes over a payload that follows the last record without being counted in its size.
    void skip(uint64_t bytes) { to_skip_ = bytes; }

    // A record was shorter than a header, so there is no telling where the next one starts.
    bool damaged() const { return damaged_; }
    bool in_mid_record() const { return begin_ != end_ || to_skip_ > 0; }

private:
    ChunkPool& pool_;
    std::shared_ptr<Chunk> chunk_;
    size_t begin_ = 0, end_ = 0;
    uint64_t to_skip_ = 0;
    bool damaged_ = false;
};

}  // namespace numatop::perf
