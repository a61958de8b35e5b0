// An input is a code object. Patches are left out: LLVM's disassembler, in a child, reads their
// code.
#include "amd/gpu/edit/edit.h"

namespace numatop::fuzz_code_object_edit {

void edit_in_every_way(std::string bytes) {
    const auto object =
        sym::ElfImage::from_bytes(std::move(bytes), "input").and_then(gpu::CodeObject::of);
    if (!object) return;
    const gpu::Edits kinds[] = {
        {.reserve = {200, 100, 7000}, .entry_stubs = true},
        {.metadata = {{"revision", "B0"}}, .target = "gfx942"},
        {.additions = {{".rodata", "added", "bytes"}, {".new", "", "bytes"}},
         .notes = {{"owner", 1, "bytes"}}},
    };
    for (const gpu::Edits& edits : kinds) {
        const auto edited = gpu::edit_code_object(*object, edits);
        if (edited && !sym::ElfImage::from_bytes(edited->bytes, "output")) std::abort();
    }
}

}  // namespace numatop::fuzz_code_object_edit

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    numatop::fuzz_code_object_edit::edit_in_every_way({reinterpret_cast<const char*>(data), size});
    return 0;
}
