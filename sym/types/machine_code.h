#pragma once

#include <absl/container/inlined_vector.h>

#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "sym/unwind/rule.h"

// What following a pointer needs to know of machine code, the same for every architecture.
namespace numatop::sym::types {

using Register = uint8_t;  // DWARF's number of a general register, or kNoRegister
constexpr Register kRegisterCount = 32;

// base + index * scale + constant
struct Sum {
    Register base = kNoRegister, index = kNoRegister;
    bool is_link_address = false;  // the constant came from the pc
    int64_t scale = 1, constant = 0;
};

struct Assignment {
    enum class Kind : uint8_t {
        sum,
        narrow_sum,    // too narrow for a pointer
        load,          // of a whole word, from the sum
        plus_load,     // what it held, plus such a word
        either,        // its base or its index
        product,       // of its base and its index
        plus_product,  // that, plus the addend
        multiple,      // some multiple of its scale
        result,        // of the call
    };
    Register to = kNoRegister;
    Kind kind = Kind::sum;
    Sum of;
    Register addend = kNoRegister;
};

struct Access {
    Sum address;
    uint16_t width = 0;
    bool is_store = false;
    bool is_implied = false;        // the stack slot of a push or pop, or the second of a pair
    Register stored = kNoRegister;  // where a store copies a whole register
};

// One instruction. All its sums are of the registers as they were before it.
struct Operation {
    enum class Flow : uint8_t { next, padding, branch, jump, computed_jump, call, stop };

    LinkAddress address{}, target{};
    uint8_t size = 0;
    Flow flow = Flow::next;
    uint32_t written = 0;  // a bit for each register; without an assignment its value is unknown
    absl::InlinedVector<Assignment, 1> assignments;
    absl::InlinedVector<Access, 1> accesses;  // without those that no Sum describes
};

struct InstructionSet {
    UnwindRegisters registers;
    // Appends an operation for each instruction, as far as the bytes are valid ones.
    void (*decode)(LinkAddress start, Bytes code, std::vector<Operation>& operations);
};

// Null for an ELF machine whose code is not followed.
const InstructionSet* instruction_set_of(uint16_t machine, bool is_64_bit);

void decode_x86_64(LinkAddress start, Bytes code, std::vector<Operation>& operations);
void decode_arm64(LinkAddress start, Bytes code, std::vector<Operation>& operations);

}  // namespace numatop::sym::types
