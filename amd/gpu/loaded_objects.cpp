#include "amd/gpu/loaded_objects.h"

#include <set>

#include "amd/gpu/loaded_image.h"
#include "sym/demangle.h"

namespace numatop::gpu {
namespace {

// A Python process may have the system's runtime and a wheel's own, renamed copy.
std::set<std::string> runtimes_in(const std::vector<os::MemoryMapping>& mappings) {
    std::set<std::string> paths;
    for (const os::MemoryMapping& mapping : mappings) {
        if (mapping.executable &&
            mapping.path.find("/libhsa-runtime64", mapping.path.rfind('/')) != std::string::npos) {
            paths.insert(mapping.path);
        }
    }
    return paths;
}

std::vector<sym::ForeignCode> segments_of(const CodeObject& object, const LoaderEntry& entry) {
    const auto module = std::make_shared<sym::ElfModule>(object.image, entry.uri);
    std::vector<sym::ForeignCode> segments;
    for (const sym::Segment& segment : object.image->segments()) {
        const VirtualAddress start{raw(segment.address) + entry.load_bias};
        if (segment.type == PT_LOAD)
            segments.push_back({{start, start + segment.file_size}, segment.offset, module});
    }
    return segments;
}

// Leaves one value for each entry of the list, made once, and says whether any is new.
template <typename Value, typename Make>
bool follow_list(ByLoadedObject<Value>& known, const LoadedObjects& loaded, Make make) {
    // A program that unloads an object and loads another from the same buffer can get the same
    // entry again. It then joins the end of the list, so only the last few are looked at.
    int looks_left = 8;
    auto earlier = std::exchange(known, {});
    bool has_new = false;
    for (auto entry = loaded.entries().rbegin(); entry != loaded.entries().rend(); ++entry) {
        auto old = earlier.extract(*entry);
        if (old && (looks_left-- <= 0 || old.mapped().digest == loaded.digest_of(*entry)))
            known.insert(std::move(old));
    }
    for (const LoaderEntry& entry : loaded.entries()) {
        if (known.contains(entry)) continue;
        known[entry] = {loaded.digest_of(entry), make(entry)};
        has_new = true;
    }
    return has_new;
}

LoadedCodeObject summary_of(const Found& found) {
    LoadedCodeObject summary{.uri = found.uri, .load_address = VirtualAddress{*found.load_bias}};
    if (found.object) summary.target = found.object->target.name;
    const Result<Kernels> kernels = found.object.and_then(read_kernels);
    if (kernels) summary.kernels = summaries_of(kernels->all);
    summary.problem = kernels ? kernels->problem : kernels.error().message;
    if (summary.problem.empty()) summary.problem = found.caveat;
    return summary;
}

}  // namespace

Result<CodeObject> open_uri(std::string_view uri, std::optional<ProcessId> pid) {
    const Uri parsed = TRY(parse_uri(uri));
    if (!pid) return UriOpener().open(parsed);
    return UriOpener({}, *pid, TRY(os::read_memory_maps({}, *pid))).open(parsed);
}

Result<LoadedObjects> LoadedObjects::read(const os::Root& root, ProcessId pid,
                                          const std::vector<os::MemoryMapping>& mappings) {
    const std::set<std::string> runtimes = runtimes_in(mappings);
    if (runtimes.empty()) {
        return Failure(Error{
            fmt::format("process {} has not loaded the GPU runtime, libhsa-runtime64", raw(pid)),
            ENODEV});
    }
    std::vector<LoaderEntry> all;
    for (const std::string& runtime : runtimes) {
        auto entries = read_loader_list(root, pid, runtime, "_amdgpu_r_debug");
        if (!entries) {
            return fail("cannot read the list of GPU code objects of process {}: {}{}", raw(pid),
                        entries.error().message,
                        entries.error().code == EPERM ? "; run as root" : "");
        }
        std::ranges::move(*entries, std::back_inserter(all));
    }
    return LoadedObjects(pid, std::move(all), UriOpener(root, pid, mappings));
}

LoadedObjects::LoadedObjects(ProcessId pid, std::vector<LoaderEntry> entries, UriOpener opener)
    : pid_(pid),
      entries_(std::move(entries)),
      opener_(std::move(opener)),
      gpu_memory_(gpu_memory_reader(pid)) {}

// The runtime keeps no copy of what the URI names, so a program may free or reuse that buffer.
Found LoadedObjects::open(const LoaderEntry& entry) {
    const Result<Uri> uri = parse_uri(entry.uri);
    Found found{.object = uri.and_then([&](const Uri& it) { return opener_.open(it); }),
                .uri = entry.uri,
                .load_bias = entry.load_bias};
    const auto image = LoadedImage::read(pid_, gpu_memory_, entry.load_bias);
    if (!image) {
        if (found.object && uri->pid) {
            found.caveat = fmt::format(
                "{} may have been reused since it was loaded, and the GPU's copy cannot be read to "
                "check it",
                entry.uri);
        }
        return found;
    }
    if (found.object && image->came_from(*found.object)) return found;
    const std::string changed =
        fmt::format("{} no longer holds the object that was loaded", entry.uri);
    found.object = image->as_object(entry.uri);
    if (found.object) {
        found.caveat =
            changed +
            ", so the GPU's copy is read, which lacks source lines, device functions and data";
    } else {
        found.object = fail("{}, and {}", changed, found.object.error().message);
    }
    return found;
}

size_t LoadedObjects::digest_of(const LoaderEntry& entry) const {
    const auto image = LoadedImage::read(pid_, gpu_memory_, entry.load_bias);
    return image ? image->digest() : 0;
}

sym::FindForeignCode gpu_code_finder(ProcessId pid, sym::Warn warn) {
    using Segments = std::vector<sym::ForeignCode>;
    return [pid, warn = std::move(warn), known = ByLoadedObject<Segments>(),
            problem = std::string()](const std::vector<os::MemoryMapping>& mappings) mutable {
        auto loaded = LoadedObjects::read({}, pid, mappings);
        if (!loaded) {
            const Error& error = loaded.error();
            if (error.code != ENODEV && std::exchange(problem, error.message) != error.message)
                warn(problem);
            return Segments{};
        }
        follow_list(known, *loaded, [&](const LoaderEntry& entry) {
            const Found found = loaded->open(entry);
            if (!found.object) warn(found.object.error().message);
            if (!found.caveat.empty()) warn(found.caveat);
            return found.object ? segments_of(*found.object, entry) : Segments{};
        });
        Segments all;
        for (const auto& [entry, segments] : known)
            all.insert(all.end(), segments.value.begin(), segments.value.end());
        return all;
    };
}

std::vector<KernelSummary> summaries_of(const std::vector<Kernel>& kernels) {
    std::vector<KernelSummary> summaries;
    summaries.reserve(kernels.size());
    for (const Kernel& kernel : kernels) {
        const KernelNeeds& needs = kernel.needs;
        summaries.push_back({sym::demangle(kernel.symbol), needs.vgprs, needs.agprs, needs.sgprs,
                             needs.spills(), needs.lds_bytes, needs.scratch_bytes,
                             needs.wavefront_size});
        if (!kernel.occupancy) continue;
        summaries.back().occupancy = kernel.occupancy->waves;
        summaries.back().limited_by = name_of(kernel.occupancy->limit);
    }
    return summaries;
}

std::vector<LoadedCodeObject> LoadedSummaries::refresh(const os::Root& root, ProcessId pid,
                                                       size_t kernel_budget) {
    const auto mappings = os::read_memory_maps(root, pid);
    if (!mappings) return {};
    auto loaded = LoadedObjects::read(root, pid, *mappings);
    if (!loaded && loaded.error().code == ENODEV) return {};
    if (!loaded) return {{.problem = loaded.error().message}};
    const bool has_new = follow_list(
        known_, *loaded, [&](const LoaderEntry& entry) { return summary_of(loaded->open(entry)); });
    if (has_new) kernel_budget = SIZE_MAX;
    std::vector<LoadedCodeObject> summaries;
    for (const LoaderEntry& entry : loaded->entries()) {
        const LoadedCodeObject& whole = known_.at(entry).value;
        if (whole.kernels.size() <= kernel_budget) {
            kernel_budget -= whole.kernels.size();
            summaries.push_back(whole);
        } else {
            summaries.push_back({whole.uri,
                                 whole.target,
                                 whole.load_address,
                                 {},
                                 fmt::format("Its {} kernels are in the last interval, and in "
                                             "those where an object was loaded.",
                                             whole.kernels.size())});
        }
    }
    return summaries;
}

}  // namespace numatop::gpu
