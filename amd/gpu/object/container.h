#pragma once

#include <functional>
#include <optional>
#include <string>

#include "amd/gpu/object/code_object.h"

namespace numatop::gpu {

// A code object where it was found. One that is damaged does not hide those beside it.
struct Found {
    Result<CodeObject> object;
    std::string uri;                    // empty where it lies compressed
    std::string bundle_id;              // hipv4-amdgcn-amd-amdhsa--gfx90a; empty outside a bundle
    std::optional<uint64_t> load_bias;  // in a process: the GPU address minus the link address
    bool is_portable = false;  // no object, but no damage either: LLVM IR or SPIR-V in a bundle
    std::string caveat;        // what the user should know of an object that could be read
};

// A failure ends the search.
using VisitFound = std::function<Status(const Found&)>;

using OpenSource = std::function<Result<Source>(const std::string& path)>;

// Goes through a code object, a run of offload bundles, a kpack archive, or a host program with
// HIP or OpenMP code. It holds one bundle at a time. `path` is where `source` is read from.
// Without `open`, the archives that a host program refers to are not read.
Status for_each_code_object(const Source& source, const std::string& path, const VisitFound& visit,
                            const OpenSource& open = {});

}  // namespace numatop::gpu
