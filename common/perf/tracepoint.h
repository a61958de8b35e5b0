#pragma once

#include <string>
#include <string_view>

#include "common/perf/kernel.h"

namespace numatop::perf {

// One of this machine's tracepoints.
class Tracepoint {
public:
    // `name` is as "mmap/vm_unmapped_area". Where tracefs is not mounted, root reads it through a
    // mount that is attached nowhere, and that no other process can see.
    static Result<Tracepoint> find(std::string_view name);

    uint64_t id() const { return id_; }
    // Where a field of 64 bits lies in a sample's raw data.
    Result<size_t> offset_of(std::string_view field) const;

private:
    uint64_t id_ = 0;
    std::string format_;
};

// Only the hits that `condition` holds for are sampled, such as "length > 4096".
Status set_filter(const OpenEvent& event, const std::string& condition);

}  // namespace numatop::perf
