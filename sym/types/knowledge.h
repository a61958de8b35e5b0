#pragma once

#include "sym/types/field_search.h"

namespace numatop::sym::types {

// What is known of the word in a register or stack slot. The default is nothing.
struct Knowledge {
    // False until some path to it has been followed. Loops start from this, and lose knowledge
    // with each round until nothing changes.
    bool is_reached = true;
    bool is_link_address = false;  // `number` is the address of something static
    bool is_count = false;         // made of plain constants alone, so no pointer
    Progression number;
    std::vector<View> views;  // all hold at once; the most recent is first

    static Knowledge unreached() { return {.is_reached = false}; }
    static Knowledge constant(int64_t value) {
        return {.is_count = true, .number = Progression::exactly(value)};
    }
    bool is_constant() const { return is_count && number.stride == 0; }
    bool is_pointer() const { return is_link_address || !views.empty(); }

    // Unless it has that view, or enough of them.
    void add(const View& view);

    bool operator==(const Knowledge&) const = default;
};

Knowledge operator+(const Knowledge& a, const Knowledge& b);
Knowledge operator*(const Knowledge& a, int64_t factor);

// What holds on both of two paths.
Knowledge common_to(TypeTable& types, const Knowledge& a, const Knowledge& b);

}  // namespace numatop::sym::types
