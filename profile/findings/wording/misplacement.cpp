// Puts a case of misplaced memory into words.
#include <fmt/ranges.h>

#include <cmath>

#include "profile/findings/wording/phrases.h"
#include "profile/findings/wording/wording.h"
#include "profile/snapshot/call_site.h"
#include "profile/snapshot/objects.h"

namespace numatop::findings {
namespace {

std::string_view name_accesses(Basis basis) {
    constexpr std::string_view kNames[] = {"CPU time on memory", "sampled loads from memory",
                                           "sampled ops on memory", "samples on memory"};
    return kNames[raw(std::min(basis, Basis::samples))];
}

class Describer {
public:
    Describer(const Story& story, const Misplacement& details)
        : snapshot_(story.snapshot),
          nodes_(story.nodes),
          case_(story.problem),
          details_(details),
          who_(name_processes(snapshot_, case_.processes)),
          cpus_(main_nodes(case_.flows, &Flow::cpu)),
          memory_(main_nodes(case_.flows, &Flow::memory)),
          region_(parts_by(case_.flows, &Flow::data).front().key) {}

    void describe(Finding& finding) const {
        finding.evidence = evidence();
        switch (case_.kind) {
        case FindingKind::first_touch: as_first_touch(finding); break;
        case FindingKind::page_cache: as_page_cache(finding); break;
        case FindingKind::thread_migration: as_thread_migration(finding); break;
        case FindingKind::slow_tier: as_slow_tier(finding); break;
        default: as_remote_memory(finding);
        }
    }

private:
    std::string what() const {
        if (!region_) return "memory";
        const bool says_so =
            region_->kind == RegionKind::file || region_->kind == RegionKind::anonymous_shared;
        return (details_.is_shared_object && !says_so ? "shared " : "") + name_region(*region_);
    }

    bool is_one_object() const {
        return region_ && region_->object && region_->object->named_by >= Naming::type &&
               parts_by(case_.flows, &Flow::data).front().share >= kDominantShare;
    }

    // An object with a name may have been filled before it was mapped.
    bool may_have_been_filled() const {
        return shared_backing(region_) && region_->kind != RegionKind::anonymous_shared;
    }

    // What keeps the pages from the threads' node, as the end of a sentence.
    std::string constraint() const {
        const Process& process = *case_.processes.front();
        const NodeId home = parts_by(case_.flows, &Flow::home).front().key;
        if (!may_allocate_on(snapshot_, process, home)) {
            return fmt::format(": {} allows memory only on {}",
                               process.cgroup
                                   ? "the cpuset of " + snapshot_.cgroups[*process.cgroup].name
                                   : "its cpuset",
                               name_nodes(allowed_memory(snapshot_, process)));
        }
        const std::string_view policy = parts_by(case_.flows, &Flow::policy).front().key;
        if (names_nodes(policy)) {
            const bool is_own = parts_by(case_.flows, &Flow::has_own_policy).front().key;
            return fmt::format(": {} policy is {}", is_own ? "that mapping's own" : "its memory",
                               policy);
        }
        return nodes_.is_full(home) ? fmt::format(": node {} is full", raw(home)) : "";
    }

    void as_remote_memory(Finding& finding) const {
        const bool crossed = cpus_.size() > 1 && cpus_ == memory_;
        finding.text =
            fmt::format("Threads of {} run on {} but use {} on {}{}", who_, name_nodes(cpus_),
                        details_.is_shared_object || is_one_object() ? what() : "memory",
                        crossed ? "each other's node" : name_nodes(memory_), constraint());
    }

    void as_first_touch(Finding& finding) const {
        const std::string placer =
            details_.placer && !may_have_been_filled()
                ? name_own_function(snapshot_.code, details_.placer->touch->stack)
                : "";
        finding.text =
            fmt::format("Threads of {} on {} use {}, which {} {}", who_, name_nodes(cpus_), what(),
                        placer.empty() ? "lies on" : placer + " placed on", name_nodes(memory_));
        finding.advice = fmt::format(
            "In the code{}, let each thread be the first to write the pages that it will use",
            placer.empty() ? "" : ", at " + placer);
    }

    void as_page_cache(Finding& finding) const {
        const Flows named = flows_where(
            case_.flows, [](auto& flow) { return !flow.is_in(RegionKind::kernel_buffer); });
        const auto files =
            parts_by(named, [](const Flow& flow) { return name_region(*flow.mapping()); });
        const std::string subject =
            files.empty() ? "Files that were closed too soon to be named are"
            : files.front().share >= kDominantShare
                ? fmt::format("The file {} is", files.front().key)
                : fmt::format("{} files, such as {}, are", files.size(), files.front().key);
        finding.text = fmt::format("{} cached on {}, but used by {} from {}", subject,
                                   name_nodes(memory_), who_, name_nodes(cpus_));
        finding.evidence.emplace_back(
            "a file stays on the node that first read it, across restarts, until it is dropped "
            "from the cache");
    }

    void as_thread_migration(Finding& finding) const {
        finding.text =
            fmt::format("Threads of {} keep moving between nodes, away from their memory", who_);
        const auto threads = parts_by(case_.flows, &Flow::user);
        const Thread& thread = *threads.front().key;
        finding.evidence.push_back(fmt::format(
            "thread {} ({}) changed node at least {} times in {:.1f} s{}", thread.comm,
            raw(thread.tid), thread.node_changes, seconds(snapshot_.duration),
            threads.size() > 1 ? fmt::format(", and {} more keep moving", threads.size() - 1)
                               : ""));
    }

    void as_slow_tier(Finding& finding) const {
        finding.text = fmt::format("Hot data of {} is on {}, a slower tier of memory{}", who_,
                                   name_nodes(memory_), constraint());
        const auto mode = snapshot_.machine.settings.numa_balancing;
        if (mode && (*mode & os::kPromotesFromSlowTiers) == 0 &&
            nodes_.is_in_lower_tier(memory_.front())) {
            finding.evidence.push_back(
                fmt::format("with sysctl kernel.numa_balancing={} the kernel promotes hot pages "
                            "that no policy binds",
                            *mode | os::kPromotesFromSlowTiers));
        }
    }

    std::string how_far(NodeId cpu, NodeId memory) const {
        const Machine& machine = snapshot_.machine;
        const auto far = latency_ns(machine, cpu, memory),
                   near = latency_ns(machine, cpu, nodes_.home(cpu));
        if (snapshot_.measurement.has_wait && far && near) {
            return fmt::format(
                " ({:.0f} ns against {:.0f}, {})", *far, *near,
                has_measured_latencies(machine) ? "measured" : "by the firmware's figures");
        }
        const auto distance = machine.topology.distance(cpu, memory);
        return distance ? fmt::format(" (distance {})", *distance) : "";
    }

    // With PEBS or IBS, a share of the samples is no share of the time.
    std::string extent() const {
        if (!snapshot_.measurement.has_wait) {
            return fmt::format(
                "which is {} of all {}", percent(case_.share_of_cpu_time),
                snapshot_.measurement.basis == Basis::cpu_time ? "CPU time" : "that were sampled");
        }
        double wait = 0, timed = 0;
        for (const Flow& flow : case_.flows) wait += flow.wait;
        for (const Process* process : case_.processes) timed += process->counts.timed_seconds;
        return fmt::format("and waiting for it takes {} of all CPU time",
                           percent(wait > 0 ? wait / timed : 0));
    }

    std::string routes() const {
        constexpr size_t kMostRoutes = 4;
        std::vector<std::string> routes;
        for (const auto& part : parts_by(
                 case_.flows, [](const Flow& flow) { return std::pair(flow.cpu, flow.memory); })) {
            if (routes.size() == kMostRoutes) break;
            const auto [cpu, memory] = part.key;
            routes.push_back(fmt::format("{} from node {} to {}{}", percent(part.share), raw(cpu),
                                         name_nodes({memory}), how_far(cpu, memory)));
        }
        return fmt::to_string(fmt::join(routes, ", "));
    }

    std::string regions() const {
        constexpr size_t kMostRegions = 3;
        if (details_.is_shared_object) return "all in " + what();
        std::vector<std::string> names;
        // Each process has a region of its own for what is one file, or one array of a program.
        const auto name_of_region = [](const Flow& flow) {
            return flow.data() ? name_region(*flow.data()) : "no known region";
        };
        for (const auto& part : parts_by(case_.flows, name_of_region)) {
            if (names.size() == kMostRegions || (!names.empty() && part.share < 0.05)) break;
            names.push_back(fmt::format("{} in {}", percent(part.share), part.key));
        }
        return fmt::to_string(fmt::join(names, ", "));
    }

    std::string payer() const {
        const Code& code = snapshot_.code;
        const auto leaf_of = [&](const Flow& flow) { return code.leaf_function(flow.stack); };
        const auto function = parts_by(case_.flows, leaf_of).front();
        const Flows own = flows_where(
            case_.flows, [&](const Flow& flow) { return leaf_of(flow) == function.key; });
        return fmt::format("{} paid in {}", percent(function.share),
                           name_chain(code, parts_by(own, &Flow::stack).front().key));
    }

    std::vector<std::string> evidence() const {
        std::vector<std::string> lines{
            fmt::format("{} (±{:.0f}) of {} goes there, {}; {} samples",
                        percent(details_.share.value), std::ceil(100 * details_.share.error),
                        name_accesses(snapshot_.measurement.basis), extent(),
                        samples_in(case_.flows)),
            routes(), regions(), payer()};
        if (const auto& placer = details_.placer) {
            const auto writer = own_call(snapshot_.code, placer->touch->stack);
            if (region_ && has_blocks(*region_) && writer && writer->has_line) {
                lines.push_back(fmt::format("{}, first written by {} at {}",
                                            name_with_site(*region_), writer->function,
                                            writer->place));
            }
            lines.push_back(fmt::format(
                "thread {} on node {} first touched {} of the pages{}, in {}",
                raw(placer->touch->tid), raw(placer->touch->cpu_node), percent(placer->share),
                may_have_been_filled() ? ", placing any that were new" : "",
                name_chain(snapshot_.code, placer->touch->stack)));
        } else if (case_.kind == FindingKind::first_touch && region_ && region_->predates_attach) {
            lines.emplace_back(
                "the pages were placed before numatop attached; to see by which "
                "code, start the program under numatop report -- COMMAND");
        }
        return lines;
    }

    const Snapshot& snapshot_;
    const Nodes& nodes_;
    const Problem& case_;
    const Misplacement& details_;
    std::string who_;
    std::vector<NodeId> cpus_, memory_;
    const Region* region_;  // the costliest; may be null
};

}  // namespace

void describe(const Story& story, const Misplacement& details, Finding& finding) {
    Describer(story, details).describe(finding);
}

}  // namespace numatop::findings
