#include "profile/engine/process_summary.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

namespace numatop {
namespace {

constexpr size_t kMaxUnsampledRegions = 256;
constexpr uint64_t kMinUnsampledRegionBytes = 64 << 10;
constexpr size_t kMaxTouchersPerRegion = 64;

// A thread's stack is an anonymous mapping like any other, but for the stack pointer in it.
// Green threads run on the heap, which is far larger than any thread's stack.
void name_thread_stacks(const TrackedProcess& tracked, std::vector<Region>& regions) {
    constexpr uint64_t kLargestStack = uint64_t{17} << 20;
    std::map<VirtualAddress, Region*> by_end;
    for (Region& region : regions) {
        if (region.kind == RegionKind::anonymous && region.range.size() <= kLargestStack) {
            by_end.emplace(region.range.end, &region);
        }
    }
    // A thread may be given the stack of one that has exited. The latest names it.
    std::map<ThreadId, VirtualAddress> pointers;
    for (const auto& [tid, thread] : tracked.threads) pointers[tid] = thread.stack_pointer;
    for (const auto& [tid, pointer] : pointers) {
        const auto it = by_end.upper_bound(pointer);
        if (it == by_end.end() || !it->second->range.contains(pointer)) continue;
        it->second->kind = RegionKind::stack;
        it->second->name = fmt::format("[stack {}]", raw(tid));
    }
}

void name_first_touches(Region& region, CodeBuilder& code) {
    // Threads that ran the same chain on the same nodes are told apart only while there are few.
    if (region.first_touches.size() > kMaxTouchersPerRegion) {
        std::vector<FirstTouch> merged;
        absl::flat_hash_map<std::tuple<StackId, NodeId, NodeId>, size_t> positions;
        for (const FirstTouch& touch : region.first_touches) {
            const auto [it, is_new] = positions.try_emplace(
                {touch.stack, touch.cpu_node, touch.memory_node}, merged.size());
            if (is_new) {
                merged.push_back(touch);
            } else {
                merged[it->second].pages += touch.pages;
                merged[it->second].samples += touch.samples;
                merged[it->second].slices |= touch.slices;
            }
        }
        std::ranges::stable_sort(merged, std::greater{}, &FirstTouch::pages);
        region.first_touches = std::move(merged);
    }
    for (FirstTouch& touch : region.first_touches) touch.stack = code.add(touch.stack);
}

// Those that are gone, and have kept no sample and no first touch.
std::vector<bool> needless_regions(const TrackedProcess& tracked, const Process& process) {
    std::vector<bool> needless(process.regions.size(), true);
    for (const Tally& tally : process.tallies) {
        if (tally.key.region != kNoRegion) needless[raw(tally.key.region)] = false;
    }
    for (size_t row = 0; row < needless.size(); ++row) {
        const Region& region = process.regions[row];
        if (!needless[row]) continue;
        const auto* now = tracked.ended_at ? nullptr : tracked.mappings->find(region.range.start);
        needless[row] =
            (now == nullptr || now->value->name != region.name) && region.first_touches.empty();
    }
    return needless;
}

void add_strips(const Activity& activity, std::vector<Region>& regions) {
    for (const auto& [key, samples] : activity.slice_samples) {
        const auto& [region, node] = key;
        for (uint8_t slice = 0; const uint32_t count : samples) {
            if (count > 0) regions[raw(region)].strip.push_back({slice, node, 0, count});
            ++slice;
        }
    }
    for (Region& region : regions) {
        std::ranges::sort(region.strip, {},
                          [](const SliceUse& use) { return std::pair(use.slice, use.node); });
    }
}

std::vector<SharedLine> shared_lines_of(const Activity& activity, CodeBuilder& code) {
    std::vector<SharedLine> lines;
    const std::map sorted(activity.shared_line_writes.begin(), activity.shared_line_writes.end());
    for (const auto& [key, writes] : sorted) {
        const auto& [address, region, thread, node, stack] = key;
        // Where variables share the line, each is listed with its own writers.
        if (lines.empty() || lines.back().address != address || lines.back().region != region) {
            lines.push_back({.address = address, .region = region});
        }
        lines.back().writers.push_back({activity.threads[raw(thread)].tid, node, code.add(stack),
                                        writes.sums.samples, writes.sums.weight, writes.offsets,
                                        !writes.has_stores});
    }
    return lines;
}

}  // namespace

std::vector<Region> unlisted_regions(const TrackedProcess& tracked,
                                     const std::vector<Region>& listed) {
    if (!tracked.mappings) return {};
    absl::flat_hash_set<uint64_t> serials;
    for (const Region& region : listed) serials.insert(region.serial);
    std::vector<Region> regions;
    tracked.mappings->regions().for_each([&](const MappingTracker::Entry& entry) {
        if (entry.value->readable && entry.range.size() >= kMinUnsampledRegionBytes &&
            !serials.contains(entry.value->serial_of(entry.range))) {
            regions.push_back(entry.value->describe(entry.range));
        }
    });
    std::ranges::stable_sort(regions, std::greater{},
                             [](const Region& region) { return region.range.size(); });
    regions.resize(std::min(regions.size(), kMaxUnsampledRegions));
    return regions;
}

void list_large_regions(TrackedProcess& tracked) {
    Activity& activity = tracked.active();
    for (const Region& region : unlisted_regions(tracked, activity.regions)) {
        activity.list_region(*tracked.mappings->find(region.range.start));
    }
}

void list_shared_regions(TrackedProcess& tracked) {
    std::erase_if(tracked.touched_shared_memory, [&](VirtualAddress start) {
        const MappingTracker::Entry* entry = tracked.mappings->find(start);
        if (entry == nullptr || !entry->value->backing) return true;
        tracked.active().list_region(*entry);
        return false;
    });
}

Process take_summary(TrackedProcess& tracked, CodeBuilder& code) {
    Process process{.key = tracked.key,
                    .comm = tracked.comm,
                    .exited = tracked.ended_at.has_value(),
                    .thread_count = tracked.thread_count};
    if (process.exited || process.thread_count == 0U) process.thread_count.reset();
    if (tracked.facts) {
        process.executable = tracked.facts->executable;
        process.allowed_cpus = tracked.facts->allowed_cpus;
        process.allowed_nodes = tracked.facts->allowed_nodes;
    }
    const std::unique_ptr<Activity> activity = std::move(tracked.activity);
    if (!activity) return process;

    process.tallies = std::move(activity->tallies);
    for (Tally& tally : process.tallies) {
        tally.key.stack = code.add(tally.key.stack);
        process.counts.add(tally);
    }
    process.shared_lines = shared_lines_of(*activity, code);
    process.cpu = std::move(activity->cpu);
    process.threads = std::move(activity->threads);
    process.regions = std::move(activity->regions);
    add_strips(*activity, process.regions);
    for (size_t row = 0; row < process.regions.size(); ++row) {
        Region& region = process.regions[row];
        const auto* later = activity->replaced.find(region.range.start);
        const bool is_replaced =
            later != nullptr && row < later->value && later->range.contains(region.range);
        if (is_replaced) continue;
        region.first_touches = tracked.first_touches.within(region.range);
        name_first_touches(region, code);
    }
    process.objects = std::move(activity->objects);
    for (Region& object : process.objects) {
        name_first_touches(object, code);
        if (auto& origin = object.object->origin) origin = code.add(*origin);
    }
    activity->region_positions.join_overlapping(process, needless_regions(tracked, process));
    name_thread_stacks(tracked, process.regions);
    tracked.first_touches.forget_if([&](VirtualAddress page) {
        return !tracked.mappings || tracked.mappings->find(page) == nullptr;
    });

    for (const Thread& thread : process.threads) {
        const auto it = tracked.threads.find(thread.tid);
        if (it == tracked.threads.end()) continue;
        it->second.index.reset();
        if (it->second.exited) tracked.threads.erase(it);
    }
    return process;
}

}  // namespace numatop
