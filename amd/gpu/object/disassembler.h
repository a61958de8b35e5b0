#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/object/target.h"
#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "common/base/result.h"

namespace numatop::gpu {

struct Instruction {
    LinkAddress address{};
    uint8_t size = 0;
    std::string text;  // ".long 0x..." for bytes that are no instruction
    std::optional<LinkAddress> branch_target;
};

// Decodes all of `code` with the newest libLLVM that is installed. It works from any thread.
Result<std::vector<Instruction>> disassemble(const Target& target, bool wave64, LinkAddress start,
                                             Bytes code);

}  // namespace numatop::gpu
