#include "sym/store/kernel.h"

#include <algorithm>
#include <future>
#include <utility>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "sym/elf/image.h"
#include "sym/store/bare_module.h"
#include "sym/store/file_finder.h"
#include "sym/store/kernel_symbols.h"

namespace numatop::sym {
namespace {

constexpr std::string_view kCoreName = "[kernel]", kRecordedCorePrefix = "[kernel.kallsyms]";
constexpr Time kModuleListLife = std::chrono::milliseconds(20);
constexpr Time kSymbolsLife = std::chrono::seconds(60);
constexpr Time kLatestSample = std::chrono::milliseconds(300);  // after its moment

struct LoadedModule {
    std::string name;
    AddressRange range;
    bool operator==(const LoadedModule&) const = default;
};

// "xfs 1990656 1 - Live 0xffffffffc0a00000"
std::vector<LoadedModule> read_loaded_modules(const os::Root& root) {
    std::vector<LoadedModule> modules;
    const std::string text = root.read("proc/modules").value_or("");
    for (const std::string_view line : lines_of(text)) {
        const auto words = words_of(line);
        if (words.size() < 6) continue;
        const VirtualAddress start{parse_hex(words[5]).value_or(0)};
        if (raw(start) == 0) continue;
        modules.push_back(
            {std::string(words[0]), {start, start + parse_integer(words[1]).value_or(0)}});
    }
    // Since Linux 6.4 the size includes data that lies elsewhere, so a later start cuts it short.
    std::ranges::sort(modules, {}, [](const LoadedModule& module) { return module.range.start; });
    return modules;
}

// "/lib/modules/6.1/kernel/fs/nfs/nfs-acl.ko.xz" and "[nfs_acl]" are both "nfs_acl".
std::string kernel_module_name(std::string_view path) {
    if (path.starts_with('[')) path.remove_prefix(1);
    path = base_name(path);
    std::string name(path.substr(0, path.find_first_of(".]")));
    std::ranges::replace(name, '-', '_');
    return name;
}

// One BPF program, or a trampoline.
class GeneratedCode final : public BareModule {
public:
    explicit GeneratedCode(Symbol symbol)
        : BareModule(symbol.name.starts_with("bpf_") ? "[bpf]" : "[trampoline]"),
          symbol_(std::move(symbol)) {}

    std::optional<Symbol> function_at(FileOffset /*offset*/) override { return symbol_; }

private:
    Symbol symbol_;
};

}  // namespace

struct Kernel::Running {
    os::Root root;
    std::optional<KernelSymbols> symbols;
    // Generated code from before the first record, which /proc/kallsyms may no longer list.
    RangeMap<Symbol> departed;
    Time read_at{};
    std::string problem;
    std::future<Result<KernelSymbols>> read_ahead;

    // The kernel takes longer to print its symbols than a small recording takes to read, or than
    // a short process's pages can wait to be looked up.
    void start_reading() {
        read_at = monotonic_now();
        read_ahead = std::async(KernelSymbols::read, root.path("proc/kallsyms"));
    }

    const KernelSymbols& load() {
        if (symbols) return *symbols;
        if (!read_ahead.valid()) start_reading();
        auto read = read_ahead.get();
        problem = read ? "" : "kernel functions have no names: " + read.error().message;
        if (read && read->empty()) {
            problem = fmt::format(
                "kernel functions have no names: /proc/kallsyms hides its addresses "
                "(kernel.kptr_restrict is {}); run as root, with kptr_restrict at most 1",
                root.read_line("proc/sys/kernel/kptr_restrict").value_or("unknown"));
        }
        symbols = std::move(read).value_or(KernelSymbols{});
        return *symbols;
    }

    std::optional<Symbol> find(VirtualAddress address) {
        if (const auto* code = departed.find(address)) return code->value;
        return load().find_outside_modules(address);
    }

    // An empty name is the kernel itself.
    std::string build_id_of(const std::string& module) const {
        const auto notes =
            root.read(module.empty() ? "sys/kernel/notes"
                                     : "sys/module/" + module + "/notes/.note.gnu.build-id");
        return build_id_in(parse_notes(Buffer(notes.value_or("")), 4));
    }
};

class Kernel::Part final : public BareModule {
public:
    // Yields what to add to an address to get the running kernel's, or nothing.
    using FindShift = std::function<std::optional<uint64_t>()>;

    Part(std::shared_ptr<Running> running, std::string path, std::string build_id, FindShift find,
         std::optional<std::string> recorded_module = std::nullopt)
        : BareModule(std::move(path), std::move(build_id)),
          running_(std::move(running)),
          find_shift_(std::move(find)),
          recorded_module_(std::move(recorded_module)) {}

    std::optional<Symbol> function_at(FileOffset offset) override {
        if (find_shift_) shift_ = std::exchange(find_shift_, nullptr)();
        if (!shift_) {
            set_problem(
                !running_->problem.empty() ? running_->problem
                : build_id().empty()
                    ? "kernel functions have no names: the file lists no build id for them"
                    : "kernel functions have no names: the recorded build is not running here");
            return std::nullopt;
        }
        const VirtualAddress address{raw(offset) + *shift_};
        auto symbol = recorded_module_ ? running_->load().find_in(*recorded_module_, address)
                                       : running_->find(address);
        // The record of a BPF program may have been lost.
        const bool is_generated =
            !recorded_module_ && (!symbol || symbol->name.starts_with("bpf_prog_"));
        if (is_generated && monotonic_now() - running_->read_at > kSymbolsLife) {
            running_->symbols.reset();
            symbol = running_->find(address);
        }
        set_problem(running_->problem);
        if (symbol) symbol->start = symbol->start - *shift_;
        return symbol;
    }

private:
    std::shared_ptr<Running> running_;
    FindShift find_shift_;
    std::optional<std::string> recorded_module_;  // empty for the kernel itself
    std::optional<uint64_t> shift_;
};

// A module of the running kernel. It keeps its own names, since another may take its place.
class Kernel::LiveModule final : public BareModule {
public:
    LiveModule(std::shared_ptr<Running> running, const LoadedModule& module, Time now)
        : BareModule("[" + module.name + "]", running->build_id_of(module.name)),
          loaded(module),
          listed_at(now),
          running_(std::move(running)) {}

    // While the module is still there.
    void read_names() {
        if (symbols_ || unloaded_at) return;
        if (running_->read_at < listed_at) {
            running_->symbols.reset();
            running_->start_reading();
        }
        symbols_ = running_->load().within(loaded.range);
        set_problem(running_->problem);
    }

    std::optional<Symbol> function_at(FileOffset offset) override {
        return symbols_ ? symbols_->find(VirtualAddress{raw(offset)}) : std::nullopt;
    }

    const LoadedModule loaded;
    const Time listed_at;
    std::optional<Time> unloaded_at;

private:
    std::shared_ptr<Running> running_;
    std::optional<KernelSymbols> symbols_;
};

Kernel::Kernel(const StoreOptions& options)
    : live_(options.live),
      should_list_(options.live),
      running_(std::make_shared<Running>(Running{.root = options.root})) {
    reads_ahead_ = live_;
    core_ = std::make_shared<Part>(
        running_, std::string(kCoreName), live_ ? running_->build_id_of("") : "",
        [live = live_] { return live ? std::optional<uint64_t>(0) : std::nullopt; });
}

void Kernel::map(const os::MemoryMapping& mapping) {
    if (live_) return;
    const bool is_core = mapping.path.starts_with(kRecordedCorePrefix);
    const std::string name = is_core ? "" : kernel_module_name(mapping.path);
    const auto find_shift = [running = running_, mapping, name]() -> std::optional<uint64_t> {
        if (!is_same_build(mapping.build_id, running->build_id_of(name))) return std::nullopt;
        if (name.empty()) {
            // The path ends with the name of a symbol, and the offset is where that was.
            const auto now =
                running->load().address_of(mapping.path.substr(kRecordedCorePrefix.size()));
            if (!now || raw(mapping.offset) == 0) return std::nullopt;
            return raw(*now) - raw(mapping.offset);
        }
        for (const LoadedModule& module : read_loaded_modules(running->root)) {
            if (module.name == name) return module.range.start - mapping.range.start;
        }
        return std::nullopt;
    };
    if (!is_core && name.empty()) return;
    if (is_core) reads_ahead_ = is_same_build(mapping.build_id, running_->build_id_of(name));
    // A stray address outside the recorded parts says nothing of the kernel's names.
    if (is_core && every_part_.empty())
        core_ = std::make_shared<BareModule>(std::string(kCoreName));
    auto& part = every_part_[{name, mapping.range.start}];
    if (!part) {
        part = std::make_shared<Part>(running_, is_core ? std::string(kCoreName) : "[" + name + "]",
                                      mapping.build_id, find_shift, name);
    }
    parts_.assign(mapping.range, part);
}

void Kernel::note_code(AddressRange range, const std::string& name, bool is_removed) {
    const Symbol symbol{name, LinkAddress{raw(range.start)}, range.size()};
    if (is_removed && live_ && generated_.find(range.start) == nullptr)
        running_->departed.assign(range, symbol);
    generated_.assign(range, {std::make_shared<GeneratedCode>(symbol), is_removed});
}

void Kernel::list_live_modules() {
    const Time now = listed_at_ = monotonic_now();
    std::vector<LoadedModule> fresh = read_loaded_modules(running_->root);
    bool has_changed = std::erase_if(live_modules_, [&](const auto& module) {
                           return now - module->unloaded_at.value_or(now) > kLatestSample;
                       }) > 0;
    for (const auto& module : live_modules_) {
        if (!module->unloaded_at && std::erase(fresh, module->loaded) == 0) {
            module->unloaded_at = now;
            has_changed = true;
        }
    }
    if (!has_changed && fresh.empty()) return;
    for (const LoadedModule& module : fresh)
        live_modules_.push_back(std::make_shared<LiveModule>(running_, module, now));
    std::ranges::stable_sort(live_modules_, {},
                             [](const auto& module) { return module->loaded.range.start; });
    parts_.clear();
    for (const auto& module : live_modules_) parts_.assign(module->loaded.range, module);
    // Where one has just replaced another, a sample may be of either.
    for (const auto& old : live_modules_) {
        if (!old->unloaded_at) continue;
        for (const auto& heir : live_modules_) {
            if (heir->listed_at >= old->unloaded_at &&
                old->loaded.range.overlaps(heir->loaded.range))
                parts_.erase(common_part(old->loaded.range, heir->loaded.range));
        }
    }
}

Location Kernel::locate(VirtualAddress address) {
    if (std::exchange(should_list_, false)) list_live_modules();
    if (std::exchange(reads_ahead_, false) && !running_->symbols) running_->start_reading();
    const FileOffset offset{raw(address)};
    const auto* part = parts_.find(address);
    // Removed code may run a little longer, until a module is seen in its place.
    const auto* code = generated_.find(address);
    if (code && !(code->value.is_removed && part)) return {code->value.module.get(), offset};
    if (part && live_) static_cast<LiveModule&>(*part->value).read_names();
    return {part ? part->value.get() : core_.get(), offset};
}

void Kernel::refresh() {
    should_list_ |= live_ && monotonic_now() - listed_at_ > kModuleListLife;
}

}  // namespace numatop::sym
