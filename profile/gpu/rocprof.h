#pragma once

#include <string>
#include <string_view>

#include "common/base/byte_cursor.h"
#include "common/base/result.h"
#include "profile/gpu/function_lister.h"
#include "profile/snapshot/snapshot.h"

// rocprofv3's PC sampling, as JSON or CSV.
namespace numatop::rocprof {

// From the first few hundred bytes of a file. True for rocprofv3's database too, which is then
// refused with the remedy.
bool is_sample_file(std::string_view start);

struct ReadOptions {
    std::string name;   // of the file, for messages
    std::string symfs;  // where the paths of code objects start
};

struct SampledRun {
    Snapshot snapshot;  // a process has a row for each agent that it was sampled on
    FunctionLister lister;
};

Result<SampledRun> read_samples(std::string text, const ReadOptions& options);

// The same from a file or pipe, of which `head` has been read already.
Result<SampledRun> read_sample_file(int fd, Bytes head, const ReadOptions& options);

}  // namespace numatop::rocprof
