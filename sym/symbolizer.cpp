#include "sym/symbolizer.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "sym/address_space.h"

namespace numatop::sym {
namespace {

// Asks modules about code, and passes on their problems.
class CodeNamer {
public:
    explicit CodeNamer(Warn warn) : warn_(std::move(warn)) {}

    std::vector<SourceFrame> frames_at(auto& module, auto place) {
        std::vector<SourceFrame> frames = module.source_at(place);
        if (!frames.empty()) return frames;
        if (auto symbol = module.function_at(place)) {
            frames.push_back({.function = std::move(symbol->name)});
        } else if (const std::string problem = module.problem();
                   !problem.empty() && told_.insert(problem).second) {
            warn_(problem);
        }
        return frames;
    }

private:
    Warn warn_;
    absl::flat_hash_set<std::string> told_;
};

void add_variable(std::vector<SourceFrame>& frames, auto variable) {
    if (variable) frames.push_back({.function = std::move(variable->name)});
}

class FileSymbolizer final : public Symbolizer {
public:
    FileSymbolizer(std::shared_ptr<ElfModule> module, Warn warn)
        : module_(std::move(module)), code_(std::move(warn)) {}

    std::vector<SourceFrame> frames_at(uint64_t number) override {
        const LinkAddress address{number};
        std::vector<SourceFrame> frames = code_.frames_at(*module_, address);
        if (frames.empty()) add_variable(frames, module_->variable_at(address));
        return frames;
    }

    bool is_64_bit() const override { return module_->image()->is_64_bit(); }

private:
    std::shared_ptr<ElfModule> module_;
    CodeNamer code_;
};

bool is_same_mapping(const os::MemoryMapping& a, const os::MemoryMapping& b) {
    return a.range == b.range && a.offset == b.offset && a.inode == b.inode &&
           a.executable == b.executable;
}

class ProcessSymbolizer final : public Symbolizer {
public:
    ProcessSymbolizer(ProcessId pid, Warn warn, FindForeignCode find_foreign)
        : pid_(pid), code_(std::move(warn)), find_foreign_(std::move(find_foreign)) {}

    Status read_mappings() {
        auto listed = os::read_memory_maps(os::Root{}, pid_);
        if (!listed && listed.error().code == ENOENT)
            return fail("there is no process {}", raw(pid_));
        std::vector<os::MemoryMapping> mappings = TRY(std::move(listed));
        if (mappings.empty()) {
            return fail("process {} has no memory: it has exited, or is a kernel thread",
                        raw(pid_));
        }
        std::vector<ForeignCode> foreign = find_foreign_(mappings);
        if (std::ranges::equal(mappings, mappings_, is_same_mapping) && foreign == foreign_)
            return {};
        foreign_ = std::move(foreign);
        mappings_ = std::move(mappings);
        space_ = AddressSpace(store_, pid_);
        for (const os::MemoryMapping& mapping : mappings_) space_.map(mapping);
        for (const ForeignCode& code : foreign_)
            space_.map_module(code.range, code.offset, code.module);
        return {};
    }

    std::vector<SourceFrame> frames_at(uint64_t number) override {
        const VirtualAddress address{number};
        Location place = space_.locate(address);
        const bool is_in_kernel_half = number >> 63 != 0;
        if (place.module == nullptr && is_in_kernel_half) place = store_.locate_kernel(address);
        std::vector<SourceFrame> frames;
        if (place.module != nullptr) frames = code_.frames_at(*place.module, place.offset);
        if (frames.empty()) add_variable(frames, space_.variable_at(address));
        return frames;
    }

    void catch_up() override {
        store_.maintain();
        (void)read_mappings();  // once the process has exited, its last ones serve
    }

private:
    ProcessId pid_;
    CodeNamer code_;
    FindForeignCode find_foreign_;
    std::vector<ForeignCode> foreign_;
    ModuleStore store_{
        StoreOptions{.table_bytes = kMaxSectionBytes, .largest_table = kMaxSectionBytes}};
    AddressSpace space_{store_, pid_};
    std::vector<os::MemoryMapping> mappings_;
};

}  // namespace

std::unique_ptr<Symbolizer> symbolizer_of_file(std::shared_ptr<ElfModule> module, Warn warn) {
    return std::make_unique<FileSymbolizer>(std::move(module), std::move(warn));
}

Result<std::unique_ptr<Symbolizer>> symbolizer_of_process(ProcessId pid, Warn warn,
                                                          FindForeignCode find_foreign) {
    auto symbolizer =
        std::make_unique<ProcessSymbolizer>(pid, std::move(warn), std::move(find_foreign));
    TRY(symbolizer->read_mappings());
    return symbolizer;
}

}  // namespace numatop::sym
