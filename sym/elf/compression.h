#pragma once

#include "sym/elf/image.h"

namespace numatop::sym {

enum class Codec : uint8_t { zlib, zstd };

// One stream that yields exactly `size` bytes.
Result<Buffer> decompress(Bytes stored, Codec codec, uint64_t size);

// `stored` is the section as it lies in the file: SHF_COMPRESSED with zlib or zstd, or ".zdebug".
Result<Buffer> decompress_section(const Buffer& stored, const Section& section, bool is_64_bit,
                                  uint64_t limit);

// One xz stream that yields at most `limit` bytes.
Result<Buffer> decompress_xz(Bytes stored, uint64_t limit);

}  // namespace numatop::sym
