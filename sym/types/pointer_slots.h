#pragma once

#include "sym/data_names.h"
#include "sym/types/type_table.h"

namespace numatop::sym::types {

// By address. Of a container of the standard library, only the first pointer counts.
std::vector<PointerSlot> find_pointer_slots(Catalog& catalog, TypeTable& types);

}  // namespace numatop::sym::types
