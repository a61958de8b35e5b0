#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "common/os/memory_maps.h"
#include "sym/elf_module.h"

namespace numatop::sym {

// Names the bare numbers that a user has from a file's listing or from a process.
class Symbolizer {
public:
    virtual ~Symbolizer() = default;

    // Innermost first. A function without lines, or a variable, is one frame with only a name.
    virtual std::vector<SourceFrame> frames_at(uint64_t address) = 0;

    virtual bool is_64_bit() const { return true; }

    // Takes note of what has been loaded or unloaded since the last call.
    virtual void catch_up() {}
};

// Is told, once for each cause, why names are missing.
using Warn = std::function<void(std::string_view)>;

// Code that the kernel does not know of, such as a GPU's.
struct ForeignCode {
    AddressRange range;
    FileOffset offset{};
    std::shared_ptr<Module> module;
    bool operator==(const ForeignCode&) const = default;
};
using FindForeignCode =
    std::function<std::vector<ForeignCode>(const std::vector<os::MemoryMapping>&)>;

std::unique_ptr<Symbolizer> symbolizer_of_file(std::shared_ptr<ElfModule> module, Warn warn);
Result<std::unique_ptr<Symbolizer>> symbolizer_of_process(ProcessId pid, Warn warn,
                                                          FindForeignCode find_foreign);

}  // namespace numatop::sym
