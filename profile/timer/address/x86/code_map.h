#pragma once

#include <optional>
#include <vector>

#include "profile/timer/address/x86/decoder.h"

namespace numatop::timer::x86 {

// A stretch of x86 code with its instruction boundaries and direct branches. Decoding backwards
// is ambiguous, so they are found in one sweep from the start.
class CodeMap {
public:
    struct Branch {
        CodePosition target = 0;
        CodePosition source = 0;
        bool closes_loop = false;
    };

    // `start` is that of an instruction. The decoder must outlive the map.
    CodeMap(const Decoder& decoder, Bytes code, CodePosition start = 0);

    // Where only `boundary` is known to start an instruction. A sweep from a wrong start falls
    // into step within a few instructions, so the first one that meets the boundary is taken.
    static CodeMap around(const Decoder& decoder, Bytes code, CodePosition boundary);

    bool is_32_bit() const { return decoder_->is_32_bit(); }

    std::optional<Instruction> at(CodePosition position) const {
        return decoder_->decode(code_, position);
    }
    std::optional<Instruction> ending_at(CodePosition position) const;
    std::vector<Branch> branches_to(CodePosition position) const;

private:
    const Decoder* decoder_;
    std::vector<std::byte> code_;
    std::vector<bool> is_boundary_;
    std::vector<Branch> branches_;
};

}  // namespace numatop::timer::x86
