#include "profile/snapshot/merge_sum.h"

#include <algorithm>
#include <utility>

#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/objects.h"
#include "profile/snapshot/withheld_figures.h"

namespace numatop {
namespace {

constexpr size_t kMostNotices = 32, kMostLateNames = 1 << 18;

// The position of the row for `key`, which is appended if there is none.
template <typename Index, typename Row>
uint32_t position_of(Index& index, const typename Index::key_type& key, std::vector<Row>& rows) {
    const auto [it, is_new] = index.try_emplace(key, static_cast<uint32_t>(rows.size()));
    if (is_new) rows.emplace_back();
    return it->second;
}

template <typename T>
void keep_latest(std::optional<T>& state, std::optional<T>& later) {
    if (later) state = std::move(later);
}

template <typename Container>
void keep_latest(Container& state, Container& later) {
    if (!later.empty()) state = std::move(later);
}

template <typename T>
void add_flow(std::optional<T>& sum, const std::optional<T>& earlier) {
    if (earlier) sum = sum.value_or(0) + *earlier;
}

void average_over_time(std::optional<double>& later, std::optional<double> earlier,
                       double later_share) {
    if (earlier) later = later.value_or(*earlier) * later_share + *earlier * (1 - later_share);
}

// Where the same thing was said again with other figures, the latest stands for all.
void add_other_notices(std::vector<Notice>& notices, const std::vector<Notice>& earlier) {
    for (const Notice& old : earlier) {
        const auto repeats = [&](const Notice& later) { return later.repeats(old); };
        if (notices.size() < kMostNotices && std::ranges::none_of(notices, repeats)) {
            notices.push_back(old);
        }
    }
}

void add_cpu_time(CpuTime& sum, const CpuTime& later) {
    for (const NodeSeconds& entry : later.nodes) sum.add(entry.node, entry.seconds);
}

void add_traffic(std::vector<Traffic>& sums, const Traffic& traffic) {
    const auto same = std::ranges::find_if(sums, [&](const Traffic& sum) {
        return sum.kind == traffic.kind && sum.link == traffic.link && sum.nodes == traffic.nodes;
    });
    if (same == sums.end()) return sums.push_back(traffic);
    same->bytes += traffic.bytes;
}

// `machine` has the latest states, and takes in the earlier flows.
void add_earlier_machine(Machine& machine, Machine earlier, double later_share) {
    if (machine.topology.nodes.empty() && !earlier.topology.nodes.empty()) {
        machine = std::move(earlier);
        return;
    }
    for (NodeState& node : machine.nodes) {
        const auto before = std::ranges::find(earlier.nodes, node.id, &NodeState::id);
        if (before == earlier.nodes.end()) continue;
        add_flow(node.busy_seconds, before->busy_seconds);
        if (node.cpu_busy_seconds.size() == before->cpu_busy_seconds.size()) {
            std::ranges::transform(node.cpu_busy_seconds, before->cpu_busy_seconds,
                                   node.cpu_busy_seconds.begin(), std::plus{});
        } else {
            node.cpu_busy_seconds.clear();
        }
        node.counters = node.counters + before->counters;
    }
    machine.counters = machine.counters + earlier.counters;
    for (const Traffic& traffic : machine.traffic) add_traffic(earlier.traffic, traffic);
    machine.traffic = std::move(earlier.traffic);
    for (gpu::Agent& agent : machine.gpus) {
        const auto before = std::ranges::find(earlier.gpus, agent.id, &gpu::Agent::id);
        if (before == earlier.gpus.end()) continue;
        average_over_time(agent.busy_share, before->busy_share, later_share);
    }
    // It covers only the time for which one target was looked at, so it has no sum.
    machine.cache_use.reset();
}

void add_quality(Quality& sum, const Quality& later) {
    for (const auto field : {&Quality::samples, &Quality::lost, &Quality::throttled,
                             &Quality::whole_stacks, &Quality::cut_stacks}) {
        sum.*field += later.*field;
    }
}

void keep_latest_state(Process& process, Process& later) {
    process.key = later.key;
    process.exited = later.exited;
    keep_latest(process.comm, later.comm);
    keep_latest(process.executable, later.executable);
    keep_latest(process.thread_count, later.thread_count);
    keep_latest(process.cgroup, later.cgroup);
    keep_latest(process.allowed_cpus, later.allowed_cpus);
    keep_latest(process.allowed_nodes, later.allowed_nodes);
    keep_latest(process.live_thread, later.live_thread);
    process.runnable_threads = std::max(process.runnable_threads, later.runnable_threads);
    keep_latest(process.residency, later.residency);
    keep_latest(process.policy, later.policy);
    keep_latest(process.gpus, later.gpus);
    keep_latest(process.code_objects, later.code_objects);
    keep_latest(process.sampled_agent, later.sampled_agent);
}

// Says whether there were any.
bool forget_access_weights(Snapshot& snapshot) {
    bool any = false;
    for (Process& process : snapshot.processes) {
        for (Tally& tally : process.tallies) {
            if (tally.key.event != Event::access) continue;
            any = true;
            tally.sums.weight = tally.sums.weight_squares = 0;
        }
        for (SharedLine& line : process.shared_lines) {
            for (SharedLine::Writer& writer : line.writers) writer.weight = 0;
        }
    }
    return any;
}

}  // namespace

void SnapshotSum::add(Snapshot interval) {
    if (sum_.duration == Time{}) {
        sum_.start = interval.start;
        sum_.unix_start = interval.unix_start;
    }
    sum_.duration += std::min(interval.duration, Time::max() - sum_.duration);
    if (std::exchange(empty_, false)) {
        sum_.measurement = std::move(interval.measurement);
        sum_.machine = std::move(interval.machine);
    } else {
        const double share =
            sum_.duration > Time{} ? seconds(interval.duration) / seconds(sum_.duration) : 1;
        add_measurement(std::move(interval.measurement), share);
        std::swap(sum_.machine, interval.machine);
        add_earlier_machine(sum_.machine, std::move(interval.machine), share);
    }
    add_quality(sum_.quality, interval.quality);
    // The sum may itself be added to that of earlier intervals.
    if (sum_.late_names.size() < kMostLateNames)
        std::ranges::move(interval.late_names, std::back_inserter(sum_.late_names));

    cgroup_of_.assign(interval.cgroups.size(), UINT32_MAX);
    for (const Process& process : interval.processes) {
        if (!process.cgroup || cgroup_of_[*process.cgroup] != UINT32_MAX) continue;
        os::Cgroup& cgroup = interval.cgroups[*process.cgroup];
        const uint32_t position = position_of(cgroups_, cgroup.path, sum_.cgroups);
        sum_.cgroups[position] = std::move(cgroup);
        cgroup_of_[*process.cgroup] = position;
    }
    stall_of_ = {0};
    for (const std::string& reason : interval.stall_reasons) {
        const uint32_t position = position_of(stall_reasons_, reason, sum_.stall_reasons);
        sum_.stall_reasons[position] = reason;
        stall_of_.push_back(position + 1);
    }
    code_.read_from(interval.code);
    for (Process& process : interval.processes) add_process(std::move(process));
    code_.import_listings();
}

void SnapshotSum::add_measurement(Measurement later, double later_share) {
    Measurement& earlier = sum_.measurement;
    if (later.source == Source::none) {  // it has no samples, and so no say in their basis
        later.source = earlier.source;
        later.basis = earlier.basis;
    }
    if (earlier.basis == later.basis) {
        average_over_time(later.rate_hz, earlier.rate_hz, later_share);
    } else if (forget_access_weights(sum_)) {
        later.notices.push_back(
            notice(NoticeKind::source_changed, name_of(earlier.source), name_of(later.source)));
    }
    average_over_time(later.cpu_hz, earlier.cpu_hz, later_share);
    later.has_cpu_time |= earlier.has_cpu_time;
    later.has_latency |= earlier.has_latency;
    later.has_wait |= earlier.has_wait;
    later.has_first_touch |= earlier.has_first_touch;
    for (const Event counter : earlier.counters) {
        if (!later.counts(counter)) later.counters.push_back(counter);
    }
    add_other_notices(later.notices, earlier.notices);
    withhold_doubted_counters(later);
    earlier = std::move(later);
}

void SnapshotSum::add_process(Process later) {
    const uint32_t position =
        position_of(processes_, {later.key.pid, later.key.generation}, sum_.processes);
    positions_.resize(sum_.processes.size());
    Process& process = sum_.processes[position];
    Positions& positions = positions_[position];
    if (later.cgroup) later.cgroup = cgroup_of_[*later.cgroup];
    keep_latest_state(process, later);
    add_cpu_time(process.cpu, later.cpu);
    rows_.threads -= process.threads.size();
    rows_.regions -= process.regions.size() + process.objects.size();
    rows_.tallies -= process.tallies.size();

    std::vector<ThreadIndex> thread_of;
    thread_of.reserve(later.threads.size());
    for (Thread& thread : later.threads) {
        const uint32_t index = position_of(positions.threads, thread.tid, process.threads);
        Thread& sum = process.threads[index];
        sum.tid = thread.tid;
        keep_latest(sum.comm, thread.comm);
        add_cpu_time(sum.cpu, thread.cpu);
        sum.node_changes += thread.node_changes;
        thread_of.push_back(ThreadIndex{index});
    }
    std::vector<RegionIndex> region_of;
    region_of.reserve(later.regions.size());
    for (Region& region : later.regions) {
        region_of.push_back(add_region(process, positions, std::move(region)));
    }
    std::vector<ObjectIndex> object_of;
    object_of.reserve(later.objects.size());
    for (Region& object : later.objects)
        object_of.push_back(add_object(process, positions, std::move(object)));
    const auto translate = [&](RegionIndex& region) {
        if (region != kNoRegion) region = region_of[raw(region)];
    };
    for (Tally& tally : later.tallies) {
        TallyKey& key = tally.key;
        key.thread = thread_of[raw(key.thread)];
        translate(key.region);
        if (key.object != kNoObject) key.object = object_of[raw(key.object)];
        key.stack = code_.import_stack(key.stack);
        key.stall = stall_of_[key.stall];
        adder_.add(process.tallies, positions.tallies, key, tally.sums);
    }
    adder_.flush();
    for (SharedLine& line : later.shared_lines) {
        translate(line.region);
        add_line(process, positions, line);
    }
    rows_.threads += process.threads.size();
    rows_.regions += process.regions.size() + process.objects.size();
    rows_.tallies += process.tallies.size();
}

RegionIndex SnapshotSum::add_region(Process& process, Positions& positions, Region later) {
    const RegionIndex index = positions.regions.find_or_add(
        later.serial, later.range, process.regions,
        [&] { return Region{.range = later.range, .name = later.name, .backing = later.backing}; });
    Region& region = process.regions[raw(index)];
    for (FirstTouch& touch : later.first_touches) touch.stack = code_.import_stack(touch.stack);
    rows_.touches -= region.first_touches.size();
    // Slices of another range cover other addresses.
    if (const AddressRange before = std::exchange(positions.strip_ranges[index], later.range);
        before != later.range) {
        region.strip.clear();
        if (before.size() > 0) positions.resized.insert(index);
    }
    add_strip(region.strip, later.strip);
    region.serial = later.serial;
    region.kind = later.kind;
    region.offset = later.offset;
    region.executable = later.executable;
    region.predates_attach = later.predates_attach;
    keep_latest(region.name, later.name);
    keep_latest(region.backing, later.backing);
    keep_latest(region.policy, later.policy);
    keep_latest(region.page_bytes, later.page_bytes);
    keep_latest(region.evictable_path, later.evictable_path);
    keep_latest(region.residency, later.residency);
    keep_latest(region.first_touches, later.first_touches);
    rows_.touches += region.first_touches.size();
    return index;
}

ObjectIndex SnapshotSum::add_object(Process& process, Positions& positions, Region later) {
    const uint32_t position = position_of(positions.objects, later.serial, process.objects);
    Region& object = process.objects[position];
    for (FirstTouch& touch : later.first_touches) touch.stack = code_.import_stack(touch.stack);
    if (auto& origin = later.object->origin) origin = code_.import_stack(*origin);
    rows_.touches -= object.first_touches.size();
    add_later_sight(object, std::move(later));
    rows_.touches += object.first_touches.size();
    return ObjectIndex{position};
}

void SnapshotSum::add_line(Process& process, Positions& positions, const SharedLine& later) {
    const uint32_t position =
        position_of(positions.lines, {later.address, later.region}, process.shared_lines);
    SharedLine& line = process.shared_lines[position];
    line.address = later.address;
    line.region = later.region;
    rows_.touches -= line.writers.size();
    for (SharedLine::Writer writer : later.writers) {
        writer.stack = code_.import_stack(writer.stack);
        const uint32_t index = position_of(
            positions.writers, {position, writer.tid, writer.node, writer.stack}, line.writers);
        writer.samples += line.writers[index].samples;
        writer.weight += line.writers[index].weight;
        writer.offsets |= line.writers[index].offsets;
        writer.only_reads &= line.writers[index].only_reads || line.writers[index].samples == 0;
        line.writers[index] = writer;
    }
    rows_.touches += line.writers.size();
}

RowCounts SnapshotSum::rows() const {
    RowCounts rows = rows_;
    // A process that keeps moving leaves cgroups behind, which must be swept out too.
    rows.processes = std::max(sum_.processes.size(), sum_.cgroups.size());
    rows.frames = sum_.code.frames.size();
    rows.stack_frames = sum_.code.stack_frames.size();
    return rows;
}

Snapshot SnapshotSum::take() {
    for (size_t at = 0; Process & process : sum_.processes) {
        const Positions& positions = positions_[at++];
        for (Tally& tally : process.tallies) {
            process.counts.add(tally);
            if (positions.resized.contains(tally.key.region)) forget_region_slices(process, tally);
        }
        if (has_notice(sum_.measurement, NoticeKind::origins_disagree)) withhold_origins(process);
        positions.regions.join_overlapping(process);
        join_objects(process);
    }
    return std::move(sum_);
}

}  // namespace numatop
