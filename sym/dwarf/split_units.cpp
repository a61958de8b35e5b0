#include "sym/dwarf/split_units.h"

#include <dwarf.h>

#include "sym/dwarf/image_sections.h"

namespace numatop::sym::dwarf {
namespace {

Sections split_sections_of(const ElfImage::Ptr& image) {
    Sections sections;
    Sections::for_each(sections, [&](std::string_view name, LazySection& section) {
        const std::string wanted = fmt::format(".debug_{}.dwo", name);
        // GCC gives each type unit a section of the same name, before that of the code.
        const auto last = std::ranges::find(image->sections().rbegin(), image->sections().rend(),
                                            wanted, &Section::name);
        if (last != image->sections().rend()) section = read_lazily(image, &*last);
    });
    return sections;
}

// Read at once, so that thousands of .dwo files need not stay open.
Sections sections_in_object(const ElfImage::Ptr& image) {
    Sections sections = split_sections_of(image);
    Sections::for_each(sections, [&](std::string_view name, LazySection& section) {
        const uint64_t size =
            name == "line" || section.size() > image->largest_table() ? 0 : section.size();
        const Buffer copy{std::string(text_of(section.bytes_to_parse(0, size)))};
        section = LazySection::whole([copy] { return Buffer(copy); });
        section.size();  // from now on it counts as loaded
    });
    return sections;
}

LazySection part_of(LazySection& whole, uint64_t start, uint64_t size) {
    if (start > whole.size() || size > whole.size() - start) return {};
    return LazySection::in_pieces(
        size, [&whole, start](uint64_t offset, uint64_t count) -> Result<Buffer> {
            const Bytes piece = whole.bytes(start + offset, count);
            if (piece.size() != count) return fail("it cannot be read");
            return Buffer(std::string(text_of(piece)));
        });
}

template <typename T>
T item_at(LazySection& table, uint64_t offset) {
    return ByteCursor(table.bytes(offset, sizeof(T))).read<T>();
}

// A package's index is a hash table from id to row. A row has an offset and a size for each
// section.
std::optional<Sections> sections_in_package(LazySection& index, Sections& all, uint64_t id) {
    constexpr uint64_t kMaxColumns = 16, kMaxProbes = 4096;
    struct Header {
        uint16_t version, padding;
        uint32_t columns, units, slots;
    };
    const auto header = item_at<Header>(index, 0);
    if (header.columns > kMaxColumns || header.slots == 0) return std::nullopt;
    const uint64_t mask = header.slots - 1, ids = sizeof(Header),
                   rows = ids + 8 * uint64_t{header.slots},
                   columns = rows + 4 * uint64_t{header.slots},
                   row_size = 4 * uint64_t{header.columns};
    uint64_t slot = id & mask;
    for (uint64_t probes = 0; item_at<uint64_t>(index, ids + 8 * slot) != id; ++probes) {
        if (probes == kMaxProbes || item_at<uint32_t>(index, rows + 4 * slot) == 0)
            return std::nullopt;
        slot = (slot + (id >> 32 | 1)) & mask;
    }
    const uint64_t offsets = columns + row_size * item_at<uint32_t>(index, rows + 4 * slot);
    const uint64_t sizes = offsets + row_size * header.units;

    Sections own;
    for (uint64_t at = 0; at < row_size; at += 4) {
        const auto take = [&](LazySection Sections::* section) {
            own.*section = part_of(all.*section, item_at<uint32_t>(index, offsets + at),
                                   item_at<uint32_t>(index, sizes + at));
        };
        const auto kind = item_at<uint32_t>(index, columns + at);
        if (kind == DW_SECT_INFO) take(&Sections::info);
        if (kind == DW_SECT_ABBREV) take(&Sections::abbrev);
        if (kind == DW_SECT_STR_OFFSETS) take(&Sections::str_offsets);
        if (kind == DW_SECT_RNGLISTS && header.version == 5) take(&Sections::rnglists);
        if (kind == DW_SECT_LOCLISTS)
            take(header.version == 5 ? &Sections::loclists : &Sections::loc);
    }
    return own;
}

}  // namespace

const Unit* SplitUnits::adopt(DwarfFile file, const Unit& skeleton) {
    Opened& opened = opened_.emplace_back(Opened{std::move(file)});
    InfoOffset next{};
    for (size_t count = 0; count < kMaxUnits; ++count) {
        const auto header = read_unit_header(opened.file.sections.info, next);
        if (!header) break;
        next = header->end;
        if (!header->is_readable) continue;
        const Unit& unit = opened.unit.emplace(opened.file, *header, &skeleton);
        if (unit.split_id() == skeleton.split_id()) return &unit;
    }
    opened_.pop_back();
    return nullptr;
}

const Unit* SplitUnits::open(const Unit& skeleton) {
    const std::string_view name = skeleton.split_file();
    if (name.empty() || !files_.packages) return nullptr;
    if (!packages_) {
        packages_.emplace();
        for (const ElfImage::Ptr& image : files_.packages()) {
            packages_->push_back(
                {read_lazily(image, image->section(".debug_cu_index")), split_sections_of(image)});
        }
    }
    for (auto& [index, all] : *packages_) {
        auto own = sections_in_package(index, all, skeleton.split_id());
        if (!own) continue;
        if (const Unit* unit =
                adopt({.sections = *std::move(own), .shared_strings = &all.str}, skeleton))
            return unit;
    }
    for (const ElfImage::Ptr& image : files_.objects(skeleton.directory(), name)) {
        if (const Unit* unit = adopt({sections_in_object(image)}, skeleton)) return unit;
    }
    return nullptr;
}

size_t SplitUnits::memory_bytes() const {
    size_t total = 0;
    for (const Opened& opened : opened_) {
        total +=
            sizeof(Opened) + opened.file.sections.loaded_bytes() + opened.file.abbreviation_bytes;
    }
    if (!packages_) return total;
    for (const auto& [index, sections] : *packages_)
        total += index.loaded_bytes() + sections.loaded_bytes();
    return total;
}

}  // namespace numatop::sym::dwarf
