#pragma once

#include "sym/elf/image.h"

struct z_stream_s;

namespace numatop::sym {

enum class Codec : uint8_t { zlib, zstd };

// One stream that yields exactly `size` bytes.
Result<Buffer> decompress(Bytes stored, Codec codec, uint64_t size);

// A section that is SHF_COMPRESSED with zlib or zstd, or a ".zdebug" one. It is decompressed from
// its start, as far as it is needed. The image must outlive it.
class CompressedSection {
public:
    static Result<CompressedSection> open(const ElfImage& image, const Section& section);
    static Result<Buffer> read_all(const ElfImage& image, const Section& section);

    // Of the whole size. Only what fill_to() has reached holds anything, or takes memory.
    const Buffer& contents() const { return contents_; }

    // Yields how many bytes are now valid: at least `wanted`.
    Result<uint64_t> fill_to(uint64_t wanted);

private:
    Status stream_to(uint64_t end);

    const ElfImage* image_ = nullptr;
    Range<FileOffset> stored_;  // without its header
    Codec codec_ = Codec::zlib;
    Buffer contents_;
    uint64_t filled_ = 0;
    std::shared_ptr<z_stream_s> stream_;
};

// One xz stream that yields at most `limit` bytes.
Result<Buffer> decompress_xz(Bytes stored, uint64_t limit);

}  // namespace numatop::sym
