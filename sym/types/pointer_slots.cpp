#include "sym/types/pointer_slots.h"

#include "sym/types/limits.h"

namespace numatop::sym::types {
namespace {

// A longer array of pointers is a table, whose entries deserve no names of their own.
constexpr uint64_t kMaxNamedElements = 16;

class SlotFinder {
public:
    explicit SlotFinder(TypeTable& types) : types_(types) {}

    void add_variable(LinkAddress address, const Type& type, std::string name) {
        visits_ = 0;
        visit(type, {.address = address, .name = std::move(name)});
    }

    std::vector<PointerSlot> slots;

private:
    struct Part {
        LinkAddress address{};
        std::string name;
        bool is_in_container = false;
        const Type* erased_pointee = nullptr;
        size_t depth = 0;
    };

    void visit(const Type& type, Part part) {
        if (++part.depth > kMaxTypeDepth || ++visits_ > kMaxMemberVisits ||
            slots.size() >= kMaxPointerSlots || type.size < kPointerBytes) {
            return;
        }
        if (type.kind == Type::Kind::pointer || type.kind == Type::Kind::descriptor) {
            const Type& pointee =
                part.erased_pointee ? *part.erased_pointee : types_.pointee_of(type);
            if (pointee.kind == Type::Kind::function) return;
            slots.push_back({part.address, std::move(part.name),
                             pointee.size == 0 ? "" : types_.name_of(pointee), pointee.size});
        } else if (type.kind == Type::Kind::array) {
            const uint64_t count = type.size / type.element->size;
            for (uint64_t index = 0; count <= kMaxNamedElements && index < count; ++index) {
                Part element = part;
                element.address = part.address + index * type.element->size;
                element.name += fmt::format("[{}]", index);
                visit(*type.element, std::move(element));
            }
        } else if (type.has_members()) {
            visit_members(type, std::move(part));
        }
    }

    void visit_members(const Type& type, Part part) {
        part.is_in_container = part.is_in_container || types_.is_in_library(type);
        // Which member of a union is in use is not known; a library's wrap one value.
        if (type.kind == Type::Kind::choice && !part.is_in_container) return;
        if (!part.erased_pointee) part.erased_pointee = types_.erased_pointee_in(type);
        const size_t before = slots.size();
        for (const Member& member : types_.members_of(type)) {
            if (part.is_in_container && slots.size() > before) return;
            if (member.bit_field_bytes != 0 || member.name.starts_with("_vptr")) continue;
            Part inner = part;
            inner.address = part.address + member.offset;
            if (!part.is_in_container && !member.name.empty())
                inner.name += fmt::format(".{}", member.name);
            visit(types_.at(member.type), std::move(inner));
        }
    }

    TypeTable& types_;
    size_t visits_ = 0;
};

}  // namespace

std::vector<PointerSlot> find_pointer_slots(Catalog& catalog, TypeTable& types) {
    SlotFinder finder(types);
    for (const auto& [address, variable] : catalog.all_variables()) {
        const Type& type = types.of_variable(variable);
        if (type.size < kPointerBytes ||
            (type.kind == Type::Kind::array && type.element->size < kPointerBytes)) {
            continue;
        }
        std::string name = catalog.qualified_name(variable);
        // Those with reserved names are the compiler's own.
        if (!name.empty() && !catalog.name_of(variable).starts_with("__"))
            finder.add_variable(address, type, std::move(name));
    }
    std::ranges::stable_sort(finder.slots, {}, &PointerSlot::address);
    return std::move(finder.slots);
}

}  // namespace numatop::sym::types
