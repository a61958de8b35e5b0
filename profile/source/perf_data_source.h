#pragma once

#include <memory>
#include <string>

#include "common/base/unique_fd.h"
#include "common/perf/file/file_origin.h"
#include "profile/source/record_source.h"

namespace numatop {

class PerfDataSource : public RecordSource {
public:
    using Origin = perf::FileOrigin;
    virtual Origin origin() const = 0;

    // From the file alone. It has no nodes where the file has no NUMA_TOPOLOGY. In pipe mode it
    // is complete once the first sample has been delivered.
    virtual os::Topology topology() const = 0;
};

bool looks_like_perf_data(Bytes head);

// `head` is what has already been read from `file`, which may be a pipe. Mappings are delivered
// with the build ids that the file lists for them.
Result<std::unique_ptr<PerfDataSource>> open_perf_data(UniqueFd file, Bytes head,
                                                       const std::string& name);

}  // namespace numatop
