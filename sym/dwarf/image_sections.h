#pragma once

#include "sym/dwarf/lazy_section.h"
#include "sym/elf/image.h"

namespace numatop::sym::dwarf {

// Of a section that may be missing.
LazySection read_lazily(const ElfImage::Ptr& image, const Section* stored);

// Reads no contents yet. A null image has no sections.
Sections sections_of(const ElfImage::Ptr& image);

}  // namespace numatop::sym::dwarf
