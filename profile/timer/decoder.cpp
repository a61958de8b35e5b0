#include "profile/timer/decoder.h"

#include <algorithm>

#include "common/base/ids.h"

namespace numatop::timer {
namespace {

constexpr size_t kMaxTrieLevels = 1024;  // of 1 KiB

Flow flow_of(const ZydisDecodedInstruction& decoded) {
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return Flow::call;
    case ZYDIS_MNEMONIC_JMP: return decoded.raw.imm[0].is_relative ? Flow::jump : Flow::leave;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2: return Flow::leave;
    default: return decoded.raw.imm[0].is_relative ? Flow::branch : Flow::next;
    }
}

int64_t signed_number(Bytes bytes) {
    ByteCursor in(bytes);
    if (bytes.size() == 1) return in.read<int8_t>();
    return bytes.size() == 2 ? in.read<int16_t>() : in.read<int32_t>();
}

Bytes bytes_from(Bytes code, CodePosition position) {
    return position >= 0 && position < std::ssize(code) ? code.subspan(position) : Bytes{};
}

}  // namespace

Decoder::Decoder(bool is_32_bit) : is_32_bit_(is_32_bit), trie_(1) {
    ZydisDecoderInit(&zydis_,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
}

std::optional<Instruction> Decoder::decode(Bytes code, CodePosition position) const {
    const Bytes bytes = bytes_from(code, position);
    Instruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&zydis_, bytes.data(), bytes.size(),
                                           &instruction.decoded, instruction.operands.data()))) {
        return std::nullopt;
    }
    static_cast<Outline&>(instruction) = outline_of(shape_of(instruction.decoded), code, position);
    return instruction;
}

std::optional<Outline> Decoder::outline(Bytes code, CodePosition position) {
    const Bytes bytes = bytes_from(code, position);
    Shape shape = recall(bytes);
    if (shape.length == 0) shape = learn(bytes);
    if (shape.length == 0 || shape.length > bytes.size()) return std::nullopt;
    return outline_of(shape, code, position);
}

Decoder::Shape Decoder::shape_of(const ZydisDecodedInstruction& decoded) {
    const auto& distance = decoded.raw.imm[0];
    return {decoded.length, raw(flow_of(decoded)),
            static_cast<uint8_t>(distance.is_relative ? distance.size / 8 : 0)};
}

Outline Decoder::outline_of(Shape shape, Bytes code, CodePosition position) {
    Outline outline{position, shape.length, static_cast<Flow>(shape.flow)};
    if (shape.distance_bytes == 0) return outline;
    const int64_t target =
        outline.end() + signed_number(code.first(outline.end()).last(shape.distance_bytes));
    outline.target = static_cast<CodePosition>(std::clamp<int64_t>(target, -1, INT32_MAX));
    return outline;
}

// The register bits of a leading REX prefix change neither length nor flow.
uint8_t Decoder::trie_key(Bytes bytes, size_t index) const {
    const auto byte = static_cast<uint8_t>(bytes[index]);
    return index == 0 && !is_32_bit_ && (byte & 0xf0) == 0x40 ? byte & 0xf8 : byte;
}

Decoder::Shape Decoder::recall(Bytes bytes) const {
    Step step;
    for (size_t i = 0; i < bytes.size(); ++i) {
        step = trie_[step.next][trie_key(bytes, i)];
        if (step.next == 0) break;
    }
    return step.shape;
}

Decoder::Shape Decoder::learn(Bytes bytes) {
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&zydis_, nullptr, bytes.data(), bytes.size(),
                                                  &decoded))) {
        return {};
    }
    const Shape shape = shape_of(decoded);
    // Vector encodings are too many to be worth remembering.
    if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return shape;

    const auto& fields = decoded.raw;
    const size_t leading =
        decoded.length - (fields.disp.size + fields.imm[0].size + fields.imm[1].size) / 8;
    if (trie_.size() + leading > kMaxTrieLevels) return shape;
    size_t level = 0;
    for (size_t i = 0; i + 1 < leading; ++i) {
        const uint8_t key = trie_key(bytes, i);
        if (trie_[level][key].next == 0) {
            trie_[level][key].next = static_cast<uint16_t>(trie_.size());
            trie_.emplace_back();
        }
        level = trie_[level][key].next;
    }
    return trie_[level][trie_key(bytes, leading - 1)].shape = shape;
}

}  // namespace numatop::timer
