#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/object/code_object.h"
#include "amd/gpu/uri.h"
#include "common/os/memory_maps.h"

namespace numatop::gpu {

// Opens code objects by URI. Those in one file share one descriptor.
class UriOpener {
public:
    // As this process sees files and pids, with absolute paths under `symfs` if there is one.
    explicit UriOpener(std::string symfs = "") : symfs_(std::move(symfs)) {}

    // As that process sees files. All memory is its own, whichever pid the URI has for it.
    UriOpener(const os::Root& root, ProcessId pid, const std::vector<os::MemoryMapping>& mappings);

    Result<CodeObject> open(const Uri& uri);

    // The whole file, which must be a regular one.
    Result<Source> open_file(const std::string& path);

private:
    static constexpr size_t kMostOpenFiles = 64;

    Result<Source> open_unknown_file(const std::string& path) const;

    std::string symfs_;
    std::optional<ProcessId> pid_;
    std::string process_folder_;
    absl::flat_hash_map<std::string, AddressRange> mapped_files_;
    absl::flat_hash_map<std::string, Source> open_files_;
};

}  // namespace numatop::gpu
