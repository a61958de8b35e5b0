#include <algorithm>
#include <utility>

#include "profile/recording/codec.h"

namespace numatop::recording {
namespace {

using std::ranges::all_of;

template <typename Id, typename Rows>
bool points_into(Id id, const Rows& rows) {
    return static_cast<size_t>(id) < rows.size();
}

bool is_sound(const Code& code) {
    uint64_t total_frames = 0;
    const auto is_sound_stack = [&](const Stack& stack) {
        total_frames += stack.count;
        return stack.count > 0 && uint64_t{stack.first} + stack.count <= code.stack_frames.size();
    };
    const auto has_function = [&](const auto& row) {
        return points_into(row.function, code.functions);
    };
    const auto has_field = [&](const Frame& frame) {
        return frame.field == kNoField || points_into(frame.field, code.fields);
    };
    return all_of(code.fields, [&](auto& row) { return points_into(row.type, code.types); }) &&
           all_of(code.frames, has_field) &&
           all_of(code.functions,
                  [&](auto& row) { return points_into(row.module, code.modules); }) &&
           all_of(code.frames, has_function) && all_of(code.listings, has_function) &&
           all_of(code.stack_frames, [&](FrameId id) { return points_into(id, code.frames); }) &&
           all_of(code.stacks, is_sound_stack) && total_frames <= code.stack_frames.size();
}

bool is_sound(const Machine& machine) {
    const std::vector<os::Node>& nodes = machine.topology.nodes;
    NodeId last = kNoNode;
    const auto is_sound_node = [&](const os::Node& node) {
        return std::exchange(last, node.id) < node.id &&
               (node.distances.empty() || node.distances.size() == nodes.size());
    };
    return all_of(nodes, is_sound_node) && machine.topology.units.is_plausible() &&
           (machine.nodes.empty() || machine.nodes.size() == nodes.size());
}

bool is_sound(const Process& process, const Snapshot& snapshot) {
    const auto has_stack = [&](const auto& row) {
        return points_into(row.stack, snapshot.code.stacks);
    };
    const auto has_region = [&](const auto& row) {
        return row.region == kNoRegion || points_into(row.region, process.regions);
    };
    const auto is_sound_tally = [&](const Tally& tally) {
        return has_stack(tally.key) && has_region(tally.key) &&
               (tally.key.object == kNoObject || points_into(tally.key.object, process.objects)) &&
               points_into(tally.key.thread, process.threads) &&
               tally.key.stall <= snapshot.stall_reasons.size();
    };
    const auto is_sound_region = [&](const Region& region) {
        return all_of(region.first_touches, has_stack) &&
               all_of(region.strip, [](const SliceUse& use) { return use.slice < kStripSlices; });
    };
    const auto is_sound_object = [&](const Region& row) {
        return row.object && is_sound_region(row) &&
               (!row.object->origin || points_into(*row.object->origin, snapshot.code.stacks));
    };
    const auto is_sound_line = [&](const SharedLine& line) {
        return has_region(line) && all_of(line.writers, has_stack);
    };
    return all_of(process.tallies, is_sound_tally) && all_of(process.regions, is_sound_region) &&
           all_of(process.objects, is_sound_object) &&
           std::ranges::none_of(process.regions,
                                [](auto& row) { return row.object.has_value(); }) &&
           all_of(process.shared_lines, is_sound_line);
}

}  // namespace

Status check_references(const Snapshot& snapshot) {
    const auto has_cgroup = [&](const auto& row) {
        return !row.cgroup || points_into(*row.cgroup, snapshot.cgroups);
    };
    const auto is_within = [](Time time, int years) {
        return time >= Time{} && time < std::chrono::years(years);
    };
    if (!is_within(snapshot.start, 250) || !is_within(snapshot.duration, 10) ||
        !is_within(snapshot.unix_start.value_or(Time{}), 250)) {
        return fail("its times are impossible");
    }
    if (!is_sound(snapshot.machine)) return fail("its nodes do not fit together");
    if (!is_sound(snapshot.code) || !all_of(snapshot.processes, has_cgroup) ||
        !all_of(snapshot.processes, [&](auto& process) { return is_sound(process, snapshot); })) {
        return fail("it refers to rows that it does not have");
    }
    return {};
}

}  // namespace numatop::recording
