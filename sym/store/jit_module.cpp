#include "sym/store/jit_module.h"

#include "sym/unwind/untabled_code.h"

namespace numatop::sym {
namespace {

constexpr size_t kMostJitRules = 1 << 16, kMostNamelessAddresses = 1 << 18;

}  // namespace

JitModule::JitModule(const StoreOptions& options, std::shared_ptr<StallGuard> guard, ProcessId pid,
                     ReadCode memory)
    : BareModule(fmt::format("{}{}]", kJitModulePrefix, raw(pid))),
      memory_(std::move(memory)),
      is_live_(options.live),
      map_(options, std::move(guard), pid) {}

void JitModule::note_mapping(AddressRange range) {
    const auto* known = mappings_.find(range.start);
    if (known == nullptr || !known->range.contains(range)) mappings_.assign(range, {});
}

void JitModule::note_file(std::string_view path) {
    const JitRuntime* runtime = jit_runtime_in(path);
    if (runtime != nullptr && (runtime_ == nullptr || runtime < runtime_)) runtime_ = runtime;
}

void JitModule::look_at_map() {
    if (std::exchange(should_look_, false)) map_has_news_ |= map_.look_for_change();
}

std::optional<Symbol> JitModule::function_at(FileOffset offset) {
    note_use();
    look_at_map();
    auto symbol = map_.find(VirtualAddress{raw(offset)});
    ++(symbol ? found_ : missed_);
    if (!symbol && is_live_ && nameless_.size() < kMostNamelessAddresses) nameless_.insert(offset);
    return symbol;
}

std::optional<FileOffset> JitModule::unnamed_function_start(FileOffset offset) {
    const auto* mapping = mappings_.find(VirtualAddress{raw(offset)});
    return mapping ? std::optional(FileOffset{raw(mapping->range.start)}) : std::nullopt;
}

size_t JitModule::read_code(FileOffset offset, std::span<std::byte> into) {
    return has_exited_ ? 0 : memory_(offset, into);
}

UnwindRule JitModule::unwind_rule_at(FileOffset offset, bool is_exact,
                                     const UnwindRegisters& registers) {
    note_use();
    if (rules_.size() >= kMostJitRules) rules_.clear();
    KnownRule now{.rule = frame_pointer_rule(registers)};
    const auto known = rules_.find({offset, is_exact});
    // The code of a process that has exited keeps the rules that it had.
    const bool has_code = read_code(offset, now.code) != 0;
    if (known != rules_.end() && (!has_code || known->second.code == now.code))
        return known->second.rule;
    const FrameAnalysis* analysis = frame_analysis_for(registers);
    if (!has_code || analysis == nullptr) return now.rule;
    now.rule = analysis->rule_from_exit(code_reader(), offset, is_exact).value_or(now.rule);
    return (rules_[{offset, is_exact}] = now).rule;
}

void JitModule::take_late_names(std::vector<LateName>& names) {
    should_look_ = true;
    if (nameless_.empty()) return;
    look_at_map();
    if (!std::exchange(map_has_news_, false)) return;
    absl::erase_if(nameless_, [&](FileOffset offset) {
        auto symbol = map_.find(VirtualAddress{raw(offset)});
        if (symbol) names.push_back({path(), offset, std::move(symbol->name)});
        return symbol.has_value();
    });
}

std::optional<UnnamedCode> JitModule::take_unnamed_code() {
    if (std::exchange(missed_, 0) <= std::exchange(found_, 0) || !problem().empty()) return {};
    const JitRuntime& runtime = runtime_ != nullptr ? *runtime_ : kUnknownRuntime;
    return UnnamedCode{std::string(runtime.name),
                       (cause_.empty() ? "" : cause_ + "; ") + std::string(runtime.remedy)};
}

void JitModule::let_go_if_exited() {
    if (has_exited_ || !map_.has_outlived_process()) return;
    has_exited_ = map_has_news_ = true;
    map_.look_for_change();
    map_.close();
}

size_t JitModule::memory_bytes() const {
    return map_.memory_bytes() + rules_.capacity() * sizeof(decltype(rules_)::value_type);
}

void JitModule::evict() {
    map_.evict();
    rules_ = {};
}

void JitModule::refresh() {
    should_look_ = true;
    if (is_live_) note_new_code();
}

}  // namespace numatop::sym
