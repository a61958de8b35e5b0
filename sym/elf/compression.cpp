#include "sym/elf/compression.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

namespace numatop::sym {
namespace {

constexpr uint32_t kZstdSection = 2;  // ELFCOMPRESS_ZSTD, which older C libraries lack

bool inflate_exactly(Bytes from, std::span<std::byte> into) {
    const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    return inflater &&
           libdeflate_zlib_decompress(inflater.get(), from.data(), from.size(), into.data(),
                                      into.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

Result<Buffer> decompress(Bytes stored, Codec codec, uint64_t size) {
    // No zlib stream grows more than this; zstd can, but no real code does.
    constexpr uint64_t kMaxRatio = 1032;
    if (size > kMaxSectionBytes || size > (1 << 20) + kMaxRatio * stored.size()) {
        return fail("{} compressed bytes claim to hold {}, which is over the limit", stored.size(),
                    size);
    }
    Buffer plain = TRY(Buffer::allocate_to_fill(size));
    const bool whole = codec == Codec::zstd ? ZSTD_decompress(plain.writable().data(), size,
                                                              stored.data(), stored.size()) == size
                                            : inflate_exactly(stored, plain.writable());
    if (!whole) return fail("its compressed data is damaged");
    return plain;
}

Result<Buffer> decompress_section(const Buffer& stored, const Section& section, bool is_64_bit,
                                  uint64_t limit) {
    ByteCursor in(stored.bytes());
    uint32_t method = ELFCOMPRESS_ZLIB;
    uint64_t size = 0;
    if ((section.flags & SHF_COMPRESSED) == 0) {
        if (text_of(in.take(4)) != "ZLIB") return stored;
        size = be64toh(in.read<uint64_t>());
    } else if (is_64_bit) {
        const auto header = in.read<Elf64_Chdr>();
        method = header.ch_type;
        size = header.ch_size;
    } else {
        const auto header = in.read<Elf32_Chdr>();
        method = header.ch_type;
        size = header.ch_size;
    }
    if (!in.ok()) return fail("its compression header is cut short");
    if (method != ELFCOMPRESS_ZLIB && method != kZstdSection) {
        return fail("compression method {} is unknown", method);
    }
    if (size > limit) return fail("it holds {} bytes; the limit is {}", size, limit);
    return decompress(in.rest(), method == kZstdSection ? Codec::zstd : Codec::zlib, size);
}

Result<Buffer> decompress_xz(Bytes stored, uint64_t limit) {
    Buffer plain = TRY(Buffer::allocate(limit));
    uint64_t decoder_memory = 128 << 20;  // xz -9 needs 65 MiB
    size_t read = 0, written = 0;
    const lzma_ret status = lzma_stream_buffer_decode(
        &decoder_memory, 0, nullptr, reinterpret_cast<const uint8_t*>(stored.data()), &read,
        stored.size(), reinterpret_cast<uint8_t*>(plain.writable().data()), &written, limit);
    if (status == LZMA_BUF_ERROR) return fail("its xz data is over the limit of {} bytes", limit);
    if (status != LZMA_OK) return fail("its xz data is damaged");
    return plain.slice(0, written);
}

}  // namespace numatop::sym
