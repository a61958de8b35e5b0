#pragma once

#include <deque>

#include "sym/types/catalog.h"

namespace numatop::sym::types {

struct Member {
    std::string_view name;  // empty for a base class, and for an anonymous struct or union
    EntryPlace type;
    uint64_t offset = 0;
    uint64_t bit_field_bytes = 0;  // those that it reaches into; 0 for any other member
};

// A type without its typedefs and qualifiers.
struct Type {
    enum class Kind : uint8_t {
        opaque,  // void, and whatever is not understood
        function,
        integer,
        real,
        pointer,
        array,
        descriptor,  // of a Fortran array; its first word points to the elements
        record,
        choice,  // a union, or an enum of Rust: its members overlap
    };

    Kind kind = Kind::opaque;
    uint64_t size = 0;              // 0 for an array of unknown length
    const Type* element = nullptr;  // of an array or descriptor; never of size 0
    EntryPlace entry;
    EntryPlace alias;  // the typedef that names a record without a name
    bool is_reference = false;

    bool is_scalar() const { return kind >= Kind::integer && kind <= Kind::pointer; }
    bool has_members() const { return kind == Kind::record || kind == Kind::choice; }
};

// The types of one module, each read when it is first needed.
class TypeTable {
public:
    TypeTable(dwarf::DebugInfo& info, Catalog& catalog) : info_(info), catalog_(catalog) {}

    const Type& at(const EntryPlace& place) { return read(place, 0); }
    const Type& of_variable(const EntryPlace& variable) { return at(catalog_.type_of(variable)); }
    const Type& pointee_of(const Type& pointer);
    // Rust's Vec keeps a pointer to bytes, and the type of its elements as a parameter of a record
    // around it. Null for any other record.
    const Type* erased_pointee_in(const Type& record);

    const std::vector<Member>& members_of(const Type& type);  // by offset
    const std::string& name_of(const Type& type);
    bool is_in_library(const Type& type) { return catalog_.is_in_library(type.entry); }
    // Each unit has its own copy of a type.
    bool are_same(const Type& a, const Type& b);

    size_t memory_bytes() const;

    size_t members_searched = 0;  // so that a caller can bound its work

private:
    struct Contents {
        std::vector<Member> members;
        EntryPlace erased_pointee;
    };

    Type& read(EntryPlace place, size_t depth);
    Type describe(const EntryPlace& place, const dwarf::TaggedEntry& entry, size_t depth);
    Type describe_array(const EntryPlace& place, const dwarf::DataEntry& entry, size_t depth);
    const Contents& contents_of(const Type& type);
    std::string spell(const Type& type, size_t depth);

    dwarf::DebugInfo& info_;
    Catalog& catalog_;
    Type opaque_;
    std::deque<Type> types_;
    absl::flat_hash_map<EntryPlace, Type*> by_entry_;
    std::map<const Type*, Contents> contents_;
    std::map<const Type*, std::string> names_;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::types
