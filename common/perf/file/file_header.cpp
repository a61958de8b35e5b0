#include "common/perf/file/file_header.h"

#include "common/base/files.h"

namespace numatop::perf {
namespace {

constexpr std::string_view kMagic = "PERFILE2", kSwappedMagic = "2ELIFREP",
                           kFirstMagic = "PERFFILE";
constexpr uint64_t kMostSectionBytes = uint64_t{64} << 20;

struct Section {
    FileOffset offset{};
    uint64_t size = 0;
};

struct FileHeader {
    uint64_t magic, size, event_bytes;
    Section events, records, unused;
    uint64_t features[4];  // a bit for each that has a section
};

class SectionReader {
public:
    SectionReader(int fd, uint64_t file_bytes) : fd_(fd), file_bytes_(file_bytes) {}

    bool holds(Section section) const {
        return section.size <= file_bytes_ && raw(section.offset) <= file_bytes_ - section.size;
    }

    Result<std::vector<std::byte>> read(Section section) const {
        if (!holds(section)) return fail("it ends within its header, so it holds no samples");
        if (section.size > kMostSectionBytes) {
            return fail("a part of its header is over the limit of {} bytes", kMostSectionBytes);
        }
        std::vector<std::byte> bytes(section.size);
        TRY(read_at(fd_, section.offset, bytes));
        return bytes;
    }

private:
    int fd_;
    uint64_t file_bytes_;
};

Status read_events(const SectionReader& file, const FileHeader& header,
                   FileDescription& description) {
    if (header.event_bytes < sizeof(Section) || header.events.size < header.event_bytes) {
        return fail("its header lists no events");
    }
    const std::vector<std::byte> table = TRY(file.read(header.events));
    uint64_t id_bytes = 0;
    for (ByteCursor in(table); in.remaining() >= header.event_bytes;) {
        const Bytes attr = in.take(header.event_bytes - sizeof(Section));
        const auto ids = in.read<Section>();
        id_bytes += ids.size;
        if (!file.holds({{}, id_bytes})) return fail("its list of events is damaged");
        TRY(description.add_event(attr, TRY(file.read(ids))));
    }
    return {};
}

// Says whether all could be read.
bool read_features(const SectionReader& file, const FileHeader& header,
                   FileDescription& description) {
    Section entry{header.records.offset + header.records.size, sizeof(Section)};
    bool whole = true;
    for (uint64_t number = 0; number < 8 * sizeof header.features; ++number) {
        if ((header.features[number / 64] >> number % 64 & 1) == 0) continue;
        const auto place = file.read(entry);
        if (!place) return false;
        entry.offset = entry.offset + sizeof(Section);
        if (!FileDescription::uses_feature(number)) continue;
        const auto section = file.read(ByteCursor(*place).read<Section>());
        whole &= section && description.add_feature(number, *section);
    }
    return whole;
}

}  // namespace

bool has_perf_magic(Bytes head) {
    const std::string_view magic = text_of(head).substr(0, kMagic.size());
    return magic == kMagic || magic == kSwappedMagic || magic == kFirstMagic;
}

Result<bool> is_pipe_mode(Bytes head) {
    ByteCursor in(head);
    const std::string_view magic = text_of(in.take(kMagic.size()));
    const auto header_bytes = in.read<uint64_t>();
    if (magic == kSwappedMagic) {
        return fail(
            "it was recorded on a big-endian machine, and only little-endian files are read");
    }
    if (magic == kFirstMagic) return fail("it has the format of perf before Linux 3.4");
    if (magic != kMagic) return fail("it is not a perf.data file");
    if (!in.ok()) return fail("it ends within its header, so it holds no samples");
    return header_bytes == kPipeHeaderBytes;
}

Result<Range<FileOffset>> read_file_header(int fd, uint64_t file_bytes,
                                           FileDescription& description,
                                           std::vector<std::string>& problems) {
    const SectionReader file(fd, file_bytes);
    const std::vector<std::byte> bytes = TRY(file.read({{}, sizeof(FileHeader)}));
    const auto header = ByteCursor(bytes).read<FileHeader>();
    TRY(read_events(file, header, description));
    const Section& records = header.records;
    if (!file.holds({records.offset, 0})) return fail("it ends before its first record");

    // Perf states the size of the records, and appends the features, only as it exits.
    if (records.size == 0 || !file.holds(records)) {
        problems.push_back(fmt::format(
            "is truncated: {}. Its samples are shown as far as they go, but its build ids and "
            "topology, which perf writes last, are missing",
            records.size == 0 ? "perf was killed, or is still writing it"
                              : fmt::format("it has {} of {} bytes of records",
                                            file_bytes - raw(records.offset), records.size)));
        return Range<FileOffset>{records.offset, FileOffset{file_bytes}};
    }
    if (!read_features(file, header, description)) {
        problems.emplace_back(
            "is truncated or damaged after its samples, so build ids or topology may be missing");
    }
    if (description.is_part_of_directory()) {
        return fail(
            "it is one part of a recording by `perf record --threads`; record without that option");
    }
    return Range<FileOffset>{records.offset, records.offset + records.size};
}

}  // namespace numatop::perf
