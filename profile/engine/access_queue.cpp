#include "profile/engine/access_queue.h"

#include "common/base/mix.h"
#include "profile/engine/maps_reader.h"
#include "profile/engine/object_finder.h"
#include "profile/engine/reweigh.h"
#include "profile/snapshot/latency.h"
#include "profile/timer/wait.h"

namespace numatop {
namespace {

TallySums sums_of(const Access& access) {
    return {1, access.weight, access.weight * access.weight, access.latency,
            access.slice ? uint64_t{1} << *access.slice : 0};
}

void add_to_strip(const Access& access) {
    if (access.key.region == kNoRegion || access.key.cpu_node == kNoNode) return;
    Activity& activity = *access.process->activity;
    if (access.key.object != kNoObject && access.slice) {
        Region& object = activity.objects[raw(access.key.object)];
        if (object.range.size() > 0)
            ++use_in(object.strip, *access.slice, access.key.cpu_node).samples;
    }
    const AddressRange range = activity.regions[raw(access.key.region)].range;
    if (range.size() < kMinStripBytes || !range.contains(access.address)) return;
    ++activity
          .slice_samples[{access.key.region, access.key.cpu_node}][slice_of(range, access.address)];
}

// For an access of which only the start of its array is known. Its block may have been found since.
void settle_array(Access& access) {
    const TrackedObjects& objects = access.process->objects;
    const Block* block = objects.blocks.find(access.address);
    const bool is_managed = objects.managed_heap.contains(access.address);
    const bool starts_block =
        block != nullptr && access.address - block->range.start < kSmallestPage;
    if (access.key.object == kNoObject && (is_managed || starts_block)) settle_object(access);
    access.slice.reset();
    if (is_managed) return;
    const ObjectIndex object = access.key.object;
    if (object != kNoObject && access.process->activity->objects[raw(object)].range.size() > 0)
        return;
    access.key.region = kNoRegion;
    access.key.object = kNoObject;
}

void add_to_shared_line(const Access& access, const os::MemoryUnits& units) {
    const TallyKey& key = access.key;
    const VirtualAddress line = access.address - raw(access.address) % units.line_bytes;
    Activity::LineWrites& writes =
        access.process->activity
            ->shared_line_writes[{line, key.region, key.thread, key.cpu_node, key.stack}];
    writes.has_stores |= access.is_store;
    writes.sums += sums_of(access);
    writes.offsets |= uint64_t{1} << (access.address - line) / units.bytes_per_line_bit();
}

// Memory that several processes map is the same in all of them.
MemoryUse use_of(const Access& access) {
    MemoryUse use{.space = access.process->key.generation,
                  .position = raw(access.address),
                  .cpu = access.cpu,
                  .cpu_node = access.key.cpu_node,
                  .is_store = access.is_store};
    if (access.is_in_kernel_memory()) use.space = UINT64_MAX;
    if (access.is_offset) use.space |= uint64_t{1} << 32;
    if (access.key.region == kNoRegion || access.contents == kAnonymous ||
        access.is_in_kernel_memory())
        return use;
    const Region& region = access.process->activity->regions[raw(access.key.region)];
    if (region.backing) {
        use.space = mix(region.backing->device, region.backing->inode);
        use.position = raw(region.offset + (access.address - region.range.start));
    }
    return use;
}

}  // namespace

std::optional<bool> AccessQueue::page_agrees(const TallyKey& key) const {
    const Outcome by_page = nodes_.outcome(key.cpu_node, key.memory_node);
    if (by_page == Outcome::unknown) return std::nullopt;
    if (key.level == perf::MemoryLevel::local_dram) return by_page != Outcome::remote_other_socket;
    if (key.level != perf::MemoryLevel::remote_dram) return std::nullopt;
    // To the hardware, a CPU whose node has no memory has only remote memory.
    return key.memory_node != key.cpu_node;
}

void AccessQueue::check_origin(const Access& access) {
    const TallyKey& key = access.key;
    const std::optional<bool> agrees = page_agrees(key);
    if (!agrees || nodes_.only_node() != kNoNode) return;
    const Outcome by_page = nodes_.outcome(key.cpu_node, key.memory_node);
    origins_.add(*agrees, access.has_own_node && by_page == Outcome::remote_other_socket);
}

// The hardware knows where the data came from at that instant, but only to the socket. The page's
// node adds the finer distance where the two agree; where they do not, the page has since moved.
void AccessQueue::judge_by_hardware(Access& access) const {
    using Level = perf::MemoryLevel;
    TallyKey& key = access.key;
    const Outcome by_page = nodes_.outcome(key.cpu_node, key.memory_node);
    const auto settle_on = [&](Outcome outcome, bool agrees) {
        key.outcome = agrees ? by_page : outcome;
        if (!agrees) key.memory_node = kNoNode;
    };
    switch (key.level) {
    case Level::l1:
    case Level::l2:
    case Level::l3:
    case Level::nearby_cache: key.outcome = Outcome::cached; break;
    case Level::local_dram: settle_on(Outcome::local, page_agrees(key) == true); break;
    case Level::remote_dram:
        settle_on(Outcome::remote_other_socket, page_agrees(key) == true);
        break;
    case Level::remote_cache:
        key.outcome = is_remote(by_page) ? by_page : Outcome::remote_other_socket;
        break;
    case Level::local_far_memory:
    case Level::remote_far_memory:
        // Such memory may be part of an ordinary node. A physical address is of that instant too.
        settle_on(Outcome::remote_cpuless,
                  is_remote(by_page) || (by_page == Outcome::local &&
                                         (access.has_own_node || access.is_in_kernel_memory())));
        break;
    case Level::fill_buffer:  // it hides the true source
    case Level::io:
    case Level::unknown: key.outcome = Outcome::unknown; break;
    }
}

void AccessQueue::tally(Access& access) {
    access.key.latency_bucket = latency_bucket(access.latency);
    Activity& activity = *access.process->activity;
    adder_.add(activity.tallies, activity.tally_index, access.key, sums_of(access));
}

void AccessQueue::judge(Access& access, bool is_cached) const {
    TallyKey& key = access.key;
    if (access.role == SampleRole::memory && !access.lacks_origin) {
        judge_by_hardware(access);
        key.doubt = Doubt::no_level;
    } else {
        key.outcome = is_cached ? Outcome::cached : nodes_.outcome(key.cpu_node, key.memory_node);
        if (key.doubt == Doubt::none) key.doubt = Doubt::no_node;
    }
    if (key.outcome != Outcome::unknown) key.doubt = Doubt::none;
}

void AccessQueue::tally_without_address(Access& access) {
    access.key.doubt = Doubt::no_address;
    if (access.key.mode != Mode::kernel) judge(access, false);
    tally(access);
}

void AccessQueue::conclude(Access& access, const MemoryUse& use) {
    if (access.is_offset && access.key.region != kNoRegion) {
        settle_array(access);
        return tally(access);
    }
    if (access.is_offset) {
        // Offsets that recur may be those of many arrays, so they do not show that data is cached.
        if (use.served != MemoryUse::Served::memory) access.key.wait = Wait::doubtful;
        return tally(access);
    }
    judge(access, use.served == MemoryUse::Served::cache);
    Wait& wait = access.key.wait;
    if (wait != Wait::unknown) wait = judge_wait(wait, access.held_up, use.served);
    settle_object(access);
    tally(access);
    if (access.role == SampleRole::clock || access.is_in_kernel_memory()) return;
    add_to_strip(access);
    if (use.served == MemoryUse::Served::contended ||
        (use.served == MemoryUse::Served::bouncing && use.is_store))
        add_to_shared_line(access, nodes_.units());
}

void AccessQueue::settle() {
    uses_.clear();
    bool has_doubts = false;
    while (uses_.size() < accesses_.size()) {
        Access& access = accesses_[uses_.size()];
        if (access.awaits_page) break;
        drop_unproven_region(access);
        has_doubts |= access.key.doubt != Doubt::none && !access.is_offset;
        uses_.push_back(use_of(access));
        needs_cache_model_ |= access.is_timed() || access.is_store || access.lacks_origin;
        check_origin(access);
    }
    if (!uses_.empty() && accesses_[uses_.size() - 1].pairs_with_next) uses_.pop_back();
    if (has_doubts) reweigh_for_missed_pages(accesses_, uses_.size());
    if (needs_cache_model_) working_sets_.classify(uses_);
    bool is_passed_over = false;  // the faster side of a copy
    for (size_t at = 0; at < uses_.size(); ++at) {
        Access& access = accesses_[at];
        if (access.pairs_with_next)
            is_passed_over = !first_side_is_slower(uses_[at], uses_[at + 1]);
        if (!is_passed_over) conclude(access, uses_[at]);
        is_passed_over = access.pairs_with_next && !is_passed_over;
        auto& unconfirmed = access.process->activity->unconfirmed;
        if (!unconfirmed.empty() && unconfirmed.front() == &access) unconfirmed.pop_front();
    }
    accesses_.pop_front(uses_.size());
    adder_.flush();
}

}  // namespace numatop
