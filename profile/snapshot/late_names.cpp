#include "profile/snapshot/late_names.h"

#include <algorithm>

namespace numatop {
namespace {

bool is_generated(const CodeModule& module) {
    return module.path.starts_with(sym::kJitModulePrefix);
}

bool has_mostly_unnamed_generated_code(const Code& code) {
    std::vector<int64_t> excess(code.modules.size());
    for (const Frame& frame : code.frames) {
        const Function& function = code[frame.function];
        if (is_generated(code[function.module]))
            excess[raw(function.module)] += function.named ? -1 : 1;
    }
    return std::ranges::any_of(excess, [](int64_t frames) { return frames > 0; });
}

}  // namespace

bool awaits_names(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.code.functions, [&](const Function& function) {
        return !function.named && is_generated(snapshot.code[function.module]);
    });
}

void LateNames::add(uint64_t position, const std::vector<sym::LateName>& names) {
    for (const sym::LateName& late : names)
        by_module_[late.module_path][late.offset].push_back({position, late.name});
}

const std::string* LateNames::find(const std::string& module, FileOffset offset,
                                   uint64_t after) const {
    const auto places = by_module_.find(module);
    if (places == by_module_.end()) return nullptr;
    const auto arrivals = places->second.find(offset);
    if (arrivals == places->second.end()) return nullptr;
    const auto first = std::ranges::upper_bound(arrivals->second, after, {}, &Arrival::position);
    return first == arrivals->second.end() ? nullptr : &first->name;
}

void LateNames::apply(uint64_t position, Snapshot& interval) const {
    Code& code = interval.code;
    absl::flat_hash_map<std::pair<ModuleId, std::string>, FunctionId> functions;
    for (uint32_t index = 0; index < code.functions.size(); ++index) {
        const Function& function = code.functions[index];
        if (is_generated(code[function.module]))
            functions[{function.module, function.name}] = FunctionId{index};
    }
    bool has_named = false;
    for (Frame& frame : code.frames) {
        if (code[frame.function].named) continue;
        const ModuleId module = code[frame.function].module;
        const std::string* name = find(code[module].path, frame.offset, position);
        if (name == nullptr) continue;
        const auto [it, is_new] =
            functions.try_emplace({module, *name}, static_cast<FunctionId>(code.functions.size()));
        if (is_new) code.functions.push_back({*name, module});
        frame.function = it->second;
        has_named = true;
    }
    if (!has_named || has_mostly_unnamed_generated_code(code)) return;
    std::erase_if(interval.measurement.notices,
                  [](const Notice& notice) { return notice.kind == NoticeKind::unnamed_code; });
}

}  // namespace numatop
