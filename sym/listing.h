#pragma once

#include <functional>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/result.h"
#include "sym/module.h"

namespace numatop::sym {

struct Instruction {
    LinkAddress address{};
    uint8_t size = 0;
    std::string text;
    std::optional<LinkAddress> target;  // of a branch, or of a PC-relative operand
};

// Decodes all of `code`, bytes that are no instruction included.
using Disassembler = std::function<Result<std::vector<Instruction>>(LinkAddress start, Bytes code)>;

// The function around `offset`, disassembled, with its source lines between the instructions.
// The text is as untrusted as the file.
Result<std::vector<ListingLine>> list_function(Module& module, FileOffset offset);

// The same for code that is neither x86 nor arm64.
Result<std::vector<ListingLine>> list_function(Module& module, FileOffset offset,
                                               const Disassembler& disassemble);

}  // namespace numatop::sym
