#include "sym/types/knowledge.h"

namespace numatop::sym::types {

void Knowledge::add(const View& view) {
    constexpr size_t kMaxViews = 12;
    const bool is_known = std::ranges::any_of(views, [&](const View& known) {
        return known.type == view.type && known.offset == view.offset &&
               known.extent == view.extent;
    });
    if (!is_known && views.size() < kMaxViews) views.push_back(view);
}

Knowledge operator+(const Knowledge& a, const Knowledge& b) {
    if (!a.is_reached || !b.is_reached) return Knowledge::unreached();
    if (a.is_pointer() && b.is_pointer()) return {};
    Knowledge sum = b.is_pointer() ? b : a;
    const Progression distance = b.is_pointer() ? a.number : b.number;
    sum.is_count = a.is_count && b.is_count;
    sum.number = sum.number + distance;
    for (View& view : sum.views) view.offset = view.offset + distance;
    return sum;
}

Knowledge operator*(const Knowledge& a, int64_t factor) {
    if (!a.is_reached || factor == 1) return a;
    return {.is_count = a.is_count, .number = (a.is_pointer() ? Progression{} : a.number) * factor};
}

Knowledge common_to(TypeTable& types, const Knowledge& a, const Knowledge& b) {
    // No access goes through a null pointer.
    const auto gives_way = [](const Knowledge& it, const Knowledge& other) {
        return !it.is_reached || (it.is_constant() && it.number.first == 0 && other.is_pointer());
    };
    if (gives_way(b, a)) return a;
    if (gives_way(a, b)) return b;
    Knowledge common{.is_count = a.is_count && b.is_count};
    if (a.is_link_address == b.is_link_address && b.number != Progression{}) {
        common.is_link_address = a.is_link_address;
        common.number = a.number == Progression{} ? a.number : either(a.number, b.number);
    }
    for (const View& view : a.views) {
        const View* nearest = nullptr;
        for (const View& other : b.views) {
            if (!types.are_same(*view.type, *other.type)) continue;
            if (nearest == nullptr || other.offset == view.offset) nearest = &other;
        }
        if (nearest == nullptr) continue;
        common.add({view.type, either(view.offset, nearest->offset),
                    std::max(view.extent, nearest->extent)});
    }
    return common;
}

}  // namespace numatop::sym::types
