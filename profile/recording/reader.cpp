#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include <array>
#include <filesystem>
#include <memory>
#include <utility>

#include "common/base/files.h"
#include "common/base/time_text.h"
#include "profile/recording/codec.h"
#include "profile/recording/layout.h"
#include "profile/recording/recording.h"
#include "profile/snapshot/periods.h"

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

// What follows the last interval may be blocks of a kind that a later version writes.
bool are_whole_blocks(int fd, uint64_t offset, uint64_t end) {
    while (offset < end) {
        const auto block = read_struct<BlockHeader>(fd, offset);
        if (!block || block->check != block->expected_check()) return false;
        offset += sizeof *block + block->payload_bytes;
    }
    return offset == end;
}

}  // namespace

bool looks_like_recording(Bytes head) {
    return text_of(head).starts_with(recording::kFileMagic);
}

bool is_flight_recording(int fd) {
    const auto header = read_struct<recording::FileHeader>(fd, 0);
    const auto first = read_struct<BlockHeader>(fd, sizeof(recording::FileHeader));
    return header && looks_like_recording(std::as_bytes(std::span(header->magic))) && first &&
           first->kind == recording::BlockKind::flight;
}

Result<Snapshot> unpack_interval(Bytes packed) {
    const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size > recording::kMostIntervalBytes) return fail("it is damaged");
    const auto message = std::make_unique_for_overwrite<char[]>(size);
    if (ZSTD_decompress(message.get(), size, packed.data(), packed.size()) != size) {
        return fail("it is damaged");
    }
    Snapshot snapshot = TRY(recording::decode_snapshot({message.get(), size}));
    TRY(recording::check_references(snapshot));
    return snapshot;
}

Result<RecordingReader> RecordingReader::open(UniqueFd file, Bytes head, const std::string& name,
                                              const ChoosePeriod& choose) {
    RecordingReader reader(std::move(file), name);
    const Status opened = [&]() -> Status {
        if (::lseek(reader.file_.get(), 0, SEEK_CUR) < 0) {
            reader.file_ = TRY(copy_to_nameless_file(reader.file_.get(), head));
        }
        return reader.find_intervals(choose);
    }();
    if (opened) return reader;
    return Failure(Error{fmt::format("cannot read {}: {}", name, opened.error().message),
                         opened.error().code});
}

// The first whole interval whose block starts from `offset` on and before `limit`.
Result<std::optional<RecordingReader::Place>> RecordingReader::next_place(uint64_t offset,
                                                                          uint64_t limit) const {
    bool after_damage = false, has_late_names = false;
    while (offset < limit && offset + sizeof(BlockHeader) <= file_bytes_) {
        const auto block = TRY(read_struct<BlockHeader>(file_.get(), offset));
        if (block.check != block.expected_check()) {
            after_damage = true;
            offset = TRY(find_block_magic(file_.get(), offset, file_bytes_));
            continue;
        }
        offset += sizeof block;
        if (block.payload_bytes > file_bytes_ - offset) break;
        if (block.kind == recording::BlockKind::interval)
            return Place{FileOffset{offset}, block.payload_bytes, after_damage, has_late_names};
        has_late_names |= block.kind == recording::BlockKind::late_names;
        offset += block.payload_bytes;
    }
    return std::nullopt;
}

// The same, of those that can be decoded.
Result<std::optional<RecordingReader::Probe>> RecordingReader::next_probe(uint64_t offset,
                                                                          uint64_t limit) const {
    while (const auto place = TRY(next_place(offset, limit))) {
        offset = place->end();
        if (const auto interval = decode(*place)) return Probe{offset, period_of(*interval)};
    }
    return std::nullopt;
}

// Blocks can be found from any offset, so no index is needed. Where none is early, it ends with the
// file's header.
Result<RecordingReader::Probe> RecordingReader::last_probe_that(
    const std::function<bool(Period)>& is_early) const {
    Probe last{.end = sizeof(recording::FileHeader)};
    for (uint64_t limit = file_bytes_; last.end < limit;) {
        const uint64_t middle = last.end + (limit - last.end) / 2;
        if (const auto probe = TRY(next_probe(middle, limit)); probe && is_early(probe->period)) {
            last = *probe;
        } else {
            limit = middle;
        }
    }
    return last;
}

Status RecordingReader::find_intervals(const ChoosePeriod& choose) {
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) return fail_errno("cannot examine it");
    file_bytes_ = status.st_size;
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
    uint64_t offset = sizeof header, end = file_bytes_;
    const std::optional<Probe> first = TRY(next_probe(offset, end));
    if (first && !is_date(first->period.start)) origin_ = first->period.start;
    if (first && choose) {
        const Probe last = TRY(last_probe_that([](Period) { return true; }));
        const Period chosen =
            TRY(choose({first->period.start - origin_.value_or(Time{}), last.period.end}));
        offset = TRY(last_probe_that([&](Period it) { return lies_before(it, chosen); })).end;
        if (lies_after(last.period, chosen)) {
            end = TRY(last_probe_that([&](Period it) { return !lies_after(it, chosen); })).end;
        }
    }
    while (const auto place = TRY(next_place(offset, end))) {
        intervals_.push_back(*place);
        offset = place->end();
    }
    ends_early_ = offset < end && !are_whole_blocks(file_.get(), offset, end);
    if (!intervals_.empty()) return {};
    return Failure(Error{first ? "nothing was recorded in the time asked for"
                               : "it ends before its first interval was finished",
                         ENODATA});
}

bool RecordingReader::drop_oldest_beyond(uint64_t bytes) {
    const uint64_t end = intervals_.back().end();
    return std::erase_if(intervals_,
                         [&](const Place& place) { return end - place.block_start() > bytes; }) > 0;
}

Result<Snapshot> RecordingReader::decode(const Place& place) const {
    std::vector<std::byte> payload(place.bytes);
    TRY(read_at(file_.get(), place.offset, payload));
    Snapshot interval = TRY(unpack_interval(payload));
    if (origin_) interval.start -= std::min(interval.start, *origin_);
    return interval;
}

const LateNames& RecordingReader::late_names() const {
    std::call_once(names_to_come_->is_read, [this] {
        uint64_t offset = intervals_.front().end();
        while (const auto place = next_place(offset, file_bytes_).value_or(std::nullopt)) {
            offset = place->end();
            if (!place->has_late_names) continue;
            if (const auto interval = decode(*place))
                names_to_come_->names.add(raw(place->offset), interval->late_names);
        }
    });
    return names_to_come_->names;
}

Result<Snapshot> RecordingReader::read(size_t index) const {
    Result<Snapshot> snapshot = decode(intervals_[index]);
    if (!snapshot) {
        return fail("cannot read interval {} of {}: {}", index + 1, name_,
                    snapshot.error().message);
    }
    if (awaits_names(*snapshot)) late_names().apply(raw(intervals_[index].offset), *snapshot);
    snapshot->late_names.clear();  // the earlier intervals have been given them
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
