#pragma once

#include <concepts>
#include <type_traits>

#include "profile/snapshot/snapshot.h"

// The number of each field of a Snapshot in a recording. A new field takes the next free number of
// its struct, and a number is never used for anything else. Enumerators are stored by value, so new
// ones go last. Old readers skip new fields, and in old files new fields keep their defaults.
namespace numatop::recording {

template <typename T, typename Struct>
concept Is = std::same_as<std::remove_const_t<T>, Struct>;

// A field that earlier versions wrote. A reader gives its value to `migrate(it, value)`, one item
// at a time if it was a list.
template <typename T>
void former_field(auto& it, auto& field, uint32_t number, auto migrate) {
    if constexpr (requires { field.reads_former_fields; }) {
        field.former(number, T{}, [&](const T& value) { migrate(it, value); });
    }
}

// Each of these calls `field(number, member)` for every member.

void for_each_field(Is<Snapshot> auto& it, auto& field) {
    field(1, it.start);
    field(2, it.duration);
    field(3, it.unix_start);
    field(4, it.measurement);
    field(5, it.quality);
    field(6, it.machine);
    field(7, it.code);
    field(8, it.processes);
    field(9, it.cgroups);
    field(10, it.stall_reasons);
    // 11 held the findings.
    field(12, it.late_names);
}

void for_each_field(Is<sym::LateName> auto& it, auto& field) {
    field(1, it.module_path);
    field(2, it.offset);
    field(3, it.name);
}

void for_each_field(Is<Measurement> auto& it, auto& field) {
    field(1, it.source);
    field(2, it.basis);
    field(3, it.rate_hz);
    field(4, it.cpu_hz);
    field(5, it.has_cpu_time);
    field(6, it.has_latency);
    field(7, it.has_first_touch);
    field(8, it.counters);
    former_field<std::string>(it, field, 9, [](auto& self, const std::string& sentence) {
        self.notices.push_back({NoticeKind::other, {sentence}});
    });
    field(10, it.notices);
    field(11, it.has_wait);
}

void for_each_field(Is<Notice> auto& it, auto& field) {
    field(1, it.kind);
    field(2, it.values);
}

void for_each_field(Is<Quality> auto& it, auto& field) {
    field(1, it.samples);
    field(2, it.lost);
    field(3, it.throttled);
    field(4, it.whole_stacks);
    field(5, it.cut_stacks);
}

void for_each_field(Is<Machine> auto& it, auto& field) {
    field(1, it.topology);
    field(2, it.nodes);
    field(3, it.settings);
    field(4, it.counters);
    field(5, it.traffic);
    field(6, it.cache_use);
    field(7, it.gpus);
    field(8, it.devices);
    field(9, it.host_name);
    field(10, it.kernel_release);
    field(11, it.latencies);
}

void for_each_field(Is<NodeLatency> auto& it, auto& field) {
    field(1, it.from);
    field(2, it.to);
    field(3, it.ns);
    field(4, it.origin);
}

void for_each_field(Is<os::Topology> auto& it, auto& field) {
    field(1, it.nodes);
    field(2, it.last_level_cache_bytes);
    field(3, it.cache_domains);
    field(4, it.virtualized);
    field(5, it.units);
}

void for_each_field(Is<os::MemoryUnits> auto& it, auto& field) {
    field(1, it.line_bytes);
    field(2, it.page_bytes);
    field(3, it.huge_page_bytes);
}

void for_each_field(Is<os::Node> auto& it, auto& field) {
    field(1, it.id);
    field(2, it.cpus);
    field(3, it.memory_bytes);
    field(4, it.distances);
    field(5, it.socket);
}

void for_each_field(Is<NodeState> auto& it, auto& field) {
    field(1, it.id);
    field(2, it.busy_seconds);
    field(3, it.memory);
    field(4, it.counters);
    field(5, it.cpu_busy_seconds);
    field(6, it.huge_page_pools);
    field(7, it.speed);
}

void for_each_field(Is<os::NodeMemory> auto& it, auto& field) {
    field(1, it.total);
    field(2, it.free);
    field(3, it.active);
    field(4, it.inactive);
    field(5, it.dirty);
    field(6, it.writeback);
    field(7, it.mapped);
    field(8, it.file_pages);
    field(9, it.shmem);
    field(10, it.evictable);
}

void for_each_field(Is<os::HugePagePool> auto& it, auto& field) {
    field(1, it.page_bytes);
    field(2, it.free_bytes);
}

void for_each_field(Is<os::NodeSpeed> auto& it, auto& field) {
    field(1, it.read_latency_ns);
    field(2, it.read_megabytes_per_second);
    field(3, it.tier);
}

void for_each_field(Is<os::NodeCounters> auto& it, auto& field) {
    field(1, it.allocated_as_asked);
    field(2, it.spilled_in);
    field(3, it.spilled_out);
}

void for_each_field(Is<os::MemorySettings> auto& it, auto& field) {
    field(1, it.numa_balancing);
    field(2, it.zone_reclaim_mode);
}

void for_each_field(Is<os::SystemCounters> auto& it, auto& field) {
    field(1, it.hint_faults);
    field(2, it.hint_faults_local);
    field(3, it.pages_migrated);
    field(4, it.direct_reclaimed_pages);
    field(5, it.background_reclaimed_pages);
    field(6, it.swapped_out_pages);
    field(7, it.zone_reclaim_failures);
    field(8, it.allocation_stalls);
}

void for_each_field(Is<Traffic> auto& it, auto& field) {
    field(1, it.kind);
    field(2, it.link);
    field(3, it.nodes);
    field(4, it.bytes);
}

void for_each_field(Is<CacheUse> auto& it, auto& field) {
    field(1, it.process);
    field(2, it.thread);
    field(3, it.occupancy_bytes);
    field(4, it.total_bytes);
    field(5, it.local_bytes);
    field(6, it.problem);
}

void for_each_field(Is<os::PciDevice> auto& it, auto& field) {
    field(1, it.kind);
    field(2, it.address);
    field(3, it.name);
    field(4, it.node);
}

void for_each_field(Is<Code> auto& it, auto& field) {
    field(1, it.modules);
    field(2, it.functions);
    field(3, it.frames);
    field(4, it.stacks);
    field(5, it.stack_frames);
    field(6, it.listings);
    field(7, it.types);
    field(8, it.fields);
}

void for_each_field(Is<sym::TypeLayout> auto& it, auto& field) {
    field(1, it.name);
    field(2, it.size);
    field(3, it.members);
}

void for_each_field(Is<sym::TypeLayout::Member> auto& it, auto& field) {
    field(1, it.name);
    field(2, it.type);
    field(3, it.offset);
    field(4, it.size);
}

void for_each_field(Is<DataField> auto& it, auto& field) {
    field(1, it.type);
    field(2, it.path);
    field(3, it.offset);
    field(4, it.size);
}

void for_each_field(Is<CodeModule> auto& it, auto& field) {
    field(1, it.path);
    field(2, it.build_id);
}

void for_each_field(Is<Function> auto& it, auto& field) {
    field(1, it.name);
    field(2, it.module);
    field(3, it.named);
}

void for_each_field(Is<Frame> auto& it, auto& field) {
    field(1, it.function);
    field(2, it.offset);
    field(3, it.source);
    field(4, it.field);
}

void for_each_field(Is<sym::SourceFrame> auto& it, auto& field) {
    field(1, it.function);
    field(2, it.file);
    field(3, it.line);
}

void for_each_field(Is<Stack> auto& it, auto& field) {
    field(1, it.first);
    field(2, it.count);
    field(3, it.end);
}

void for_each_field(Is<Listing> auto& it, auto& field) {
    field(1, it.function);
    field(2, it.lines);
    field(3, it.problem);
}

void for_each_field(Is<sym::ListingLine> auto& it, auto& field) {
    field(1, it.kind);
    field(2, it.offset);
    field(3, it.address);
    field(4, it.size);
    field(5, it.text);
}

void for_each_field(Is<Process> auto& it, auto& field) {
    field(1, it.key);
    field(2, it.comm);
    field(3, it.executable);
    field(4, it.exited);
    field(5, it.thread_count);
    field(6, it.cgroup);
    field(7, it.allowed_cpus);
    field(8, it.allowed_nodes);
    field(9, it.cpu);
    field(10, it.counts);
    field(11, it.threads);
    field(12, it.regions);
    field(13, it.tallies);
    field(14, it.shared_lines);
    field(15, it.residency);
    field(16, it.policy);
    field(17, it.gpus);
    field(18, it.code_objects);
    field(19, it.sampled_agent);
    field(20, it.live_thread);
    field(21, it.runnable_threads);
    field(22, it.grouped);
    field(30, it.objects);
}

void for_each_field(Is<ProcessKey> auto& it, auto& field) {
    field(1, it.pid);
    field(2, it.generation);
}

void for_each_field(Is<CpuTime> auto& it, auto& field) {
    field(1, it.nodes);
}

void for_each_field(Is<NodeSeconds> auto& it, auto& field) {
    field(1, it.node);
    field(2, it.seconds);
}

void for_each_field(Is<Counts> auto& it, auto& field) {
    field(1, it.samples);
    field(2, it.local);
    field(3, it.remote);
    field(4, it.cached);
    field(5, it.kernel);
    field(6, it.unknown);
    field(7, it.weight);
    field(8, it.local_weight);
    field(9, it.remote_weight);
    field(10, it.same_socket_weight);
    field(11, it.other_socket_weight);
    field(12, it.cpuless_weight);
    field(13, it.weight_squares);
    field(14, it.latency_samples);
    field(15, it.latency_cycles);
    field(16, it.cycles);
    field(17, it.instructions);
    field(18, it.local_dram);
    field(19, it.remote_dram);
    field(20, it.timed_seconds);
    field(21, it.timed_squares);
    field(22, it.wait_seconds);
    field(23, it.remote_wait_seconds);
    field(24, it.doubtful_seconds);
    field(25, it.remote_doubtful_seconds);
}

void for_each_field(Is<Thread> auto& it, auto& field) {
    field(1, it.tid);
    field(2, it.comm);
    field(3, it.cpu);
    field(4, it.node_changes);
}

void for_each_field(Is<Region> auto& it, auto& field) {
    field(1, it.serial);
    field(2, it.range);
    field(3, it.kind);
    field(4, it.name);
    field(5, it.backing);
    field(6, it.executable);
    field(7, it.predates_attach);
    field(8, it.policy);
    field(9, it.page_bytes);
    field(10, it.residency);
    field(11, it.strip);
    field(12, it.first_touches);
    field(13, it.offset);
    field(14, it.evictable_path);
    field(20, it.object);
}

void for_each_field(Is<ObjectFacts> auto& it, auto& field) {
    field(1, it.named_by);
    field(2, it.origin);
    field(3, it.site);
    field(4, it.may_be_reused);
    field(5, it.blocks);
    field(6, it.bytes);
}

void for_each_field(Is<AddressRange> auto& it, auto& field) {
    field(1, it.start);
    field(2, it.end);
}

void for_each_field(Is<Backing> auto& it, auto& field) {
    field(1, it.device);
    field(2, it.inode);
}

void for_each_field(Is<Residency> auto& it, auto& field) {
    field(1, it.nodes);
    field(2, it.probed_pages);
}

void for_each_field(Is<NodeBytes> auto& it, auto& field) {
    field(1, it.node);
    field(2, it.bytes);
}

void for_each_field(Is<SliceUse> auto& it, auto& field) {
    field(1, it.slice);
    field(2, it.node);
    field(3, it.probed_pages);
    field(4, it.samples);
}

void for_each_field(Is<FirstTouch> auto& it, auto& field) {
    field(1, it.stack);
    field(2, it.tid);
    field(3, it.cpu_node);
    field(4, it.memory_node);
    field(5, it.pages);
    field(6, it.samples);
    field(7, it.bytes);
    field(8, it.slices);
}

void for_each_field(Is<Tally> auto& it, auto& field) {
    field(1, it.key);
    field(2, it.sums);
}

void for_each_field(Is<TallyKey> auto& it, auto& field) {
    field(1, it.thread);
    field(2, it.region);
    field(3, it.stack);
    field(4, it.cpu_node);
    field(5, it.memory_node);
    field(6, it.event);
    // Version 1 had the kernel as an outcome, between cached and unknown.
    former_field<uint8_t>(it, field, 7, [](auto& self, uint8_t outcome) {
        self.outcome = std::min(Outcome{outcome}, Outcome::unknown);
        if (outcome == raw(Outcome::unknown)) self.mode = Mode::kernel;
        if (self.outcome == Outcome::unknown) self.doubt = Doubt::other;
    });
    field(8, it.level);
    field(9, it.latency_bucket);
    field(10, it.stall);
    field(11, it.outcome);
    field(12, it.mode);
    field(13, it.doubt);
    field(14, it.wait);
    field(15, it.object);
}

void for_each_field(Is<TallySums> auto& it, auto& field) {
    field(1, it.samples);
    field(2, it.weight);
    field(3, it.weight_squares);
    field(4, it.latency_cycles);
    field(5, it.slices);
}

void for_each_field(Is<SharedLine> auto& it, auto& field) {
    field(1, it.address);
    field(2, it.region);
    field(3, it.writers);
}

void for_each_field(Is<SharedLine::Writer> auto& it, auto& field) {
    field(1, it.tid);
    field(2, it.node);
    field(3, it.stack);
    field(4, it.samples);
    field(5, it.weight);
    field(6, it.offsets);
    field(7, it.only_reads);
}

void for_each_field(Is<os::CpusetLevel> auto& it, auto& field) {
    field(1, it.file);
    field(2, it.nodes);
}

void for_each_field(Is<os::Cgroup> auto& it, auto& field) {
    field(1, it.path);
    field(2, it.name);
    field(3, it.cpus);
    field(4, it.memory_nodes);
    former_field<std::string>(it, field, 5, [](auto& self, const std::string& directory) {
        self.cpuset_levels.push_back({directory + "/cpuset.mems", self.memory_nodes});
    });
    field(6, it.cpuset_levels);
}

void for_each_field(Is<gpu::Agent> auto& it, auto& field) {
    field(1, it.id);
    field(2, it.target);
    field(3, it.name);
    field(4, it.pci_address);
    field(5, it.partition);
    field(6, it.partition_count);
    field(7, it.compute_units);
    field(8, it.numa_node);
    field(9, it.xgmi_peers);
    field(10, it.suspended);
    field(11, it.vram_bytes);
    field(12, it.vram_used_bytes);
    field(13, it.busy_share);
}

void for_each_field(Is<gpu::AgentUse> auto& it, auto& field) {
    field(1, it.agent);
    field(2, it.vram_bytes);
    field(3, it.queues);
    field(4, it.evicted_ms);
    field(5, it.page_faults);
    field(6, it.pages_in);
    field(7, it.pages_out);
}

void for_each_field(Is<gpu::LoadedCodeObject> auto& it, auto& field) {
    field(1, it.uri);
    field(2, it.target);
    field(3, it.load_address);
    field(4, it.kernels);
    field(5, it.problem);
}

void for_each_field(Is<gpu::KernelSummary> auto& it, auto& field) {
    field(1, it.name);
    field(2, it.vgprs);
    field(3, it.agprs);
    field(4, it.sgprs);
    field(5, it.spills);
    field(6, it.lds_bytes);
    field(7, it.scratch_bytes);
    field(8, it.wavefront_size);
    field(9, it.occupancy);
    field(10, it.limited_by);
}

}  // namespace numatop::recording
