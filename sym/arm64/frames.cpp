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

}  // namespace numatop::sym::arm64
