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

std::string numactl_for(NodeId node) {
    return fmt::format("numactl --cpunodebind={0} --preferred={0}", raw(node));
}

struct StepWriter {
    const Plan& plan;

    std::string for_each_pid(std::string_view before, std::string_view after) const {
        std::vector<int32_t> pids;
        for (const Process* process : plan.running) pids.push_back(raw(process->key.pid));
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
        for (const auto& [thread, pin] : pins.threads) {
            commands.push_back(
                fmt::format("taskset -cp {} {}", format_id_list(pin.cpus), raw(thread->tid)));
        }
        return {"pin each thread to the node that holds its memory", joined(commands, " && ")};
    }
    Step operator()(const WidenCpuset& widen) const {
        return {"widen the cpuset", fmt::format("echo {} > {}", format_id_list(widen.nodes),
                                                shell_word(widen.directory + "/cpuset.mems"))};
    }
    Step operator()(const DropFromCache& drop) const {
        return {"drop the file from the cache",
                fmt::format("dd if={} iflag=nocache count=0", shell_word(drop.path))};
    }
    Step operator()(const Restart& restart) const {
        if (restart.executable.empty()) return {};
        return {"", numactl_for(restart.node) + " " + shell_word(restart.executable)};
    }
    Step operator()(const SetSysctl& set) const {
        return {"", fmt::format("sysctl -w {}={}", set.name, set.value)};
    }
};

std::string lasting_cure(const Plan& plan) {
    switch (plan.obstacle) {
    case Obstacle::none: break;
    case Obstacle::cpuset:
        return fmt::format(
            "Let its cpuset take memory from node {}, where that is set: AllowedMemoryNodes= in "
            "systemd, --cpuset-mems in Docker, the Memory Manager in Kubernetes",
            raw(plan.node));
    case Obstacle::no_room:
        return fmt::format(
            "Free memory on node {}, which has no room for this, or start the program on a node "
            "that has",
            raw(plan.node));
    case Obstacle::needs_several_nodes:
        return fmt::format(
            "Give each node its own share of the data and the threads, since it needs the CPUs of "
            "several; if every thread needs all the data, numactl --interleave={} at least spreads "
            "the load",
            format_id_list(plan.homes));
    }
    if (plan.node == kNoNode)
        return "Keep each thread on one node, and let it take its memory there";
    return "Start it under " + numactl_for(plan.node);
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
    if (finding.advice.empty()) finding.advice = lasting_cure(story.plan);
    const std::string now = joined(clauses, " and ");
    finding.advice += now.empty() ? "." : fmt::format("; for now, {}.", now);
    finding.command = joined(commands, " && ");
}

}  // namespace numatop::findings
