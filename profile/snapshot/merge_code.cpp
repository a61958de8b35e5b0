#include "profile/snapshot/merge_code.h"

#include <absl/types/span.h>

#include <algorithm>

namespace numatop {
namespace {

template <typename Id>
constexpr Id kNotImported{UINT32_MAX};

template <typename Id, typename Rows>
Id next_id(const Rows& rows) {
    return Id{static_cast<uint32_t>(rows.size())};
}

}  // namespace

size_t CodeMerger::StackContents::operator()(StackId stack) const {
    return absl::HashOf(absl::Span<const FrameId>(code->frames_of(stack)), (*code)[stack].end);
}

bool CodeMerger::StackContents::operator()(StackId left, StackId right) const {
    return (*code)[left].end == (*code)[right].end &&
           std::ranges::equal(code->frames_of(left), code->frames_of(right));
}

CodeMerger::CodeMerger(Code& merged)
    : merged_(merged), stacks_(0, StackContents{&merged}, StackContents{&merged}) {}

void CodeMerger::read_from(const Code& source) {
    source_ = &source;
    known_modules_.assign(source.modules.size(), kNotImported<ModuleId>);
    known_functions_.assign(source.functions.size(), kNotImported<FunctionId>);
    known_frames_.assign(source.frames.size(), kNotImported<FrameId>);
    known_stacks_.assign(source.stacks.size(), kNotImported<StackId>);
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

FrameId CodeMerger::import_frame(FrameId frame) {
    FrameId& known = known_frames_[raw(frame)];
    if (known != kNotImported<FrameId>) return known;
    const Frame& row = (*source_)[frame];
    const FunctionId function = import_function(row.function);
    const auto [it, is_new] =
        frames_.try_emplace({function, row.offset}, next_id<FrameId>(merged_.frames));
    if (is_new) merged_.frames.push_back({function, row.offset});
    if (auto& lines = merged_.frames[raw(it->second)].source; lines.empty()) lines = row.source;
    return known = it->second;
}

StackId CodeMerger::import_stack(StackId stack) {
    StackId& known = known_stacks_[raw(stack)];
    if (known != kNotImported<StackId>) return known;
    Stack row = (*source_)[stack];
    row.first = static_cast<uint32_t>(merged_.stack_frames.size());
    for (const FrameId frame : source_->frames_of(stack)) {
        merged_.stack_frames.push_back(import_frame(frame));
    }
    const auto candidate = next_id<StackId>(merged_.stacks);
    merged_.stacks.push_back(row);
    const auto [it, is_new] = stacks_.insert(candidate);
    if (!is_new) {
        merged_.stacks.pop_back();
        merged_.stack_frames.resize(row.first);
    }
    return known = *it;
}

void CodeMerger::import_listings() {
    for (const Listing& listing : source_->listings) {
        const FunctionId function = known_functions_[raw(listing.function)];
        if (function == kNotImported<FunctionId> || !listed_.insert(function).second) continue;
        merged_.listings.emplace_back(listing).function = function;
    }
}

}  // namespace numatop
