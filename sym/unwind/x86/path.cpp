#include "sym/unwind/x86/path.h"

#include <span>

namespace numatop::sym::x86 {
namespace {

using Value = Path::Value;
using Kind = Recovery::Kind;

constexpr Value kUnknown{Kind::undefined};
// A stack pointer that has been lost, as by alignment, counts as a new register from here up, so
// that what is pushed afterwards can still be popped.
constexpr uint8_t kFirstLostBase = 64;

// Bits by DWARF number: rbx, rbp, rsp and r12 to r15; ebx, esp, ebp, esi and edi.
constexpr uint16_t kKeptByX64Calls = 0xf0c8, kKeptByI386Calls = 0x00f8;

bool is_known(Value value) {
    return (value.kind == Kind::sum || value.kind == Kind::load) && value.base < kFirstLostBase;
}

Value plus(Value value, int64_t bytes) {
    if (bytes != static_cast<int32_t>(bytes)) return kUnknown;
    if (value.kind == Kind::sum) return Recovery::sum(value.base, value.offset + bytes);
    const int64_t addend = value.addend + bytes;
    if (value.kind != Kind::load || addend != static_cast<int16_t>(addend)) return kUnknown;
    value.addend = static_cast<int16_t>(addend);
    return value;
}

Recovery kept_register(Value value, uint8_t number) {
    if (value == Recovery::sum(number, 0)) return {};
    return is_known(value) ? value : kUnknown;
}

// `slot` is the load of the return address.
UnwindRule rule_returning_through(Recovery slot, uint8_t word_bytes) {
    return {.cfa = Recovery::sum(slot.base, int64_t{slot.offset} + word_bytes),
            .return_address = Recovery::load(kCfaRegister, -word_bytes),
            .is_inferred = true};
}

// Code that shifts its arguments holds the return address in a register meanwhile.
std::optional<UnwindRule> rule_returning_to(Recovery address, const UnwindRegisters& numbers) {
    if (!is_known(address) || address.addend != 0) return std::nullopt;
    if (address.kind == Kind::load) return rule_returning_through(address, numbers.word_bytes);
    if (address.offset != 0) return std::nullopt;
    return UnwindRule{.cfa = Recovery::sum(numbers.stack_pointer, 0),
                      .return_address = address,
                      .is_inferred = true};
}

}  // namespace

Path::Path(const UnwindRegisters& numbers, std::vector<Store>& stores)
    : numbers_(numbers), stores_(&stores), last_lost_base_(kFirstLostBase) {
    for (uint8_t number = 0; Value & value : registers_) value = Recovery::sum(number++, 0);
    store(stack_pointer(), Recovery::load(numbers.stack_pointer, 0));
}

uint8_t Path::number_of(ZydisRegister name) const {
    constexpr std::array<uint8_t, 8> kX64LowRegisters{0, 2, 1, 3, 7, 6, 4, 5};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64) return kNoRegister;
    const auto encoded = static_cast<uint8_t>(whole - ZYDIS_REGISTER_RAX);
    return numbers_.word_bytes == 8 && encoded < 8 ? kX64LowRegisters[encoded] : encoded;
}

bool Path::is_word(const ZydisDecodedOperand& operand) const {
    return operand.size == 8 * numbers_.word_bytes;
}

Value Path::address_of(const ZydisDecodedOperand& operand) const {
    const uint8_t base = number_of(operand.mem.base);
    if (base == kNoRegister || operand.mem.index != ZYDIS_REGISTER_NONE) return kUnknown;
    return plus(registers_[base], operand.mem.disp.value);
}

Value Path::value_of(const ZydisDecodedOperand& operand) const {
    if (!is_word(operand)) return kUnknown;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return fetch(address_of(operand));
    const uint8_t number =
        operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand.reg.value) : kNoRegister;
    return number == kNoRegister ? kUnknown : registers_[number];
}

Value Path::fetch(Value address) const {
    if (address.kind != Kind::sum) return kUnknown;
    for (size_t at = last_store_; at != 0; at = (*stores_)[at - 1].earlier) {
        if ((*stores_)[at - 1].address == address) return (*stores_)[at - 1].value;
    }
    return is_known(address) ? Recovery::load(address.base, address.offset) : kUnknown;
}

void Path::store(Value address, Value value) {
    if (address.kind != Kind::sum) return;
    if (address.base != stack_pointer().base && address.base != numbers_.stack_pointer) return;
    stores_->push_back({address, value, last_store_});
    last_store_ = stores_->size();
}

void Path::assign(const ZydisDecodedOperand& operand, Value value) {
    if (!is_word(operand)) value = kUnknown;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return store(address_of(operand), value);
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return;
    const uint8_t number = number_of(operand.reg.value);
    if (number != kNoRegister) registers_[number] = value;
}

void Path::push(Value value) {
    is_in_epilogue_ = false;
    if (stack_pointer().kind != Kind::sum && last_lost_base_ < UINT8_MAX)
        stack_pointer() = Recovery::sum(++last_lost_base_, 0);
    stack_pointer() = plus(stack_pointer(), -numbers_.word_bytes);
    store(stack_pointer(), value);
}

Value Path::pop() {
    is_in_epilogue_ = true;
    const Value value = fetch(stack_pointer());
    stack_pointer() = plus(stack_pointer(), numbers_.word_bytes);
    return value;
}

void Path::call(std::optional<FileOffset> callee) {
    is_in_epilogue_ = false;
    const uint16_t kept = numbers_.word_bytes == 8 ? kKeptByX64Calls : kKeptByI386Calls;
    for (size_t number = 0; number < registers_.size(); ++number) {
        if ((kept >> number & 1) == 0) registers_[number] = kUnknown;
    }
    const Value top = stack_pointer();
    if (top.kind == Kind::sum && top.base == numbers_.stack_pointer &&
        (!shallowest_call_ || top.offset >= shallowest_call_->stack_offset)) {
        shallowest_call_ = {top.offset, callee};
    }
}

void Path::execute(const Instruction& instruction) {
    const ZydisDecodedOperand &first = instruction.operands[0], &second = instruction.operands[1];
    switch (instruction.decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        // A call of the next instruction only fetches its address.
        if (instruction.target() == instruction.end) return push(kUnknown);
        return call(instruction.target());
    case ZYDIS_MNEMONIC_PUSH: return push(value_of(first));
    case ZYDIS_MNEMONIC_POP: return assign(first, pop());
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ: return push(kUnknown);
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ: pop(); return;
    case ZYDIS_MNEMONIC_LEAVE:
        stack_pointer() = registers_[numbers_.frame_pointer];
        registers_[numbers_.frame_pointer] = pop();
        return;
    case ZYDIS_MNEMONIC_MOV: return assign(first, value_of(second));
    case ZYDIS_MNEMONIC_LEA: return assign(first, address_of(second));
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB: {
        if (second.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) break;
        const int64_t sign = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
        if (first.type == ZYDIS_OPERAND_TYPE_REGISTER &&
            number_of(first.reg.value) == numbers_.stack_pointer) {
            is_in_epilogue_ = sign * second.imm.value.s > 0;
        }
        return assign(first, plus(value_of(first), sign * second.imm.value.s));
    }
    default: break;
    }
    if (instruction.decoded.meta.category == ZYDIS_CATEGORY_COND_BR) is_in_epilogue_ = false;
    for (const auto& operand :
         std::span(instruction.operands).first(instruction.decoded.operand_count)) {
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) assign(operand, kUnknown);
    }
}

std::optional<UnwindRule> Path::rule_at_start() const {
    std::optional<UnwindRule> rule = rule_returning_to(fetch(stack_pointer()), numbers_);
    // A function that realigns its stack has kept the old stack pointer in its frame.
    if (stack_pointer().kind == Kind::load) {
        rule = rule_returning_through({}, numbers_.word_bytes);
        rule->cfa = plus(stack_pointer(), numbers_.word_bytes);
    }
    if (!rule) return std::nullopt;
    rule->frame_pointer = kept_register(registers_[numbers_.frame_pointer], numbers_.frame_pointer);
    rule->base_pointer = kept_register(registers_[numbers_.base_pointer], numbers_.base_pointer);
    return rule;
}

// The frame pointer comes first: it holds however often a loop on the way has pushed.
Recovery Path::slot_at(Value address) const {
    const Value top = stack_pointer();
    if (top.kind == Kind::sum && top.base == address.base && top.offset > address.offset)
        return kUnknown;  // it has been popped
    for (const uint8_t anchor : {numbers_.frame_pointer, numbers_.stack_pointer}) {
        const Value from = registers_[anchor];
        if (from.kind == Kind::sum && from.base == address.base)
            return Recovery::load(anchor, int64_t{address.offset} - from.offset);
    }
    return kUnknown;
}

Recovery Path::place_of(Value wanted) const {
    for (size_t at = last_store_; at != 0; at = (*stores_)[at - 1].earlier) {
        const Store& stored = (*stores_)[at - 1];
        if (stored.value != wanted || fetch(stored.address) != wanted) continue;
        if (const Recovery slot = slot_at(stored.address); is_known(slot)) return slot;
    }
    const auto* holder = std::ranges::find(registers_, wanted);
    return holder == registers_.end() ? kUnknown : Recovery::sum(holder - registers_.begin(), 0);
}

std::optional<UnwindRule> Path::rule_at_end() const {
    auto rule = rule_returning_to(place_of(Recovery::load(numbers_.stack_pointer, 0)), numbers_);
    if (!rule) return std::nullopt;
    const auto restore = [&](uint8_t number) {
        const Value original = Recovery::sum(number, 0);
        return registers_[number] == original ? Recovery{} : place_of(original);
    };
    rule->frame_pointer = restore(numbers_.frame_pointer);
    rule->base_pointer = restore(numbers_.base_pointer);
    return rule;
}

}  // namespace numatop::sym::x86
