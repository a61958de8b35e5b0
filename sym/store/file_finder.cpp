#include "sym/store/file_finder.h"

#include <algorithm>
#include <cstdlib>

namespace numatop::sym {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";
constexpr size_t kMaxOtherRoots = 32;
// Debug files under our own root lie on devices that no mapping names.
constexpr uint64_t kOwnDebugDevice = UINT64_MAX;

std::string range_name(AddressRange range) {
    return fmt::format("{:x}-{:x}", raw(range.start), raw(range.end));
}

class RootedDebugPlaces final : public DebugPlaces {
public:
    struct DebugRoot {
        std::string path;
        uint64_t device;
    };

    RootedDebugPlaces(std::shared_ptr<FileKeeper> keeper, std::shared_ptr<Debuginfod> debuginfod,
                      std::vector<DebugRoot> roots, std::shared_ptr<ModuleFiles> files)
        : keeper_(std::move(keeper)),
          debuginfod_(std::move(debuginfod)),
          roots_(std::move(roots)),
          files_(std::move(files)) {}

    std::vector<ElfImage::Ptr> open(const std::string& path) const override {
        std::vector<ElfImage::Ptr> images;
        for (const DebugRoot& root : roots_) {
            const auto file = keeper_->hold(root.device, {root.path, path});
            if (!file) continue;
            if (files_) files_->add(*file);
            if (auto image = ElfImage::open(*file, path)) images.push_back(*std::move(image));
        }
        return images;
    }

    void request(const std::string& build_id) const override {
        if (debuginfod_) debuginfod_->request(build_id);
    }

private:
    std::shared_ptr<FileKeeper> keeper_;
    std::shared_ptr<Debuginfod> debuginfod_;
    std::vector<DebugRoot> roots_;
    std::shared_ptr<ModuleFiles> files_;
};

}  // namespace

std::string plain_path(const os::MemoryMapping& mapping) {
    const std::string& path = mapping.path;
    return path.ends_with(kDeletedSuffix) ? path.substr(0, path.size() - kDeletedSuffix.size())
                                          : path;
}

bool is_same_build(std::string_view recorded, std::string_view actual) {
    // perf keeps 20 bytes of a build id, and used to pad a shorter one with zeros.
    constexpr size_t kRecordedBytes = 20;
    if (recorded.empty() || actual.empty()) return false;
    if (recorded.size() != kRecordedBytes) return recorded == actual;
    std::string padded(actual);
    padded.resize(kRecordedBytes);
    return recorded == padded;
}

FileFinder::FileFinder(const StoreOptions& options, std::shared_ptr<Debuginfod> debuginfod)
    : options_(options),
      keeper_(std::make_shared<FileKeeper>(options)),
      debuginfod_(std::move(debuginfod)) {}

bool FileFinder::matches(const std::shared_ptr<HeldFile>& file, const os::MemoryMapping& mapping,
                         Proof proof) const {
    if (!mapping.build_id.empty()) {
        const auto image = ElfImage::open(file, mapping.path);
        return image && is_same_build(mapping.build_id, (*image)->build_id());
    }
    if (proof == Proof::none) return true;
    const OpenFile& open = *file->open_file();
    if (proof == Proof::build_id || file->stamp().inode != mapping.inode) return false;
    if (mapping.inode_generation != 0 && open.inode_generation() != 0 &&
        mapping.inode_generation != open.inode_generation()) {
        return false;
    }
    return proof == Proof::inode || file->stamp().device == mapping.device ||
           (options_.live && open.has_two_device_numbers());
}

Result<std::shared_ptr<HeldFile>> FileFinder::first_match(
    const os::MemoryMapping& mapping, const std::vector<Candidate>& candidates) {
    Error cause{options_.live ? "it is gone, and so is its process" : "it is missing", ENOENT};
    for (const auto& [place, proof] : candidates) {
        const auto file = keeper_->hold(mapping.device, place);
        if (file && matches(*file, mapping, proof)) {
            std::vector<FilePlace> places{place};
            for (const Candidate& other : candidates) places.push_back(other.place);
            if (options_.live) places.push_back({options_.root.path(""), plain_path(mapping)});
            (*file)->set_places(std::move(places));
            return file;
        }
        // The links in /proc are expected to fail; the reason lies at the path.
        if (!file && file.error().code == ETIMEDOUT) return file;
        if (place.root.empty() || (!file && file.error().code == ENOENT)) continue;
        cause = file ? Error{"another file has taken its place"} : file.error();
    }
    return Failure(std::move(cause));
}

std::vector<FileFinder::Candidate> FileFinder::places_in_process(const os::MemoryMapping& mapping,
                                                                 const std::string& folder) const {
    const std::string process = options_.root.path(folder);
    return {{{"", process + "/map_files/" + range_name(mapping.range)}, Proof::inode},
            {{process + "/root", plain_path(mapping)}, Proof::inode},
            {{"", process + "/exe"}, Proof::inode_and_device}};
}

// The mapping may have been split or merged since it was recorded, and its leader may have exited.
std::vector<FileFinder::Candidate> FileFinder::places_by_listing(const os::MemoryMapping& mapping,
                                                                 ProcessId pid) const {
    const auto now = guard()->run(
        mapping.device, [root = options_.root, pid] { return os::read_memory_maps(root, pid); });
    if (!now) return {};
    const auto same = std::ranges::find_if(*now, [&](const os::MemoryMapping& other) {
        return mapping.inode != 0 ? other.inode == mapping.inode && other.device == mapping.device
                                  : plain_path(other) == plain_path(mapping);
    });
    const auto threads = options_.root.list_numbered(fmt::format("proc/{}/task", raw(pid)), "");
    if (same == now->end()) return {};
    const auto other = std::ranges::find_if(threads, [&](int id) { return id != raw(pid); });
    auto places = places_in_process(*same, fmt::format("proc/{}", raw(pid)));
    if (other == threads.end()) return places;
    std::ranges::move(places_in_process(*same, fmt::format("proc/{}", *other)),
                      std::back_inserter(places));
    return places;
}

void FileFinder::remember_root(const std::string& folder) {
    const auto view_of = [&](const std::string& process) {
        return options_.root.read_link(process + "/ns/mnt").value_or("") +
               options_.root.read_link(process + "/root").value_or("");
    };
    const std::string view = view_of(folder);
    if (view.empty() || view == view_of("proc/self")) return;
    const auto known = std::ranges::find(other_roots_, view, &OtherRoot::view);
    if (known != other_roots_.end()) {
        // The oldest process that still lives is the likeliest to go on living.
        if (view_of(known->folder) != view) known->folder = folder;
        return;
    }
    other_roots_.push_front({view, folder});
    if (other_roots_.size() > kMaxOtherRoots) other_roots_.pop_back();
}

Result<std::shared_ptr<HeldFile>> FileFinder::find_live(const os::MemoryMapping& mapping,
                                                        std::span<const ProcessId> pids) {
    for (const ProcessId pid : pids) {
        const std::string folder = fmt::format("proc/{}", raw(pid));
        auto file = first_match(mapping, places_in_process(mapping, folder));
        if (file) remember_root(folder);
        if (file || file.error().code == ETIMEDOUT) return file;
    }
    std::vector<Candidate> elsewhere{
        {{options_.root.path(""), plain_path(mapping)}, Proof::inode_and_device}};
    if (auto file = first_match(mapping, elsewhere)) return file;
    std::ranges::move(places_by_listing(mapping, pids.front()), std::back_inserter(elsewhere));
    for (const OtherRoot& other : other_roots_) {
        elsewhere.push_back({{options_.root.path(other.folder + "/root"), plain_path(mapping)},
                             Proof::inode_and_device});
    }
    return first_match(mapping, elsewhere);
}

Result<std::shared_ptr<HeldFile>> FileFinder::find_recorded(const os::MemoryMapping& mapping) {
    std::vector<Candidate> candidates;
    if (!options_.symfs.empty()) {
        candidates.push_back({{options_.symfs, plain_path(mapping)}, Proof::none});
    }
    candidates.push_back({{options_.root.path(""), plain_path(mapping)}, Proof::inode_and_device});
    // Where `perf record` and `perf archive` keep copies.
    if (const char* home = std::getenv("HOME"); home && !mapping.build_id.empty()) {
        const auto copy =
            fmt::format("{}/.debug/.build-id/{}/{}", home, build_id_path(mapping.build_id),
                        mapping.path == "[vdso]" ? "vdso" : "elf");
        candidates.push_back({{"", copy}, Proof::build_id});
    }
    auto file = first_match(mapping, candidates);
    if (file || file.error().code == ETIMEDOUT) return file;
    return fail("the recorded build is not on this machine; give a copy of its files with --symfs");
}

Result<std::shared_ptr<HeldFile>> FileFinder::find(const os::MemoryMapping& mapping,
                                                   std::span<const ProcessId> pids) {
    return options_.live ? find_live(mapping, pids) : find_recorded(mapping);
}

std::unique_ptr<DebugPlaces> FileFinder::debug_places(uint64_t device, ProcessId pid,
                                                      const std::string& found_under,
                                                      std::shared_ptr<ModuleFiles> files) const {
    std::vector<RootedDebugPlaces::DebugRoot> roots{{options_.root.path(""), kOwnDebugDevice}};
    if (!options_.symfs.empty()) roots.push_back({options_.symfs, kOwnDebugDevice});
    if (options_.live) {
        roots.push_back({found_under.empty()
                             ? options_.root.path(fmt::format("proc/{}/root", raw(pid)))
                             : found_under,
                         device});
    }
    return std::make_unique<RootedDebugPlaces>(keeper_, debuginfod_, std::move(roots),
                                               std::move(files));
}

}  // namespace numatop::sym
