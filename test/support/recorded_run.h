#pragma once

#include <string>

#include "profile/snapshot/snapshot.h"

namespace numatop::test {

// All intervals of a recording, as one.
Snapshot read_whole_recording(const std::string& path);

struct RecordedRun {
    Snapshot snapshot;
    std::string out;  // of the command
};

// `numatop record OPTIONS -- COMMAND`, for tests that need more than a report shows. It throws if
// that fails.
RecordedRun record_run(const std::string& options, const std::string& command);

}  // namespace numatop::test
