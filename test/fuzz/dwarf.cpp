// An input is the sections of one file and then of its dwz supplement, with a marker between them.
// The last piece also serves as a .dwp and as a .dwo file, and the one before it as machine code.
#include <absl/strings/str_split.h>
#include <elf.h>

#include "sym/dwarf/debug_info.h"
#include "sym/types/data_namer.h"

namespace numatop::fuzz_dwarf {

sym::dwarf::Sections take_sections(std::span<const std::string>& pieces) {
    using sym::dwarf::LazySection;
    sym::dwarf::Sections sections;
    sym::dwarf::Sections::for_each(sections, [&](auto /*name*/, LazySection& section) {
        if (pieces.empty()) return;
        const std::string_view piece = pieces.front();
        pieces = pieces.subspan(1);
        // An allocation of the exact size lets ASan see a read past the end.
        section = LazySection::whole([piece] {
            sym::Buffer copy = sym::Buffer::allocate(piece.size()).value();
            std::ranges::copy(bytes_of(piece), copy.writable().begin());
            return copy;
        });
    });
    return sections;
}

constexpr LinkAddress kCodeStart{0x1000};

sym::types::ModuleCode module_code(const std::string& code) {
    return {
        .instructions = sym::types::instruction_set_of(EM_X86_64, true),
        .is_fixed_address = [](LinkAddress at) { return raw(at) >> 12 == 4; },
        .read =
            [&code](Range<LinkAddress> range) {
                const size_t start = std::min<size_t>(range.start - kCodeStart, code.size());
                return sym::Buffer(code.substr(start, range.size()));
            },
        .variable_at = [](LinkAddress at) { return sym::Symbol{"state", at - raw(at) % 64, 64}; },
        .call_frame_at =
            [](LinkAddress at) { return sym::Recovery::sum(6 + raw(at) / 256 % 2, 16); }};
}

void look_up(const std::string& input) {
    const std::vector<std::string> pieces = absl::StrSplit(input, "<next>");
    std::span<const std::string> rest(pieces);
    const auto split_file = [&](auto... /*names*/) {
        const auto image = sym::ElfImage::from_bytes(pieces.back(), "split");
        return image ? std::vector{*image} : std::vector<sym::ElfImage::Ptr>{};
    };
    sym::dwarf::DebugInfo info(take_sections(rest), [&] { return take_sections(rest); },
                               {split_file, split_file});
    // Where the seeds have their code.
    for (uint64_t address = 0x1000; address < 0x1200; address += 7) {
        info.frames_at(LinkAddress{address});
    }
    info.frames_at(LinkAddress{UINT64_MAX - 1});
    const std::string& code = pieces[pieces.size() - std::min<size_t>(pieces.size(), 2)];
    sym::types::DataNamer namer(info, module_code(code));
    for (uint64_t offset = 0; offset < std::min<size_t>(code.size(), 0x600); ++offset) {
        namer.field_at(kCodeStart + offset);
        namer.base_variable_at(kCodeStart + offset);
    }
    namer.pointer_slots();
    namer.memory_bytes();
    info.memory_bytes();
}

}  // namespace numatop::fuzz_dwarf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    numatop::fuzz_dwarf::look_up({reinterpret_cast<const char*>(data), size});
    return 0;
}
