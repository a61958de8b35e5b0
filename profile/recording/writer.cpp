#include <fcntl.h>
#include <zstd.h>

#include <memory>

#include "common/base/files.h"
#include "common/base/text.h"
#include "profile/recording/codec.h"
#include "profile/recording/layout.h"
#include "profile/recording/recording.h"

namespace numatop {

namespace {

static_assert(sizeof(recording::BlockHeader) == kBlockOverhead);

std::string block_of(recording::BlockKind kind, std::string_view payload) {
    recording::BlockHeader header{.kind = kind,
                                  .payload_bytes = static_cast<uint32_t>(payload.size())};
    recording::kBlockMagic.copy(header.magic, sizeof header.magic);
    header.check = header.expected_check();
    return std::string(text_of(std::as_bytes(std::span(&header, 1)))).append(payload);
}

}  // namespace

Result<std::string> pack_interval(const Snapshot& interval) {
    const std::string message = recording::encode_snapshot(interval);
    if (message.size() > recording::kMostIntervalBytes) {
        return fail("an interval is over the limit of {}; record with a shorter --interval",
                    format_size(recording::kMostIntervalBytes));
    }
    std::string packed(ZSTD_compressBound(message.size()), '\0');
    const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
    const size_t size =
        ZSTD_compress2(zstd.get(), packed.data(), packed.size(), message.data(), message.size());
    if (ZSTD_isError(size) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(size));
    packed.resize(size);
    return packed;
}

Result<RecordingWriter> RecordingWriter::start(OutputFile file, RecordingKind kind) {
    recording::FileHeader header{.version = recording::kFormatVersion};
    recording::kFileMagic.copy(header.magic, sizeof header.magic);
    RecordingWriter writer(std::move(file));
    TRY(writer.append(text_of(std::as_bytes(std::span(&header, 1)))));
    if (kind == RecordingKind::flight)
        TRY(writer.append(block_of(recording::BlockKind::flight, {})));
    return writer;
}

Status RecordingWriter::append(std::string_view bytes) {
    TRY(file_.write(bytes));
    bytes_ += bytes.size();
    return {};
}

Status RecordingWriter::write(const Snapshot& interval) {
    return write_packed(TRY(pack_interval(interval)), !interval.late_names.empty());
}

Status RecordingWriter::write_packed(std::string_view packed, bool has_late_names) {
    if (has_late_names) TRY(append(block_of(recording::BlockKind::late_names, {})));
    TRY(append(block_of(recording::BlockKind::interval, packed)));
    TRY(file_.publish());
    // What was copied is on disk now, and must not crowd other programs out of the page cache.
    if (++intervals_ == 1) ::posix_fadvise(file_.fd(), 0, 0, POSIX_FADV_DONTNEED);
    return {};
}

Status RecordingWriter::copy(const RecordingReader& earlier) {
    std::vector<std::byte> buffer(size_t{1} << 20);
    const uint64_t end = earlier.intervals_.back().end();
    for (uint64_t offset = earlier.intervals_.front().block_start(); offset < end;
         offset += buffer.size()) {
        const auto piece = std::span(buffer).first(std::min<uint64_t>(buffer.size(), end - offset));
        TRY(read_at(earlier.file_.get(), FileOffset{offset}, piece));
        TRY(append(text_of(piece)));
    }
    return {};
}

}  // namespace numatop
