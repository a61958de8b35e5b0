#pragma once

#include <map>
#include <vector>

#include "amd/gpu/inventory.h"
#include "amd/gpu/loader_list.h"
#include "amd/gpu/object/container.h"
#include "amd/gpu/uri_opener.h"
#include "sym/symbolizer.h"

namespace numatop::gpu {

// As the process `pid` sees it or, without one, as we do.
Result<CodeObject> open_uri(std::string_view uri, std::optional<ProcessId> pid);

// The code objects that a live process's GPU runtime has loaded, read without stopping it.
class LoadedObjects {
public:
    // Fails with ENODEV where the process has no GPU runtime.
    static Result<LoadedObjects> read(const os::Root& root, ProcessId pid,
                                      const std::vector<os::MemoryMapping>& mappings);

    const std::vector<LoaderEntry>& entries() const { return entries_; }
    Found open(const LoaderEntry& entry);
    // Changes when another object is loaded in its place.
    size_t digest_of(const LoaderEntry& entry) const;

private:
    LoadedObjects(ProcessId pid, std::vector<LoaderEntry> entries, UriOpener opener);

    ProcessId pid_;
    std::vector<LoaderEntry> entries_;
    UriOpener opener_;
    ReadMemory gpu_memory_;
};

// What has been worked out for each loaded object, and from which contents.
template <typename Value>
struct WithDigest {
    size_t digest = 0;
    Value value;
};
template <typename Value>
using ByLoadedObject = std::map<LoaderEntry, WithDigest<Value>>;

// Makes GPU addresses resolve like any other. Each object is opened, and warned of, once.
sym::FindForeignCode gpu_code_finder(ProcessId pid, sym::Warn warn);

std::vector<KernelSummary> summaries_of(const std::vector<Kernel>& kernels);

// What a snapshot says of one process's code objects. Each is read once, however often it is asked.
class LoadedSummaries {
public:
    // Empty without a GPU runtime. A list that cannot be read gives one row, with the reason.
    // Unless the list has changed, objects past the first `kernel_budget` kernels leave theirs out.
    std::vector<LoadedCodeObject> refresh(const os::Root& root, ProcessId pid,
                                          size_t kernel_budget = SIZE_MAX);

private:
    ByLoadedObject<LoadedCodeObject> known_;
};

}  // namespace numatop::gpu
