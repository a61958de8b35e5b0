#pragma once

#include <memory>
#include <vector>

#include "amd/gpu/object/code_object.h"
#include "amd/gpu/object/disassembler.h"
#include "sym/elf_module.h"

namespace numatop::gpu {

// The names, source lines and instructions of a code object, through the code that serves CPUs.
class ObjectCode {
public:
    // `path` is what the user is shown.
    ObjectCode(const CodeObject& object, std::string path);

    const std::shared_ptr<sym::ElfModule>& module() const { return module_; }
    const Target& target() const { return target_; }
    const std::vector<Kernel>& kernels() const { return kernels_; }

    // The function around `address`, with its source lines between the instructions.
    Result<std::vector<sym::ListingLine>> list_function(LinkAddress address,
                                                        Disassembler& disassembler) const;

private:
    bool is_wave64(LinkAddress function) const;

    Target target_;
    std::shared_ptr<sym::ElfModule> module_;
    std::vector<Kernel> kernels_;
};

}  // namespace numatop::gpu
