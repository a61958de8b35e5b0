#pragma once

#include <string>
#include <vector>

#include "common/perf/file/description.h"

// A perf.data file in file mode: a header, the events, the records, and last the features.
// In pipe mode there is only a short header, and the rest comes as records.
namespace numatop::perf {

constexpr size_t kPipeHeaderBytes = 16;

bool has_perf_magic(Bytes head);

// From the first kPipeHeaderBytes. It fails for the kinds of file that we cannot read.
Result<bool> is_pipe_mode(Bytes head);

// Fills `description`, and yields where the records are. What is missing is told in `problems`.
Result<Range<FileOffset>> read_file_header(int fd, uint64_t file_bytes,
                                           FileDescription& description,
                                           std::vector<std::string>& problems);

}  // namespace numatop::perf
