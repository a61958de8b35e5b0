#include "sym/elf/compression.h"

#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zlib.h>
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

Status check_claimed_size(uint64_t stored, uint64_t size) {
    // No zlib stream grows more than this; zstd can, but no real code does.
    constexpr uint64_t kMaxRatio = 1032;
    if (size <= kMaxSectionBytes && size <= (1 << 20) + kMaxRatio * stored) return {};
    return fail("{} compressed bytes claim to hold {}, which is over the limit", stored, size);
}

Status decompress_into(Bytes stored, Codec codec, Buffer& plain) {
    plain.prepare_to_fill();
    const bool whole = codec == Codec::zstd
                           ? ZSTD_decompress(plain.writable().data(), plain.size(), stored.data(),
                                             stored.size()) == plain.size()
                           : inflate_exactly(stored, plain.writable());
    if (!whole) return fail("its compressed data is damaged");
    return {};
}

}  // namespace

Result<Buffer> decompress(Bytes stored, Codec codec, uint64_t size) {
    TRY(check_claimed_size(stored.size(), size));
    Buffer plain = TRY(Buffer::allocate(size));
    TRY(decompress_into(stored, codec, plain));
    return plain;
}

Result<CompressedSection> CompressedSection::open(const ElfImage& image, const Section& section) {
    if (section.size > image.size()) return fail("it is larger than its file");
    const Buffer start =
        TRY(image.read(section.offset, std::min<uint64_t>(section.size, sizeof(Elf64_Chdr))));
    ByteCursor in(start.bytes());
    uint32_t method = ELFCOMPRESS_ZLIB;
    uint64_t size = 0;
    if ((section.flags & SHF_COMPRESSED) == 0) {
        if (text_of(in.take(4)) != "ZLIB") in.invalidate();
        size = be64toh(in.read<uint64_t>());
    } else if (image.is_64_bit()) {
        const auto header = in.read<Elf64_Chdr>();
        method = header.ch_type;
        size = header.ch_size;
    } else {
        const auto header = in.read<Elf32_Chdr>();
        method = header.ch_type;
        size = header.ch_size;
    }
    if (!in.ok()) return fail("its compression header is damaged");
    if (method != ELFCOMPRESS_ZLIB && method != kZstdSection) {
        return fail("compression method {} is unknown", method);
    }
    if (size > image.largest_table()) {
        return fail("it holds {} bytes; the limit is {}", size, image.largest_table());
    }
    TRY(check_claimed_size(section.size, size));
    CompressedSection opened;
    opened.image_ = &image;
    opened.stored_ = {section.offset + in.position(), section.offset + section.size};
    opened.codec_ = method == kZstdSection ? Codec::zstd : Codec::zlib;
    opened.contents_ = TRY(Buffer::allocate(size));
    return opened;
}

Result<Buffer> CompressedSection::read_all(const ElfImage& image, const Section& section) {
    CompressedSection opened = TRY(open(image, section));
    TRY(opened.fill_to(opened.contents_.size()));
    return opened.contents_;
}

Result<uint64_t> CompressedSection::fill_to(uint64_t wanted) {
    // zlib can stop anywhere. libdeflate cannot, but does all in the time that zlib takes for a
    // third.
    if (wanted <= filled_) return filled_;
    if (codec_ == Codec::zlib && wanted <= contents_.size() / 3) {
        TRY(stream_to(wanted));
        return filled_;
    }
    stream_ = nullptr;
    TRY(decompress_into(TRY(image_->read(stored_.start, stored_.size())).bytes(), codec_,
                        contents_));
    return filled_ = contents_.size();
}

Status CompressedSection::stream_to(uint64_t end) {
    constexpr uint64_t kStoredPiece = 32 << 10;
    if (!stream_) {
        stream_.reset(new z_stream{}, [](z_stream* stream) {
            inflateEnd(stream);
            delete stream;
        });
        if (inflateInit(stream_.get()) != Z_OK) return fail("there is no memory to inflate it");
    }
    while (filled_ < end) {
        const uint64_t taken = stream_->total_in;
        Buffer piece = TRY(
            image_->read(stored_.start + taken, std::min(kStoredPiece, stored_.size() - taken)));
        stream_->next_in = reinterpret_cast<Bytef*>(piece.writable().data());
        stream_->avail_in = piece.size();
        stream_->next_out = reinterpret_cast<Bytef*>(&contents_.writable()[filled_]);
        stream_->avail_out = std::min<uint64_t>(contents_.size() - filled_, 4 * kStoredPiece);
        const int status = inflate(stream_.get(), Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) return fail("its compressed data is damaged");
        filled_ = stream_->total_out;
        if (status == Z_STREAM_END && filled_ < contents_.size())
            return fail("it holds less than it claims");
    }
    return {};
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
