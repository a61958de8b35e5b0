#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/perf/record.h"

// Integer arithmetic over a sample's registers: worked out once per instruction, run per sample.
namespace numatop::timer {

enum class Operation : uint8_t {
    unknown,
    constant,
    sampled,  // the register with perf's number `constant`
    add,
    subtract,
    multiply,
    multiply_high,
    divide,
    remainder,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    shift_right_signed,
};

enum class Value : uint16_t {};  // the index of the term that yields it

struct Term {
    Operation operation = Operation::unknown;
    Value left{}, right{};
    uint64_t constant = 0;
};

// Each term refers to earlier ones only, and the last is the result.
using Formula = std::vector<Term>;

// Nothing where the sample lacks a register, or on division by zero.
std::optional<uint64_t> evaluate(const Formula& formula, const perf::UserRegisters& registers);

// The values that a run of instructions computes, each in terms of others.
class ValueGraph {
public:
    ValueGraph() { terms_.reserve(256); }

    Value unknown() { return append({}); }
    Value constant(uint64_t number);
    Value sampled(unsigned perf_register);
    Value apply(Operation operation, Value left, Value right);
    Value apply(Operation operation, Value left, uint64_t right);

    Value low_bits(Value value, unsigned bits);
    Value sign_extended(Value value, unsigned bits);

    // Notes that the sample holds `value` in a register.
    void observe(Value value, unsigned perf_register);

    // Notes that `value` can be had from two registers of the sample.
    void observe_difference(Value value, unsigned perf_register, unsigned less_register);

    // Whether `value` is `pointer`, perhaps moved by an offset or stripped of tag bits.
    bool points_near(Value value, Value pointer) const;

    // Nothing where the value depends on one that is unknown, or takes too many terms.
    std::optional<Formula> formula_for(Value value) const;

private:
    Value append(Term term);
    void redefine(Value value, Term term);

    std::vector<Term> terms_;
};

}  // namespace numatop::timer
