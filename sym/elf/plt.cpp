#include "sym/elf/plt.h"

#include <algorithm>

namespace numatop::sym {
namespace {

constexpr size_t kMaxPltSlots = 1 << 20;

bool fills_slot(uint16_t machine, uint32_t type) {
    switch (machine) {
    case EM_X86_64:
        return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
               type == R_X86_64_IRELATIVE;
    case EM_386: return type == R_386_JMP_SLOT || type == R_386_GLOB_DAT || type == R_386_IRELATIVE;
    case EM_AARCH64: return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_IRELATIVE;
    default: return false;
    }
}

// adrp x16, page; ldr x17, [x16, offset]
std::optional<LinkAddress> arm64_slot(ByteCursor in, LinkAddress start) {
    const auto [adrp, load] = in.read<std::array<uint32_t, 2>>();
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) return std::nullopt;
    const uint64_t bits = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    const uint64_t pages = (bits ^ 0x100000) - 0x100000;
    return LinkAddress{(raw(start) & ~uint64_t{0xfff}) + (pages << 12) + (load >> 10 & 0xfff) * 8};
}

}  // namespace

const Section* plt_section_at(const ElfImage& image, LinkAddress address) {
    const auto it = std::ranges::find_if(image.sections(), [&](const Section& section) {
        return section.contains(address) && (section.flags & SHF_EXECINSTR) != 0 &&
               (section.name.starts_with(".plt") || section.name == ".iplt");
    });
    return it == image.sections().end() ? nullptr : &*it;
}

PltStubs::PltStubs(const ElfImage::Ptr& image)
    : image_(image), symbols_(SymbolEntries::dynamic_of(image)) {
    const DynamicTags tags(*image);
    got_ = LinkAddress{tags[DT_PLTGOT].value_or(0)};
    uint64_t allowance = image->size();  // sections may overlap
    for (const Section& section : image->sections()) {
        if (section.type != SHT_RELA && section.type != SHT_REL) continue;
        if ((section.flags & SHF_ALLOC) == 0 || section.size > allowance) continue;
        allowance -= section.size;
        // Most relocations are relative ones, which come first and are counted.
        const bool has_addends = section.type == SHT_RELA;
        const uint64_t row_bytes = (has_addends ? 3 : 2) * (image->is_64_bit() ? 8 : 4);
        const uint64_t relative = tags[has_addends ? DT_RELA : DT_REL] == raw(section.address)
                                      ? tags[has_addends ? DT_RELACOUNT : DT_RELCOUNT].value_or(0)
                                      : 0;
        const uint64_t skipped = std::min(relative, section.size / row_bytes) * row_bytes;
        add_relocations(section.offset + skipped, section.size - skipped, section.type);
    }
}

void PltStubs::add_relocations(FileOffset table, uint64_t size, uint32_t type) {
    const Buffer rows = image_->read(table, size).value_or(Buffer{});
    for_each_relocation(*image_, rows.bytes(), type, [&](const Relocation& relocation) {
        if (fills_slot(image_->machine(), relocation.type) && slots_.size() < kMaxPltSlots) {
            slots_[LinkAddress{relocation.place}] = relocation;
        }
    });
}

std::optional<LinkAddress> PltStubs::slot_used_by(Bytes code, LinkAddress start) const {
    ByteCursor in(code);
    if (image_->machine() == EM_AARCH64) return arm64_slot(in, start);
    const auto skip = [&](std::string_view opcode, size_t operand_bytes) {
        const bool is_next = text_of(in.rest()).starts_with(opcode);
        if (is_next) in.skip(opcode.size() + operand_bytes);
        return is_next;
    };
    skip("\xf3\x0f\x1e", 1);  // endbr
    skip("\x41\xbb", 4);      // mold passes the index in %r11d,
    skip("\xb9", 4);          // or %ecx
    skip("\xf2", 0);          // bnd
    const bool is_from_got = skip("\xff\xa3", 0);
    if (!is_from_got && !skip("\xff\x25", 0)) return std::nullopt;
    const auto displacement = static_cast<uint64_t>(in.read<int32_t>());
    if (!in.ok()) return std::nullopt;
    if (image_->machine() == EM_X86_64) return start + in.position() + displacement;
    return LinkAddress{static_cast<uint32_t>((is_from_got ? raw(got_) : 0) + displacement)};
}

std::optional<PltStubs::Stub> PltStubs::find(LinkAddress address) {
    const Section* section = plt_section_at(*image_, address);
    if (!section) return std::nullopt;
    const auto relocation_for = [&](LinkAddress start) -> const Relocation* {
        const uint64_t size = std::min<uint64_t>(16, section->size - (start - section->address));
        const auto slot = slot_used_by(image_->read(start, size).value_or(Buffer{}).bytes(), start);
        const auto it = slot ? slots_.find(*slot) : slots_.end();
        return it == slots_.end() ? nullptr : &it->second;
    };
    // Stubs take 16 bytes, or 8 where each half of those is one.
    const LinkAddress row = address - (address - section->address) % 16;
    const bool is_halved = section->size - (row - section->address) <= 8 || relocation_for(row + 8);
    const LinkAddress start = is_halved && address - row >= 8 ? row + 8 : row;
    const Relocation* relocation = relocation_for(start);
    if (!relocation) return std::nullopt;
    const Range<LinkAddress> range{start, start + (is_halved ? 8 : 16)};
    if (relocation->symbol == 0) {
        if (relocation->addend) return Stub{range, static_cast<LinkAddress>(*relocation->addend)};
        const Buffer stored = image_->read(LinkAddress{relocation->place}, 4).value_or(Buffer{});
        return Stub{range, LinkAddress{ByteCursor(stored.bytes()).read<uint32_t>()}};
    }
    if (!symbols_) return std::nullopt;
    const auto symbol = symbols_->at(relocation->symbol);
    if (!symbol) return std::nullopt;
    return Stub{range, symbols_->name(symbol->name)};
}

size_t PltStubs::memory_bytes() const {
    return slots_.capacity() * sizeof(*slots_.begin()) + (symbols_ ? symbols_->memory_bytes() : 0);
}

}  // namespace numatop::sym
