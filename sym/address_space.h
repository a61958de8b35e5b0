#pragma once

#include <bit>
#include <memory>
#include <optional>

#include "common/base/range_map.h"
#include "common/os/memory_maps.h"
#include "sym/location.h"
#include "sym/module.h"
#include "sym/module_store.h"
#include "sym/runtime.h"
#include "sym/store/jit_module.h"

namespace numatop::sym {

struct Variable {
    std::string name;
    AddressRange range;
    Module* module = nullptr;
    LinkAddress link_start{};
};

// Which module lies where in one process. It holds load addresses only; the tables are shared.
class AddressSpace {
public:
    AddressSpace(ModuleStore& store, ProcessId pid) : store_(&store), pid_(pid) {}

    // The same mappings, in a child made by fork.
    AddressSpace forked(ProcessId child) const;

    // Takes every mapping, code or not: a new one replaces whatever it overlaps. It does no I/O.
    void map(const os::MemoryMapping& mapping);
    void unmap(AddressRange range);

    // Code that the kernel does not know of, such as a GPU code object.
    void map_module(AddressRange range, FileOffset offset, std::shared_ptr<Module> module);

    // The module is null where no code is mapped. It lives as long as this mapping, or longer
    // through shared_from_this(). The first call for a mapping gets hold of its file.
    Location locate(VirtualAddress address);

    // The virtual machine that generated the code at a location from locate(), or null.
    Runtime* runtime_at(Location location) {
        return location.module == jit_.get() && jit_ ? runtime_holding(location) : nullptr;
    }

    // What a running JVM has reserved for its heap, once it has. Nothing for ZGC, which maps a
    // file.
    std::optional<AddressRange> managed_heap();

    // The global variable at an address in a module's data or .bss.
    std::optional<Variable> variable_at(VirtualAddress address);

    // Whether it lies in the mapped file of a program or library. It does no I/O.
    bool is_in_program(VirtualAddress address) const;

    // The low bits that all addresses of code fit in. Above them arm64 signs a return address.
    uint64_t code_address_bits() const {
        constexpr uint64_t kSmallestSpace = uint64_t{1} << 39;
        const auto* highest = code_.last_ending_by(VirtualAddress{UINT64_MAX});
        const uint64_t end = highest != nullptr ? raw(highest->range.end) : 0;
        return UINT64_MAX >> std::countl_zero(std::max(end, kSmallestSpace) - 1);
    }

private:
    // One mapping as it was made. Its remnants, and the children of the process, share it.
    struct Mapped {
        os::MemoryMapping mapping;
        ProcessId pid{};
        bool is_resolved = false;
        std::shared_ptr<Module> module;   // null for code that no ELF file holds
        bool may_be_moved_text = false;   // until that has been looked into
        std::shared_ptr<Mapped> covered;  // the file's code that it took the place of
    };
    using Ranges = RangeMap<std::shared_ptr<Mapped>>;

    Module* module_of(Mapped& mapped);
    bool enter_code_at(VirtualAddress address);
    bool restore_moved_text(const Ranges::Entry& code);
    Runtime* runtime();
    Runtime* runtime_holding(Location generated);
    Mapped* code_beside(const Ranges::Entry& data) const;

    ModuleStore* store_;
    ProcessId pid_;
    Ranges code_;
    // Most frames lie in the module of the one before.
    AddressRange last_code_range_;
    Mapped* last_code_ = nullptr;
    Ranges data_;  // private mappings of files: all that can be a module's variables, but for .bss
    std::shared_ptr<JitModule> jit_;
    std::shared_ptr<Mapped> runtime_library_;  // until it has been looked into
    std::shared_ptr<Runtime> runtime_;
};

}  // namespace numatop::sym
