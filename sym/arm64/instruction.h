#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/ids.h"
#include "common/base/result.h"

// What an arm64 instruction does, as far as addresses depend on it. Nothing here depends on where
// the instruction lies.
namespace numatop::sym::arm64 {

constexpr uint8_t kInstructionBytes = 4;

// The general registers have the numbers that DWARF and perf give them.
using Register = uint8_t;
constexpr Register kLink = 30, kStackPointer = 31, kGeneralRegisters = 32;
constexpr Register kFirstVector = 32, kFlags = 64, kZero = 65, kPc = 66;
constexpr Register kVectorGranules = 67;  // the length of an SVE vector, in 64-bit words
constexpr Register kRegisterCount = 68;

// A callee need not preserve x0 to x18, or the link register.
constexpr uint32_t kLostInCalls = ((1U << 19) - 1) | 1U << kLink;

// Loads and stores ignore a pointer's top byte, where programs and sanitizers keep tags.
constexpr uint64_t kUntaggedBits = (uint64_t{1} << 56) - 1;

// (the register's low bits, extended >> dropped_bits) * factor + constant
struct Input {
    Register reg = kZero;
    uint8_t bits = 64;
    bool is_signed = false;
    uint8_t dropped_bits = 0;
    int64_t factor = 1, constant = 0;
};

// to = kind(left, right) + addend
struct Arithmetic {
    enum class Kind : uint8_t {
        add,
        multiply,
        multiply_high,
        divide,
        bit_and,
        bit_or,
        bit_xor,
        shift_left,
        shift_right,
        shift_right_signed,
        either,  // by the flags
    };
    Kind kind = Kind::add;
    Input left, right, addend;
    Register to = kZero;
    bool is_wide = true;  // else the upper half is cleared
};

struct Memory {
    enum class Indexing : uint8_t {
        offset,
        pre,      // the base becomes the address
        post,     // the address is the base, which then moves by the offset
        unknown,  // as of a gather, whose addresses are in a vector
    };
    Register base = kZero;
    Input offset;
    Indexing indexing = Indexing::offset;
    bool loads = false, stores = false;  // a prefetch does neither
    bool is_atomic = false;
    uint8_t bytes = 0;  // of each register's part; 0 where the machine decides
    uint8_t parts = 1;
    std::array<Register, 2> data{kZero, kZero};  // that a plain load or store moves

    bool writes_back() const { return indexing == Indexing::pre || indexing == Indexing::post; }
};

enum class Flow : uint8_t { next, padding, branch, jump, computed_jump, call, stop };

struct Control {
    Flow flow = Flow::next;
    std::optional<int32_t> distance;  // to the target, where the instruction holds it
};

enum class Work : uint8_t { move, simple, multiplication, division };

struct Instruction : Control {
    std::optional<Memory> memory;
    std::optional<Arithmetic> arithmetic;
    // Both leave out the registers of the memory operand. Without arithmetic or a load, what is
    // written is unknown.
    std::bitset<kRegisterCount> read, written;
    Work work = Work::simple;
};

// Loads Capstone, on the first call. Without it the two functions after `control_of` know little.
const Status& decoder_status();

// Quick enough for a sweep over whole functions.
Control control_of(uint32_t word);

// An instruction that is not known is taken to write every register that it could.
Instruction decode(uint32_t word);

std::string assembly_of(uint32_t word, LinkAddress address);

}  // namespace numatop::sym::arm64
