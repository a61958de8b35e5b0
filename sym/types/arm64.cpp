#include "sym/arm64/instruction.h"
#include "sym/types/machine_code.h"
#include "sym/types/progression.h"

namespace numatop::sym::types {
namespace {

using arm64::Input;

Register general_or_none(arm64::Register reg) {
    return reg < arm64::kGeneralRegisters ? reg : kNoRegister;
}

bool is_linear(const Input& input) {
    return input.dropped_bits == 0 &&
           (input.reg < arm64::kGeneralRegisters || input.reg == arm64::kZero);
}

// An index that is extended from fewer bits is still the same count.
std::optional<Sum> sum_of_inputs(Input base, Input index, LinkAddress address) {
    if (base.reg == arm64::kPc) {
        return Sum{.is_link_address = true,
                   .constant = static_cast<int64_t>(address + index.constant)};
    }
    if (base.factor != 1) std::swap(base, index);
    if (!is_linear(base) || !is_linear(index) || base.factor != 1) return std::nullopt;
    return Sum{.base = general_or_none(base.reg),
               .index = general_or_none(index.reg),
               .scale = index.factor,
               .constant = wrapping_sum(base.constant, index.constant)};
}

std::optional<Assignment> assignment_of(const arm64::Arithmetic& made, LinkAddress address) {
    using Kind = arm64::Arithmetic::Kind;
    using enum Assignment::Kind;
    const Register left = general_or_none(made.left.reg), right = general_or_none(made.right.reg);
    const bool has_both = left != kNoRegister && right != kNoRegister;
    const bool has_addend = made.addend.reg != arm64::kZero || made.addend.constant != 0;
    switch (made.kind) {
    case Kind::add:
        if (const auto of = sum_of_inputs(made.left, made.right, address))
            return Assignment{made.to, made.is_wide && made.left.bits == 64 ? sum : narrow_sum,
                              *of};
        break;
    case Kind::bit_and: {
        const int64_t mask = made.right.constant;
        if (made.left.reg == arm64::kPc) {
            const LinkAddress page{raw(address) & mask};
            return Assignment{made.to, sum, *sum_of_inputs(made.left, made.addend, page)};
        }
        if (right != kNoRegister || has_addend) break;
        return Assignment{made.to, multiple, {.scale = mask & wrapping_product(mask, -1)}};
    }
    case Kind::multiply:
        if (!has_both || made.right.factor != 1) break;
        return Assignment{made.to,
                          has_addend ? plus_product : product,
                          {left, right},
                          general_or_none(made.addend.reg)};
    case Kind::either:
        if (has_both) return Assignment{made.to, either, {left, right}};
        break;
    default: break;
    }
    return std::nullopt;
}

void add_access(const arm64::Memory& memory, Operation& operation) {
    using Indexing = arm64::Memory::Indexing;
    const auto moved = sum_of_inputs({memory.base}, memory.offset, operation.address);
    if (memory.writes_back()) {
        operation.written |= 1U << memory.base;
        if (moved) operation.assignments.push_back({.to = memory.base, .of = *moved});
    }
    auto address = memory.indexing == Indexing::post ? Sum{memory.base} : moved;
    if (!address || memory.indexing == Indexing::unknown || memory.bytes == 0) return;
    // A pair of words is two members, and the instruction is named after the first.
    const bool is_pair = memory.parts == 2 && memory.bytes <= 8;
    for (int part = 0; part < (is_pair ? 2 : 1); ++part) {
        const Register word = memory.bytes == 8 ? general_or_none(memory.data[part]) : kNoRegister;
        operation.accesses.push_back(
            {.address = *address,
             .width = static_cast<uint16_t>(memory.bytes * (is_pair ? 1 : memory.parts)),
             .is_store = memory.stores,
             .is_implied = part != 0,
             .stored = memory.stores ? word : kNoRegister});
        if (!memory.stores && word != kNoRegister)
            operation.assignments.push_back({word, Assignment::Kind::load, *address});
        address->constant += memory.bytes;
    }
}

Operation operation_of(const arm64::Instruction& instruction, LinkAddress address) {
    using enum Operation::Flow;
    constexpr std::array kFlows{next, padding, branch, jump, computed_jump, call, stop};
    Operation operation{
        .address = address,
        .size = arm64::kInstructionBytes,
        .flow = kFlows[raw(instruction.flow)],
        .written = static_cast<uint32_t>(
            (instruction.written & decltype(instruction.written)(UINT32_MAX)).to_ulong())};
    if (instruction.distance) operation.target = address + *instruction.distance;
    if (operation.flow == call) operation.assignments.push_back({0, Assignment::Kind::result});
    if (instruction.memory) add_access(*instruction.memory, operation);
    if (instruction.arithmetic) {
        if (const auto assigned = assignment_of(*instruction.arithmetic, address))
            operation.assignments.push_back(*assigned);
    }
    return operation;
}

}  // namespace

void decode_arm64(LinkAddress start, Bytes code, std::vector<Operation>& operations) {
    if (!arm64::decoder_status()) return;
    for (ByteCursor in(code); in.remaining() >= arm64::kInstructionBytes;) {
        const LinkAddress address = start + in.position();
        operations.push_back(operation_of(arm64::decode(in.read<uint32_t>()), address));
    }
}

}  // namespace numatop::sym::types
