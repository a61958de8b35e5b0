#pragma once

#include "common/base/range_map.h"
#include "sym/store/bare_module.h"
#include "sym/store/open_file.h"
#include "sym/store_options.h"

namespace numatop::sym {

// The lines "START SIZE NAME" that a JIT compiler appends to /tmp/perf-PID.map. Later lines win.
class JitMap {
public:
    // Takes whole lines from the front of `text`, and says how many bytes they were.
    size_t add_lines(std::string_view text);

    std::optional<Symbol> find(VirtualAddress address) const;
    size_t memory_bytes() const;

private:
    RangeMap<std::shared_ptr<const Symbol>> symbols_;
    size_t bytes_added_ = 0, lines_added_ = 0;
};

// All the code of one process that no ELF file holds. Offsets are addresses.
class JitModule final : public BareModule {
public:
    JitModule(const StoreOptions& options, std::shared_ptr<StallGuard> guard, ProcessId pid);

    std::optional<Symbol> function_at(FileOffset offset) override;
    bool keeps_frame_pointers() const override { return true; }
    size_t memory_bytes() const override { return map_.memory_bytes(); }
    void evict() override;
    void refresh() override { may_have_grown_ = true; }

    // Once the process has gone, reads its map to the end and closes it.
    void let_go_if_exited();

private:
    void open();
    Status read_further();

    StoreOptions options_;
    std::shared_ptr<StallGuard> guard_;
    ProcessId pid_;
    std::optional<uint64_t> start_ticks_;
    std::shared_ptr<OpenFile> file_;
    uint64_t bytes_read_ = 0;
    bool may_have_grown_ = true;
    JitMap map_;
};

}  // namespace numatop::sym
