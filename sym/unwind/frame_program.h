#pragma once

#include <optional>
#include <string>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "sym/unwind/rule.h"

namespace numatop::sym {

// What the entries of many functions have in common: a CIE.
struct CommonFrameEntry {
    uint64_t code_alignment = 1;
    int64_t data_alignment = 1;
    uint64_t return_address_column = 0;
    uint8_t pointer_encoding = 0;
    bool has_augmentation_data = false;
    bool is_signal_frame = false;
    std::string instructions;
};

// Runs the call frame instructions of a function that starts at `start`, as far as `pc`.
std::optional<UnwindRule> run_frame_program(const CommonFrameEntry& common, Bytes instructions,
                                            const UnwindRegisters& registers, LinkAddress start,
                                            LinkAddress pc);

}  // namespace numatop::sym
