#include <zstd.h>

#include <memory>

#include "common/base/text.h"
#include "profile/recording/codec.h"
#include "profile/recording/layout.h"
#include "profile/recording/recording.h"

namespace numatop {

Result<RecordingWriter> RecordingWriter::start(OutputFile file) {
    recording::FileHeader header{.version = recording::kFormatVersion};
    recording::kFileMagic.copy(header.magic, sizeof header.magic);
    TRY(file.write(text_of(std::as_bytes(std::span(&header, 1)))));
    RecordingWriter writer(std::move(file));
    writer.bytes_ = sizeof header;
    return writer;
}

Status RecordingWriter::write(const Snapshot& interval) {
    const std::string message = recording::encode_snapshot(interval);
    if (message.size() > recording::kMostIntervalBytes) {
        return fail("an interval is over the limit of {}; record with a shorter --interval",
                    format_size(recording::kMostIntervalBytes));
    }
    recording::BlockHeader header{.kind = recording::BlockKind::interval};
    std::string block(sizeof header + ZSTD_compressBound(message.size()), '\0');
    const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_checksumFlag, 1);
    const size_t size =
        ZSTD_compress2(zstd.get(), block.data() + sizeof header, block.size() - sizeof header,
                       message.data(), message.size());
    if (ZSTD_isError(size) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(size));

    recording::kBlockMagic.copy(header.magic, sizeof header.magic);
    header.payload_bytes = static_cast<uint32_t>(size);
    header.check = header.expected_check();
    std::memcpy(block.data(), &header, sizeof header);
    block.resize(sizeof header + size);
    TRY(file_.write(block));
    TRY(file_.publish());
    ++intervals_;
    bytes_ += block.size();
    return {};
}

}  // namespace numatop
