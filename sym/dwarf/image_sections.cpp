#include "sym/dwarf/image_sections.h"

namespace numatop::sym::dwarf {
namespace {

LazySection read_lazily(const ElfImage::Ptr& image, const Section& stored) {
    if (stored.compressed() || image->header().e_type == ET_REL) {
        return LazySection::whole([image, &stored] { return image->read(stored); });
    }
    if (stored.size > std::min(image->size(), kMaxSectionBytes)) return {};
    return LazySection::in_pieces(stored.size, [image, &stored](uint64_t offset, uint64_t count) {
        return image->read(stored.offset + offset, count);
    });
}

}  // namespace

Sections sections_of(const ElfImage::Ptr& image) {
    Sections sections;
    if (!image) return sections;
    Sections::for_each(sections, [&](std::string_view name, LazySection& section) {
        const Section* stored = image->section(fmt::format(".debug_{}", name));
        if (stored != nullptr) section = read_lazily(image, *stored);
    });
    sections.code_start = LinkAddress{UINT64_MAX};
    for (const Section& section : image->sections()) {
        if ((section.flags & SHF_EXECINSTR) == 0) continue;
        sections.code_start = std::min(sections.code_start, section.address);
    }
    return sections;
}

}  // namespace numatop::sym::dwarf
