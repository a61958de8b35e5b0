#pragma once

#include <map>
#include <memory>
#include <string>

#include "amd/gpu/object/object_code.h"
#include "profile/snapshot/code.h"

namespace numatop::rocprof {

// A failure says why the code object cannot be used.
using SharedCode = std::shared_ptr<const Result<gpu::ObjectCode>>;

// Lists a sampled function when it is asked for, since that takes loading LLVM. Where the function
// cannot be disassembled, what rocprofv3 says of its sampled instructions serves.
class FunctionLister {
public:
    struct Sampled {
        LinkAddress address{};
        std::string text;
        std::string source;  // "file:line", or empty
    };

    // Without `code` there are no addresses either.
    void note(const Frame& frame, const SharedCode& code, LinkAddress function_start,
              const Sampled& instruction);

    // Does nothing if `code` has that listing already.
    void add_listing(Code& code, FunctionId function) const;

private:
    struct SampledFunction {
        SharedCode code;
        LinkAddress start{};
        std::map<FileOffset, Sampled> instructions;
    };

    static std::vector<sym::ListingLine> sampled_lines(const SampledFunction& function);

    std::map<FunctionId, SampledFunction> functions_;
};

}  // namespace numatop::rocprof
