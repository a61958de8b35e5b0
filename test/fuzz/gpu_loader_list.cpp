// The input is a process's memory from address 0, where the list's head is. It is also a URI.
#include "amd/gpu/loader_list.h"
#include "amd/gpu/uri.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace numatop;
    const std::string_view memory(reinterpret_cast<const char*>(data), size);
    const gpu::ReadMemory read = [&](VirtualAddress at,
                                     std::span<std::byte> into) -> Result<size_t> {
        return memory.copy(reinterpret_cast<char*>(into.data()), into.size(),
                           std::min(raw(at), size));
    };
    (void)gpu::walk_loader_list(read, VirtualAddress{}, Time{});
    const auto uri = gpu::parse_uri(memory);
    if (uri && gpu::parse_uri(gpu::format_uri(*uri)).value() != *uri) __builtin_trap();
    return 0;
}
