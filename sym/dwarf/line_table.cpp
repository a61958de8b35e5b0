#include "sym/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace numatop::sym::dwarf {

struct LineTable::Header {
    Encoding encoding;
    uint8_t instruction_size = 1;
    int8_t line_base = 0;
    uint8_t line_range = 1;
    uint8_t first_special_opcode = 1;
    Bytes operand_counts, names, program;
};

LineTable::LineTable(const Unit& unit) : unit_directory_(unit.directory()) {
    LazySection& section = unit.sections().line;
    Encoding encoding = unit.header().encoding;
    uint64_t start = unit.line_program(), length = 0;
    const auto read_length = [&](ByteCursor& in) {
        length = read_unit_length(in, encoding);
        start = unit.line_program() + in.position();
    };
    if (!section.parse_at(start, sizeof(uint32_t) + sizeof(uint64_t), read_length)) return;
    ByteCursor in(section.bytes_to_parse(start, length));
    const auto header = read_header(in, encoding);
    if (!header) return;

    ByteCursor names(header->names);
    if (header->encoding.version >= 5) {
        directories_ = read_version_5_names(names, unit, header->encoding);
        files_ = read_version_5_names(names, unit, header->encoding);
    } else {
        read_version_4_names(names);
    }
    if (names.ok()) run(ByteCursor(header->program), *header, unit.sections());
}

std::optional<LineTable::Header> LineTable::read_header(ByteCursor& in, Encoding encoding) {
    Header header{.encoding = encoding};
    const uint16_t version = header.encoding.version = in.read<uint16_t>();
    if (version >= 5) in.skip(2);  // the sizes of an address and a segment
    ByteCursor fields(in.take(read_sized(in, encoding.offset_size)));
    header.instruction_size = fields.read<uint8_t>();
    fields.skip(version >= 4 ? 2 : 1);  // operations per instruction, and default_is_stmt
    header.line_base = fields.read<int8_t>();
    header.line_range = fields.read<uint8_t>();
    header.first_special_opcode = fields.read<uint8_t>();
    header.operand_counts = fields.take(header.first_special_opcode - 1U);
    header.names = fields.rest();
    header.program = in.rest();
    if (!fields.ok() || version < 2 || version > 5 || header.line_range == 0) return std::nullopt;
    return header;
}

std::vector<LineTable::File> LineTable::read_version_5_names(ByteCursor& in, const Unit& unit,
                                                             Encoding encoding) {
    std::vector<std::pair<uint64_t, uint16_t>> columns(in.read<uint8_t>());
    for (auto& [content, form] : columns) {
        content = in.read_uleb128();
        form = static_cast<uint16_t>(in.read_uleb128());
        if (fixed_size_of(form, encoding) == 0) in.invalidate();
    }
    const uint64_t count = in.read_uleb128();
    if (count > std::min(kMaxFiles, in.remaining())) in.invalidate();
    std::vector<File> files;
    while (in.ok() && files.size() < count) {
        File& file = files.emplace_back();
        for (const auto& [content, form] : columns) {
            const Value value = read_value(in, form, encoding);
            if (content == DW_LNCT_path) file.name = unit.text(value);
            if (content == DW_LNCT_directory_index) file.directory = value.number;
        }
    }
    files.shrink_to_fit();
    return files;
}

// Before version 5 both lists count from 1, and directory 0 is the unit's.
void LineTable::read_version_4_names(ByteCursor& in) {
    directories_.push_back({unit_directory_});
    files_.emplace_back();
    for (std::vector<File>* list : {&directories_, &files_}) {
        for (std::string_view name; !(name = in.read_c_string()).empty();) {
            if (list->size() == kMaxFiles || name.size() > kMaxNameBytes) return in.invalidate();
            list->push_back({name});
            if (list == &directories_) continue;
            list->back().directory = in.read_uleb128();
            in.read_uleb128();  // time
            in.read_uleb128();  // size
        }
    }
}

void LineTable::run(ByteCursor in, const Header& header, const Sections& sections) {
    constexpr SourceLine kInitial{.file = 1, .line = 1};
    LinkAddress address{};
    SourceLine source = kInitial;
    Sequence sequence;
    std::vector<Interval> intervals;

    const auto add_row = [&] {
        if (rows_.size() == sequence.first_row) {
            sequence.start = address;
        } else if (rows_.back().source == source) {
            return;
        } else if (rows_.back().offset == address - sequence.start) {
            rows_.pop_back();  // of several rows at one address, the last describes the code
        }
        rows_.push_back({static_cast<uint32_t>(address - sequence.start), source});
    };
    const auto end_sequence = [&] {
        const CodeRange range{sequence.start, address};
        const auto rows = std::span(rows_).subspan(sequence.first_row);
        if (!rows.empty() && sections.is_linked(range) && range.size() <= UINT32_MAX &&
            std::ranges::is_sorted(rows, {}, &Row::offset)) {
            sequence.end_row = static_cast<uint32_t>(rows_.size());
            intervals.push_back({range, static_cast<uint32_t>(sequences_.size())});
            sequences_.push_back(sequence);
        } else {
            rows_.resize(sequence.first_row);
        }
        sequence = {.first_row = static_cast<uint32_t>(rows_.size())};
        address = {};
        source = kInitial;
    };
    const auto run_extended = [&](ByteCursor operands) {
        const auto opcode = operands.read<uint8_t>();
        if (opcode == DW_LNE_end_sequence) end_sequence();
        if (opcode == DW_LNE_set_address && operands.remaining() <= sizeof(uint64_t)) {
            address = LinkAddress{read_sized(operands, operands.remaining())};
        }
    };
    const auto advance = [&](uint64_t count) {
        address = address + count * header.instruction_size;
    };

    while (!in.at_end() && rows_.size() < kMaxRows) {
        const auto opcode = in.read<uint8_t>();
        if (opcode >= header.first_special_opcode) {
            const uint8_t special = opcode - header.first_special_opcode;
            advance(special / header.line_range);
            source.line += header.line_base + special % header.line_range;
            add_row();
            continue;
        }
        switch (opcode) {
        case 0: run_extended(ByteCursor(in.take(in.read_uleb128()))); break;
        case DW_LNS_copy: add_row(); break;
        case DW_LNS_advance_pc: advance(in.read_uleb128()); break;
        case DW_LNS_advance_line: source.line += static_cast<uint32_t>(in.read_sleb128()); break;
        case DW_LNS_set_file: source.file = static_cast<uint32_t>(in.read_uleb128()); break;
        case DW_LNS_const_add_pc:
            advance((UINT8_MAX - header.first_special_opcode) / header.line_range);
            break;
        case DW_LNS_fixed_advance_pc: address = address + in.read<uint16_t>(); break;
        default:
            for (int left = raw(header.operand_counts[opcode - 1]); left > 0; --left) {
                in.read_uleb128();
            }
        }
    }
    rows_.resize(sequence.first_row);
    rows_.shrink_to_fit();
    sequence_index_ = IntervalIndex(std::move(intervals));
}

std::optional<SourceLine> LineTable::find(LinkAddress address) const {
    const auto index = sequence_index_.find(address);
    if (!index) return std::nullopt;
    const Sequence& sequence = sequences_[*index];
    const auto rows = std::span(rows_).first(sequence.end_row).subspan(sequence.first_row);
    // A sequence's first row has offset 0.
    return std::prev(std::ranges::upper_bound(rows, address - sequence.start, {}, &Row::offset))
        ->source;
}

std::string LineTable::path_of(uint32_t file) const {
    if (file >= files_.size() || files_[file].name.empty()) return {};
    const auto& [name, directory] = files_[file];
    const std::array<std::string_view, 3> parts{
        directory == 0 ? "" : unit_directory_,
        directory < directories_.size() ? directories_[directory].name : "", name};
    size_t first = parts.size() - 1;
    while (first > 0 && !parts[first].starts_with('/')) --first;
    std::string path;
    path.reserve(parts[0].size() + parts[1].size() + parts[2].size() + 2);
    for (const std::string_view part : std::span(parts).subspan(first)) {
        if (!path.empty() && !path.ends_with('/')) path += '/';
        path += part;
    }
    return path;
}

size_t LineTable::memory_bytes() const {
    return (directories_.size() + files_.size()) * sizeof(File) + std::span(rows_).size_bytes() +
           std::span(sequences_).size_bytes() + sequence_index_.memory_bytes();
}

}  // namespace numatop::sym::dwarf
