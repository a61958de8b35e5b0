// A plan as a sentence, and as a shell command that is safe to paste, whatever the names in it.
#include <fmt/ranges.h>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "profile/findings/wording/wording.h"

namespace numatop::findings {
namespace {

struct Step {
    std::string clause, command;  // either may be empty
};

std::string joined(std::vector<std::string> parts, std::string_view separator) {
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, separator));
}

struct StepWriter {
    const Plan& plan;

    std::string for_each_pid(std::string_view before, std::string_view after) const {
        std::vector<int32_t> pids;
        pids.reserve(plan.running.size());
        for (const Process* process : plan.running) {
            pids.push_back(process->live_thread ? raw(*process->live_thread)
                                                : raw(process->key.pid));
        }
        if (pids.size() == 1) return fmt::format("{} {}{}", before, pids.front(), after);
        std::ranges::sort(pids);
        return fmt::format("for pid in {}; do {} $pid{}; done", fmt::join(pids, " "), before,
                           after);
    }

    Step operator()(const PinThreads& pin) const {
        return {fmt::format("pin its threads to node {}", raw(pin.node)),
                for_each_pid("taskset -acp " + format_id_list(pin.cpus), "")};
    }
    Step operator()(const MovePages& move) const {
        const bool any = std::ranges::count(move.from, kNoNode) > 0;
        return {fmt::format("move its pages to node {}, which may pause it", raw(move.to)),
                for_each_pid(
                    "migratepages",
                    fmt::format(" {} {}", any ? "all" : format_id_list(move.from), raw(move.to)))};
    }
    Step operator()(const PinEachThread& pins) const {
        std::vector<std::string> commands;
        commands.reserve(pins.threads.size());
        for (const auto& [thread, pin] : pins.threads) {
            commands.push_back(
                fmt::format("taskset -cp {} {}", format_id_list(pin.cpus), raw(thread->tid)));
        }
        return {"pin each thread to the node that holds its memory", joined(commands, " && ")};
    }
    // It adds to what each file holds when it is pasted, so it cannot undo a change made since.
    Step operator()(const WidenCpuset& widen) const {
        std::vector<std::string> files;
        std::ranges::transform(widen.files, std::back_inserter(files), shell_word);
        return {fmt::format("add node {} to the cpuset{}", raw(plan.node),
                            files.size() > 1 ? " at each level that lacks it" : ""),
                fmt::format(R"(for f in {}; do echo "$(cat "$f"),{}" >"$f"; done)",
                            fmt::join(files, " "), format_id_list(widen.nodes))};
    }
    // Another user may have put a link or a pipe in the file's place.
    Step operator()(const DropFromCache& drop) const {
        std::vector<std::string> commands;
        commands.reserve(drop.paths.size());
        for (const std::string& path : drop.paths) {
            commands.push_back(
                fmt::format("dd if={} iflag=nocache,nofollow,nonblock count=0", shell_word(path)));
        }
        return {fmt::format("drop the {} from the cache, to be read from disk again",
                            commands.size() > 1 ? "files" : "file"),
                joined(commands, " && ")};
    }
    Step operator()(const Restart&) const { return {}; }
    Step operator()(const SetSysctl& set) const {
        return {"", fmt::format("sysctl -w {}={}", set.name, set.value)};
    }
};

std::string lasting_cure(const Plan& plan, const Flows& flows) {
    switch (plan.obstacle) {
    case Obstacle::none: break;
    case Obstacle::cpuset:
        return fmt::format(
            "Let its cpuset take memory from node {}, where that is set: AllowedMemoryNodes= in "
            "systemd, --cpuset-mems in Docker, the Memory Manager in Kubernetes",
            raw(plan.node));
    case Obstacle::own_policy:
        return fmt::format(
            "Have the program bind this memory to node {}, in its mbind call or the setting behind "
            "it, which numactl does not override",
            raw(plan.node));
    case Obstacle::no_huge_pages:
        return fmt::format(
            "Set aside huge pages on node {0}, under /sys/devices/system/node/node{0}/hugepages, "
            "since pages of this size move only into a free pool",
            raw(plan.node));
    case Obstacle::stays_cached:
        return fmt::format(
            "Run whatever writes or first reads this data on node {}, since its pages stay where "
            "that happened",
            raw(plan.node));
    case Obstacle::no_room:
        return fmt::format(
            "Free memory on node {}, which has no room for this, or start the program on a node "
            "that has",
            raw(plan.node));
    case Obstacle::no_cpus:
        if (plan.node != kNoNode)
            return fmt::format("Make room for its threads on the CPUs of node {}, and run it there",
                               raw(plan.node));
        return fmt::format(
            "Give each node its own share of the data and the threads, since no one node has CPUs "
            "free for them all; {}",
            std::ranges::any_of(flows, &Flow::has_own_policy)
                ? "that takes a change to its mbind call, which numactl does not override"
                : fmt::format("if every thread needs all the data, numactl --interleave={} at "
                              "least spreads the load",
                              format_id_list(plan.homes)));
    }
    if (plan.node == kNoNode)
        return "Keep each thread on one node, and let it take its memory there";
    if (!plan.actions.empty() && std::holds_alternative<DropFromCache>(plan.actions.front()) &&
        !plan.running.empty()) {
        return fmt::format(
            "Keep whatever first reads such files, such as a backup or a warm-up, on node {}",
            raw(plan.node));
    }
    return fmt::format("Put numactl --cpunodebind={0} --preferred={0} before its command",
                       raw(plan.node));
}

}  // namespace

void advise(const Story& story, Finding& finding) {
    std::vector<std::string> clauses, commands;
    finding.needs_restart = story.plan.actions.empty();
    for (const Action& action : story.plan.actions) {
        Step step = std::visit(StepWriter{story.plan}, action);
        clauses.push_back(std::move(step.clause));
        commands.push_back(std::move(step.command));
        finding.needs_restart |= std::holds_alternative<Restart>(action);
    }
    if (finding.advice.empty()) finding.advice = lasting_cure(story.plan, story.problem.flows);
    const std::string now = joined(clauses, " and ");
    finding.advice +=
        now.empty()
            ? "."
            : fmt::format("; {}, {}.", finding.needs_restart ? "before that" : "for now", now);
    finding.command = joined(commands, " && ");
}

}  // namespace numatop::findings
