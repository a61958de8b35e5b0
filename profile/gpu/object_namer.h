#pragma once

#include <string>
#include <vector>

#include "amd/gpu/uri_opener.h"
#include "profile/gpu/function_lister.h"
#include "profile/gpu/pc_samples.h"

namespace numatop::rocprof {

struct NamedPlace {
    std::string function;  // empty where it has none
    LinkAddress function_start{};
    FileOffset offset{};  // where the object is gone, its link address stands in
    std::vector<sym::SourceFrame> source;
};

// Names addresses in one sampled code object: from the object itself if it is still there and
// unchanged, and otherwise from the kernels that rocprofv3 listed.
class ObjectNamer {
public:
    ObjectNamer(const SampledObject& sampled, gpu::UriOpener& opener);

    NamedPlace name(LinkAddress address) const;
    // `agent_target` is empty where it is unknown.
    gpu::LoadedCodeObject summary(std::string_view agent_target) const;

    const SharedCode& code() const { return code_; }

private:
    const SampledObject* sampled_;
    SharedCode code_;
};

}  // namespace numatop::rocprof
