#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/loader_list.h"
#include "amd/gpu/object/code_object.h"
#include "amd/gpu/uri.h"
#include "sym/store/file_finder.h"

namespace numatop::gpu {

// Opens code objects by URI. Those in one file share one descriptor, and no call hangs on a dead
// file system.
class UriOpener {
public:
    // As this process sees files and pids, with paths under `symfs` if there is one.
    explicit UriOpener(std::string symfs = "");

    // As that process sees files. All memory is its own, whichever pid the URI has for it.
    UriOpener(const os::Root& root, ProcessId pid, const std::vector<os::MemoryMapping>& mappings);

    Result<CodeObject> open(const Uri& uri);

    // The whole file, which must be a regular one.
    Result<Source> open_file(const std::string& path);

private:
    const os::MemoryMapping* mapping_named(const std::string& path);
    Result<std::shared_ptr<sym::HeldFile>> find_file(const std::string& path);

    std::string top_folder_, working_folder_;  // empty for our own
    os::Root root_;
    std::optional<ProcessId> pid_;
    sym::FileFinder finder_;
    std::vector<os::MemoryMapping> file_mappings_;
    std::optional<std::vector<LoaderEntry>> libraries_;  // read when a file is first asked for
    absl::flat_hash_map<std::string, Source> open_files_;
};

}  // namespace numatop::gpu
