#pragma once

#include "amd/gpu/process_bytes.h"

namespace numatop::gpu {

// Reads what process_vm_readv cannot: GPU memory that the process has mapped, even as PROT_NONE.
// The driver serves /proc/PID/mem for debuggers, and slowly, so little is read this way.
ReadMemory gpu_memory_reader(ProcessId pid);

// The segments that the runtime copied to the GPU, which are what runs. The file or buffer that
// they came from may hold something else by now.
class LoadedImage {
public:
    // Fails where no ELF header can be read at that address.
    static Result<LoadedImage> read(ProcessId pid, const ReadMemory& memory, uint64_t load_bias);

    // Compares the read-only segments: small ones whole, large ones in samples.
    bool came_from(const CodeObject& object) const;

    // Tells this image from another that is later loaded at the same address.
    size_t digest() const;

    // It has kernels and their code. Sections, and with them device functions and source lines,
    // are not loaded. Its variables read as zeros.
    Result<CodeObject> as_object(const std::string& name) const;

private:
    explicit LoadedImage(Source memory) : memory_(std::move(memory)) {}
    Result<std::vector<sym::Segment>> read_segments() const;

    Source memory_;  // by link address
};

}  // namespace numatop::gpu
