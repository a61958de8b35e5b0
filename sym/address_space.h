#pragma once

#include <memory>
#include <optional>

#include "common/base/range_map.h"
#include "common/os/memory_maps.h"
#include "sym/location.h"
#include "sym/module.h"
#include "sym/module_store.h"

namespace numatop::sym {

struct Variable {
    std::string name;
    AddressRange range;
    Module* module = nullptr;
};

// Which module lies where in one process. It holds load addresses only; the tables are shared.
class AddressSpace {
public:
    AddressSpace(ModuleStore& store, ProcessId pid);

    // The same mappings, in a child made by fork.
    AddressSpace forked(ProcessId child) const;

    // Takes every mapping, code or not: a new one replaces whatever it overlaps.
    void map(const os::MemoryMapping& mapping);

    // Code that the kernel does not know of, such as a GPU code object.
    void map_module(AddressRange range, FileOffset offset, std::shared_ptr<Module> module);

    // The module is null where nothing is mapped. It lives as long as this mapping, or longer
    // through shared_from_this().
    Location locate(VirtualAddress address);

    // The global variable at an address in a module's data or .bss.
    std::optional<Variable> variable_at(VirtualAddress address);
};

}  // namespace numatop::sym
