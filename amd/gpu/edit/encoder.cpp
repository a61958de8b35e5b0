#include "amd/gpu/edit/encoder.h"

#include "amd/gpu/edit/elf_contents.h"

namespace numatop::gpu {
namespace {

struct Opcodes {
    uint32_t branch, get_pc, set_pc;
};

Opcodes opcodes_of(const Processor& processor) {
    if (processor.generation >= 11) return {0x20, 0x47, 0x48};
    return processor.generation == 10 ? Opcodes{0x02, 0x1f, 0x20} : Opcodes{0x02, 0x1c, 0x1d};
}

constexpr uint32_t kNop = 0x00, kCodeEnd = 0x1f, kAdd = 0x00, kAddWithCarry = 0x04;

std::string word(uint32_t value) {
    return std::string(stored_form_of(value));
}

// The formats, by their names in AMD's manuals.
std::string sopp(uint32_t opcode, uint16_t immediate) {
    return word(0xbf800000 | opcode << 16 | immediate);
}

std::string sop1(uint32_t opcode, uint32_t destination, uint32_t source) {
    return word(0xbe800000 | destination << 16 | opcode << 8 | source);
}

std::string sop2_with_literal(uint32_t opcode, uint32_t sgpr, uint32_t literal) {
    constexpr uint32_t kLiteralFollows = 0xff;
    return word(0x80000000 | opcode << 23 | sgpr << 16 | kLiteralFollows << 8 | sgpr) +
           word(literal);
}

std::string repeated_to(size_t bytes, const std::string& instruction) {
    std::string code;
    while (code.size() < bytes) code += instruction;
    return code;
}

}  // namespace

std::string Encoder::nops(size_t bytes) const {
    return repeated_to(bytes, sopp(kNop, 0));
}

std::string Encoder::end_of_code(size_t bytes) const {
    return repeated_to(bytes, sopp(processor_->generation >= 10 ? kCodeEnd : kNop, 0));
}

std::optional<std::string> Encoder::branch(LinkAddress from, LinkAddress to) const {
    const int64_t words = static_cast<int64_t>(to - from) / int64_t{kInstructionWord} - 1;
    if (words < INT16_MIN || words > INT16_MAX) return std::nullopt;
    // The first RDNA chips get a branch of this one distance wrong.
    const bool is_rdna1 =
        processor_->name.starts_with("gfx101") || processor_->name.starts_with("gfx10-1");
    if (is_rdna1 && words == 0x3f) return std::nullopt;
    return sopp(opcodes_of(*processor_).branch, static_cast<uint16_t>(words));
}

std::string Encoder::long_jump(LinkAddress from, LinkAddress to, uint32_t sgpr) const {
    const Opcodes opcodes = opcodes_of(*processor_);
    const uint64_t distance = to - (from + kInstructionWord);  // s_getpc yields the next address
    return sop1(opcodes.get_pc, sgpr, 0) + sop2_with_literal(kAdd, sgpr, distance) +
           sop2_with_literal(kAddWithCarry, sgpr + 1, distance >> 32) +
           sop1(opcodes.set_pc, 0, sgpr);
}

}  // namespace numatop::gpu
