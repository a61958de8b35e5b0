#pragma once

#include "profile/snapshot/query.h"

// The types and fields that samples accessed.
namespace numatop {

// Whether the stack's first frame is the access that the samples are charged to. Otherwise it is
// only where they landed, which is an instruction that has yet to run.
constexpr bool blames_instruction(const TallyKey& key) {
    return key.event == Event::access && (key.region != kNoRegion || key.wait == Wait::waiting);
}

inline FieldId field_of(const Code& code, StackId stack) {
    return code[code.frames_of(stack).front()].field;
}

inline FieldId field_of(const Code& code, const TallyKey& key) {
    return blames_instruction(key) ? field_of(code, key.stack) : kNoField;
}

// "struct dictEntry.next", or "double".
std::string name_of(const Code& code, FieldId field);

// Without the samples whose field is unknown.
std::vector<Group<FieldId>> by_field(const Code& code, const Process& process,
                                     const TallyFilter& filter = {});

// Adds types and fields to a Code, each once.
class FieldInterner {
public:
    explicit FieldInterner(Code& code);

    TypeId add(const sym::TypeLayout& type);
    FieldId add(const DataField& field);

private:
    Code& code_;
    absl::flat_hash_map<std::string, std::vector<TypeId>> types_;
    absl::flat_hash_map<std::tuple<TypeId, std::string, uint64_t>, FieldId> fields_;
};

}  // namespace numatop
