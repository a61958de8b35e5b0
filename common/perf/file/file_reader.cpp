#include "common/perf/file/file_reader.h"

#include <poll.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/perf/file/file_header.h"

namespace numatop::perf {
namespace {

// The records that perf itself adds to the kernel's.
enum ToolRecord : uint8_t {
    kFirstToolRecord = 64,
    kEventRecord = 64,
    kTracingDataRecord = 66,
    kBuildIdRecord = 67,
    kRoundEndRecord = 68,
    kHardwareTraceRecord = 71,
    kFeatureRecord = 80,
    kCompressedRecord = 81,
    kPaddedCompressedRecord = 83,
};

constexpr std::string_view kEndsInMidRecord =
    "is truncated within a record. Its samples are shown as far as they go";
constexpr std::string_view kDamaged = "is damaged. Only the samples before the damage are shown";

}  // namespace

FileReader::FileReader(UniqueFd file, size_t most_waiting_bytes)
    : file_(std::move(file)),
      most_waiting_bytes_(most_waiting_bytes),
      inflater_(nullptr, ZSTD_freeDCtx) {}

Result<std::unique_ptr<FileReader>> FileReader::open(UniqueFd file, Bytes head,
                                                     size_t most_waiting_bytes) {
    std::unique_ptr<FileReader> reader(new FileReader(std::move(file), most_waiting_bytes));
    TRY(reader->start(head));
    return reader;
}

Status FileReader::start(Bytes head) {
    std::vector<std::byte> first(head.begin(), head.end());
    if (first.size() < kPipeHeaderBytes) {
        first.resize(kPipeHeaderBytes);
        first.resize(head.size() +
                     TRY(read_up_to(file_.get(), std::span(first).subspan(head.size()))));
    }
    const bool pipe_mode = TRY(is_pipe_mode(first));
    struct stat status{};
    if (::fstat(file_.get(), &status) != 0) return fail_errno("cannot examine it");
    if (S_ISREG(status.st_mode)) {
        Range<FileOffset> records{FileOffset{kPipeHeaderBytes}, FileOffset(status.st_size)};
        if (!pipe_mode) {
            records = TRY(read_file_header(file_.get(), status.st_size, description_, problems_));
        }
        position_ = raw(records.start);
        end_position_ = std::max(position_, raw(records.end));
        return {};
    }
    if (!pipe_mode) {
        return fail(
            "its topology and build ids are at its end, so it cannot come through a pipe; name "
            "the file itself, or record with `perf record -o -`");
    }
    const Bytes records = Bytes(first).subspan(kPipeHeaderBytes);
    const std::span<std::byte> space = stored_.space();
    if (records.size() > space.size()) return fail("too much of it was read ahead");
    std::ranges::copy(records, space.begin());
    stored_.commit(records.size());
    return {};
}

std::optional<double> FileReader::share_read() const {
    if (!end_position_) return std::nullopt;
    return at_end_ ? 1 : static_cast<double>(position_) / static_cast<double>(*end_position_);
}

Bytes FileReader::next() {
    if (const Bytes record = sorter_.next(); !record.empty()) return record;
    if (sorter_.waiting_bytes() <= most_waiting_bytes_) return {};
    sorter_.settle_oldest_quarter();
    if (!std::exchange(reordered_early_, true)) {
        problems_.push_back(
            fmt::format("needs over {} to be put in time order, so some samples may have missed "
                        "their mappings; record with smaller buffers (`perf record -m`)",
                        format_size(most_waiting_bytes_)));
    }
    return sorter_.next();
}

void FileReader::end(std::string_view problem) {
    at_end_ = true;
    sorter_.settle_all();
    const bool told = !problems_.empty() && problems_.front().starts_with("is truncated:");
    if (!problem.empty() && !told) problems_.emplace_back(problem);
}

Status FileReader::read_more() {
    for (bool filled = false; !at_end_;) {
        if (compressed_) return inflate();
        if (const Bytes record = stored_.next(); !record.empty()) {
            TRY(take_in(record, stored_));
        } else if (stored_.damaged()) {
            end(kDamaged);
        } else if (std::exchange(filled, true)) {
            break;
        } else {
            TRY(fill());
        }
    }
    return {};
}

Status FileReader::fill() {
    const std::span<std::byte> space = stored_.space();
    ssize_t got = 0;
    if (end_position_) {
        got = ::pread(file_.get(), space.data(), std::min(space.size(), *end_position_ - position_),
                      static_cast<off_t>(position_));
    } else {
        pollfd readable{.fd = file_.get(), .events = POLLIN};
        if (::poll(&readable, 1, 50) <= 0) return {};
        got = ::read(file_.get(), space.data(), space.size());
    }
    if (got < 0) return errno == EINTR || errno == EAGAIN ? Status{} : fail_errno("a read failed");
    stored_.commit(got);
    position_ += got;
    if (got == 0) end(stored_.in_mid_record() || inflated_.in_mid_record() ? kEndsInMidRecord : "");
    return {};
}

Status FileReader::inflate() {
    if (!inflater_) inflater_.reset(ZSTD_createDCtx());
    const std::span<std::byte> space = inflated_.space();
    ZSTD_inBuffer in{compressed_->data(), compressed_->size(), 0};
    ZSTD_outBuffer out{space.data(), space.size(), 0};
    const bool failed = ZSTD_isError(ZSTD_decompressStream(inflater_.get(), &out, &in)) != 0;
    compressed_ = compressed_->subspan(in.pos);
    // Where the space was filled, zstd may hold more output although it has taken all input.
    if (compressed_->empty() && out.pos < out.size) compressed_.reset();
    inflated_.commit(out.pos);
    for (Bytes record; !(record = inflated_.next()).empty();) TRY(take_in(record, inflated_));
    if (failed || inflated_.damaged()) end(kDamaged);
    return {};
}

Time FileReader::time_for_sorting(Bytes record) const {
    const FileEvent* event = description_.event_of(record);
    // Unless mappings have times too, only the file's order keeps them beside their samples.
    if (event == nullptr || !event->layout.sample_id_all) return {};
    return std::max(time_of(record, event->layout), {});
}

Status FileReader::take_in(Bytes record, RecordBuffer& buffer) {
    ByteCursor in(record);
    const uint32_t type = in.read<perf_event_header>().type;
    if (type < kFirstToolRecord) {
        sorter_.add(record, time_for_sorting(record), buffer.chunk());
        return {};
    }
    switch (type) {
    case kRoundEndRecord: sorter_.end_round(); break;
    case kBuildIdRecord: description_.add_build_id(record); break;
    case kTracingDataRecord: buffer.skip(in.read<uint32_t>()); break;
    case kHardwareTraceRecord:
        has_hardware_trace_ = true;
        buffer.skip(in.read<uint64_t>());
        break;
    case kEventRecord: {
        // An attr opens with its type and its own size, where 0 stands for the first version's.
        const uint32_t size = ByteCursor(in.rest()).read<std::array<uint32_t, 2>>()[1];
        const Bytes attr = in.take(size != 0 ? size : PERF_ATTR_SIZE_VER0);
        return description_.add_event(attr, in.rest());
    }
    case kFeatureRecord: {
        const auto number = in.read<uint64_t>();
        description_.add_feature(number, in.rest());
        break;
    }
    case kCompressedRecord:
    case kPaddedCompressedRecord:
        if (&buffer != &stored_) break;
        compressed_ = type == kCompressedRecord ? in.rest() : in.take(in.read<uint64_t>());
        if (!in.ok()) end(kDamaged);
        break;
    default: break;
    }
    return {};
}

}  // namespace numatop::perf
