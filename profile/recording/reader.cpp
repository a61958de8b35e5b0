#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include <array>
#include <filesystem>
#include <memory>
#include <utility>

#include "common/base/files.h"
#include "profile/recording/codec.h"
#include "profile/recording/layout.h"
#include "profile/recording/recording.h"

namespace numatop {
namespace {

using recording::BlockHeader;

template <typename T>
Result<T> read_struct(int fd, uint64_t offset) {
    T value{};
    TRY(read_at(fd, FileOffset{offset}, std::as_writable_bytes(std::span(&value, 1))));
    return value;
}

// Stepping back in time needs a file.
Result<UniqueFd> copy_to_nameless_file(int pipe, Bytes head) {
    std::error_code missing;
    const std::string folder = std::filesystem::temp_directory_path(missing);
    UniqueFd copy(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!copy) return fail_errno("a pipe needs a temporary file, and none can be made in $TMPDIR");
    std::vector<std::byte> buffer(size_t{1} << 20);
    for (Bytes piece = head;;) {
        TRY(write_all(copy.get(), piece));
        piece = Bytes(buffer).first(TRY(read_up_to(pipe, buffer)));
        if (piece.empty()) return copy;
    }
}

// Where a block might next start after `from`, or `end`.
Result<uint64_t> find_block_magic(int fd, uint64_t from, uint64_t end) {
    std::array<std::byte, 4096> buffer;
    for (++from; from + sizeof(BlockHeader) <= end; from += buffer.size() - sizeof(BlockHeader)) {
        const auto window = std::span(buffer).first(std::min<uint64_t>(buffer.size(), end - from));
        TRY(read_at(fd, FileOffset{from}, window));
        const size_t found = text_of(window).find(recording::kBlockMagic);
        if (found != std::string_view::npos) return from + found;
    }
    return end;
}

}  // namespace

bool looks_like_recording(Bytes head) {
    return text_of(head).starts_with(recording::kFileMagic);
}

Result<RecordingReader> RecordingReader::open(UniqueFd file, Bytes head, const std::string& name) {
    RecordingReader reader(std::move(file), name);
    const Status opened = [&]() -> Status {
        if (::lseek(reader.file_.get(), 0, SEEK_CUR) < 0) {
            reader.file_ = TRY(copy_to_nameless_file(reader.file_.get(), head));
        }
        return reader.find_intervals();
    }();
    if (!opened) return fail("cannot read {}: {}", name, opened.error().message);
    return reader;
}

Status RecordingReader::find_intervals() {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) return fail_errno("cannot examine it");
    const uint64_t end = status.st_size;
    const auto header = TRY(read_struct<recording::FileHeader>(file_.get(), 0));
    if (!looks_like_recording(std::as_bytes(std::span(header.magic)))) {
        return fail("it is not a recording");
    }
    if (header.version < recording::kOldestFormatVersion ||
        header.version > recording::kFormatVersion) {
        return fail(
            "its format is version {}, and this numatop reads up to version {}; use a later one",
            header.version, recording::kFormatVersion);
    }
    uint64_t offset = sizeof header;
    bool after_damage = false;
    while (offset + sizeof(BlockHeader) <= end) {
        const auto block = TRY(read_struct<BlockHeader>(file_.get(), offset));
        if (block.check != block.expected_check()) {
            after_damage = true;
            offset = TRY(find_block_magic(file_.get(), offset, end));
            continue;
        }
        if (block.payload_bytes > end - offset - sizeof block) break;
        offset += sizeof block;
        if (block.kind == recording::BlockKind::interval) {
            intervals_.push_back(
                {FileOffset{offset}, block.payload_bytes, std::exchange(after_damage, false)});
        }
        offset += block.payload_bytes;
    }
    ends_early_ = after_damage || offset != end;
    if (intervals_.empty()) return fail("it ends before its first interval was finished");
    return {};
}

Result<Snapshot> RecordingReader::decode(const Place& place) const {
    std::vector<std::byte> payload(place.bytes);
    TRY(read_at(file_.get(), place.offset, payload));
    const uint64_t size = ZSTD_getFrameContentSize(payload.data(), payload.size());
    if (size > recording::kMostIntervalBytes) return fail("it is damaged");
    const auto message = std::make_unique_for_overwrite<char[]>(size);
    if (ZSTD_decompress(message.get(), size, payload.data(), payload.size()) != size) {
        return fail("it is damaged");
    }
    Snapshot snapshot = TRY(recording::decode_snapshot({message.get(), size}));
    TRY(recording::check_references(snapshot));
    return snapshot;
}

Result<Snapshot> RecordingReader::read(size_t index) const {
    Result<Snapshot> snapshot = decode(intervals_[index]);
    if (!snapshot) {
        return fail("cannot read interval {} of {}: {}", index + 1, name_,
                    snapshot.error().message);
    }
    std::vector<Notice>& notices = snapshot->measurement.notices;
    if (intervals_[index].after_damage) {
        notices.push_back(notice(NoticeKind::damage_skipped, name_, index + 1));
    }
    if (ends_early_ && index + 1 == size()) {
        notices.push_back(notice(NoticeKind::unfinished_interval, name_));
    }
    return snapshot;
}

Result<Snapshot> RecordingReader::read_or_gap(size_t index) const {
    Result<Snapshot> snapshot = read(index);
    if (snapshot || size() == 1) return snapshot;
    return Snapshot{.measurement = {.notices = {notice(NoticeKind::intervals_left_out,
                                                       snapshot.error().message)}}};
}

}  // namespace numatop
