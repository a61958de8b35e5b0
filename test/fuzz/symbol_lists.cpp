// An input is read as a JIT map, as /proc/kallsyms and as one mangled name.
#include "sym/demangle.h"
#include "sym/store/jit_map.h"
#include "sym/store/kernel_symbols.h"

namespace numatop::fuzz_symbol_lists {

void examine(std::string_view input) {
    sym::JitMap jit;
    jit.add_lines(input);
    sym::KernelSymbols kernel;
    kernel.add_lines(input);
    kernel.finish();
    kernel.address_of("_text");
    for (const uint64_t address : {uint64_t{0}, uint64_t{0x1008}, uint64_t{0x2000}, UINT64_MAX}) {
        jit.find(VirtualAddress{address});
        kernel.find_outside_modules(VirtualAddress{address});
        kernel.within({VirtualAddress{0x1000}, VirtualAddress{address}})
            .find(VirtualAddress{0x1008});
    }
    sym::demangle(std::string(input));
}

}  // namespace numatop::fuzz_symbol_lists

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    numatop::fuzz_symbol_lists::examine({reinterpret_cast<const char*>(data), size});
    return 0;
}
