#include "sym/arm64/frames.h"

#include "sym/arm64/instruction.h"

namespace numatop::sym::arm64 {

bool is_frameless(Bytes function) {
    constexpr uint32_t kReturn = 0xd65f03c0;
    constexpr size_t kLongest = 16 << 10;
    if (function.size() > kLongest || !decoder_status()) return false;
    // Without a return it may be a cold part, which runs in another function's frame.
    bool returns = false;
    for (ByteCursor in(function); in.remaining() >= kInstructionBytes;) {
        const auto word = in.read<uint32_t>();
        const Instruction instruction = decode(word);
        const auto& memory = instruction.memory;
        if (instruction.written[kLink] || instruction.written[kStackPointer] ||
            (memory && memory->base == kStackPointer && memory->writes_back())) {
            return false;
        }
        returns |= word == kReturn;
    }
    return returns;
}

bool is_outside_its_frame(Bytes code) {
    constexpr Register kFramePointer = 29;
    for (ByteCursor in(code); in.remaining() >= kInstructionBytes;) {
        const auto word = in.read<uint32_t>();
        const bool returns = (word & 0xfffff000) == 0xd65f0000;  // with or without a signature
        if (returns) return true;
        const Instruction instruction = decode(word);
        if (instruction.flow == Flow::call || instruction.flow == Flow::jump ||
            instruction.flow == Flow::computed_jump || instruction.flow == Flow::stop) {
            break;
        }
        if (instruction.written[kFramePointer])
            return instruction.arithmetic && instruction.arithmetic->left.reg == kStackPointer;
    }
    return false;
}

}  // namespace numatop::sym::arm64
