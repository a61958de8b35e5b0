#pragma once

#include <memory>
#include <span>

#include "common/os/memory_maps.h"
#include "sym/module.h"
#include "sym/runtime.h"
#include "sym/store_options.h"

namespace numatop::sym {

class JitModule;

// Finds, shares and evicts the modules of every process. It outlives every address space.
class ModuleStore {
public:
    explicit ModuleStore(StoreOptions options);
    ModuleStore(const ModuleStore&) = delete;
    ModuleStore& operator=(const ModuleStore&) = delete;
    ~ModuleStore();

    // The module behind a mapping of a file or the vDSO, which `pids` have or had. Where the file
    // cannot be found, the module has no names and says why. Null for a file that is not ELF.
    std::shared_ptr<Module> module_of(const os::MemoryMapping& mapping,
                                      std::span<const ProcessId> pids);

    // A new module for the code of one process that no ELF file holds.
    std::shared_ptr<JitModule> jit_module_of(ProcessId pid);
    // Call before the frames of an interval are named.
    std::vector<LateName> take_late_names();
    // And this afterwards. Each is listed once.
    std::vector<UnnamedCode> take_unnamed_code();

    // Reads a running process, with addresses for offsets. It gets nothing for a recording.
    ReadCode memory_of(ProcessId pid) const;

    // Of a process that has loaded libjvm.so at `bias`. Null for a recording.
    std::shared_ptr<Runtime> jvm_of(ProcessId pid, ElfModule& library, uint64_t bias);

    // A recording's own kernel and module mappings.
    void map_kernel(const os::MemoryMapping& mapping);
    // Code that the kernel has generated, such as a BPF program, or has just removed.
    void note_kernel_code(AddressRange range, const std::string& name, bool is_removed);
    // Modules come and go without a record. Call this between batches of live samples.
    void look_for_kernel_modules();
    Location locate_kernel(VirtualAddress address);

    // Call now and then, between lookups: evicts tables over the budget, forgets modules that
    // nothing refers to, and lets JIT maps be read further. Tables that were used since the last
    // call would only be read again, so they may take up to eight times the budget.
    void maintain();

    // A file that we hold open keeps its file system from being unmounted. In a live run, call this
    // at least every 2 s: it closes the files that no process has mapped for a few seconds, and
    // keeps their names in memory.
    void let_go_of_files();

    // Why --debuginfod can do nothing; else empty.
    std::string problem() const;

    size_t memory_bytes() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop::sym
