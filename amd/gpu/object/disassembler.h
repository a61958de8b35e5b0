#pragma once

#include <vector>

#include "amd/gpu/object/target.h"
#include "sym/listing.h"

namespace numatop::gpu {

// Decodes all of `code` with the newest libLLVM that is installed. It works from any thread.
Result<std::vector<sym::Instruction>> disassemble(const Target& target, bool wave64,
                                                  LinkAddress start, Bytes code);

}  // namespace numatop::gpu
