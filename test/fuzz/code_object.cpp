// Offload bundles, code objects, their metadata and their descriptors.
#include "amd/gpu/object/container.h"
#include "amd/gpu/object/parts.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace numatop;
    const sym::Buffer bytes(std::string(data, data + size));
    std::vector<gpu::KernelMetadata> kernels;
    gpu::parse_kernel_metadata(bytes.bytes(), kernels);
    (void)gpu::for_each_code_object(sym::source_in_memory(bytes), "input",
                                    [](const gpu::Found& found) {
                                        if (!found.object) return Status{};
                                        (void)gpu::read_kernels(*found.object);
                                        (void)gpu::section_bytes(*found.object, ".text");
                                        (void)gpu::symbol_bytes(*found.object, "k.kd");
                                        (void)gpu::note_bytes(*found.object, "AMDGPU:32");
                                        return Status{};
                                    });
    return 0;
}
