#pragma once

#include "sym/types/progression.h"
#include "sym/types/type_table.h"

namespace numatop::sym::types {

// One way to see an address: so many bytes into an object of some type.
struct View {
    // Each allows less than the one before.
    enum class Extent : uint8_t {
        elements,  // an array of them
        unknown,   // what a pointer points to: one object, an array, or the start of a larger type
        variable,  // exactly one
    };

    const Type* type = nullptr;
    Progression offset = Progression::exactly(0);
    Extent extent = Extent::unknown;
    bool is_current = false;  // a variable says so at this very instruction

    bool operator==(const View&) const = default;
};

// The field that an access touches, and the way to it.
struct Field {
    struct Step {
        std::string label;  // a member's name, or "[]"; empty for a base class
        const Type* type = nullptr;
        uint64_t offset = 0, size = 0;  // in the outermost type
    };

    const Type* type = nullptr;            // the outermost one that is no array
    std::vector<Step> steps;               // down to a scalar, or to a union
    size_t named_steps = 0;                // those that are worth saying: the rest only unwrap
    const Type* pointer = nullptr;         // the pointer or descriptor read, where it is one
    const Type* erased_pointee = nullptr;  // what that really points to
    bool is_raw_storage = false;           // an array of bytes, read as something wider

    std::string path(size_t step_count) const;
};

// Nothing unless an access of this width fits the type, which is how casts are noticed.
std::optional<Field> find_field(TypeTable& types, const View& view, uint64_t width);

// What the word read from a field points to.
std::optional<View> view_through(TypeTable& types, const Field& field);

// Of several views of one address, the field that says the most. Nothing where they disagree.
std::optional<Field> best_field(TypeTable& types, std::span<const View> views, uint64_t width);

}  // namespace numatop::sym::types
