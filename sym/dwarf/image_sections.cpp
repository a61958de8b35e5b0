#include "sym/dwarf/image_sections.h"

#include "sym/elf/compression.h"

namespace numatop::sym::dwarf {

LazySection read_lazily(const ElfImage::Ptr& image, const Section* stored) {
    if (stored == nullptr) return {};
    // Split DWARF lies in relocatable files, but has no relocations.
    if (image->header().e_type == ET_REL && !stored->name.ends_with(".dwo")) {
        return LazySection::whole([image, stored] { return image->read(*stored); });
    }
    if (stored->compressed()) {
        auto section = CompressedSection::open(*image, *stored);
        if (!section) return {};
        return LazySection::from_start(section->contents(),
                                       [image, section = *section](uint64_t wanted) mutable {
                                           return section.fill_to(wanted);
                                       });
    }
    if (stored->size > std::min(image->size(), kMaxSectionBytes)) return {};
    return LazySection::in_pieces(stored->size, [image, stored](uint64_t offset, uint64_t count) {
        return image->read(stored->offset + offset, count);
    });
}

Sections sections_of(const ElfImage::Ptr& image) {
    Sections sections;
    if (!image) return sections;
    Sections::for_each(sections, [&](std::string_view name, LazySection& section) {
        section = read_lazily(image, image->section(fmt::format(".debug_{}", name)));
    });
    sections.code_start = LinkAddress{UINT64_MAX};
    for (const Section& section : image->sections()) {
        if ((section.flags & SHF_EXECINSTR) == 0) continue;
        sections.code_start = std::min(sections.code_start, section.address);
    }
    return sections;
}

}  // namespace numatop::sym::dwarf
