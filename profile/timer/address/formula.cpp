#include "profile/timer/address/formula.h"

#include <array>

namespace numatop::timer {
namespace {

constexpr size_t kMaxTerms = 64;

bool has_operands(Operation operation) {
    return operation > Operation::sampled;
}

// Copies the terms that one value needs out of a graph, operands first.
class Extraction {
public:
    explicit Extraction(const std::vector<Term>& graph) : graph_(graph), copies_(graph.size()) {}

    std::optional<Value> copy(Value value) {
        if (copies_[raw(value)]) return copies_[raw(value)];
        Term term = graph_[raw(value)];
        if (term.operation == Operation::unknown) return std::nullopt;
        if (has_operands(term.operation)) {
            const auto left = copy(term.left);
            const auto right = left ? copy(term.right) : std::nullopt;
            if (!right) return std::nullopt;
            term.left = *left;
            term.right = *right;
        }
        if (formula_.size() == kMaxTerms) return std::nullopt;
        formula_.push_back(term);
        return copies_[raw(value)] = static_cast<Value>(formula_.size() - 1);
    }

    const Formula& formula() const { return formula_; }

private:
    const std::vector<Term>& graph_;
    std::vector<std::optional<Value>> copies_;
    Formula formula_;
};

std::optional<uint64_t> compute(Operation operation, uint64_t left, uint64_t right) {
    switch (operation) {
    case Operation::add: return left + right;
    case Operation::subtract: return left - right;
    case Operation::multiply: return left * right;
    case Operation::multiply_high: return static_cast<uint64_t>(__uint128_t{left} * right >> 64);
    case Operation::divide: return right != 0 ? std::optional(left / right) : std::nullopt;
    case Operation::remainder: return right != 0 ? std::optional(left % right) : std::nullopt;
    case Operation::bit_and: return left & right;
    case Operation::bit_or: return left | right;
    case Operation::bit_xor: return left ^ right;
    case Operation::shift_left: return left << (right & 63);
    case Operation::shift_right: return left >> (right & 63);
    case Operation::shift_right_signed: return static_cast<int64_t>(left) >> (right & 63);
    default: return std::nullopt;
    }
}

}  // namespace

std::optional<uint64_t> evaluate(const Formula& formula, const perf::UserRegisters& registers) {
    std::array<uint64_t, kMaxTerms> values;
    std::optional<uint64_t> last;
    size_t count = 0;
    for (const Term& term : formula) {
        if (term.operation == Operation::constant) {
            last = term.constant;
        } else if (term.operation == Operation::sampled) {
            last = registers.get(term.constant);
        } else {
            last = compute(term.operation, values[raw(term.left)], values[raw(term.right)]);
        }
        if (!last) break;
        values[count++] = *last;
    }
    return last;
}

Value ValueGraph::append(Term term) {
    terms_.push_back(term);
    return static_cast<Value>(terms_.size() - 1);
}

Value ValueGraph::constant(uint64_t number) {
    return append({.operation = Operation::constant, .constant = number});
}

Value ValueGraph::sampled(unsigned perf_register) {
    return append({.operation = Operation::sampled, .constant = perf_register});
}

Value ValueGraph::apply(Operation operation, Value left, Value right) {
    return append({operation, left, right});
}

Value ValueGraph::apply(Operation operation, Value left, uint64_t right) {
    return apply(operation, left, constant(right));
}

Value ValueGraph::low_bits(Value value, unsigned bits) {
    return bits >= 64 ? value : apply(Operation::bit_and, value, (uint64_t{1} << bits) - 1);
}

Value ValueGraph::sign_extended(Value value, unsigned bits) {
    if (bits >= 64) return value;
    return apply(Operation::shift_right_signed, apply(Operation::shift_left, value, 64 - bits),
                 64 - bits);
}

void ValueGraph::observe(Value value, unsigned perf_register) {
    redefine(value, {.operation = Operation::sampled, .constant = perf_register});
}

void ValueGraph::observe_difference(Value value, unsigned perf_register, unsigned less_register) {
    redefine(value, {Operation::subtract, sampled(perf_register), sampled(less_register)});
}

// Knowing x + 8 gives x as well, which undoes a push, a pop or a step of a loop's counter.
void ValueGraph::redefine(Value value, Term term) {
    const Term old = terms_[raw(value)];
    if (old.operation == Operation::constant || old.operation == Operation::sampled) return;
    terms_[raw(value)] = term;
    const bool is_step = old.operation == Operation::add || old.operation == Operation::subtract;
    // A term that was redefined before refers to a later one, and has nothing left to undo.
    if (!is_step || old.left > value) return;
    if (terms_[raw(old.right)].operation != Operation::constant) return;
    const Operation inverse =
        old.operation == Operation::add ? Operation::subtract : Operation::add;
    redefine(old.left, {inverse, append(term), old.right});
}

bool ValueGraph::points_near(Value value, Value pointer) const {
    for (; value != pointer; value = terms_[raw(value)].left) {
        const Operation operation = terms_[raw(value)].operation;
        if (operation != Operation::add && operation != Operation::subtract &&
            operation != Operation::bit_and) {
            return false;
        }
    }
    return true;
}

std::optional<Formula> ValueGraph::formula_for(Value value) const {
    Extraction extraction(terms_);
    if (!extraction.copy(value)) return std::nullopt;
    return extraction.formula();
}

}  // namespace numatop::timer
