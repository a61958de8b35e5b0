#include "amd/gpu/uri_opener.h"

#include "amd/gpu/process_bytes.h"
#include "common/base/path_name.h"
#include "common/os/process_memory.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kLargestObjectInMemory = uint64_t{4} << 30;

// The dynamic linker's list, which has the layout of the GPU runtime's. Empty where it has none.
std::vector<LoaderEntry> linked_libraries(const os::Root& root, ProcessId pid,
                                          const std::vector<os::MemoryMapping>& mappings) {
    const auto linker = std::ranges::find_if(mappings, [](const os::MemoryMapping& mapping) {
        return mapping.executable && base_name(mapping.path).starts_with("ld-");
    });
    if (linker == mappings.end()) return {};
    return read_loader_list(root, pid, linker->path, "_r_debug")
        .value_or(std::vector<LoaderEntry>());
}

}  // namespace

UriOpener::UriOpener(std::string symfs) : top_folder_(std::move(symfs)), finder_({}, nullptr) {}

UriOpener::UriOpener(const os::Root& root, ProcessId pid,
                     const std::vector<os::MemoryMapping>& mappings)
    : top_folder_(root.path(fmt::format("proc/{}/root/", raw(pid)))),
      working_folder_(root.path(fmt::format("proc/{}/cwd/", raw(pid)))),
      root_(root),
      pid_(pid),
      finder_({.root = root}, nullptr) {
    std::ranges::copy_if(mappings, std::back_inserter(file_mappings_),
                         [](const os::MemoryMapping& mapping) { return mapping.inode != 0; });
}

// The runtime names a library as the dynamic linker was asked for it, which is usually by a
// symbolic link. That may lead to another file by now.
const os::MemoryMapping* UriOpener::mapping_named(const std::string& path) {
    if (!pid_) return nullptr;
    if (!libraries_) libraries_ = linked_libraries(root_, *pid_, file_mappings_);
    const auto library = std::ranges::find(*libraries_, path, &LoaderEntry::uri);
    auto mapping = file_mappings_.end();
    if (library != libraries_->end()) {
        mapping = std::ranges::find(file_mappings_, VirtualAddress{library->load_bias},
                                    [](const os::MemoryMapping& it) { return it.range.start; });
    }
    if (mapping == file_mappings_.end()) {
        mapping = std::ranges::find_if(file_mappings_, [&](const os::MemoryMapping& it) {
            return it.path == path || sym::plain_path(it) == path;
        });
    }
    return mapping != file_mappings_.end() ? &*mapping : nullptr;
}

Result<std::shared_ptr<sym::HeldFile>> UriOpener::find_file(const std::string& path) {
    if (const os::MemoryMapping* mapping = mapping_named(path))
        return finder_.find(*mapping, {&*pid_, 1});
    constexpr uint64_t kUnknownDevice = 0;
    return finder_.keeper().hold(kUnknownDevice, path.starts_with('/')
                                                     ? sym::FilePlace{top_folder_, path}
                                                     : sym::FilePlace{"", working_folder_ + path});
}

Result<Source> UriOpener::open_file(const std::string& path) {
    if (const auto known = open_files_.find(path); known != open_files_.end()) return known->second;
    const auto file = find_file(path);
    if (!file) return fail("{}: {}", path, file.error().message);
    return open_files_[path] = *file;
}

Result<CodeObject> UriOpener::open(const Uri& uri) {
    const std::string name = format_uri(uri);
    if (uri.pid && uri.size > kLargestObjectInMemory) {
        return fail("{} is over the limit of {} bytes", name, kLargestObjectInMemory);
    }
    const auto in_memory = [&](ProcessId pid) {
        return source_in_process(pid, std::bind_front(os::read_process_memory, pid),
                                 VirtualAddress{uri.offset}, kLargestObjectInMemory);
    };
    const Source whole = uri.pid ? in_memory(pid_.value_or(*uri.pid)) : TRY(open_file(uri.path));
    const FileOffset start{uri.pid ? 0 : uri.offset};
    const auto part = [&](uint64_t size) -> Result<Source> {
        auto source = sym::source_within(whole, start, size);
        if (!source) return fail("cannot read {}: {}", name, source.error().message);
        return source;
    };
    const uint64_t rest = whole->size() - std::min(whole->size(), raw(start));
    const uint64_t size =
        uri.size ? *uri.size : extent_of(*TRY(sym::ElfImage::open(TRY(part(rest)), name)));
    const Source object = TRY(part(size));
    return CodeObject::open(uri.pid ? TRY(while_unchanged(object)) : object, name);
}

}  // namespace numatop::gpu
