// An input is one ELF file: headers, symbols, PLT stubs, notes, MiniDebugInfo and unwind tables.
#include "sym/elf_module.h"
#include "sym/exports.h"
#include "sym/unwinder.h"

namespace numatop::fuzz_elf {

class NoPlaces final : public sym::DebugPlaces {
    std::vector<sym::ElfImage::Ptr> open(const std::string& /*path*/) const override { return {}; }
};

void examine(std::string_view input) {
    const auto image = sym::ElfImage::from_bytes(std::string(input), "input");
    if (!image) return;
    (*image)->notes();
    (void)sym::find_export(*image, "last");
    const auto module =
        std::make_shared<sym::ElfModule>(*image, "[vdso]", std::make_unique<NoPlaces>());
    module->alternate_debug_image();

    static sym::ModuleStore store({.live = false});
    static sym::Unwinder unwinder;
    sym::AddressSpace space(store, ProcessId{1});
    space.map_module({VirtualAddress{}, VirtualAddress{input.size()}}, FileOffset{}, module);
    sym::StackSample sample{.architecture = (*image)->machine() == EM_AARCH64
                                                ? sym::Architecture::arm64
                                            : (*image)->is_64_bit() ? sym::Architecture::x86_64
                                                                    : sym::Architecture::i386,
                            .frame_pointer = VirtualAddress{32},
                            .stack = bytes_of(input)};
    std::vector<sym::Location> frames;
    for (uint64_t offset = 0; offset < input.size(); offset += input.size() / 300 + 1) {
        module->function_at(FileOffset{offset});
        module->variable_at(LinkAddress{offset});
        module->code_around(FileOffset{offset});
        sample.pc = VirtualAddress{offset};
        frames.clear();
        unwinder.unwind(space, sample, frames);
    }
}

}  // namespace numatop::fuzz_elf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    numatop::fuzz_elf::examine({reinterpret_cast<const char*>(data), size});
    return 0;
}
