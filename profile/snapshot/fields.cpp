#include "profile/snapshot/fields.h"

namespace numatop {

std::string name_of(const Code& code, FieldId id) {
    const DataField& field = code[id];
    return code[field.type].name + (field.path.empty() ? "" : ".") + field.path;
}

std::vector<Group<FieldId>> by_field(const Code& code, const Process& process,
                                     const TallyFilter& filter) {
    if (code.fields.empty()) return {};
    auto groups =
        group_tallies(process, filter, [&](const TallyKey& key) { return field_of(code, key); });
    std::erase_if(groups, [](const Group<FieldId>& group) { return group.key == kNoField; });
    return groups;
}

FieldInterner::FieldInterner(Code& code) : code_(code) {
    for (uint32_t index = 0; index < code.types.size(); ++index) {
        types_[code.types[index].name].push_back(TypeId{index});
    }
    for (uint32_t index = 0; index < code.fields.size(); ++index) {
        const DataField& field = code.fields[index];
        fields_.try_emplace({field.type, field.path, field.offset}, FieldId{index});
    }
}

TypeId FieldInterner::add(const sym::TypeLayout& type) {
    // Compilers spell the types of members differently, and one program may mix their output.
    const auto is_same_member = [](const sym::TypeLayout::Member& a,
                                   const sym::TypeLayout::Member& b) {
        return a.name == b.name && a.offset == b.offset;
    };
    std::vector<TypeId>& namesakes = types_[type.name];
    for (const TypeId id : namesakes) {
        if (code_[id].size == type.size &&
            std::ranges::equal(code_[id].members, type.members, is_same_member)) {
            return id;
        }
    }
    code_.types.push_back(type);
    return namesakes.emplace_back(static_cast<TypeId>(code_.types.size() - 1));
}

FieldId FieldInterner::add(const DataField& field) {
    const auto [it, is_new] = fields_.try_emplace({field.type, field.path, field.offset},
                                                  static_cast<FieldId>(code_.fields.size()));
    if (is_new) code_.fields.push_back(field);
    return it->second;
}

}  // namespace numatop
