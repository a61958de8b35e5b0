#include "profile/run/residency_probe.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/os/process_pages.h"

namespace numatop {
namespace {

// A System V segment's id stands in for its inode, and may equal that of a memfd.
auto object_of(const os::MemoryMapping& mapping) {
    return std::tie(mapping.device, mapping.inode, mapping.path);
}

// A private mapping may hold copies, and a driver may give each mapping pages of its own.
bool shows_its_object(const os::MemoryMapping& mapping) {
    const std::string& path = mapping.path;
    const bool is_device = path.starts_with("/dev/") && !path.ends_with(" (deleted)") &&
                           path.find('/', 5) == std::string::npos;
    return mapping.readable && (mapping.shared || !mapping.writable) && path.starts_with('/') &&
           !is_device;
}

struct Hit {
    const os::MemoryMapping* mapping = nullptr;
    FileOffset offset{};
    NodeId node = kNoNode;
    // The aliases that cover the page, those that were asked, and those that have it mapped in.
    uint32_t views = 0, asked = 0, present = 0;

    double weight() const {
        return present == 0 ? 1 : static_cast<double>(asked) / views / present;
    }
};

void count_views(ThreadId task, const MappingList& aliases, std::vector<Hit>& hits) {
    constexpr uint32_t kMostViewsAsked = 16;
    const auto place = [](const Hit& hit) {
        return std::pair(object_of(*hit.mapping), hit.offset);
    };
    std::erase_if(hits, [](const Hit& hit) { return hit.node == kNoNode; });
    std::ranges::sort(hits, {}, place);
    std::vector<VirtualAddress> addresses;
    std::vector<Hit*> askers;
    for (const os::MemoryMapping* view : aliases) {
        const auto first_from = [&](FileOffset offset) {
            return std::ranges::lower_bound(hits, place({view, offset}), {}, place);
        };
        for (Hit& hit :
             std::span(first_from(view->offset), first_from(view->offset + view->range.size()))) {
            if (!shows_its_object(*hit.mapping) || ++hit.views > kMostViewsAsked) continue;
            ++hit.asked;
            addresses.push_back(view->range.start + (hit.offset - view->offset));
            askers.push_back(&hit);
        }
    }
    const auto nodes = os::query_page_nodes(task, addresses).value_or(std::vector<NodeId>{});
    for (size_t i = 0; i < nodes.size(); ++i) askers[i]->present += nodes[i] != kNoNode ? 1 : 0;
}

}  // namespace

MappingList find_aliases(const std::vector<os::MemoryMapping>& mappings) {
    // Neighbouring segments of a program share a page.
    constexpr uint64_t kLargestPage = 64 << 10;
    MappingList views, aliases;
    for (const os::MemoryMapping& mapping : mappings) {
        if (shows_its_object(mapping)) views.push_back(&mapping);
    }
    std::ranges::sort(views, {},
                      [](auto* view) { return std::pair(object_of(*view), view->offset); });
    const auto end_of = [](const os::MemoryMapping* view) {
        return view->offset + view->range.size();
    };
    const os::MemoryMapping* farthest = nullptr;
    for (const os::MemoryMapping* view : views) {
        const bool same_object = farthest && object_of(*farthest) == object_of(*view);
        if (same_object && view->offset + kLargestPage < std::min(end_of(farthest), end_of(view))) {
            aliases.insert(aliases.end(), {farthest, view});
        }
        if (!same_object || end_of(view) > end_of(farthest)) farthest = view;
    }
    std::ranges::sort(aliases);
    aliases.erase(std::ranges::unique(aliases).begin(), aliases.end());
    return aliases;
}

std::optional<ProbedBytes> probe_residency(ThreadId task, const MappingList& mappings,
                                           const MappingList& aliases, uint64_t resident_bytes,
                                           std::mt19937_64& random) {
    // Each probe may be compared with every alias.
    constexpr uint64_t kMostProbes = 8192, kMostComparisons = 1 << 23;
    const uint64_t probes =
        std::clamp<uint64_t>(kMostComparisons / (aliases.size() + 1), 1, kMostProbes);
    uint64_t total = 0;
    for (const os::MemoryMapping* mapping : mappings) total += mapping->range.size();
    const uint64_t page_bytes = ::getpagesize(), step = std::max(total / probes, page_bytes);

    // One probe in each equal step, at a random place in it, so that interleaving cannot bias them.
    std::vector<VirtualAddress> addresses;
    std::vector<Hit> hits;
    uint64_t passed = 0, stratum = 0, next = random() % step;
    for (const os::MemoryMapping* mapping : mappings) {
        for (; next < passed + mapping->range.size(); next = ++stratum * step + random() % step) {
            addresses.push_back(mapping->range.start + (next - passed));
            hits.push_back({mapping, mapping->offset + (next - passed)});
        }
        passed += mapping->range.size();
    }
    const auto nodes = os::query_page_nodes(task, addresses).value_or(std::vector<NodeId>{});
    for (size_t i = 0; i < nodes.size(); ++i) hits[i].node = nodes[i];
    count_views(task, aliases, hits);
    if (hits.empty()) return std::nullopt;

    std::map<NodeId, double> weights;
    for (const Hit& hit : hits) weights[hit.node] += hit.weight();
    ProbedBytes found{.probed_pages = step > page_bytes ? static_cast<uint32_t>(hits.size()) : 0};
    for (const auto& [node, weight] : weights) {
        found.nodes[node] = std::llround(weight * resident_bytes / hits.size());
    }
    return found;
}

}  // namespace numatop
