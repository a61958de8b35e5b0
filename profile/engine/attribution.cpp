#include "profile/engine/attribution.h"

#include <absl/hash/hash.h>

#include "common/os/process_memory.h"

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

RegionIndex list_variable(TrackedProcess& process, const MappedRegion& mapped,
                          const sym::Variable& variable) {
    uint64_t& serial = process.memory->variable_serials[variable.range.start];
    if (serial == 0) serial = next_region_serial();
    return process.activity->list_region(serial, variable.range, [&] {
        return Region{.serial = serial,
                      .range = variable.range,
                      .kind = RegionKind::variable,
                      .name = variable.name,
                      .backing = mapped.backing,
                      .predates_attach = mapped.predates_attach};
    });
}

}  // namespace

ThreadIndex Attribution::charge_thread(TrackedProcess& process, const perf::Sample& sample,
                                       const SampleMeaning& meaning, NodeId cpu_node) {
    Activity& activity = process.active();
    TrackedThread& tracked = processes_.thread_of(process, sample.tid);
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

std::optional<RecoveredAccess> Attribution::access_of(TrackedProcess& process,
                                                      const perf::Sample& sample,
                                                      const SampleMeaning& meaning) {
    if (meaning.role != SampleRole::timer) {
        if (!sample.data_address || counter_of(meaning.role)) return std::nullopt;
        return RecoveredAccess{*sample.data_address, sample.ip, meaning.is_store};
    }
    if (sample.mode != perf::CpuMode::user) return std::nullopt;
    CodeReader read_code;
    if (processes_.scope().live && !process.ended_at) {
        read_code = [&](VirtualAddress from, std::span<std::byte> into) {
            return os::read_process_memory(sample.pid, from, into).value_or(0);
        };
    }
    return recovery_.recover(sample, process.memory->space.locate(sample.ip), read_code);
}

MemoryUse Attribution::place(AccessQueue::Access& access) {
    TrackedProcess& process = *access.process;
    Activity& activity = *process.activity;
    MemoryUse touch{.space = process.key.generation,
                    .position = raw(access.address),
                    .cpu_node = access.key.cpu_node};
    const MappedRegion* mapped = process.memory->regions.find(access.address);
    if (mapped == nullptr) return touch;

    const auto variable = mapped->may_hold_variables
                              ? process.memory->space.variable_at(access.address)
                              : std::nullopt;
    if (variable) {
        access.key.region = list_variable(process, *mapped, *variable);
    } else {
        access.key.region =
            activity.list_region(mapped->serial, mapped->range, [&] { return mapped->describe(); });
    }
    if (mapped->backing) {
        touch.space = absl::HashOf(mapped->backing->device, mapped->backing->inode);
        touch.position = raw(mapped->offset + (access.address - mapped->range.start));
    }
    return touch;
}

void Attribution::add(TrackedProcess& process, const perf::Sample& sample,
                      const SampleMeaning& meaning, bool whole_chain, Quality& quality) {
    AccessQueue::Access access{.process = &process,
                               .tid = sample.tid,
                               .role = meaning.role,
                               .latency = sample.latency.value_or(0),
                               .weight = meaning.weight,
                               .key = {.cpu_node = accesses_.nodes().node_of(sample.cpu),
                                       .memory_node = meaning.memory_node,
                                       .level = meaning.level}};
    access.key.thread = charge_thread(process, sample, meaning, access.key.cpu_node);
    if (meaning.role == SampleRole::clock) return;

    ProcessMemory& memory = processes_.memory_of(process);
    const std::optional<RecoveredAccess> found = access_of(process, sample, meaning);
    const VirtualAddress instruction = found ? found->instruction : sample.ip;
    access.key.stack =
        chains_.read(memory, sample, meaning.chain, instruction, whole_chain, quality);

    if (const auto counter = counter_of(meaning.role)) {
        access.key.event = *counter;
        access.key.memory_node = kNoNode;
        access.key.level = perf::MemoryLevel::unknown;
        access.latency = 0;
        return accesses_.tally(access);
    }
    // A fault's address says whose page it is, even when the kernel took it on a user's behalf.
    const bool is_fault = meaning.role == SampleRole::page_fault ||
                          (meaning.role == SampleRole::generic && meaning.memory_node != kNoNode);
    if (sample.mode == perf::CpuMode::kernel && !is_fault) access.key.mode = Mode::kernel;
    if (!found || access.key.mode == Mode::kernel) {
        return accesses_.tally_without_address(access);
    }

    access.address = found->address;
    MemoryUse touch = place(access);
    if (meaning.role == SampleRole::page_fault) {
        if (access.key.region == kNoRegion) return;
        const Region& region = process.activity->regions[raw(access.key.region)];
        if (region.backing && region.range.size() >= kMinStripBytes && !region.executable) {
            process.touched_shared_memory.insert(region.range.start);
        }
        if (faults_name_no_placer(region)) return;
        access.may_map_old_page = shared_backing(&region).has_value();
        return accesses_.add_fault(access);
    }
    touch.cpu = sample.cpu.value_or(CpuId{});
    touch.is_store = found->is_store;
    accesses_.add(access, touch);
}

}  // namespace numatop
