#pragma once

#include <optional>
#include <string>

#include "common/base/ids.h"

namespace numatop::perf {

// Where and when a perf.data file was recorded, as far as it says.
struct FileOrigin {
    std::string host_name, kernel_release;
    std::optional<Time> unix_offset;  // from a record's time to its date; `perf record -k` gives it
};

}  // namespace numatop::perf
