#include "sym/store/module_files.h"

#include <algorithm>

#include "common/base/path_name.h"
#include "sym/store/file_finder.h"

namespace numatop::sym {
namespace {

// The oldest are the likeliest to stay. If they all go, the file is opened again when needed.
constexpr size_t kMostUsers = 64;

bool has_mapped(const os::Root& root, ProcessId pid, const os::MemoryMapping& mapping) {
    const auto path = root.read_link(fmt::format("proc/{}/map_files/{:x}-{:x}", raw(pid),
                                                 raw(mapping.range.start), raw(mapping.range.end)));
    return path && base_name(plain_path({.path = *path})) == base_name(plain_path(mapping));
}

// Slower, but it also finds a mapping that was split, and one whose main thread has exited.
bool update_range(const os::Root& root, ProcessId pid, os::MemoryMapping& mapping) {
    const auto now = os::read_memory_maps(root, pid);
    if (!now) return false;
    const auto same = std::ranges::find_if(*now, [&](const os::MemoryMapping& other) {
        return other.executable && other.range.overlaps(mapping.range) &&
               base_name(plain_path(other)) == base_name(plain_path(mapping));
    });
    if (same != now->end()) mapping.range = same->range;
    return same != now->end();
}

bool names_functions(const Section& section) {
    if (section.type == SHT_NOBITS) return false;
    return section.type == SHT_SYMTAB || section.type == SHT_DYNSYM || section.type == SHT_STRTAB ||
           section.name.starts_with(".eh_frame") || section.name.ends_with(".gopclntab") ||
           section.name.find(".plt") != std::string_view::npos || section.name == ".gnu_debugdata";
}

}  // namespace

std::vector<std::shared_ptr<HeldFile>> ModuleFiles::files() const {
    std::vector<std::shared_ptr<HeldFile>> alive;
    for (const auto& weak : files_) {
        if (auto file = weak.lock()) alive.push_back(std::move(file));
    }
    return alive;
}

void ModuleFiles::add(const std::shared_ptr<HeldFile>& debug_file) {
    std::erase_if(files_, [](const auto& file) { return file.expired(); });
    files_.push_back(debug_file);
}

void ModuleFiles::add_users(const os::MemoryMapping& mapping, std::span<const ProcessId> pids) {
    looks_without_user_ = 0;
    for (const ProcessId pid : pids) {
        if (users_.size() == kMostUsers) users_.pop_back();
        users_.push_back({pid, mapping});
    }
}

int ModuleFiles::look_for_users(const os::Root& root, FileFinder& finder) {
    const auto first_left = std::ranges::find_if(users_, [&](User& user) {
        return has_mapped(root, user.pid, user.mapping) ||
               update_range(root, user.pid, user.mapping);
    });
    const bool has_lost_first = first_left != users_.begin();
    users_.erase(users_.begin(), first_left);
    if (users_.empty()) return ++looks_without_user_;
    // It was opened through the mounts of the first, which the others may not share.
    if (const auto image = has_lost_first ? image_.lock() : nullptr) {
        const auto again = finder.find(users_.front().mapping, {&users_.front().pid, 1});
        if (again && (*again)->stamp() == image->stamp()) image->take_over(**again);
    }
    return 0;
}

bool ModuleFiles::is_open() const {
    return std::ranges::any_of(files(), [](const auto& file) { return file->open_file(); });
}

void ModuleFiles::close() {
    for (const auto& file : files()) file->close();
}

void ModuleFiles::keep_names(size_t room) {
    for (const auto& file : files()) {
        if (file->kept_bytes() > 0) continue;
        const auto image = ElfImage::open(file, "");
        if (!image) continue;
        for (const Section& section : (*image)->sections()) {
            if (!names_functions(section) || section.size > room) continue;
            file->keep(section.offset, section.size);
            room -= section.size;
        }
    }
}

void ModuleFiles::forget_names() {
    for (const auto& file : files()) file->forget_kept();
}

size_t ModuleFiles::kept_bytes() const {
    size_t bytes = 0;
    for (const auto& file : files()) bytes += file->kept_bytes();
    return bytes;
}

}  // namespace numatop::sym
