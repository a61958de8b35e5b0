#include "profile/snapshot/merge_code.h"

namespace numatop {
namespace {

template <typename Id>
constexpr Id kNotImported{UINT32_MAX};

template <typename Id, typename Rows>
Id next_id(const Rows& rows) {
    return Id{static_cast<uint32_t>(rows.size())};
}

}  // namespace

void CodeMerger::read_from(const Code& source) {
    source_ = &source;
    known_modules_.assign(source.modules.size(), kNotImported<ModuleId>);
    known_functions_.assign(source.functions.size(), kNotImported<FunctionId>);
    known_frames_.assign(source.frames.size(), kNotImported<FrameId>);
    known_stacks_.assign(source.stacks.size(), kNotImported<StackId>);
    known_types_.assign(source.types.size(), kNotImported<TypeId>);
}

ModuleId CodeMerger::import_module(ModuleId module) {
    ModuleId& known = known_modules_[raw(module)];
    if (known != kNotImported<ModuleId>) return known;
    const CodeModule& row = (*source_)[module];
    const auto [it, is_new] =
        modules_.try_emplace({row.path, row.build_id}, next_id<ModuleId>(merged_.modules));
    if (is_new) merged_.modules.push_back(row);
    return known = it->second;
}

FunctionId CodeMerger::import_function(FunctionId function) {
    FunctionId& known = known_functions_[raw(function)];
    if (known != kNotImported<FunctionId>) return known;
    Function row = (*source_)[function];
    row.module = import_module(row.module);
    const auto [it, is_new] =
        functions_.try_emplace({row.module, row.name}, next_id<FunctionId>(merged_.functions));
    if (is_new) merged_.functions.push_back(std::move(row));
    return known = it->second;
}

FieldId CodeMerger::import_field(FieldId field) {
    DataField row = (*source_)[field];
    TypeId& type = known_types_[raw(row.type)];
    if (type == kNotImported<TypeId>) type = fields_.add((*source_)[row.type]);
    row.type = type;
    return fields_.add(row);
}

FrameId CodeMerger::import_frame(FrameId frame) {
    const Frame& row = (*source_)[frame];
    const FunctionId function = import_function(row.function);
    const auto [it, is_new] =
        frames_.try_emplace({function, row.offset}, next_id<FrameId>(merged_.frames));
    if (is_new) merged_.frames.push_back({function, row.offset});
    if (auto& lines = merged_.frames[raw(it->second)].source; lines.empty()) lines = row.source;
    if (FieldId& field = merged_.frames[raw(it->second)].field;
        field == kNoField && row.field != kNoField) {
        field = import_field(row.field);
    }
    return known_frames_[raw(frame)] = it->second;
}

StackId CodeMerger::import_stack(StackId stack) {
    StackId& known = known_stacks_[raw(stack)];
    if (known != kNotImported<StackId>) return known;
    chain_.clear();
    for (const FrameId frame : source_->frames_of(stack)) {
        const FrameId imported = known_frames_[raw(frame)];
        chain_.push_back(imported != kNotImported<FrameId> ? imported : import_frame(frame));
    }
    return known =
               stacks_.intern(chain_, (*source_)[stack].end, merged_.stacks, merged_.stack_frames);
}

void CodeMerger::import_listings() {
    for (const Listing& listing : source_->listings) {
        const FunctionId function = known_functions_[raw(listing.function)];
        if (function == kNotImported<FunctionId> || !listed_.insert(function).second) continue;
        merged_.listings.emplace_back(listing).function = function;
    }
}

}  // namespace numatop
