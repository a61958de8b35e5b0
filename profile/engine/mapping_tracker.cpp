#include "profile/engine/mapping_tracker.h"

#include <algorithm>

namespace numatop {
namespace {

constexpr size_t kUsualMappings = 48, kMostDeferredMappings = 256;

}  // namespace

MappingTracker::MappingTracker(Context& context, ProcessId pid, bool is_known)
    : context_(&context),
      space_(context.store, pid),
      code_epoch_(++context.last_serial),
      is_known_(is_known) {}

MappingTracker MappingTracker::forked(ProcessId child) {
    take_in_deferred();
    MappingTracker copy = *this;
    copy.space_ = space_.forked(child);
    copy.code_epoch_ = ++context_->last_serial;
    return copy;
}

void MappingTracker::map(const os::MemoryMapping& mapping, Time time) {
    if (mapping.range.start >= mapping.range.end) return;
    if (mapping.executable) code_epoch_ = ++context_->last_serial;
    deferred_.reserve(kUsualMappings);
    deferred_.emplace_back(mapping, time);
    if (deferred_.size() >= kMostDeferredMappings) take_in_deferred();
}

void MappingTracker::take_in_deferred() {
    for (const auto& [mapping, time] : std::exchange(deferred_, {})) take_in(mapping, time);
}

MappedRegion MappingTracker::successor(const os::MemoryMapping& mapping,
                                       const Regions& neighbours) {
    MappedRegion region = region_of(mapping);
    const Entry* below = neighbours.find(mapping.range.start - 1);
    // madvise and mbind cut a .bss into several mappings.
    const bool follows_file =
        below != nullptr &&
        (below->value->kind == RegionKind::file ||
         (below->value->may_hold_variables && region.kind == RegionKind::anonymous));
    region.may_hold_variables =
        !mapping.shared && (region.kind == RegionKind::file || follows_file);

    uint64_t largest = 0;
    regions_.for_each_overlapping(mapping.range, [&](const Entry& old) {
        if (old.value->name != region.name || old.value->backing != region.backing) return;
        region.predates_attach |= old.value->predates_attach && old.value->readable;
        const uint64_t bytes = common_part(old.range, mapping.range).size();
        if (2 * bytes <= old.range.size() || bytes <= largest) return;
        largest = bytes;
        region.serial = old.value->serial_of(old.range);
    });
    if (largest == 0) region.serial = ++context_->last_serial;
    return region;
}

void MappingTracker::take_in(const os::MemoryMapping& mapping, Time time) {
    MappedRegion region = successor(mapping, regions_);
    region.is_one_block = renewed_by(mapping) == std::vector{mapping.range};
    // perf stamps 0 on the mappings that it found when it attached.
    region.predates_attach |= time == Time{};
    region.since = time;
    // A heap or stack that grows keeps its pages, and is reported whole each time.
    const Entry* old = regions_.first_ending_after(mapping.range.start);
    if ((region.kind == RegionKind::heap || region.kind == RegionKind::stack) && old != nullptr &&
        old->value->kind == region.kind && old->range != mapping.range &&
        mapping.range.contains(old->range)) {
        region.since = old->value->since;
    }
    space_.map(mapping);
    regions_.assign(mapping.range, std::make_shared<const MappedRegion>(std::move(region)));
}

std::vector<AddressRange> MappingTracker::renewed_by(const os::MemoryMapping& mapping) {
    std::vector<AddressRange> renewed;
    VirtualAddress from = mapping.range.start;
    regions().for_each_overlapping(mapping.range, [&](const Entry& entry) {
        const MappedRegion& old = *entry.value;
        // Else it may be a neighbour that the kernel has joined on, or a change of protection.
        const bool is_made_again =
            old.is_one_block && old.range == mapping.range && entry.range == mapping.range &&
            old.readable == mapping.readable && old.writable == mapping.writable &&
            old.executable == mapping.executable;
        if (is_made_again || old.contents != contents_of(mapping)) return;
        if (from < entry.range.start) renewed.push_back({from, entry.range.start});
        from = entry.range.end;
    });
    if (from < mapping.range.end) renewed.push_back({from, mapping.range.end});
    return renewed;
}

void MappingTracker::correct(const MapsReading& reading) {
    take_in_deferred();
    const bool was_known = std::exchange(is_known_, true);
    if (reading.mappings.empty()) return;  // it has exited, or is a kernel thread
    Regions seen;
    for (const os::MemoryMapping& mapping : reading.mappings) {
        MappedRegion region = successor(mapping, seen);
        uint64_t told_bytes = 0;
        regions_.for_each_overlapping(mapping.range, [&](const Entry& old) {
            region.since = std::max(region.since, old.value->since);
            if (old.value->contents != region.contents) return;
            region.is_one_block = old.value->is_one_block && old.range == mapping.range;
            if (old.value->executable == region.executable) {
                told_bytes += common_part(old.range, mapping.range).size();
            }
        });
        region.predates_attach |= !was_known && told_bytes < mapping.range.size();
        if (told_bytes < mapping.range.size() && region.since < reading.started) {
            if (was_known) region.since = reading.started;
            space_.map(mapping);
            if (mapping.executable) code_epoch_ = ++context_->last_serial;
        }
        seen.assign(mapping.range, std::make_shared<const MappedRegion>(std::move(region)));
    }
    regions_.for_each([&](const Entry& old) {
        const Entry* next = seen.first_ending_after(old.range.start);
        if (old.value->since >= reading.started) {
            seen.assign(old.range, old.value);  // the reading may have missed it
        } else if (next == nullptr || !next->range.overlaps(old.range)) {
            space_.unmap(old.range);
        }
    });
    regions_ = std::move(seen);
    size_when_read_ = regions_.size();
}

}  // namespace numatop
