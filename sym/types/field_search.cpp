// DWARF does not record casts, so the type of a pointer is only a claim. It is believed where the
// access fits it: inside the object, on a member's bounds, and with any index accounted for by an
// array of the right element size.

#include "sym/types/field_search.h"

#include <absl/strings/str_join.h>

#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

constexpr uint64_t kVectorBytes = 16;
// Records this small are often the header of something larger, reached by a cast.
constexpr uint64_t kHeaderBytes = 16;
constexpr size_t kMaxNamesForSameBytes = 8;

uint64_t remainder_of(int64_t offset, uint64_t size) {
    const auto divisor = static_cast<int64_t>(size);
    return (offset % divisor + divisor) % divisor;
}

// Where an access starts, within the type being searched.
struct Spot {
    uint64_t offset = 0, stride = 0;
    uint64_t origin = 0;   // of that type, in the outermost one
    bool is_last = false;  // nothing follows it, so an array here may run on
    size_t depth = 0;
};

// A field under construction; its steps are innermost first.
struct Match {
    Field field;
    uint64_t excess = 0;  // bytes of the access beyond it
};

class Search {
public:
    Search(TypeTable& types, uint64_t width) : types_(types), width_(width) {}

    std::optional<Match> in(const Type& type, Spot spot) {
        if (++spot.depth > kMaxTypeDepth || ++visits_ > kMaxMemberVisits) return std::nullopt;
        if (type.kind == Type::Kind::array) return in_array(type, spot);
        if (type.has_members()) return in_members(type, spot);
        if (spot.stride != 0 || spot.offset >= type.size) return std::nullopt;
        Match match;
        const bool is_pointer =
            type.kind == Type::Kind::pointer || type.kind == Type::Kind::descriptor;
        if (is_pointer && spot.offset == 0 && width_ == kPointerBytes) match.field.pointer = &type;
        if (spot.offset == 0 && width_ >= type.size) {
            match.excess = width_ - type.size;
            return match;
        }
        // Compilers test single bytes of flags, and x87 numbers are padded.
        const bool is_divisible = type.kind == Type::Kind::integer ||
                                  type.kind == Type::Kind::descriptor || type.size > kPointerBytes;
        if (!is_divisible || spot.offset + width_ > type.size) return std::nullopt;
        return match;
    }

    // Whether it ends in an array that is allocated longer than it is declared.
    bool runs_on(const Type& type, size_t depth = 0) {
        if (type.kind == Type::Kind::array) return type.size <= type.element->size;
        if (type.kind != Type::Kind::record || depth > kMaxTypeDepth) return false;
        const std::vector<Member>& members = types_.members_of(type);
        return !members.empty() && runs_on(types_.at(members.back().type), depth + 1);
    }

private:
    std::optional<Match> in_array(const Type& array, Spot spot) {
        const Type& element = *array.element;
        const bool is_open = spot.is_last && runs_on(array);
        if (spot.offset >= array.size && !is_open) return std::nullopt;
        const bool ends_inside = is_open || spot.offset + width_ <= array.size;
        // An index in bytes says nothing of the element's size, so the width must.
        const bool is_scalar = element.is_scalar();
        if (spot.stride % element.size == 0 || (is_scalar && width_ % element.size == 0)) {
            spot.stride = 0;
        }
        spot.offset %= element.size;
        spot.is_last = false;
        auto match = in(element, spot);
        if (!match) return match;
        if (is_scalar && ends_inside && match->excess % element.size == 0) {
            match->field.is_raw_storage = element.size == 1 && match->excess > 0;
            if (element.size > 1 && match->excess > 0 && width_ < kVectorBytes && is_open) {
                return std::nullopt;
            }
            match->excess = 0;
        }
        match->field.steps.push_back({"[]", &element, spot.origin, element.size});
        return match;
    }

    std::optional<Match> in_member(const Member& member, Spot spot) {
        const Type& type = types_.at(member.type);
        spot.origin += member.offset;
        std::optional<Match> match;
        if (member.bit_field_bytes == 0) {
            spot.offset -= member.offset;
            match = in(type, spot);
        } else if (spot.stride == 0 && width_ <= kPointerBytes) {
            match.emplace();
        }
        if (!match) return match;
        // Which member of a union is in use, no instruction says.
        if (type.kind == Type::Kind::choice && !member.name.empty()) match->field.steps.clear();
        match->field.steps.push_back({std::string(member.name), &type, spot.origin,
                                      member.bit_field_bytes ? member.bit_field_bytes : type.size});
        return match;
    }

    // In `b[i - 1]` the constant points into whatever lies before `b`.
    const Member* array_just_after(std::span<const Member> later, Spot spot, uint64_t elements) {
        for (const Member& member : later.first(std::min<size_t>(later.size(), 4))) {
            const Type& type = types_.at(member.type);
            if (type.kind == Type::Kind::array && spot.stride % type.element->size == 0 &&
                member.offset - spot.offset <= elements * type.element->size) {
                return &member;
            }
        }
        return nullptr;
    }

    // In `b[c - 'a']` it points further back, and may hit any element of another array.
    bool may_mean_later_array(const Member& hit, std::span<const Member> later, Spot spot) {
        const auto fits = [&](const Member& member) {
            const Type& type = types_.at(member.type);
            return type.kind == Type::Kind::array && type.element->size == spot.stride;
        };
        types_.members_searched += later.size();
        return fits(hit) && spot.offset - hit.offset >= spot.stride &&
               std::ranges::any_of(later, fits);
    }

    std::optional<Match> in_members(const Type& type, Spot spot) {
        const std::span<const Member> members = types_.members_of(type);
        const size_t reached =
            std::ranges::upper_bound(members, spot.offset, {}, &Member::offset) - members.begin();
        if (reached == 0) return std::nullopt;
        const uint64_t nearest = members[reached - 1].offset;
        const bool is_last = spot.is_last;

        if (spot.stride != 0 &&
            may_mean_later_array(members[reached - 1], members.subspan(reached), spot))
            return std::nullopt;

        types_.members_searched += reached;
        std::vector<Match> matches;
        for (const Member& member : members) {
            if (member.offset >= spot.offset + width_) break;
            const bool may_hold = member.bit_field_bytes != 0
                                      ? member.offset + member.bit_field_bytes > spot.offset
                                  : type.kind == Type::Kind::choice ? member.offset <= spot.offset
                                                                    : member.offset == nearest;
            if (!may_hold) continue;
            spot.is_last =
                is_last && (&member == &members.back() || type.kind == Type::Kind::choice);
            if (auto match = in_member(member, spot)) matches.push_back(*std::move(match));
        }
        if (const Member* rival = spot.stride == 0
                                      ? nullptr
                                      : array_just_after(members.subspan(reached), spot,
                                                         spot.offset == nearest ? 1 : 2)) {
            const Type& array = types_.at(rival->type);
            if (!matches.empty() || !is_last || rival != &members.back() || !runs_on(array)) {
                return std::nullopt;
            }
            spot.offset += 2 * array.element->size;
            spot.is_last = true;
            return in_member(*rival, spot);
        }
        auto match = merged(std::move(matches));
        if (match && match->field.pointer && !match->field.erased_pointee) {
            match->field.erased_pointee = types_.erased_pointee_in(type);
        }
        return match;
    }

    // Members that share bytes are named together.
    std::optional<Match> merged(std::vector<Match> matches) {
        if (std::ranges::count(matches, 0U, &Match::excess) > 0) {
            std::erase_if(matches, [](const Match& match) { return match.excess != 0; });
        }
        if (matches.empty()) return std::nullopt;
        if (matches.size() == 1) return std::move(matches.front());
        Match all{.excess = matches.front().excess};
        Field::Step step = matches.front().field.steps.back();
        std::vector<std::string> names;
        bool pointers_agree = true;
        for (Match& match : matches) {
            Field& field = match.field;
            std::ranges::reverse(field.steps);
            if (names.size() <= kMaxNamesForSameBytes) {
                names.push_back(
                    names.size() < kMaxNamesForSameBytes ? field.path(field.steps.size()) : "...");
            }
            step.size =
                std::max(step.size, field.steps[0].offset + field.steps[0].size - step.offset);
            if (field.pointer == nullptr) continue;
            pointers_agree &= all.field.pointer == nullptr ||
                              (types_.are_same(*all.field.pointer, *field.pointer) &&
                               all.field.erased_pointee == field.erased_pointee);
            all.field.pointer = field.pointer;
            all.field.erased_pointee = field.erased_pointee;
        }
        if (!pointers_agree) all.field.pointer = nullptr;
        step.label = absl::StrJoin(names, "|").substr(0, kMaxTypeNameBytes);
        all.field.steps = {std::move(step)};
        return all;
    }

    TypeTable& types_;
    uint64_t width_;
    size_t visits_ = 0;
};

// A pointer to a scalar is taken to point into an array of them.
bool fits_scalars(const Type& type, const View& view, uint64_t width) {
    const auto [offset, stride, second] = view.offset;
    if (remainder_of(offset, type.size) != 0) return false;
    if (type.size > 1 || view.extent != View::Extent::unknown) {
        return width == type.size || (width >= kVectorBytes && width % type.size == 0) ||
               (width < type.size && type.size > kPointerBytes);
    }
    // Records are carved out of `char*`, and their fields lie at constant distances from it.
    return width == 1 ? magnitude(offset) <= 1 : width >= kVectorBytes && stride >= width;
}

// Where in one record an access starts, if the pointer may be to an array of them.
std::optional<Spot> spot_in_record(const Type& type, const View& view, bool runs_on) {
    const auto [offset, stride, second] = view.offset;
    const bool strides_whole = stride != 0 && stride % type.size == 0;
    const uint64_t reach = type.size > kHeaderBytes ? 2 * stride : stride;
    const bool is_array = view.extent == View::Extent::elements ||
                          (view.extent == View::Extent::unknown && strides_whole && !runs_on &&
                           (offset < 0 ? magnitude(offset) <= reach : magnitude(offset) < reach));
    if (is_array) return Spot{remainder_of(offset, type.size), strides_whole ? 0 : stride};
    if (offset < 0) return std::nullopt;
    return Spot{.offset = static_cast<uint64_t>(offset), .stride = stride, .is_last = true};
}

std::optional<Field> field_at_first(TypeTable& types, View view, uint64_t width) {
    for (; view.type->kind == Type::Kind::array; view.type = view.type->element) {
        const uint64_t size = view.type->size, element = view.type->element->size;
        const auto offset = static_cast<uint64_t>(view.offset.first);
        // Near its end, an index may belong to the variable that follows.
        const uint64_t margin = view.offset.stride != 0 && offset >= element ? 2 * element : 0;
        if (view.extent == View::Extent::variable && size != 0 &&
            (offset >= size || offset + margin >= size)) {
            return std::nullopt;
        }
        view.extent = View::Extent::elements;
    }
    const Type& type = *view.type;
    if (type.size == 0 || magnitude(view.offset.first) > kMaxTypeBytes) return std::nullopt;

    Search search(types, width);
    std::optional<Spot> spot;
    const bool is_scalar = type.is_scalar();
    if (is_scalar && view.extent != View::Extent::variable) {
        if (fits_scalars(type, view, width)) spot.emplace();
    } else {
        spot = spot_in_record(type, view, view.offset.stride != 0 && search.runs_on(type));
    }
    auto match = spot ? search.in(type, *spot) : std::nullopt;
    if (!match) return std::nullopt;

    if (match->excess != 0 && width >= kVectorBytes) {
        const bool is_one =
            view.extent == View::Extent::variable ||
            (!is_scalar && view.extent == View::Extent::unknown && view.offset.stride == 0);
        if (is_one && spot->offset + width > type.size) return std::nullopt;
    } else if (match->excess != 0) {
        // Neighbouring members are moved together, but then the next one starts where this ends.
        const uint64_t next = spot->offset + width - match->excess;
        const View rest{&type, Progression::exactly(static_cast<int64_t>(next)),
                        View::Extent::variable};
        if (!field_at_first(types, rest, match->excess)) return std::nullopt;
    }

    Field& field = match->field;
    field.type = &type;
    std::ranges::reverse(field.steps);
    // What the access covers whole, such as an atomic or a smart pointer, needs no more detail.
    const auto whole = std::ranges::find_if(field.steps, [&](const Field::Step& step) {
        return !step.label.empty() && step.size == width && step.type->kind != Type::Kind::array &&
               step.offset == field.steps.back().offset;
    });
    field.named_steps = whole - field.steps.begin() + (whole == field.steps.end() ? 0 : 1);
    return std::move(field);
}

bool encloses(TypeTable& types, const Field& outer, const Field& inner) {
    if (!inner.type->has_members() || types.are_same(*outer.type, *inner.type)) return true;
    return std::ranges::any_of(outer.steps, [&](const Field::Step& step) {
        return types.are_same(*step.type, *inner.type);
    });
}

}  // namespace

std::string Field::path(size_t step_count) const {
    std::string text;
    for (const Step& step : std::span(steps).first(step_count)) {
        if (!text.empty() && !step.label.empty() && step.label != "[]") text += '.';
        text += step.label;
    }
    return text;
}

std::optional<Field> find_field(TypeTable& types, const View& view, uint64_t width) {
    auto field = field_at_first(types, view, width);
    if (!field || view.offset.stride % field->type->size == 0 ||
        view.offset.second == view.offset.first) {
        return field;
    }
    // A choice between two members looks like a stride too.
    View other = view;
    other.offset = Progression::exactly(view.offset.second);
    const auto again = field_at_first(types, other, width);
    const bool agree = again && again->path(again->named_steps) == field->path(field->named_steps);
    return agree ? field : std::nullopt;
}

std::optional<View> view_through(TypeTable& types, const Field& field) {
    if (field.pointer == nullptr) return std::nullopt;
    const bool has_elements = field.erased_pointee || field.pointer->kind == Type::Kind::descriptor;
    const Type& pointee =
        field.erased_pointee ? *field.erased_pointee : types.pointee_of(*field.pointer);
    const bool is_single = field.pointer->is_reference && pointee.is_scalar();
    return View{.type = &pointee,
                .extent = has_elements ? View::Extent::elements
                          : is_single  ? View::Extent::variable
                                       : View::Extent::unknown};
}

std::optional<Field> best_field(TypeTable& types, std::span<const View> views, uint64_t width) {
    struct Fit {
        Field field;
        bool is_current;
    };
    std::vector<Fit> fits;
    // A pointer to one member must not lend its type to the members around it.
    const bool is_in_record =
        std::ranges::any_of(views, [](const View& view) { return view.type->has_members(); });
    for (const View& view : views) {
        if (is_in_record && view.type->is_scalar() && view.offset.first != 0) continue;
        if (auto field = find_field(types, view, width)) fits.push_back({*field, view.is_current});
    }
    const auto keep_if_any = [&](auto is_better) {
        if (std::ranges::any_of(fits, is_better)) std::erase_if(fits, std::not_fn(is_better));
    };
    keep_if_any([](const Fit& fit) { return fit.field.type->has_members(); });
    keep_if_any([](const Fit& fit) { return !fit.field.is_raw_storage; });

    const auto agree = [&](const Field& outer, const Field& inner) {
        if (!outer.type->has_members() || !types.are_same(*outer.type, *inner.type)) {
            return encloses(types, outer, inner);
        }
        return outer.path(outer.named_steps) == inner.path(inner.named_steps);
    };
    const auto related_to_all = [&](auto related) -> std::optional<Field> {
        for (const Fit& fit : fits) {
            const auto holds = [&](const Fit& other) { return related(fit.field, other.field); };
            if (std::ranges::all_of(fits, holds)) return fit.field;
        }
        return std::nullopt;
    };
    if (auto outermost = related_to_all(agree)) return outermost;
    // Casts disagree: what the variables say now outranks what they once said.
    keep_if_any([](const Fit& fit) { return fit.is_current; });
    if (auto outermost = related_to_all(agree)) return outermost;
    return related_to_all(
        [&](const Field& inner, const Field& outer) { return agree(outer, inner); });
}

}  // namespace numatop::sym::types
