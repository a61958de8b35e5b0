#pragma once

#include "sym/dwarf/lazy_section.h"
#include "sym/elf/image.h"

namespace numatop::sym::dwarf {

// Reads nothing yet. A null image has no sections.
Sections sections_of(const ElfImage::Ptr& image);

}  // namespace numatop::sym::dwarf
