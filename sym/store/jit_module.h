#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "sym/store/bare_module.h"
#include "sym/store/jit_map.h"
#include "sym/store/jit_runtimes.h"

namespace numatop::sym {

// All the code of one process that no ELF file holds. Offsets are addresses.
class JitModule final : public BareModule {
public:
    JitModule(const StoreOptions& options, std::shared_ptr<StallGuard> guard, ProcessId pid,
              ReadCode memory);

    // One of its mappings, and a file of the process, which may tell what generates the code.
    void note_mapping(AddressRange range);
    void note_file(std::string_view path);
    // Why the runtime's own tables gave no names.
    void set_cause(std::string cause) { cause_ = std::move(cause); }

    std::optional<Symbol> function_at(FileOffset offset) override;
    std::optional<FileOffset> unnamed_function_start(FileOffset offset) override;
    UnwindRule unwind_rule_at(FileOffset offset, bool is_exact,
                              const UnwindRegisters& registers) override;
    size_t read_code(FileOffset offset, std::span<std::byte> into) override;
    std::string problem() const override { return map_.problem(); }
    size_t memory_bytes() const override;
    void evict() override;
    void refresh() override;

    // For the addresses that function_at() had no name for, as far as the map now has.
    void take_late_names(std::vector<LateName>& names);
    // Where most of what was asked for since the last call had no name.
    std::optional<UnnamedCode> take_unnamed_code();

    // Once the process has gone, reads its map to the end and closes it.
    void let_go_if_exited();

private:
    struct KnownRule {
        std::array<std::byte, 32> code{};  // from which it was worked out
        UnwindRule rule;
    };

    void look_at_map();

    ReadCode memory_;
    bool is_live_, has_exited_ = false;
    JitMapFile map_;
    bool should_look_ = true, map_has_news_ = false;
    RangeMap<std::monostate> mappings_;
    absl::flat_hash_map<std::pair<FileOffset, bool>, KnownRule> rules_;
    absl::flat_hash_set<FileOffset> nameless_;
    size_t found_ = 0, missed_ = 0;
    const JitRuntime* runtime_ = nullptr;
    std::string cause_;
};

}  // namespace numatop::sym
