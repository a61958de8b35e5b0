#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

// A recording is a FileHeader and then blocks, each a BlockHeader and its payload. Nothing is
// written at the end, so a file that was cut anywhere is good up to there. See docs/formats.md.
namespace numatop::recording {

constexpr std::string_view kFileMagic = "\x89numatop";
constexpr std::string_view kBlockMagic = "\xf5ntb";

// It changes only when older readers would misread a file; new fields and blocks leave it alone.
constexpr uint64_t kFormatVersion = 2, kOldestFormatVersion = 1;

constexpr size_t kMostIntervalBytes = size_t{1000} << 20;  // before compression

struct FileHeader {
    char magic[8];
    uint64_t version;
};

enum class BlockKind : uint32_t {
    interval = 1,    // one zstd frame, with its checksum, of an encoded Snapshot
    flight = 2,      // empty; as the first block, it lets `record --keep` drop old intervals
    late_names = 3,  // empty; the next interval has names for frames of earlier ones
};

struct BlockHeader {
    char magic[4];
    BlockKind kind;
    uint32_t payload_bytes;
    uint32_t check;

    uint32_t expected_check() const {
        return ::crc32(0, reinterpret_cast<const Bytef*>(this), offsetof(BlockHeader, check));
    }
};

static_assert(sizeof(FileHeader) == 16 && sizeof(BlockHeader) == 16);

}  // namespace numatop::recording
