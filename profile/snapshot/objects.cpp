#include "profile/snapshot/objects.h"

#include <fmt/format.h>

#include <bit>
#include <map>

#include "profile/snapshot/enum_names.h"

namespace numatop {
namespace {

// Slices count from the start of the object's blocks or else of the region.
const Region* host_of(const Process& process, const TallyKey& key) {
    if (key.object != kNoObject && has_blocks(process[key.object])) return &process[key.object];
    return key.region == kNoRegion ? nullptr : &process[key.region];
}

// The first variable that was seen stands, while a pointer's later name holds its earlier ones.
void keep_better_name(Region& object, const Region& other) {
    ObjectFacts& facts = *object.object;
    const Naming naming = other.object->named_by;
    if (naming < facts.named_by || (naming == facts.named_by && naming == Naming::variable)) return;
    object.name = other.name;
    facts.named_by = naming;
    facts.site = other.object->site;
    facts.origin = other.object->origin;
}

// Another object of the same name, which may be the same blocks as seen at another time.
void absorb(Region& object, const Region& other) {
    ObjectFacts& facts = *object.object;
    keep_better_name(object, other);
    uint64_t common = 0;
    for (const AddressRange block : other.object->blocks) {
        const auto overlaps = [&](AddressRange own) { return own.overlaps(block); };
        if (std::ranges::any_of(facts.blocks, overlaps)) {
            common += block.size();
        } else if (facts.blocks.size() < kMostListedBlocks) {
            facts.blocks.push_back(block);
        }
    }
    facts.bytes =
        std::max(facts.bytes + other.object->bytes - std::min(common, other.object->bytes),
                 other.object->bytes);
    if (other.range.size() > object.range.size()) object.range = other.range;
    object.predates_attach |= other.predates_attach;
    for (const SliceUse& use : other.strip) {
        SliceUse& sum = use_in(object.strip, use.slice, use.node);
        sum.probed_pages += use.probed_pages;
        sum.samples += use.samples;
    }
    if (common == 0 || object.first_touches.empty())
        std::ranges::copy(other.first_touches, std::back_inserter(object.first_touches));
    if (common == 0 && has_blocks(other)) object.residency.reset();
}

// A chain that touched a few pages of a slice most likely placed something else in it.
void keep_placers_of(Region& host, uint64_t slices) {
    constexpr uint64_t kLeastPart = 4;
    struct Placed {
        uint64_t bytes = 0, slices = 0;
    };
    absl::flat_hash_map<StackId, Placed> chains;
    for (const FirstTouch& touch : host.first_touches) {
        chains[touch.stack].bytes += touch.bytes;
        chains[touch.stack].slices |= touch.slices != 0 ? touch.slices : UINT64_MAX;
    }
    const uint64_t slice_bytes = bytes_of(host).value_or(0) / kStripSlices;
    std::erase_if(host.first_touches, [&](const FirstTouch& touch) {
        const Placed& placed = chains[touch.stack];
        const bool is_elsewhere = slices != 0 && touch.slices != 0 && (touch.slices & slices) == 0;
        return is_elsewhere || (placed.bytes > 0 && kLeastPart * placed.bytes <
                                                        slice_bytes * std::popcount(placed.slices));
    });
}

}  // namespace

std::vector<Group<DataIndex>> by_data(const Process& process, const TallyFilter& filter) {
    auto groups = group_tallies(process, filter,
                                [&](const TallyKey& key) { return data_index(process, key); });
    std::erase_if(groups, [](const auto& group) { return group.key == kNoData; });
    return groups;
}

bool is_nameless(const Region& region) {
    return region.kind == RegionKind::heap ||
           (region.kind == RegionKind::anonymous &&
            (region.name == "[anon]" || region.name.starts_with("[anon: glibc: malloc")));
}

std::string_view naming_of(const Region& data) {
    if (data.object) return name_of(data.object->named_by);
    if (data.kind == RegionKind::variable) return "symbol";
    if (data.name.starts_with("[anon:") || data.name.starts_with("[anon_shmem:")) return "vma-name";
    if (data.name.starts_with("[anon")) return name_of(Naming::none);
    const bool is_role = data.kind == RegionKind::stack || data.kind == RegionKind::heap ||
                         data.kind == RegionKind::kernel_buffer;
    return is_role ? name_of(Naming::role) : "mapping";
}

std::optional<uint64_t> bytes_of(const Region& data) {
    const uint64_t bytes = data.object ? data.object->bytes : data.range.size();
    return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

std::string name_with_site(const Region& data) {
    if (!data.object || data.object->site.empty() || data.object->named_by < Naming::variable)
        return data.name;
    return fmt::format("{} ({}allocated at {})", data.name,
                       data.object->may_be_reused ? "first " : "", data.object->site);
}

Region footprint_of(const Process& process, std::span<const Tally* const> tallies) {
    std::map<const Region*, uint64_t> samples;
    for (const Tally* tally : tallies) {
        if (const Region* host = host_of(process, tally->key)) samples[host] += tally->sums.samples;
    }
    if (samples.empty()) return {};
    const Region& host = *std::ranges::max_element(samples, {}, [](const auto& entry) {
                              return std::pair(entry.second, entry.first->serial);
                          })->first;
    Region footprint = host;
    footprint.strip.clear();
    uint64_t slices = 0;
    for (const Tally* tally : tallies) {
        const auto& [key, sums] = *tally;
        if (host_of(process, key) != &host || key.cpu_node == kNoNode) continue;
        slices |= sums.slices;
        for (uint64_t left = sums.slices; left != 0; left &= left - 1) {
            use_in(footprint.strip, std::countr_zero(left), key.cpu_node).samples +=
                sums.samples / std::popcount(sums.slices);
        }
    }
    for (const SliceUse& use : host.strip) {
        if (use.probed_pages > 0 && (slices >> use.slice & 1) != 0)
            use_in(footprint.strip, use.slice, use.node).probed_pages = use.probed_pages;
    }
    keep_placers_of(footprint, slices);
    return footprint;
}

Region with_footprint(const Process& process, const Region& data,
                      std::span<const Tally* const> tallies) {
    // What is left of a region beside its objects has a footprint too.
    const auto is_own = [](const Tally* tally) { return tally->key.object == kNoObject; };
    const bool is_rest = !data.object && is_nameless(data) && !tallies.empty() &&
                         std::ranges::all_of(tallies, is_own) &&
                         std::ranges::any_of(process.objects, [&](const Region& object) {
                             return object.range.overlaps(data.range);
                         });
    if (!is_rest && (!data.object || has_blocks(data))) return data;
    Region footprint = footprint_of(process, tallies);
    Region whole = data;
    whole.strip = std::move(footprint.strip);
    whole.first_touches = std::move(footprint.first_touches);
    whole.predates_attach = footprint.predates_attach;
    whole.policy = std::move(footprint.policy);
    return whole;
}

void add_later_sight(Region& object, Region later) {
    if (!object.object) {
        object = std::move(later);
        return;
    }
    keep_better_name(object, later);
    add_strip(object.strip, later.strip);
    object.object->bytes = std::max(object.object->bytes, later.object->bytes);
    if (has_blocks(later)) {
        object.range = later.range;
        object.object->blocks = std::move(later.object->blocks);
    }
    if (!later.policy.empty()) object.policy = std::move(later.policy);
    if (later.residency) object.residency = std::move(later.residency);
    if (!later.first_touches.empty()) object.first_touches = std::move(later.first_touches);
}

void join_objects(Process& process) {
    if (process.objects.empty()) return;
    std::vector<ObjectIndex> heir(process.objects.size(), kNoObject);
    for (const Tally& tally : process.tallies) {
        if (tally.key.object != kNoObject) heir[raw(tally.key.object)] = ObjectIndex{};
    }
    std::vector<Region> kept;
    const auto join_by = [&](auto key_of) {
        absl::flat_hash_map<std::string, ObjectIndex> rows;
        std::vector<Region> objects = std::exchange(kept, {});
        std::vector<ObjectIndex> moved;
        for (Region& object : objects) {
            const std::string key = key_of(object);
            const auto [it, is_new] = rows.try_emplace(key, static_cast<ObjectIndex>(kept.size()));
            const bool stays = is_new || key.empty();
            moved.push_back(stays ? static_cast<ObjectIndex>(kept.size()) : it->second);
            if (stays) {
                kept.push_back(std::move(object));
                continue;
            }
            Region& first = kept[raw(it->second)];
            absorb(first, object);
            first.serial = std::min(first.serial, object.serial);
        }
        for (ObjectIndex& index : heir) {
            if (index != kNoObject) index = moved[raw(index)];
        }
    };
    for (size_t row = 0; row < heir.size(); ++row) {
        if (heir[row] == kNoObject) continue;
        heir[row] = static_cast<ObjectIndex>(kept.size());
        kept.push_back(std::move(process.objects[row]));
    }
    join_by([](const Region& object) {
        const auto origin = object.object->origin;
        return origin && has_blocks(object) && !object.object->site.empty()
                   ? fmt::to_string(raw(*origin))
                   : "";
    });
    // One function's parameter may lead to many arrays.
    join_by([](const Region& object) {
        const ObjectFacts& facts = *object.object;
        const bool is_ambiguous =
            has_blocks(object) && facts.site.empty() && facts.named_by != Naming::pointer;
        return is_ambiguous ? ""
                            : fmt::format("{} {}\n{}", has_blocks(object), object.name, facts.site);
    });
    process.objects = std::move(kept);
    for (Tally& tally : process.tallies) {
        if (tally.key.object != kNoObject) tally.key.object = heir[raw(tally.key.object)];
    }
}

}  // namespace numatop
