#pragma once

#include <optional>
#include <string>

#include "amd/gpu/object/target.h"
#include "common/base/ids.h"

namespace numatop::gpu {

constexpr size_t kInstructionWord = 4;
constexpr size_t kEntryAlignment = 256;

// The few scalar instructions that edits are built from, for gfx8 to gfx12.
class Encoder {
public:
    explicit Encoder(const Processor& processor) : processor_(&processor) {}

    std::string nops(size_t bytes) const;
    // What a compiler puts after the last instruction of a section.
    std::string end_of_code(size_t bytes) const;

    // Nothing where `to` is out of reach, which is about 128 KiB.
    std::optional<std::string> branch(LinkAddress from, LinkAddress to) const;

    // Reaches anywhere. It overwrites SCC and two SGPRs, of which the first must be even.
    std::string long_jump(LinkAddress from, LinkAddress to, uint32_t sgpr) const;

private:
    const Processor* processor_;
};

}  // namespace numatop::gpu
