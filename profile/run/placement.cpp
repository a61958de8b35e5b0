#include "profile/run/placement.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "common/base/cpu_time.h"
#include "common/os/process_status.h"
#include "profile/run/residency_probe.h"
#include "profile/snapshot/objects.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

// The page tables of 1.25 GiB in small pages, which the kernel walks in about 15 ms.
constexpr uint64_t kMaxWalkedPageTableBytes = 2560 << 10;
constexpr size_t kMaxWalkedMappings = 8192;
constexpr uint64_t kRegionProbes = 8 * kStripSlices;
constexpr size_t kMaxProbedRegions = 16, kMaxProbedBlocks = 32, kMaxProbedOfObject = 8;

uint64_t base_page_bytes() {
    return ::getpagesize();
}

Residency residency_of(const std::map<NodeId, uint64_t>& node_bytes, uint32_t probed_pages = 0) {
    Residency residency{.probed_pages = probed_pages};
    for (const auto& [node, bytes] : node_bytes) residency.nodes.push_back({node, bytes});
    return residency;
}

// The sampled regions in rank order, then the largest of the rest.
std::vector<const Region*> regions_to_probe(const Process& process) {
    std::vector<const Region*> chosen, rest;
    for (const auto& [index, counts] : by_region(process)) {
        if (index != kNoRegion) chosen.push_back(&process[index]);
    }
    std::erase_if(chosen, [](const Region* region) {
        return region->range.size() < kMinStripBytes && region->kind != RegionKind::variable;
    });
    chosen.resize(std::min(chosen.size(), kMaxProbedRegions));
    for (const Region& region : process.regions) {
        if (region.range.size() >= kMinStripBytes && std::ranges::count(chosen, &region) == 0) {
            rest.push_back(&region);
        }
    }
    std::ranges::stable_sort(rest, std::greater{},
                             [](const Region* region) { return region->range.size(); });
    rest.resize(std::min(rest.size(), kMaxProbedRegions - chosen.size()));
    chosen.insert(chosen.end(), rest.begin(), rest.end());
    return chosen;
}

// The kernel's count, in which only the pages of aliases need an estimate.
Residency walked_residency(ThreadId task, const std::vector<os::MappingPlacement>& walked,
                           const MappingList& aliases, std::mt19937_64& random) {
    std::map<NodeId, uint64_t> node_bytes, aliased;
    uint64_t aliased_bytes = 0;
    for (const os::MappingPlacement& mapping : walked) {
        const bool is_alias = std::ranges::binary_search(
            aliases, mapping.start, {}, [](auto* alias) { return alias->range.start; });
        for (const auto& [node, bytes] : mapping.node_bytes) {
            (is_alias ? aliased : node_bytes)[node] += bytes;
            if (is_alias) aliased_bytes += bytes;
        }
    }
    const ProbedBytes once = probe_residency(task, aliases, aliases, aliased_bytes, random)
                                 .value_or(ProbedBytes{aliased});
    for (const auto& [node, bytes] : once.nodes) node_bytes[node] += bytes;
    return residency_of(node_bytes, once.probed_pages);
}

}  // namespace

std::optional<PlacementReader::RegionProbe> PlacementReader::probe_region(ThreadId task,
                                                                          AddressRange range) {
    const uint64_t step = std::max(range.size() / kRegionProbes, base_page_bytes());
    std::vector<VirtualAddress> addresses;
    for (uint64_t at = 0; at < range.size(); at += step) {
        addresses.push_back(range.start + at + random_() % std::min(step, range.size() - at));
    }
    const auto nodes = os::query_page_nodes(task, addresses);
    if (!nodes) return std::nullopt;
    std::map<NodeId, uint64_t> node_bytes;
    std::vector<SliceUse> slices;
    uint32_t hits = 0;
    for (size_t i = 0; i < addresses.size(); ++i) {
        const NodeId node = (*nodes)[i];
        if (node == kNoNode) continue;
        ++hits;
        node_bytes[node] += std::min(step, range.size() - i * step);
        if (range.size() >= kMinStripBytes)
            ++use_in(slices, slice_of(range, addresses[i]), node).probed_pages;
    }
    return RegionProbe{residency_of(node_bytes, step > base_page_bytes() ? hits : 0), slices};
}

PlacementReader::Placement PlacementReader::read(const Process& process) {
    Placement placement;
    const auto status = os::read_process_status(root_, process.key.pid);
    if (!status) return placement;
    const ThreadId task{raw(status->task)};
    const auto mappings = os::read_memory_maps(root_, status->task);
    if (!mappings || mappings->empty()) return placement;
    const MappingList aliases = find_aliases(*mappings);
    if (status->page_table_bytes.value_or(0) <= kMaxWalkedPageTableBytes &&
        mappings->size() <= kMaxWalkedMappings) {
        placement.mappings = os::read_numa_maps(root_, status->task).value_or(placement.mappings);
    }
    if (!placement.mappings.empty()) {
        placement.residency = walked_residency(task, placement.mappings, aliases, random_);
        placement.policy = placement.mappings.front().policy;
    } else {
        MappingList readable;
        for (const os::MemoryMapping& mapping : *mappings) {
            if (mapping.readable) readable.push_back(&mapping);
        }
        if (const auto found =
                probe_residency(task, readable, aliases, status->resident_bytes, random_)) {
            placement.residency = residency_of(found->nodes, found->probed_pages);
        }
        constexpr uint64_t kMaxWalkedFirstMapping = 256 << 20;
        if (mappings->front().inode != 0 &&
            mappings->front().range.size() <= kMaxWalkedFirstMapping) {
            placement.policy = os::read_first_policy(root_, status->task).value_or("");
        }
    }
    for (const Region* region : regions_to_probe(process)) {
        if (auto probe = probe_region(task, region->range)) {
            placement.probes.emplace(region->serial, *std::move(probe));
        }
    }
    for (const auto& [index, counts] : by_data(process)) {
        const Region& data = data_at(process, index);
        if (!has_blocks(data)) continue;
        for (const AddressRange block :
             data.object->blocks | std::views::take(kMaxProbedOfObject)) {
            if (placement.block_probes.size() >= kMaxProbedBlocks) break;
            if (auto probe = probe_region(task, block))
                placement.block_probes.emplace(std::pair(block.start, block.end),
                                               *std::move(probe));
        }
    }
    return placement;
}

void PlacementReader::describe_region(const Placement& placement, Region& region) {
    if (const auto it = placement.probes.find(region.serial); it != placement.probes.end()) {
        region.residency = it->second.residency;
        for (const SliceUse& use : it->second.slices) {
            use_in(region.strip, use.slice, use.node).probed_pages = use.probed_pages;
        }
    }
    auto mapping = std::ranges::upper_bound(placement.mappings, region.range.start, {},
                                            &os::MappingPlacement::start);
    if (mapping == placement.mappings.begin()) return;
    --mapping;
    // A variable lies within a mapping. Any other region that starts none has been unmapped.
    const bool is_variable = region.kind == RegionKind::variable;
    if (!is_variable && mapping->start != region.range.start) return;
    region.policy = mapping->policy;
    region.page_bytes = mapping->page_bytes;
    if (region.kind == RegionKind::file && region.page_bytes > base_page_bytes()) {
        region.kind = RegionKind::hugetlb;
    }
    if (is_variable) return;
    std::map<NodeId, uint64_t> node_bytes;
    for (; mapping != placement.mappings.end() && mapping->start < region.range.end; ++mapping) {
        for (const auto& [node, bytes] : mapping->node_bytes) node_bytes[node] += bytes;
        if (mapping->policy != region.policy) region.policy.clear();
    }
    region.residency = residency_of(node_bytes);
}

// Its residency is given only where all its blocks were probed.
void PlacementReader::describe_object(const Placement& placement, Region& object) {
    std::map<NodeId, uint64_t> node_bytes;
    uint64_t probed_bytes = 0;
    uint32_t probed_pages = 0;
    std::vector<SliceUse> pages;
    for (const AddressRange block : object.object->blocks) {
        const auto it = placement.block_probes.find({block.start, block.end});
        if (it == placement.block_probes.end()) continue;
        probed_bytes += block.size();
        probed_pages += it->second.residency.probed_pages;
        for (const auto& [node, bytes] : it->second.residency.nodes) node_bytes[node] += bytes;
        std::ranges::copy(it->second.slices, std::back_inserter(pages));
    }
    add_strip(object.strip, pages);
    if (probed_bytes > 0 && probed_bytes == object.object->bytes)
        object.residency = residency_of(node_bytes, probed_pages);
}

void PlacementReader::describe(Process& process, Time max_age) {
    const Time now = monotonic_now();
    const auto [it, is_new] = placements_.try_emplace(process.key);
    Placement& placement = it->second;
    if (is_new || now - placement.read_at >= std::max(max_age, 100 * placement.cost)) {
        // The walk runs on our own CPU time, which other load on the machine does not inflate.
        const Time before = own_cpu_time(CLOCK_THREAD_CPUTIME_ID);
        placement = read(process);
        placement.read_at = now;
        placement.cost = own_cpu_time(CLOCK_THREAD_CPUTIME_ID) - before;
    }
    placement.used_at = now;
    process.residency = placement.residency;
    process.policy = placement.policy;
    for (Region& region : process.regions) describe_region(placement, region);
    for (Region& object : process.objects) describe_object(placement, object);
}

void PlacementReader::forget_unused() {
    const Time limit = monotonic_now() - 60s;
    std::erase_if(placements_, [&](const auto& entry) { return entry.second.used_at < limit; });
}

}  // namespace numatop
