#pragma once

#include <cstdint>

namespace numatop::sym {

// DWARF's register numbers on one architecture.
struct UnwindRegisters {
    uint8_t stack_pointer, frame_pointer;
    uint8_t base_pointer;  // the dynamic linker's trampolines keep their frame in it
    uint8_t program_counter;
    uint8_t word_bytes;
    bool operator==(const UnwindRegisters&) const = default;
};
constexpr uint8_t kNoRegister = 0xff;
constexpr UnwindRegisters kX64Unwind{7, 6, 3, 16, 8}, kI386Unwind{4, 5, 3, 8, 4},
    kArm64Unwind{31, 29, kNoRegister, 32, 8};
constexpr uint8_t kArm64LinkRegister = 30;

// The canonical frame address, which is the caller's stack pointer, as a register of its own.
constexpr uint8_t kCfaRegister = 33;

// How to find one of the caller's values.
struct Recovery {
    enum class Kind : uint8_t {
        unchanged,
        undefined,    // of the return address: this is the outermost frame
        unsupported,  // an expression of some other form
        sum,          // base + offset
        load,         // *(base + offset) + addend
    };
    Kind kind = Kind::unchanged;
    uint8_t base = kCfaRegister;
    int16_t addend = 0;
    int32_t offset = 0;

    static constexpr Recovery sum(uint8_t base, int64_t offset) {
        if (offset != static_cast<int32_t>(offset)) return {Kind::unsupported};
        return {Kind::sum, base, 0, static_cast<int32_t>(offset)};
    }
    static constexpr Recovery load(uint8_t base, int64_t offset) {
        Recovery recovery = sum(base, offset);
        if (recovery.kind == Kind::sum) recovery.kind = Kind::load;
        return recovery;
    }
    bool operator==(const Recovery&) const = default;
};

// How to step from one address to its caller.
struct UnwindRule {
    Recovery cfa{Recovery::Kind::unsupported}, return_address, frame_pointer;
    Recovery base_pointer;         // on arm64 the link register, which a signal frame keeps
    bool is_signal_frame = false;  // the next pc was interrupted, not returned to
    bool is_guess = false;         // no table covers the address, so this follows frame pointers
    bool is_inferred = false;      // from the instructions, so its result must be checked
};

// makecontext ends a stack with the first address of a function, which no call has pushed.
constexpr UnwindRule kCoroutineBase{.return_address = {Recovery::Kind::undefined},
                                    .is_signal_frame = true};

}  // namespace numatop::sym
