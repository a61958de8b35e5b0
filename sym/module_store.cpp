#include "sym/module_store.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "common/os/process_memory.h"
#include "sym/elf_module.h"
#include "sym/hotspot/jvm.h"
#include "sym/hotspot/names.h"
#include "sym/store/bare_module.h"
#include "sym/store/file_finder.h"
#include "sym/store/jit_module.h"
#include "sym/store/kernel.h"
#include "sym/store/vdso.h"

namespace numatop::sym {
namespace {

constexpr size_t kBudgetFactorWhileInUse = 8;
// A module that nothing refers to stays this long, for the next short run of its program.
constexpr uint64_t kRoundsKeptUnreferenced = 8;
// Time for an interval of the usual length to end, and to read its source lines.
constexpr int kLooksBeforeClosing = 3;

}  // namespace

struct ModuleStore::State {
    struct Known {
        std::shared_ptr<Module> module;
        uint64_t last_used = 0;  // a round
        std::shared_ptr<ModuleFiles> files;

        size_t memory_bytes() const {
            return module->memory_bytes() + (files ? files->kept_bytes() : 0);
        }
    };
    struct KnownFile {
        std::weak_ptr<Module> module;
        std::weak_ptr<HeldFile> file;
        std::weak_ptr<ModuleFiles> files;
    };

    explicit State(StoreOptions store_options)
        : options(std::move(store_options)),
          debuginfod(options.debuginfod ? std::make_shared<Debuginfod>() : nullptr),
          finder(options, debuginfod),
          kernel(options) {}

    std::shared_ptr<Module> add(std::shared_ptr<Module> module,
                                std::shared_ptr<ModuleFiles> files = nullptr) {
        modules.push_back({module, round, std::move(files)});
        return module;
    }

    // For modules that have no file to tell them apart.
    std::shared_ptr<Module> shared(const std::string& key,
                                   const std::function<std::shared_ptr<Module>()>& make) {
        auto module = by_description[key].lock();
        if (!module) by_description[key] = module = add(make());
        return module;
    }

    std::shared_ptr<Module> missing(const os::MemoryMapping& mapping, const Error& cause) {
        const std::string path = plain_path(mapping);
        const std::string problem = fmt::format("{} has no names: {}", path, cause.message);
        return shared(problem + mapping.build_id, [&] {
            return std::make_shared<BareModule>(path, mapping.build_id, problem);
        });
    }

    KnownFile still_held(const os::MemoryMapping& mapping);
    std::shared_ptr<Module> file_module(const os::MemoryMapping& mapping,
                                        std::span<const ProcessId> pids);
    std::shared_ptr<Module> vdso_module(const os::MemoryMapping& mapping,
                                        std::span<const ProcessId> pids);
    void evict_over_budget();

    StoreOptions options;
    std::shared_ptr<Debuginfod> debuginfod;
    FileFinder finder;
    Kernel kernel;
    VdsoReader vdso;
    std::vector<Known> modules;
    absl::flat_hash_map<FileStamp, KnownFile> by_stamp;
    absl::flat_hash_map<std::tuple<uint64_t, uint64_t, std::string>, KnownFile> by_mapping;
    absl::flat_hash_map<std::string, std::weak_ptr<Module>> by_description;
    std::vector<std::weak_ptr<JitModule>> jit_modules;
    std::shared_ptr<hotspot::JavaNames> java_names;
    uint64_t round = 0;
    Time next_look_for_users{};
};

// While we hold a file open, its inode number cannot pass to another file.
ModuleStore::State::KnownFile ModuleStore::State::still_held(const os::MemoryMapping& mapping) {
    const auto it = by_mapping.find(std::tuple(mapping.device, mapping.inode, mapping.build_id));
    const auto file = it == by_mapping.end() ? nullptr : it->second.file.lock();
    if (!file || !file->is_open_and_unchanged()) return {};
    const uint32_t generation = file->open_file()->inode_generation();
    if (mapping.inode_generation != 0 && generation != 0 &&
        mapping.inode_generation != generation) {
        return {};
    }
    return it->second;
}

std::shared_ptr<Module> ModuleStore::State::file_module(const os::MemoryMapping& mapping,
                                                        std::span<const ProcessId> pids) {
    const auto in_use = [&](const KnownFile& known) {
        if (options.live) known.files.lock()->add_users(mapping, pids);
        return known.module.lock();
    };
    if (const KnownFile held = still_held(mapping); !held.module.expired()) return in_use(held);
    const auto file = finder.find(mapping, pids);
    if (!file) return missing(mapping, file.error());
    const FileStamp stamp = (*file)->stamp();
    KnownFile known = by_stamp[stamp];
    if (known.module.expired()) {
        const std::string path = plain_path(mapping);
        const auto image = ElfImage::open(*file, path);
        if (!image)
            return image.error().code == ENOEXEC ? nullptr : missing(mapping, image.error());
        const auto files = std::make_shared<ModuleFiles>(*file);
        auto places =
            finder.debug_places(mapping.device, pids.front(), (*file)->place().root, files);
        const auto module =
            add(std::make_shared<ElfModule>(*image, path, std::move(places)), files);
        known = by_stamp[stamp] = {module, *file, files};
    } else if (const auto older = known.file.lock()) {
        older->take_over(**file);
    }
    // The subvolumes of btrfs share the device that mappings name, and repeat inode numbers.
    if (!mapping.build_id.empty() ||
        (stamp.device == mapping.device && stamp.inode == mapping.inode)) {
        by_mapping[{mapping.device, mapping.inode, mapping.build_id}] = known;
    }
    return in_use(known);
}

std::shared_ptr<Module> ModuleStore::State::vdso_module(const os::MemoryMapping& mapping,
                                                        std::span<const ProcessId> pids) {
    const auto image = options.live ? vdso.read_live(mapping, pids.front(), *finder.guard())
                                    : vdso.read_recorded(mapping);
    if (!image) {
        return options.live ? missing(mapping, image.error()) : file_module(mapping, pids);
    }
    return shared(fmt::format("vdso {}", fmt::ptr(image->get())), [&] {
        return std::make_shared<ElfModule>(*image, mapping.path,
                                           finder.debug_places(0, pids.front()));
    });
}

void ModuleStore::State::evict_over_budget() {
    std::ranges::sort(modules, std::greater{}, &Known::last_used);
    size_t kept = 0;
    for (const Known& known : modules) {
        const size_t bytes = known.memory_bytes();
        const size_t factor = known.last_used == round ? kBudgetFactorWhileInUse : 1;
        if (bytes != 0 && kept + bytes > options.table_bytes * factor) {
            known.module->evict();
            if (known.files) known.files->forget_names();
        } else {
            kept += bytes;
        }
    }
}

ModuleStore::ModuleStore(StoreOptions options)
    : state_(std::make_unique<State>(std::move(options))) {}

ModuleStore::~ModuleStore() = default;

std::shared_ptr<Module> ModuleStore::module_of(const os::MemoryMapping& mapping,
                                               std::span<const ProcessId> pids) {
    return mapping.path == "[vdso]" ? state_->vdso_module(mapping, pids)
                                    : state_->file_module(mapping, pids);
}

std::shared_ptr<JitModule> ModuleStore::jit_module_of(ProcessId pid) {
    auto module =
        std::make_shared<JitModule>(state_->options, state_->finder.guard(), pid, memory_of(pid));
    state_->jit_modules.push_back(module);
    state_->add(module);
    return module;
}

std::vector<LateName> ModuleStore::take_late_names() {
    std::vector<LateName> names;
    for (const auto& weak : state_->jit_modules) {
        if (const auto module = weak.lock()) module->take_late_names(names);
    }
    return names;
}

std::vector<UnnamedCode> ModuleStore::take_unnamed_code() {
    std::vector<UnnamedCode> all;
    for (const auto& weak : state_->jit_modules) {
        const auto module = weak.lock();
        const auto code = module ? module->take_unnamed_code() : std::nullopt;
        if (code && std::ranges::count(all, *code) == 0) all.push_back(*code);
    }
    return all;
}

ReadCode ModuleStore::memory_of(ProcessId pid) const {
    const bool is_readable = state_->options.live && state_->options.root.is_this_machine();
    return [is_readable, pid](FileOffset address, std::span<std::byte> into) -> size_t {
        if (!is_readable) return 0;
        return os::read_process_memory(pid, VirtualAddress{raw(address)}, into).value_or(0);
    };
}

std::shared_ptr<Runtime> ModuleStore::jvm_of(ProcessId pid, ElfModule& library, uint64_t bias) {
    if (!state_->options.live) return nullptr;
    auto& names = state_->java_names;
    if (!names || names->is_full()) names = std::make_shared<hotspot::JavaNames>();
    return hotspot::open_jvm(pid, library.image(), bias, names);
}

void ModuleStore::map_kernel(const os::MemoryMapping& mapping) {
    state_->kernel.map(mapping);
}

void ModuleStore::note_kernel_code(AddressRange range, const std::string& name, bool is_removed) {
    state_->kernel.note_code(range, name, is_removed);
}

void ModuleStore::look_for_kernel_modules() {
    state_->kernel.refresh();
}

Location ModuleStore::locate_kernel(VirtualAddress address) {
    return state_->kernel.locate(address);
}

void ModuleStore::maintain() {
    State& state = *state_;
    ++state.round;
    // What arrived may be the shared file of dwz, which any module may have been waiting for.
    const bool has_downloads = state.debuginfod && state.debuginfod->take_arrival();
    for (State::Known& known : state.modules) {
        if (known.module->take_used_flag()) known.last_used = state.round;
        if (has_downloads && known.module->as_elf()) known.module->evict();
        known.module->refresh();
    }
    std::erase_if(state.modules, [&](const State::Known& known) {
        return known.module.use_count() == 1 &&
               (!known.module->as_elf() || state.round - known.last_used > kRoundsKeptUnreferenced);
    });
    const auto is_gone = [](const auto& entry) { return entry.second.module.expired(); };
    absl::erase_if(state.by_stamp, is_gone);
    absl::erase_if(state.by_mapping, is_gone);
    absl::erase_if(state.by_description, [](const auto& entry) { return entry.second.expired(); });
    std::erase_if(state.jit_modules, [](const auto& module) { return module.expired(); });
    state.evict_over_budget();
}

void ModuleStore::let_go_of_files() {
    State& state = *state_;
    if (!state.options.live || monotonic_now() < state.next_look_for_users) return;
    state.next_look_for_users = monotonic_now() + state.options.look_for_users_every;
    for (const auto& weak : state.jit_modules) {
        if (const auto module = weak.lock()) module->let_go_if_exited();
    }
    for (const State::Known& known : state.modules) {
        if (!known.files || !known.files->is_open()) continue;
        if (known.files->look_for_users(state.options.root, state.finder) < kLooksBeforeClosing)
            continue;
        known.module->as_elf()->debug_image();  // while it can be found
        const size_t most = state.options.table_bytes * kBudgetFactorWhileInUse;
        known.files->keep_names(most - std::min(most, memory_bytes()));
        known.files->close();
    }
}

std::string ModuleStore::problem() const {
    return state_->debuginfod ? state_->debuginfod->problem() : "";
}

size_t ModuleStore::memory_bytes() const {
    size_t bytes = 0;
    for (const State::Known& known : state_->modules) bytes += known.memory_bytes();
    return bytes;
}

}  // namespace numatop::sym
