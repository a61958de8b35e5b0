#include "common/os/direct_map.h"

#include <elf.h>

namespace numatop::os {

Result<DirectMap> DirectMap::read(const Root& root) {
    const UniqueFd file = TRY(open_for_reading(root.path("proc/kcore")));
    Elf64_Ehdr header{};
    TRY(read_at(file.get(), FileOffset{}, std::as_writable_bytes(std::span(&header, 1))));
    std::vector<Elf64_Phdr> segments(header.e_phnum);
    TRY(read_at(file.get(), FileOffset{header.e_phoff},
                std::as_writable_bytes(std::span(segments))));

    DirectMap map;
    for (const Elf64_Phdr& segment : segments) {
        // What is not contiguous in RAM, such as the area of vmalloc, has no physical address.
        if (segment.p_type != PT_LOAD || segment.p_paddr == UINT64_MAX) continue;
        const VirtualAddress start{segment.p_vaddr};
        map.segments_.push_back(
            {{start, start + segment.p_memsz}, PhysicalAddress{segment.p_paddr}});
    }
    return map;
}

std::optional<PhysicalAddress> DirectMap::physical_address_of(VirtualAddress address) const {
    for (const Segment& segment : segments_) {
        if (segment.range.contains(address)) return segment.start + (address - segment.range.start);
    }
    return std::nullopt;
}

}  // namespace numatop::os
