#include "sym/unwind/expression.h"

#include <absl/container/inlined_vector.h>
#include <dwarf.h>

#include <optional>
#include <variant>

namespace numatop::sym {
namespace {

constexpr Recovery kUnfoldable{Recovery::Kind::unsupported};
constexpr size_t kMaxExpressionBytes = 256;

// A constant, or a value that depends on the sample.
using Operand = std::variant<uint64_t, Recovery>;

Recovery plus(Recovery value, uint64_t amount) {
    if (value.kind == Recovery::Kind::sum) {
        return Recovery::sum(value.base, static_cast<int64_t>(value.offset + amount));
    }
    const auto addend = static_cast<int64_t>(value.addend + amount);
    value.addend = static_cast<int16_t>(addend);
    return value.addend == addend ? value : kUnfoldable;
}

Operand combine(uint8_t operation, const Operand& left, const Operand& right) {
    const auto* b = std::get_if<uint64_t>(&right);
    const auto* a = std::get_if<uint64_t>(&left);
    if (!b) return a && operation == DW_OP_plus ? plus(std::get<Recovery>(right), *a) : kUnfoldable;
    if (!a) {
        if (operation != DW_OP_plus && operation != DW_OP_minus) return kUnfoldable;
        return plus(std::get<Recovery>(left), operation == DW_OP_plus ? *b : -*b);
    }
    switch (operation) {
    case DW_OP_plus: return *a + *b;
    case DW_OP_minus: return *a - *b;
    case DW_OP_and: return *a & *b;
    case DW_OP_mul: return *a * *b;
    case DW_OP_shl: return *b < 64 ? *a << *b : 0;
    case DW_OP_ge: return uint64_t{static_cast<int64_t>(*a) >= static_cast<int64_t>(*b)};
    default: return kUnfoldable;
    }
}

std::optional<uint64_t> read_constant(uint8_t operation, ByteCursor& in) {
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) return operation - int{DW_OP_lit0};
    switch (operation) {
    case DW_OP_const1u: return in.read<uint8_t>();
    case DW_OP_const1s: return in.read<int8_t>();
    case DW_OP_const2u: return in.read<uint16_t>();
    case DW_OP_const2s: return in.read<int16_t>();
    case DW_OP_const4u: return in.read<uint32_t>();
    case DW_OP_const4s: return in.read<int32_t>();
    case DW_OP_constu: return in.read_uleb128();
    case DW_OP_consts: return in.read_sleb128();
    default: return std::nullopt;
    }
}

}  // namespace

Recovery dereferenced(Recovery address) {
    return address.kind == Recovery::Kind::sum ? Recovery::load(address.base, address.offset)
                                               : kUnfoldable;
}

Recovery fold_expression(Bytes expression, const UnwindRegisters& registers, LinkAddress pc,
                         bool starts_with_cfa) {
    if (expression.size() > kMaxExpressionBytes) return kUnfoldable;
    absl::InlinedVector<Operand, 8> stack;
    if (starts_with_cfa) stack.emplace_back(Recovery::sum(kCfaRegister, 0));
    ByteCursor in(expression);
    while (!in.at_end()) {
        const auto operation = in.read<uint8_t>();
        if (const auto constant = read_constant(operation, in)) {
            stack.emplace_back(*constant);
        } else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
            const uint8_t base = operation - int{DW_OP_breg0};
            const int64_t offset = in.read_sleb128();
            // A PLT's rule tests the low bits of the pc, which loading does not change.
            if (base == registers.program_counter) {
                stack.emplace_back(raw(pc) + offset);
            } else {
                stack.emplace_back(Recovery::sum(base, offset));
            }
        } else if (stack.empty()) {
            return kUnfoldable;
        } else if (operation == DW_OP_deref) {
            const auto* address = std::get_if<Recovery>(&stack.back());
            stack.back() = address ? dereferenced(*address) : kUnfoldable;
        } else if (operation == DW_OP_plus_uconst) {
            stack.back() = combine(DW_OP_plus, stack.back(), in.read_uleb128());
        } else if (operation == DW_OP_drop) {
            stack.pop_back();
        } else {
            const Operand right = stack.back();
            stack.pop_back();
            if (stack.empty()) return kUnfoldable;
            stack.back() = combine(operation, stack.back(), right);
        }
        const auto* top = stack.empty() ? nullptr : std::get_if<Recovery>(&stack.back());
        if (top && top->kind == Recovery::Kind::unsupported) return kUnfoldable;
    }
    const auto* result = stack.empty() ? nullptr : std::get_if<Recovery>(&stack.back());
    return in.ok() && result ? *result : kUnfoldable;
}

}  // namespace numatop::sym
