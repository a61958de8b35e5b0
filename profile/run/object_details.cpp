#include "profile/run/object_details.h"

#include <map>

#include "common/base/hash.h"
#include "profile/snapshot/call_site.h"
#include "profile/snapshot/fields.h"
#include "profile/snapshot/function_name.h"
#include "profile/snapshot/objects.h"
#include "sym/elf_module.h"

namespace numatop {
namespace {

struct Pointer {
    std::string name, function;  // the latter is empty for a static one
    auto operator<=>(const Pointer&) const = default;

    std::string text() const {
        return function.empty() ? name : fmt::format("{} in {}", name, function);
    }
};

// Without the marks of its clones and of OpenMP's outlined parts.
std::string source_function(std::string_view function) {
    const std::string_view name = without_parameters(function);
    const std::string_view plain = name.substr(0, std::min(name.find('.'), name.find(" [clone")));
    return std::string(plain);
}

class ObjectNamer {
public:
    ObjectNamer(const ModuleDirectory& modules, Process& process, Code& code, bool reads_dwarf,
                const std::function<void()>& meanwhile)
        : modules_(modules),
          process_(process),
          code_(code),
          reads_dwarf_(reads_dwarf),
          meanwhile_(meanwhile) {}

    void run() {
        std::vector<std::optional<CallSite>> sites;
        sites.reserve(process_.objects.size());
        for (Region& object : process_.objects) sites.push_back(name_by_site(object));
        if (reads_dwarf_) name_by_variables(sites);
        for (Tally& tally : process_.tallies) regroup(tally.key);
        charge_pointers_to_their_objects();
        join_objects(process_);
    }

private:
    sym::Module* module_of(FrameId frame) const {
        return modules_.find(code_[code_[code_[frame].function].module]);
    }

    // Lines are read only as far as the site, and not for the runtime's own files.
    std::optional<CallSite> site_of(StackId origin) {
        for (const FrameId id : code_.frames_of(origin)) {
            if (!reads_dwarf_) break;
            Frame& frame = code_.frames[raw(id)];
            sym::Module* module = module_of(id);
            if (module == nullptr || is_runtime_library(module->path())) continue;
            if (frame.source.empty()) {
                frame.source = module->source_at(frame.offset);
                meanwhile_();
            }
            if (const auto site = own_call(code_, origin); site && site->frame == id) break;
        }
        return own_call(code_, origin);
    }

    bool is_from_numpy(const Region& object) const {
        const auto origin = object.object->origin;
        return origin && std::ranges::any_of(code_.frames_of(*origin), [&](FrameId id) {
                   return code_[code_[code_[id].function].module].path.find("/numpy/") !=
                          std::string::npos;
               });
    }

    std::optional<CallSite> name_by_site(Region& object) {
        ObjectFacts& facts = *object.object;
        const auto site = facts.origin ? site_of(*facts.origin) : std::nullopt;
        const bool is_touched = facts.named_by == Naming::first_touch;
        if (!site) {
            if (is_touched) facts.named_by = Naming::none;
            if (has_blocks(object) && facts.named_by == Naming::none && is_from_numpy(object)) {
                object.name = "[NumPy array]";
                facts.named_by = Naming::role;
            }
            return site;
        }
        facts.site = site->place;
        if (facts.named_by > Naming::allocation_site) return site;
        object.name = site->place;
        if (is_touched || facts.may_be_reused)
            object.name.insert(0, is_touched ? "first touched at " : "first allocated at ");
        if (!site->function.empty()) object.name += fmt::format(" ({})", site->function);
        object.serial = stable_hash(bytes_of(object.name));
        if (!is_touched) facts.named_by = Naming::allocation_site;
        return site;
    }

    const std::optional<Pointer>& pointer_of(const TallyKey& key) {
        const FrameId leaf = code_.frames_of(key.stack).front();
        const auto [it, is_new] = pointers_.try_emplace(leaf);
        sym::Module* module = is_new && key.mode == Mode::user ? module_of(leaf) : nullptr;
        sym::ElfModule* elf =
            module != nullptr && !is_runtime_library(module->path()) ? module->as_elf() : nullptr;
        if (auto base = elf != nullptr ? elf->base_variable_at(code_[leaf].offset) : std::nullopt) {
            it->second = {std::move(base->name), source_function(base->function)};
            meanwhile_();
        }
        return it->second;
    }

    // Where the site is known, another function's parameter would add nothing to it.
    void name_by_variables(std::span<const std::optional<CallSite>> sites) {
        std::vector<std::map<Pointer, uint64_t>> votes(process_.objects.size());
        for (const auto& [key, sums] : process_.tallies) {
            if (key.object == kNoObject) continue;
            const Region& object = process_[key.object];
            if (!has_blocks(object) || object.object->named_by >= Naming::variable) continue;
            const auto& site = sites[raw(key.object)];
            const std::optional<Pointer>& pointer = pointer_of(key);
            if (pointer && (!site || pointer->function.empty() ||
                            pointer->function == source_function(site->function))) {
                votes[raw(key.object)][*pointer] += sums.samples;
            }
        }
        constexpr uint64_t kFewestVotes = 3;
        for (size_t row = 0; row < votes.size(); ++row) {
            uint64_t total = 0;
            for (const auto& [pointer, count] : votes[row]) total += count;
            for (const auto& [pointer, count] : votes[row]) {
                if (count < kFewestVotes || 3 * count < 2 * total) continue;
                Region& object = process_.objects[row];
                object.name = sites[row] ? pointer.name : pointer.text();
                object.object->named_by = Naming::variable;
                if (sites[row]) object.serial = stable_hash(bytes_of(name_with_site(object)));
            }
        }
    }

    ObjectIndex group_named(const std::string& name, Naming naming) {
        const auto [it, is_new] =
            groups_.try_emplace(name, static_cast<ObjectIndex>(process_.objects.size()));
        if (is_new) {
            process_.objects.push_back({.serial = stable_hash(bytes_of(name)),
                                        .name = name,
                                        .object = ObjectFacts{.named_by = naming}});
        }
        return it->second;
    }

    // Or `grid` would be listed twice: as an array, and as the word that points to it.
    void charge_pointers_to_their_objects() {
        absl::flat_hash_map<std::string_view, ObjectIndex> by_name;
        for (uint32_t row = 0; row < process_.objects.size(); ++row) {
            if (process_.objects[row].object->named_by == Naming::pointer)
                by_name.emplace(process_.objects[row].name, ObjectIndex{row});
        }
        for (auto& [key, sums] : process_.tallies) {
            if (key.region == kNoRegion || process_[key.region].kind != RegionKind::variable)
                continue;
            const auto it = by_name.find(process_[key.region].name);
            if (it != by_name.end()) key.object = it->second;
        }
    }

    // For the samples in no block.
    void regroup(TallyKey& key) {
        if (key.region == kNoRegion) return;
        const Region* object = key.object != kNoObject ? &process_[key.object] : nullptr;
        if (object != nullptr && (has_blocks(*object) || object->name == kJavaHeap)) return;
        // A stack is known as one only when its interval ends.
        const bool may_hold_objects = is_nameless(process_[key.region]);
        if (!may_hold_objects || (object != nullptr && object->object->named_by == Naming::none))
            key.object = kNoObject;
        const FieldId field = may_hold_objects && reads_dwarf_ ? field_of(code_, key) : kNoField;
        if (field == kNoField) return;
        const sym::TypeLayout& type = code_[code_[field].type];
        if (!type.members.empty()) {
            key.object = group_named(type.name, Naming::type);
        } else if (const auto& pointer = pointer_of(key); pointer && type.size > 1) {
            // An array of numbers or pointers.
            if (pointer->function.empty() || key.object == kNoObject)
                key.object = group_named(pointer->text(), Naming::variable);
        }
    }

    const ModuleDirectory& modules_;
    Process& process_;
    Code& code_;
    bool reads_dwarf_;
    const std::function<void()>& meanwhile_;
    std::map<FrameId, std::optional<Pointer>> pointers_;
    absl::flat_hash_map<std::string, ObjectIndex> groups_;
};

}  // namespace

void name_objects(const ModuleDirectory& modules, Process& process, Code& code, bool reads_dwarf,
                  const std::function<void()>& meanwhile) {
    if (reads_dwarf || !process.objects.empty())
        ObjectNamer(modules, process, code, reads_dwarf, meanwhile).run();
}

}  // namespace numatop
