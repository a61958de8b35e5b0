#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <utility>
#include <vector>

#include "profile/snapshot/fields.h"
#include "profile/snapshot/stack_index.h"

namespace numatop {

// Gathers the stacks of many snapshots in one Code, each once. Only what is asked for is copied.
class CodeMerger {
public:
    explicit CodeMerger(Code& merged) : merged_(merged) {}

    // The ids passed from now on are those of `source`, which must stay as it is meanwhile.
    void read_from(const Code& source);

    StackId import_stack(StackId stack);

    // Those of the functions imported so far.
    void import_listings();

private:
    ModuleId import_module(ModuleId module);
    FunctionId import_function(FunctionId function);
    FrameId import_frame(FrameId frame);
    FieldId import_field(FieldId field);

    Code& merged_;
    absl::flat_hash_map<std::pair<std::string, std::string>, ModuleId> modules_;
    absl::flat_hash_map<std::pair<ModuleId, std::string>, FunctionId> functions_;
    absl::flat_hash_map<std::pair<FunctionId, FileOffset>, FrameId> frames_;
    FieldInterner fields_{merged_};
    StackIndex stacks_;
    std::vector<FrameId> chain_;
    absl::flat_hash_set<FunctionId> listed_;

    const Code* source_ = nullptr;
    // By the source's ids.
    std::vector<ModuleId> known_modules_;
    std::vector<FunctionId> known_functions_;
    std::vector<FrameId> known_frames_;
    std::vector<StackId> known_stacks_;
    std::vector<TypeId> known_types_;
};

}  // namespace numatop
