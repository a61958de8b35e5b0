#include "profile/run/code_details.h"

#include "profile/run/field_details.h"
#include "profile/run/object_details.h"
#include "profile/snapshot/query.h"

namespace numatop {

void add_code_details(const ModuleDirectory& modules, CodeDetail detail, Snapshot& snapshot,
                      const std::function<void()>& meanwhile) {
    if (detail >= CodeDetail::fields) {
        add_fields(modules, snapshot.processes, snapshot.code, meanwhile);
    } else {
        add_contended_fields(modules, snapshot.processes, snapshot.code);
    }
    for (Process& process : snapshot.processes)
        name_objects(modules, process, snapshot.code, detail >= CodeDetail::fields, meanwhile);
    if (detail >= CodeDetail::lines) modules.add_source_lines(snapshot.code, nullptr, meanwhile);
    if (detail < CodeDetail::listings) return;

    constexpr size_t kListedFunctions = 4;
    constexpr uint64_t kFewestSamples = 20;
    std::vector<Group<FunctionId>> functions;
    for (const Process& process : snapshot.processes) {
        if (process.counts.samples < kFewestSamples) continue;
        for (const Group<FunctionId>& function : by_function(snapshot.code, process)) {
            const uint64_t in_user_code = function.counts.samples - function.counts.kernel;
            if (in_user_code >= kFewestSamples) functions.push_back(function);
        }
    }
    std::ranges::stable_sort(functions, ranks_before, &Group<FunctionId>::counts);
    for (const Group<FunctionId>& function : functions) {
        if (snapshot.code.listings.size() >= kListedFunctions) break;
        modules.add_listing(snapshot.code, function.key);
        meanwhile();
    }
}

void add_code_details(const ModuleDirectory& modules, const Focus& focus, Snapshot& snapshot) {
    Code& code = snapshot.code;
    const auto process = std::ranges::find(snapshot.processes, focus.process, &Process::key);
    if (process != snapshot.processes.end()) {
        modules.add_source_lines(code, &*process, [] {});
        add_fields(modules, {&*process, 1}, code, [] {});
        name_objects(modules, *process, code, true, [] {});
    }
    if (const auto function = listed_function(code, focus)) modules.add_listing(code, *function);
}

std::optional<FunctionId> listed_function(const Code& code, const Focus& focus) {
    for (uint32_t index = 0; focus.listing && index < code.functions.size(); ++index) {
        const Function& function = code.functions[index];
        if (function.name == focus.listing->name &&
            code[function.module].path == focus.listing->module_path) {
            return FunctionId{index};
        }
    }
    return std::nullopt;
}

}  // namespace numatop
