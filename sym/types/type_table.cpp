#include "sym/types/type_table.h"

#include <dwarf.h>

#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

using Kind = Type::Kind;

constexpr std::string_view kNoName = "{...}";

bool is_fortran(uint64_t language) {
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08;
}

bool only_qualifies(uint16_t tag) {
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

// Nothing for a virtual base, whose place only the object knows.
std::optional<uint64_t> offset_of_member(const dwarf::DataEntry& entry) {
    if (!entry.member_offset) return 0;
    if (const auto offset = entry.member_offset.constant()) return offset;
    ByteCursor in(entry.member_offset.block());
    if (in.read<uint8_t>() != DW_OP_plus_uconst) return std::nullopt;
    const uint64_t offset = in.read_uleb128();
    return in.ok() && in.at_end() ? std::optional(offset) : std::nullopt;
}

void place_bit_field(const dwarf::DataEntry& entry, Member& member) {
    const uint64_t bits = entry.bit_size.number % 256;
    uint64_t first = member.offset * 8 + entry.bit_offset.number;
    if (entry.big_endian_bit_offset) {
        first += entry.byte_size.number * 8 - entry.big_endian_bit_offset.number - bits;
    }
    member.offset = first / 8;
    member.bit_field_bytes = (first % 8 + bits + 7) / 8;
}

bool has_variants(const EntryPlace& record) {
    for (dwarf::EntryWalk walk(record); walk.next();) {
        if (walk.depth() == 0) continue;
        if (walk.tag() == DW_TAG_variant_part) return true;
        walk.skip_children();
    }
    return false;
}

}  // namespace

Type& TypeTable::read(EntryPlace place, size_t depth) {
    if (!place || depth > kMaxTypeDepth) return opaque_;
    if (const auto it = by_entry_.find(place); it != by_entry_.end()) return *it->second;
    by_entry_[place] = &opaque_;  // for a type that is made of itself

    const dwarf::TaggedEntry entry = read_entry(place);
    Type* type = nullptr;
    if (only_qualifies(entry.tag)) {
        type = &read(catalog_.type_of(place), depth + 1);
        if (entry.tag == DW_TAG_typedef && type->has_members() && !type->alias) type->alias = place;
    } else if (entry.is_declaration && entry.tag != DW_TAG_enumeration_type) {
        type = &read(catalog_.definition_of(place), depth + 1);
    } else {
        Type described = describe(place, entry, depth);
        if (described.size > kMaxTypeBytes) described = {};
        described.entry = place;
        type = &types_.emplace_back(described);
    }
    return *(by_entry_[place] = type);
}

Type TypeTable::describe(const EntryPlace& place, const dwarf::TaggedEntry& entry, size_t depth) {
    const uint64_t size = entry.byte_size.constant().value_or(0);
    switch (entry.tag) {
    case DW_TAG_base_type:
        return {entry.encoding.number == DW_ATE_float ? Kind::real : Kind::integer, size};
    case DW_TAG_enumeration_type:
    case DW_TAG_string_type: return {Kind::integer, size};
    case DW_TAG_pointer_type: return {Kind::pointer, kPointerBytes};
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return {.kind = Kind::pointer, .size = kPointerBytes, .is_reference = true};
    case DW_TAG_subroutine_type: return {Kind::function};
    case DW_TAG_array_type: return describe_array(place, entry, depth);
    case DW_TAG_union_type: return {Kind::choice, size};
    case DW_TAG_class_type:
    case DW_TAG_structure_type: {
        const bool is_enum = catalog_.language_of(place) == DW_LANG_Rust && has_variants(place);
        return {is_enum ? Kind::choice : Kind::record, size};
    }
    default: return {};
    }
}

// All dimensions count as one.
Type TypeTable::describe_array(const EntryPlace& place, const dwarf::DataEntry& entry,
                               size_t depth) {
    const Type& element = read(catalog_.type_of(place), depth + 1);
    if (element.size == 0) return {};
    const uint64_t first_index = is_fortran(catalog_.language_of(place)) ? 1 : 0;
    uint64_t size = element.size, rank = 0;
    for (dwarf::EntryWalk walk(place); walk.next();) {
        if (walk.tag() != DW_TAG_subrange_type) continue;
        ++rank;
        const dwarf::DataEntry bounds = walk.read();
        const auto lower = bounds.lower_bound ? bounds.lower_bound.constant() : first_index;
        const auto upper = bounds.upper_bound.constant();
        const uint64_t count =
            bounds.count.constant().value_or(lower && upper ? *upper - *lower + 1 : 0);
        if (__builtin_mul_overflow(size, count, &size)) size = 0;
    }
    if (!entry.data_location) return {Kind::array, rank == 0 ? 0 : size, &element};

    // gfortran's has five words, and three more for each dimension.
    constexpr std::array kFirstWord{std::byte{DW_OP_push_object_address}, std::byte{DW_OP_deref}};
    if (!std::ranges::equal(entry.data_location.block(), kFirstWord)) return {};
    return {Kind::descriptor, (5 + 3 * rank) * kPointerBytes, &element};
}

const Type& TypeTable::pointee_of(const Type& pointer) {
    return pointer.element ? *pointer.element : at(catalog_.type_of(pointer.entry));
}

const TypeTable::Contents& TypeTable::contents_of(const Type& type) {
    const auto [it, is_new] = contents_.try_emplace(&type);
    Contents& contents = it->second;
    if (!is_new || !type.has_members()) return contents;
    const std::string_view name = catalog_.name_of(type.entry);
    const bool erases_pointee = name.starts_with("RawVec<") && is_in_library(type);
    // The nodes of libstdc++'s containers keep their values in such bytes.
    const bool erases_value =
        name.starts_with("__aligned_buffer<") || name.starts_with("__aligned_membuf<");
    for (dwarf::EntryWalk walk(type.entry); walk.next() && contents.members.size() < kMaxMembers;) {
        const uint16_t tag = walk.tag();
        if (walk.depth() == 0 || tag == DW_TAG_variant_part || tag == DW_TAG_variant) continue;
        walk.skip_children();
        if (tag == DW_TAG_template_type_parameter && erases_pointee && !contents.erased_pointee) {
            contents.erased_pointee = catalog_.type_of(walk.place());
        }
        if (tag == DW_TAG_template_type_parameter && erases_value) {
            contents.members = {{.type = catalog_.type_of(walk.place())}};
            break;
        }
        if (tag != DW_TAG_member && tag != DW_TAG_inheritance) continue;
        const dwarf::DataEntry entry = walk.read();
        const auto offset = offset_of_member(entry);
        if (!offset || entry.is_declaration) continue;
        Member member{walk.place().unit->text(entry.name).substr(0, kMaxTypeNameBytes),
                      info_.follow(walk.place(), entry.type), *offset};
        if (member.name.empty() && walk.depth() > 1) member.name = "<tag>";
        if (entry.bit_size) place_bit_field(entry, member);
        if (member.offset <= type.size) contents.members.push_back(member);
    }
    std::ranges::stable_sort(contents.members, {}, &Member::offset);
    bytes_ += sizeof(Contents) + contents.members.capacity() * sizeof(Member);
    return contents;
}

const std::vector<Member>& TypeTable::members_of(const Type& type) {
    return contents_of(type).members;
}

const Type* TypeTable::erased_pointee_in(const Type& record) {
    const EntryPlace pointee = contents_of(record).erased_pointee;
    return pointee ? &at(pointee) : nullptr;
}

std::string TypeTable::spell(const Type& type, size_t depth) {
    if (depth > kMaxTypeDepth) return std::string(kNoName);
    if (type.kind == Kind::function) return "function";
    if (type.kind == Kind::descriptor) return spell(*type.element, depth + 1) + "(:)";
    if (type.kind == Kind::array) {
        const uint64_t count = type.size / type.element->size;
        return fmt::format("{}[{}]", spell(*type.element, depth + 1),
                           count == 0 ? "" : std::to_string(count));
    }
    const std::string name = catalog_.qualified_name(type.entry);
    const uint16_t tag = read_entry(type.entry).tag;
    if (type.kind == Kind::pointer && name.empty()) {
        // Looking for the definition of a record costs more than its name is worth.
        EntryPlace target = catalog_.type_of(type.entry);
        dwarf::TaggedEntry entry = read_entry(target);
        for (size_t step = 0; step < kMaxTypeDepth && only_qualifies(entry.tag); ++step) {
            entry = read_entry(target = catalog_.type_of(target));
        }
        const std::string pointee =
            !target
                ? "void"
                : spell(entry.is_declaration ? Type{.entry = target} : pointee_of(type), depth + 1);
        return pointee + (pointee.ends_with('*') ? "" : " ") + (type.is_reference ? "&" : "*");
    }
    if (name.empty() && type.alias) return catalog_.qualified_name(type.alias);
    if (tag == DW_TAG_string_type) return "character";
    const uint64_t language = catalog_.language_of(type.entry);
    const std::string_view keyword = language == DW_LANG_Rust || is_fortran(language) ? ""
                                     : tag == DW_TAG_structure_type                   ? "struct "
                                     : tag == DW_TAG_class_type                       ? "class "
                                     : tag == DW_TAG_union_type                       ? "union "
                                     : tag == DW_TAG_enumeration_type                 ? "enum "
                                                                                      : "";
    return fmt::format("{}{}", keyword, name.empty() ? kNoName : name);
}

const std::string& TypeTable::name_of(const Type& type) {
    const auto [it, is_new] = names_.try_emplace(&type);
    if (is_new) {
        it->second = spell(type, 0);
        bytes_ += sizeof(*it) + it->second.size();
    }
    return it->second;
}

bool TypeTable::are_same(const Type& a, const Type& b) {
    if (&a == &b) return true;
    return a.kind == b.kind && a.size == b.size && name_of(a) == name_of(b) &&
           name_of(a).find(kNoName) == std::string::npos;
}

size_t TypeTable::memory_bytes() const {
    return bytes_ + types_.size() * sizeof(Type) +
           by_entry_.capacity() * sizeof(decltype(by_entry_)::value_type);
}

}  // namespace numatop::sym::types
