#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>
#include <vector>

#include "common/base/ids.h"
#include "sym/unwind/rule.h"

namespace numatop::sym::x86 {

struct Instruction {
    ZydisDecodedInstruction decoded;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    FileOffset end{};

    // Of a direct call, jump or branch.
    std::optional<FileOffset> target() const {
        if (decoded.raw.imm[0].is_relative == 0) return std::nullopt;
        return end + decoded.raw.imm[0].value.s;
    }
};

// What one way through the code does to the registers and the stack, in terms of the registers at
// its start. It is copied at every branch, so all the ways of one search share their stores.
class Path {
public:
    // A constant plus a register of the start, or the word that lay at such an address.
    using Value = Recovery;
    struct Store {
        Value address, value;
        size_t earlier = 0;  // on the same path: its position plus 1, or 0
    };
    struct Call {
        int32_t stack_offset = 0;  // from the stack pointer at the start
        std::optional<FileOffset> callee;
    };

    Path(const UnwindRegisters& numbers, std::vector<Store>& stores);

    // Any instruction but an unconditional jump or a return.
    void execute(const Instruction& instruction);
    // The callee is taken to return, and to keep the registers that the ABI says it must.
    void call(std::optional<FileOffset> callee);

    // The call that was made with the least on the stack.
    const std::optional<Call>& shallowest_call() const { return shallowest_call_; }

    // Whether it has taken something off the stack since its last push, call or branch.
    bool is_in_epilogue() const { return is_in_epilogue_; }

    // The rule for the start of the path, if a return comes next.
    std::optional<UnwindRule> rule_at_start() const;
    // The rule for its end, if it started at the entry of a function.
    std::optional<UnwindRule> rule_at_end() const;

private:
    Value& stack_pointer() { return registers_[numbers_.stack_pointer]; }
    const Value& stack_pointer() const { return registers_[numbers_.stack_pointer]; }
    uint8_t number_of(ZydisRegister name) const;
    bool is_word(const ZydisDecodedOperand& operand) const;

    Value address_of(const ZydisDecodedOperand& operand) const;
    Value value_of(const ZydisDecodedOperand& operand) const;
    Value fetch(Value address) const;
    void store(Value address, Value value);
    void assign(const ZydisDecodedOperand& operand, Value value);
    void push(Value value);
    Value pop();

    // These are in terms of the registers at the end.
    Recovery place_of(Value wanted) const;
    Recovery slot_at(Value address) const;

    UnwindRegisters numbers_;
    std::array<Value, 16> registers_;  // by DWARF number
    std::vector<Store>* stores_;
    size_t last_store_ = 0;
    uint8_t last_lost_base_;
    bool is_in_epilogue_ = false;
    std::optional<Call> shallowest_call_;
};

}  // namespace numatop::sym::x86
