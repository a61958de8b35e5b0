#include "profile/timer/address/arm64/decoder.h"

namespace numatop::timer::arm64 {
namespace {

namespace isa = sym::arm64;

std::optional<uint32_t> word_at(Bytes code, CodePosition position) {
    ByteCursor in(code);
    in.seek(position);
    const auto word = in.read<uint32_t>();
    return in.ok() ? std::optional(word) : std::nullopt;
}

Outline outline_of(const isa::Control& control, CodePosition position) {
    Outline outline{position, isa::kInstructionBytes, Flow::leave,
                    position + control.distance.value_or(0)};
    switch (control.flow) {
    case isa::Flow::next:
    case isa::Flow::padding: outline.flow = Flow::next; break;
    case isa::Flow::branch: outline.flow = Flow::branch; break;
    case isa::Flow::jump: outline.flow = Flow::jump; break;
    case isa::Flow::call: outline.flow = Flow::call; break;
    case isa::Flow::computed_jump:
    case isa::Flow::stop: break;
    }
    return outline;
}

// Whether `base`, at `position`, holds an address that was made from the pc.
bool comes_from_pc(Bytes code, CodePosition position, isa::Register base) {
    constexpr int kMostSearched = 12;
    for (int count = 0; count < kMostSearched && base < isa::kStackPointer; ++count) {
        position -= isa::kInstructionBytes;
        const auto word = word_at(code, position);
        if (!word) break;
        const isa::Instruction earlier = isa::decode(*word);
        const Flow flow = outline_of(earlier, position).flow;
        if (flow == Flow::jump || flow == Flow::leave) break;
        if (!earlier.written[base]) continue;
        const auto& made = earlier.arithmetic;
        if (!made || made->right.reg != isa::kZero) break;
        base = made->left.reg;
    }
    return base == isa::kPc;
}

// A loop may walk through a global array, from a base that was made just before it.
bool is_changed_soon(Bytes code, CodePosition position, isa::Register base) {
    constexpr int kMostSearched = 32;
    const CodePosition start = position;
    bool is_changed = false;
    for (int count = 0; count < kMostSearched; ++count, position += isa::kInstructionBytes) {
        const auto word = word_at(code, position);
        if (!word) break;
        const isa::Instruction later = isa::decode(*word);
        const Outline outline = outline_of(later, position);
        if (outline.flow == Flow::leave) break;
        is_changed |= later.written[base];
        // A loop that starts further up makes its base anew.
        if (outline.likely_successor() <= start)
            return is_changed && !comes_from_pc(code.subspan(std::max(outline.target, 0)),
                                                start - std::max(outline.target, 0), base);
    }
    return false;
}

int cycles_of(isa::Work work) {
    constexpr std::array kCycles{0, 1, Dependencies::kMultiplicationCycles,
                                 Dependencies::kDivisionCycles};
    return kCycles[raw(work)];
}

}  // namespace

std::optional<Instruction> Decoder::decode(Bytes code, CodePosition position) {
    const auto word = word_at(code, position);
    if (!word) return std::nullopt;
    const isa::Instruction effects = isa::decode(*word);
    const auto& memory = effects.memory;
    return Instruction{outline_of(effects, position), effects,
                       memory && memory->indexing == isa::Memory::Indexing::offset &&
                           comes_from_pc(code, position, memory->base) &&
                           !is_changed_soon(code, position, memory->base)};
}

std::optional<Outline> Decoder::outline(Bytes code, CodePosition position) {
    const auto word = word_at(code, position);
    return word ? std::optional(outline_of(isa::control_of(*word), position)) : std::nullopt;
}

Dependencies dependencies_of(const Instruction& instruction) {
    const isa::Instruction& effects = instruction.effects;
    Dependencies found{static_cast<const Outline&>(instruction)};
    for (isa::Register reg = 0; reg <= isa::kFlags; ++reg) {
        if (effects.read[reg]) found.read.push_back(reg);
        if (effects.written[reg]) found.written.push_back(reg);
    }
    found.cycles = cycles_of(effects.work);
    if (const auto& memory = effects.memory) {
        found.address = {memory->base, memory->offset.reg};
        if (memory->writes_back()) found.stepped = memory->base;
        found.touches_memory = true;
        found.only_stores = memory->stores && !memory->loads;
        found.is_atomic = memory->is_atomic;
    }
    return found;
}

}  // namespace numatop::timer::arm64
