#include "profile/findings/wording/wording.h"

#include "common/base/text.h"
#include "profile/findings/wording/phrases.h"

namespace numatop::findings {
namespace {

void describe(const Story& story, const FarGpu& far, Finding& finding) {
    const Problem& problem = story.problem;
    const gpu::Agent& agent = *far.agent;
    const std::string_view what = !far.memory.is_most()    ? "threads"
                                  : !far.threads.is_most() ? "memory"
                                                           : "threads and memory";
    finding.text = fmt::format("{} uses GPU {} ({}) on node {}, but has its {} on {}",
                               name_processes(story.snapshot, problem.processes), raw(agent.id),
                               agent.target.empty() ? agent.pci_address : agent.target,
                               raw(agent.numa_node), what, name_nodes(far.worst().nodes));
    std::vector<std::string>& lines = finding.evidence;
    if (far.ran_enough)
        lines.push_back(percent(far.threads.share()) + " of its CPU time is far from the GPU");
    if (const auto& cpus = problem.processes.front()->allowed_cpus; !cpus.empty()) {
        lines.push_back("it may run on CPUs " + format_id_list(cpus));
    }
    if (far.memory.total > 0) {
        lines.push_back(fmt::format("{} of its {} of memory is far from the GPU",
                                    percent(far.memory.share()),
                                    format_size(static_cast<uint64_t>(far.memory.total))));
    }
    lines.emplace_back("buffers that are pinned for transfers move only with a restart");
    if (story.plan.obstacle != Obstacle::cpuset) return;
    finding.advice = fmt::format(
        "Give its cpuset CPUs and memory on node {}, or give it a GPU of its own node with "
        "ROCR_VISIBLE_DEVICES",
        raw(story.plan.node));
}

std::string name_free_memory(const NodeState& node) {
    std::string text = fmt::format("node {} has {} free of {}", raw(node.id),
                                   format_size(*node.memory.free), format_size(*node.memory.total));
    for (const auto& [bytes, what] : {std::pair(node.memory.evictable, "page cache"),
                                      std::pair(node.memory.shmem, "tmpfs and shared memory")}) {
        if (bytes > 0) text += fmt::format(", {} of {}", format_size(*bytes), what);
    }
    return text;
}

void describe_zone_reclaim(const Snapshot& snapshot, const NodeState& roomy, Finding& finding) {
    const os::SystemCounters& counters = snapshot.machine.counters;
    finding.text = fmt::format("Zone reclaim evicts page cache while node {} has {} free",
                               raw(roomy.id), format_size(*roomy.memory.free));
    finding.evidence = {
        fmt::format("vm.zone_reclaim_mode is {}", *snapshot.machine.settings.zone_reclaim_mode),
        fmt::format("allocating threads reclaim {:.0f} pages a second themselves, and fail to "
                    "{:.0f} times a second",
                    per_second(snapshot, counters.direct_reclaimed_pages),
                    per_second(snapshot, counters.zone_reclaim_failures)),
        name_free_memory(roomy)};
    finding.advice =
        "Turn it off, lastingly in /etc/sysctl.d: a remote page is far cheaper than reading it "
        "from disk again";
}

void describe_full_node(const Story& story, const KernelWork& work, Finding& finding) {
    const os::SystemCounters& counters = story.snapshot.machine.counters;
    finding.text =
        fmt::format("Node {} is out of memory while node {} has {} free", raw(work.full->id),
                    raw(work.roomy->id), format_size(*work.roomy->memory.free));
    finding.evidence = {name_free_memory(*work.full), name_free_memory(*work.roomy)};
    for (const auto& [counter, what] :
         {std::pair(work.full->counters.spilled_out,
                    "allocations a second meant for it are placed on other nodes"),
          std::pair(counters.swapped_out_pages, "pages a second are swapped out"),
          std::pair(counters.direct_reclaimed_pages,
                    "pages a second are reclaimed by stalled threads")}) {
        const double rate = per_second(story.snapshot, counter);
        if (rate >= 1) finding.evidence.push_back(fmt::format("{:.0f} {}", rate, what));
    }
    finding.advice = story.nodes.has_cache_to_spare(work.full->id)
                         ? "Run the jobs that fill it with page cache under numactl "
                           "--interleave=all, or cap their cache with MemoryHigh="
                         : fmt::format(
                               "Move some programs to node {}, and start any that needs more than "
                               "a node under numactl --interleave=all",
                               raw(work.roomy->id));
}

void describe_thrashing(const Story& story, Finding& finding) {
    const os::SystemCounters& counters = story.snapshot.machine.counters;
    const double faults = per_second(story.snapshot, counters.hint_faults);
    finding.text = fmt::format("Automatic NUMA balancing keeps moving pages, {:.0f} a second",
                               per_second(story.snapshot, counters.pages_migrated));
    finding.evidence = {
        fmt::format("{:.0f} hinting faults a second, {} of them on remote pages", faults,
                    percent(1 - per_second(story.snapshot, counters.hint_faults_local) / faults))};
    if (!story.problem.flows.empty()) {
        const std::array user{parts_by(story.problem.flows, &Flow::process).front().key};
        finding.evidence.push_back(name_processes(story.snapshot, user) +
                                   " uses the same memory from several nodes");
    }
    finding.advice =
        "Turn the balancer off, since pages that several nodes use have no right place; or, to "
        "spare only one program, start it under numactl with --membind or --interleave";
}

void describe(const Story& story, const KernelWork& work, Finding& finding) {
    const Problem& problem = story.problem;
    switch (problem.kind) {
    case FindingKind::zone_reclaim:
        describe_zone_reclaim(story.snapshot, *work.roomy, finding);
        break;
    case FindingKind::node_full: describe_full_node(story, work, finding); break;
    default: describe_thrashing(story, finding);
    }
    if (problem.kind == FindingKind::autonuma_thrashing && finding.gain) {
        finding.evidence.emplace_back("the gain assumes 1 to 10 µs for each fault and each move");
    }
}

std::string_view why_no_gain(const Story& story) {
    switch (story.problem.kind) {
    case FindingKind::far_gpu:
        return "The gain is unknown, since transfers to and from the GPU are not sampled.";
    case FindingKind::node_full:
    case FindingKind::zone_reclaim:
        return "The gain is unknown, since time lost to reclaim and to reading from disk is not "
               "measured.";
    case FindingKind::autonuma_thrashing:
        return "The gain is unknown, so this rests on the kernel's counters.";
    case FindingKind::shared_line:
        return "The gain is unknown, since the time on this line was not measured, so this rests "
               "on its share of the samples.";
    default:
        return "The gain is unknown, since the wait for memory was not measured, so this rests on "
               "the share of remote accesses.";
    }
}

}  // namespace

Finding put_in_words(const Story& story) {
    const Problem& problem = story.problem;
    Finding finding{
        .kind = problem.kind, .cost = story.prospect.seconds, .gain = story.prospect.gain};
    if (!finding.gain) finding.why_no_gain = why_no_gain(story);
    if (!problem.processes.empty()) finding.process = problem.processes.front()->key;
    if (problem.processes.size() > 1)
        finding.cgroup = common_service(story.snapshot, problem.processes);
    std::visit([&](const auto& details) { describe(story, details, finding); }, problem.details);
    finding.text += '.';
    advise(story, finding);
    return finding;
}

}  // namespace numatop::findings
