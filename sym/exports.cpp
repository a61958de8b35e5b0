#include "sym/exports.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "common/base/path_name.h"
#include "common/base/safe_text.h"
#include "sym/store/file_finder.h"

namespace numatop::sym {
namespace {

using Mappings = std::vector<os::MemoryMapping>;

// Why a defined symbol does not count; empty where it does.
std::string_view objection_to(const SymbolEntry& entry) {
    if (!entry.is_defined_here()) return "is absolute, and so has no address in the process";
    if (entry.binding != STB_GLOBAL && entry.binding != STB_WEAK)
        return "is neither global nor weak";
    if (entry.visibility != STV_DEFAULT && entry.visibility != STV_PROTECTED) return "is hidden";
    if (entry.type == STT_GNU_IFUNC) {
        return "is an ifunc: its symbol is the resolver that chooses the function, not the "
               "function";
    }
    if (entry.type == STT_TLS) return "is thread-local, and so has an address in each thread";
    if (entry.type != STT_FUNC && entry.type != STT_OBJECT) {
        return "is neither a function nor an object";
    }
    return {};
}

// A version that is kept only for programs linked long ago.
bool is_old_version(const ElfImage& image, const SymbolEntry& entry) {
    const auto versions = DynamicTags(image)[DT_VERSYM];
    if (!versions) return false;
    const auto version = image.read(LinkAddress{*versions} + uint64_t{entry.index} * 2, 2);
    return version && (ByteCursor(version->bytes()).read<uint16_t>() & 0x8000) != 0;
}

// libz.so.1.2.13 is also libz.so.1, libz.so and libz, whatever follows its ".so". libc-2.31.so is
// also libc.so and libc.
bool has_base_name(std::string_view path, std::string_view wanted) {
    const std::string_view base = base_name(path);
    const auto starts_with_digit = [](std::string_view text) {
        return !text.empty() && absl::ascii_isdigit(text.front());
    };
    if (base == wanted) return true;
    if (base.starts_with(wanted)) {
        const std::string_view rest = base.substr(wanted.size());
        if (rest.starts_with(".so") || wanted.ends_with(".so")) return true;
        // libz.so.1 is not libz.so.12.
        if (wanted.find(".so") != wanted.npos) return !absl::ascii_isalnum(rest.front());
    }
    if (wanted.ends_with(".so")) wanted.remove_suffix(3);
    const size_t so = base.find(".so", wanted.size());
    if (so == base.npos || !base.starts_with(wanted)) return false;
    const std::string_view version = base.substr(wanted.size(), so - wanted.size());
    return version.starts_with('-') && starts_with_digit(version.substr(1)) &&
           version.find_first_not_of("0123456789.", 1) == version.npos;
}

// The mappings of each file that matches.
std::vector<Mappings> files_named(const Mappings& all, std::string_view library) {
    // The kernel shows /usr/lib/libz.so.1.2.13 for what the user knows as /lib/libz.so.1.
    const bool is_path = library.find('/') != library.npos;
    std::error_code ignored;
    const std::string real = is_path ? std::filesystem::weakly_canonical(library, ignored) : "";
    std::map<std::tuple<uint64_t, uint64_t>, Mappings> files;
    for (const os::MemoryMapping& mapping : all) {
        const std::string path = plain_path(mapping);
        if (!path.starts_with('/')) continue;
        if (is_path ? path == library || path == real || mapping.path == library
                    : has_base_name(path, library)) {
            files[{mapping.device, mapping.inode}].push_back(mapping);
        }
    }
    std::vector<Mappings> found;
    found.reserve(files.size());
    for (auto& [identity, mappings] : files) found.push_back(std::move(mappings));
    // Data with a like name, such as libz.so.1.hmac, is no rival to a library.
    const auto is_data = [](const Mappings& file) {
        return std::ranges::none_of(file, &os::MemoryMapping::executable);
    };
    if (!std::ranges::all_of(found, is_data)) std::erase_if(found, is_data);
    return found;
}

// The mapping that has these bytes of the file at this address.
const os::MemoryMapping* mapping_with(const Mappings& mappings, VirtualAddress address,
                                      FileOffset offset) {
    const auto it = std::ranges::upper_bound(mappings, address, {},
                                             [](const auto& mapping) { return mapping.range.end; });
    const bool has_it = it != mappings.end() && it->range.contains(address) &&
                        it->offset + (address - it->range.start) == offset;
    return has_it ? &*it : nullptr;
}

// The load bias of each copy that a loader has laid out. A program may also map the file as data.
std::vector<uint64_t> loaded_copies(const ElfImage& image, const Mappings& mappings) {
    const Segment* first = image.segment_of_type(PT_LOAD);
    std::vector<uint64_t> runnable, others;
    for (const os::MemoryMapping& start : mappings) {
        if (!first || start.shared || first->offset - start.offset >= start.range.size()) continue;
        const uint64_t bias =
            raw(start.range.start) + (first->offset - start.offset) - raw(first->address);
        bool is_laid_out = true, can_run = false;
        for (const Segment& segment : image.segments()) {
            if (segment.type != PT_LOAD || segment.file_size == 0) continue;
            const auto* mapping =
                mapping_with(mappings, VirtualAddress{raw(segment.address) + bias}, segment.offset);
            is_laid_out &= mapping != nullptr;
            can_run |= mapping && mapping->executable && (segment.flags & PF_X) != 0;
        }
        if (is_laid_out) (can_run ? runnable : others).push_back(bias);
    }
    return runnable.empty() ? others : runnable;
}

}  // namespace

Result<SymbolEntry> find_export(const ElfImage::Ptr& image, std::string_view name) {
    const std::string file = printable(image->name()), shown = printable(name);
    auto table = SymbolEntries::dynamic_of(image);
    if (!table) return fail("{} exports nothing: it has no dynamic symbol table", file);
    table->load_names();
    std::vector<SymbolEntry> named;
    bool is_imported = false;
    constexpr size_t kMaxVersions = 256;
    TRY(table->for_each([&](const SymbolEntry& entry) {
        if (named.size() == kMaxVersions || !table->has_name(entry.name, name)) return;
        is_imported |= entry.section == SHN_UNDEF;
        if (entry.section != SHN_UNDEF) named.push_back(entry);
    }));
    if (named.empty() && is_imported) return fail("{} uses {} but does not define it", file, shown);
    if (const size_t at = name.find('@'); named.empty() && at != name.npos) {
        return fail("{} names a version: give {} alone, and its default version is taken", shown,
                    printable(name.substr(0, at)));
    }
    if (named.empty()) return fail("{} does not export {} (C++ names go mangled)", file, shown);
    if (named.size() > 1) {
        std::erase_if(named,
                      [&](const SymbolEntry& entry) { return is_old_version(*image, entry); });
    }
    if (named.empty()) return fail("{} has several versions of {}, and no default", file, shown);
    const auto usable = std::ranges::find(named, std::string_view{}, objection_to);
    if (usable != named.end()) return *usable;
    return fail("{} in {} {}", shown, file, objection_to(named.front()));
}

Result<VirtualAddress> look_up_export(const os::Root& root, ProcessId pid, std::string_view library,
                                      std::string_view name) {
    const auto all = os::read_memory_maps(root, pid);
    if (!all && all.error().code == ENOENT) return fail("there is no process {}", raw(pid));
    if (!all) return Failure(all.error());
    const std::vector<Mappings> files = files_named(*all, library);
    if (files.empty()) {
        return Failure(Error{
            fmt::format("process {} has not loaded {}", raw(pid), printable(library)), ENOENT});
    }
    if (files.size() > 1) {
        std::vector<std::string> paths;
        paths.reserve(files.size());
        for (const Mappings& file : files) paths.push_back(printable(file.front().path));
        return fail("{} matches {} files in process {}: {}; give one full path", printable(library),
                    files.size(), raw(pid), absl::StrJoin(paths, " and "));
    }
    const Mappings& mappings = files.front();
    const std::string path = plain_path(mappings.front());
    const auto file = FileFinder({.root = root}, nullptr).find(mappings.front(), {&pid, 1});
    if (!file) return fail("cannot read {}: {}", printable(path), file.error().message);
    const ElfImage::Ptr image = TRY(ElfImage::open(*file, path));
    const SymbolEntry entry = TRY(find_export(image, name));

    const std::vector<uint64_t> copies = loaded_copies(*image, mappings);
    if (copies.empty()) {
        return fail("process {} maps {}, but not as a loaded library", raw(pid), printable(path));
    }
    if (copies.size() > 1) {
        return fail("process {} has loaded {} more than once: {} is at both {:#x} and {:#x}",
                    raw(pid), printable(path), printable(name), raw(entry.address) + copies[0],
                    raw(entry.address) + copies[1]);
    }
    const VirtualAddress address{raw(entry.address) + copies.front()};
    const auto offset = image->file_offset_of(entry.address);
    const auto* mapping = offset ? mapping_with(mappings, address, *offset) : nullptr;
    if (entry.type == STT_FUNC ? !mapping || !mapping->executable : !image->loads(entry.address)) {
        return fail("{} would be at {:#x}, which is not in {} mapping of {}", printable(name),
                    raw(address), entry.type == STT_FUNC ? "an executable" : "a", printable(path));
    }
    return address;
}

}  // namespace numatop::sym
