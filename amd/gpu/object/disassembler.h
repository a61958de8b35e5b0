#pragma once

#include <vector>

#include "amd/gpu/object/target.h"
#include "common/base/unique_fd.h"
#include "sym/listing.h"

namespace numatop::gpu {

// Decodes with the newest libLLVM that is installed, in a child process that lives from the first
// call until this object ends.
class Disassembler {
public:
    explicit Disassembler(Target target) : target_(std::move(target)) {}
    Disassembler(const Disassembler&) = delete;
    Disassembler& operator=(const Disassembler&) = delete;
    ~Disassembler() { stop(); }

    Result<std::vector<sym::Instruction>> decode(bool wave64, LinkAddress start, Bytes code);

private:
    Status launch();
    void stop();

    Target target_;
    pid_t child_ = 0;
    UniqueFd channel_;
};

}  // namespace numatop::gpu
