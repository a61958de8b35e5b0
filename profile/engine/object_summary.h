#pragma once

#include "profile/engine/tracked_process.h"
#include "sym/data_names.h"

namespace numatop {

// Names the static variables that hold blocks.
class HolderNames {
public:
    // "grid", "state.cells", "rows[]"; "u|unew" for pointers that take turns. Empty where no name
    // can be trusted.
    std::string name_of(const std::set<Holder>& holders, bool reads_dwarf);

    // Frees the lists of pointers, which only new holders need.
    void end_interval() { slots_.clear(); }

private:
    std::string by_dwarf(const Holder& holder);

    absl::flat_hash_map<std::pair<uint32_t, LinkAddress>, std::string> names_;
    absl::flat_hash_map<uint32_t, std::vector<sym::PointerSlot>> slots_;  // by module
};

// Gives the objects of its activity their blocks, first touches and pointers' names.
void complete_objects(TrackedProcess& tracked, HolderNames& names, bool reads_dwarf);

}  // namespace numatop
