#include "profile/engine/attribution.h"

#include "common/base/mix.h"

namespace numatop {
namespace {

std::optional<Event> counter_of(SampleRole role) {
    switch (role) {
    case SampleRole::cycles: return Event::cycles;
    case SampleRole::instructions: return Event::instructions;
    case SampleRole::local_dram: return Event::local_dram;
    case SampleRole::remote_dram: return Event::remote_dram;
    default: return std::nullopt;
    }
}

// Another library may be loaded at the same address, so the file is part of what names it.
RegionIndex list_variable(Activity& activity, const MappedRegion& mapped,
                          const sym::Variable& variable) {
    const uint64_t serial = mix(variable.module->serial(), raw(variable.range.start));
    return activity.region_positions.find_or_add(serial, variable.range, activity.regions, [&] {
        Region region = mapped.describe(variable.range);
        region.serial = serial;
        region.kind = RegionKind::variable;
        region.name = variable.name;
        region.executable = false;
        return region;
    });
}

}  // namespace

ThreadIndex Attribution::charge_thread(TrackedProcess& process, const perf::Sample& sample,
                                       const SampleMeaning& meaning, NodeId cpu_node) {
    Activity& activity = process.active();
    TrackedThread& tracked = parts_.processes.thread_of(process, sample.tid);
    if (!tracked.index) {
        tracked.index = static_cast<ThreadIndex>(activity.threads.size());
        activity.threads.push_back({.tid = sample.tid, .comm = tracked.comm});
        if (const auto user = user_state_of(sample, architecture_)) {
            tracked.stack_pointer = user->stack_pointer;
        }
    }
    if (meaning.role == SampleRole::timer || meaning.role == SampleRole::clock) {
        Thread& thread = activity.threads[raw(*tracked.index)];
        thread.cpu.add(cpu_node, meaning.weight);
        activity.cpu.add(cpu_node, meaning.weight);
        if (tracked.last_node != kNoNode && tracked.last_node != cpu_node) ++thread.node_changes;
        tracked.last_node = cpu_node;
    }
    return *tracked.index;
}

CodeReader Attribution::code_reader_of(const TrackedProcess& process,
                                       const perf::Sample& sample) const {
    if (parts_.probe == nullptr || process.ended_at) return {};
    return
        [probe = parts_.probe, tid = sample.tid](VirtualAddress from, std::span<std::byte> into) {
            return probe->read(tid, from, into);
        };
}

RecoveredAccess Attribution::access_of(TrackedProcess& process, const perf::Sample& sample,
                                       const SampleMeaning& meaning) {
    if (meaning.role != SampleRole::timer && meaning.role != SampleRole::clock) {
        RecoveredAccess access{.instruction = sample.ip};
        if (!sample.data_address || counter_of(meaning.role)) return access;
        // Of the kernel's accesses, only its copies are a process's own.
        if (meaning.role == SampleRole::memory && sample.mode == perf::CpuMode::kernel) {
            access = recovery_.recover(sample, {}, {});
            if (!access.operand) return access;
        }
        access.operand = Operand{*sample.data_address, meaning.is_store};
        return access;
    }
    if (!decodes_) return {.instruction = sample.ip};
    if (sample.mode != perf::CpuMode::user) return recovery_.recover(sample, {}, {});
    const sym::Location code = process.mappings->space().locate(sample.ip);
    process.maps_are_urgent |= code.module == nullptr;
    return recovery_.recover(sample, code, code_reader_of(process, sample));
}

const MappingTracker::Entry* Attribution::place(Access& access) const {
    if (access.time < parts_.processes.lost_until()) {
        access.key.doubt = Doubt::records_lost;
        return nullptr;
    }
    MappingTracker& mappings = *access.process->mappings;
    Activity& activity = *access.process->activity;
    const MappingTracker::Entry* entry = mappings.find(access.address);
    if (entry == nullptr) return nullptr;
    if (entry->value->since > access.time) {  // the sample was held
        access.key.doubt = Doubt::address_reused;
        return nullptr;
    }
    const auto variable = entry->value->may_hold_variables
                              ? mappings.space().variable_at(access.address)
                              : std::nullopt;
    access.contents = entry->value->contents;
    access.key.region =
        variable ? list_variable(activity, *entry->value, *variable) : activity.list_region(*entry);
    return entry;
}

// Its page is not known, but its object may be. Compilers also index from just outside an array,
// so a pointer far into a block tells nothing.
void Attribution::place_in_array(Access& access, const perf::Sample& sample, VirtualAddress array) {
    Access at_start = access;
    at_start.address = array;
    const MappingTracker::Entry* entry = place(at_start);
    const Block* block = access.process->objects.blocks.find(array);
    if (at_start.contents != kAnonymous ||
        (block != nullptr && array - block->range.start >= kSmallestPage))
        return parts_.accesses.tally_without_address(access);
    parts_.objects.place(at_start, sample, *entry);
    at_start.is_offset = true;
    at_start.key.doubt = Doubt::no_address;
    parts_.accesses.add(at_start);
}

void Attribution::place_in_kernel(Access& access, const perf::Sample& sample,
                                  const RecoveredAccess& found) {
    Activity& activity = *access.process->activity;
    const Region& region =
        kernel_regions_.region_of(access.process->key, sample, found, parts_.probe);
    access.key.region = activity.region_positions.find_or_add(
        region.serial, region.range, activity.regions, [&] { return region; });
    NodeId& node = access.key.memory_node;
    if (node == kNoNode) node = parts_.nodes.only_node();
    if (node == kNoNode && calibration_.node_of_kernel_address)
        node = calibration_.node_of_kernel_address(access.address);
}

void Attribution::queue(const Access& sampled, Operand operand, const perf::Sample& sample,
                        const RecoveredAccess& found) {
    Access& access = parts_.accesses.add(sampled);
    access.address = operand.address;
    access.is_store = operand.is_store;
    if (access.is_in_kernel_memory()) return place_in_kernel(access, sample, found);
    const MappingTracker::Entry* entry = place(access);
    if (access.key.doubt != Doubt::none) return;
    if (access.contents == kAnonymous) parts_.objects.place(access, sample, *entry, found.array);
    parts_.maps.watch(access, entry);
    parts_.pages.find(access, sample.tid, entry != nullptr ? entry->value.get() : nullptr);
    const bool needs_a_look = access.awaits_page || access.proof != Access::Proof::none;
    if (needs_a_look && access.role == SampleRole::timer && entry != nullptr)
        young_.add(access.process->age_of(*entry->value, access.time), access.weight);
}

void Attribution::add_fault(Access& fault, const perf::Sample& sample, bool whole_chain,
                            Digest chain, Quality& quality) {
    using Kind = FirstTouches::Kind;
    TrackedProcess& process = *fault.process;
    process.first_touches.set_units(parts_.nodes.units());
    // Where a page is there, it is a hinting fault, or the write after a fork or a read.
    const bool had_page = sample.data_page_size.value_or(0) != 0;
    const auto* entry =
        had_page && !process.first_touches.was_only_read(fault.address) ? nullptr : place(fault);
    if (entry == nullptr) return parts_.pages.note_fault(process, sample, false);

    const Region& region = process.activity->regions[raw(fault.key.region)];
    if (region.backing && region.range.size() >= kMinStripBytes && !region.executable) {
        process.touched_shared_memory.insert(region.range.start);
    }
    if (!had_page)
        process.objects.blocks.note_fault(fault.address, fault.time,
                                          fault.weight * parts_.nodes.units().page_bytes);
    const bool is_shared = shared_backing(&region).has_value();
    const bool only_reads = !is_shared && sample.mode == perf::CpuMode::user &&
                            recovery_.writes(sample, process.mappings->space().locate(sample.ip),
                                             code_reader_of(process, sample)) == false;
    if (faults_name_no_placer(region) || (had_page && only_reads)) {
        return parts_.pages.note_fault(process, sample, false);
    }
    const StackId stack =
        parts_.chains.read(*process.mappings, sample, chain, sample.ip, whole_chain, quality);
    process.first_touches.add(fault.address,
                              {.time = fault.time,
                               .stack = stack,
                               .tid = sample.tid,
                               .cpu_node = fault.key.cpu_node,
                               .faults = static_cast<float>(fault.weight),
                               .kind = only_reads  ? Kind::only_reads
                                       : is_shared ? Kind::may_map_old_page
                                                   : Kind::places},
                              entry->value->since);
    const NodeId node =
        fault.key.memory_node != kNoNode ? fault.key.memory_node : parts_.nodes.only_node();
    if (node != kNoNode) process.first_touches.place(fault.address, fault.time, node, parts_.nodes);
    parts_.pages.note_fault(process, sample, node == kNoNode && !only_reads);
}

void Attribution::add(TrackedProcess& process, const perf::Sample& sample,
                      const SampleMeaning& meaning, bool whole_chain, Quality& quality) {
    Access access{.process = &process,
                  .time = sample.time,
                  .weight = meaning.weight,
                  .key = {.cpu_node = parts_.nodes.node_of(sample.cpu),
                          .memory_node = meaning.memory_node,
                          .level = meaning.level},
                  .latency = sample.latency.value_or(0),
                  .cpu = sample.cpu.value_or(CpuId{}),
                  .role = meaning.role,
                  .lacks_origin = meaning.lacks_origin};
    access.key.thread = charge_thread(process, sample, meaning, access.key.cpu_node);
    if (meaning.role == SampleRole::clock && !calibration_.skid) return;

    const RecoveredAccess found = access_of(process, sample, meaning);
    if (meaning.role == SampleRole::page_fault) {
        if (!found.operand) return;
        access.address = found.operand->address;
        return add_fault(access, sample, whole_chain, meaning.chain, quality);
    }
    if (meaning.role == SampleRole::clock) access.key.event = Event::clock;
    if (access.is_timed() && calibration_.skid) access.key.wait = found.wait;
    access.held_up = found.held_up;
    access.key.stack = parts_.chains.read(*process.mappings, sample, meaning.chain,
                                          found.instruction, whole_chain, quality);

    // A file's main event may be a counter too.
    if (const auto counter = counter_of(meaning.counts_as.value_or(meaning.role))) {
        Access count{.process = &process,
                     .weight = meaning.weight,
                     .key = {.thread = access.key.thread,
                             .stack = access.key.stack,
                             .cpu_node = access.key.cpu_node,
                             .event = *counter}};
        parts_.accesses.tally(count);
        if (!meaning.counts_as) return;
    }
    // A fault's address says whose page it is, even when the kernel took it on a user's behalf.
    const bool is_fault = meaning.role == SampleRole::generic && meaning.memory_node != kNoNode;
    if (sample.mode == perf::CpuMode::kernel) access.key.mode = Mode::kernel;
    if (found.offset && access.key.wait == Wait::waiting) {
        access.address = VirtualAddress{*found.offset};
        access.is_offset = true;
        access.key.doubt = Doubt::no_address;
        parts_.accesses.add(access);
        return;
    }
    if (!found.operand || (access.key.mode == Mode::kernel && !is_fault && !found.held_up)) {
        if (found.array != VirtualAddress{}) return place_in_array(access, sample, found.array);
        return parts_.accesses.tally_without_address(access);
    }
    if (access.is_timed() && found.other_side) {
        Access first_side = access;
        first_side.pairs_with_next = true;
        queue(first_side, *found.other_side, sample, found);
    }
    queue(access, *found.operand, sample, found);
}

}  // namespace numatop
