#include "profile/engine/code_builder.h"

#include <algorithm>
#include <set>

#include "common/base/hash.h"
#include "common/base/path_name.h"
#include "sym/listing.h"

namespace numatop {

void ModuleDirectory::add(const CodeModule& name, sym::Module& module) {
    const auto [it, is_new] =
        modules_.try_emplace({name.path, name.build_id}, module.shared_from_this());
    if (!is_new && it->second.get() != &module && name.build_id.empty()) it->second = nullptr;
}

sym::Module* ModuleDirectory::find(const CodeModule& name) const {
    const auto it = modules_.find(std::pair(name.path, name.build_id));
    return it == modules_.end() ? nullptr : it->second.get();
}

std::vector<std::string> ModuleDirectory::problems(const Code& code) const {
    std::set<std::string> problems;
    for (const CodeModule& name : code.modules) {
        if (sym::Module* module = find(name)) problems.insert(module->problem());
    }
    problems.erase("");
    return {problems.begin(), problems.end()};
}

void ModuleDirectory::add_source_lines(Code& code, const Process* process,
                                       const std::function<void()>& after_each) const {
    std::vector<bool> wanted(code.frames.size(), process == nullptr);
    const auto want = [&](StackId stack) {
        for (const FrameId frame : code.frames_of(stack)) wanted[raw(frame)] = true;
    };
    if (process != nullptr) {
        for (const Tally& tally : process->tallies) want(tally.key.stack);
        for (const auto* data : {&process->regions, &process->objects}) {
            for (const Region& region : *data) {
                for (const FirstTouch& touch : region.first_touches) want(touch.stack);
                if (region.object && region.object->origin) want(*region.object->origin);
            }
        }
    }
    std::vector<sym::Module*> modules;
    modules.reserve(code.modules.size());
    for (const CodeModule& name : code.modules) modules.push_back(find(name));
    for (size_t index = 0; index < code.frames.size(); ++index) {
        Frame& frame = code.frames[index];
        sym::Module* module = modules[raw(code[frame.function].module)];
        if (wanted[index] && frame.source.empty() && module != nullptr) {
            frame.source = module->source_at(frame.offset);
            after_each();
        }
    }
}

void ModuleDirectory::add_listing(Code& code, FunctionId function) const {
    const auto frame = std::ranges::find(code.frames, function, &Frame::function);
    if (frame == code.frames.end()) return;
    if (std::ranges::count(code.listings, function, &Listing::function) > 0) return;
    Listing listing{.function = function};
    if (sym::Module* module = find(code[code[function].module]); module == nullptr) {
        listing.problem = "the file that holds this code is not known";
    } else if (auto lines = sym::list_function(*module, frame->offset)) {
        listing.lines = *std::move(lines);
    } else {
        listing.problem = lines.error().message;
    }
    code.listings.push_back(std::move(listing));
}

CodeBuilder::CodeBuilder(StackTable& stacks, ModuleDirectory& directory, Code& code, bool is_live)
    : stacks_(stacks),
      directory_(directory),
      code_(code),
      is_live_(is_live),
      added_stacks_(stacks.stack_count()),
      added_frames_(stacks.frame_count()) {}

void CodeBuilder::expect_every_stack() {
    code_.frames.reserve(stacks_.frame_count());
    code_.stacks.reserve(stacks_.stack_count());
    code_.stack_frames.reserve(stacks_.stack_frame_count());
}

StackId CodeBuilder::add(StackId stack) {
    uint32_t& added = added_stacks_[raw(stack)];
    if (added == 0) {
        code_.stacks.push_back({static_cast<uint32_t>(code_.stack_frames.size()),
                                stacks_[stack].count, stacks_[stack].end});
        for (const FrameId frame : stacks_.frames_of(stack)) {
            const uint32_t known = added_frames_[raw(frame)];
            code_.stack_frames.push_back(known != 0 ? FrameId{known - 1} : add(frame));
        }
        added = code_.stacks.size();
    }
    return StackId{added - 1};
}

FrameId CodeBuilder::add(FrameId frame) {
    auto& [location, remembered_name, function_start] = stacks_[frame];
    Function function{.name = remembered_name, .module = add(location.module)};
    const CodeModule& module = code_[function.module];
    if (function.name.empty() && location.module != nullptr) {
        if (auto symbol = location.module->function_at(location.offset)) {
            function.name = std::move(symbol->name);
            function_start = symbol->start;
        }
        // JIT code, which has no build id, may be replaced in place.
        if (!module.build_id.empty()) remembered_name = function.name;
    }
    FileOffset offset = location.offset;
    function.named = !function.name.empty();
    // An address in the running kernel would give away where it was loaded, and so would the
    // distance from its start to a module or a BPF program.
    if (is_live_ && raw(offset) >> 63 != 0) {
        offset = FileOffset{function.named ? raw(offset) - raw(function_start) : 0};
        if (!function.named) function.name = module.path;
    } else if (!function.named) {
        // Samples all over one stripped function still rank as one.
        const auto start = location.module != nullptr
                               ? location.module->unnamed_function_start(location.offset)
                               : std::nullopt;
        function.name =
            fmt::format("{}+{:#x}", base_name(module.path), raw(start.value_or(location.offset)));
    }
    const uint32_t row = added_functions_.find_or_add(
        hash_bytes(bytes_of(function.name), raw(function.module)), code_.functions.size(),
        [&](uint32_t other) {
            const Function& known = code_.functions[other];
            return known.module == function.module && known.name == function.name;
        });
    if (row == code_.functions.size()) code_.functions.push_back(std::move(function));
    code_.frames.push_back({.function = FunctionId{row}, .offset = offset});
    added_frames_[raw(frame)] = code_.frames.size();
    return FrameId(code_.frames.size() - 1);
}

ModuleId CodeBuilder::add(sym::Module* module) {
    if (const auto it = added_modules_.find(module); it != added_modules_.end()) return it->second;
    CodeModule name{.path = "[unknown]"};
    if (module != nullptr) {
        name = {module->path(), module->build_id()};
        directory_.add(name, *module);
    }
    const auto [it, is_new] = modules_by_name_.try_emplace(
        {name.path, name.build_id}, static_cast<ModuleId>(code_.modules.size()));
    if (is_new) code_.modules.push_back(std::move(name));
    return added_modules_[module] = it->second;
}

}  // namespace numatop
