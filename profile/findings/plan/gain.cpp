// Moving data from latency R to latency L saves the time spent waiting for it, times 1 - L/R. For
// data that a plan takes farther away, that is a loss.
#include "profile/findings/plan/gain.h"

namespace numatop::findings {
namespace {

// How far 1 - L/R may be off with measured latencies, and with stated ones.
constexpr double kSpreadIfMeasured = 0.1, kSpreadIfStated = 0.35;
// The kernel's work on a page or a hinting fault is not measured. It takes 1 to 10 microseconds.
constexpr double kSecondsPerPage = 3e-6, kSpreadPerPage = 3.3;

struct Route {
    NodeId cpu = kNoNode, memory = kNoNode;
};

// Takes one flow's route through the actions.
struct Rerouter {
    const Nodes& nodes;
    const Plan& plan;
    const Flow& flow;
    Route route{flow.cpu, flow.memory};

    void run_on(NodeId node) {
        if (node != kNoNode && nodes.home(route.cpu) != node) route.cpu = node;
    }
    void allocate_anew() { route.memory = nodes.home(route.cpu); }

    void operator()(const PinThreads& pin) { run_on(pin.node); }
    void operator()(const PinEachThread& pins) {
        for (const auto& [thread, pin] : pins.threads) {
            if (thread == flow.user()) run_on(pin.node);
        }
    }
    void operator()(const MovePages& move) {
        const auto takes = [&](NodeId from) { return from == kNoNode || from == route.memory; };
        if (!flow.is_unmapped() && std::ranges::any_of(move.from, takes)) route.memory = move.to;
    }
    void operator()(const DropFromCache& drop) {
        const bool is_unnamed = flow.reads_file && flow.is_in(RegionKind::kernel_buffer);
        if (is_unnamed ||
            (flow.mapping() && std::ranges::count(drop.paths, flow.mapping()->evictable_path) > 0))
            route.memory = plan.node;
    }
    void operator()(const Restart&) {
        run_on(plan.node);
        if (!flow.is_in(RegionKind::file) && !flow.is_in(RegionKind::cached_file) &&
            !flow.reads_file)
            allocate_anew();
    }
    void operator()(const WidenCpuset&) {}
    void operator()(const SetSysctl&) {}
};

Route route_after(const Nodes& nodes, const Plan& plan, const Flow& flow, bool is_at_issue) {
    Rerouter rerouter{nodes, plan, flow};
    for (const Action& action : plan.actions) std::visit(rerouter, action);
    // The kernel takes its buffers from the node that asks for them.
    const bool follows = !flow.remote && flow.is_in(RegionKind::kernel_buffer);
    if (follows || (plan.actions.empty() && is_at_issue)) rerouter.allocate_anew();
    return rerouter.route;
}

// Where several nodes use the same part of some memory, it can be local to only one of them. This
// is the share of the remote accesses that the best placement of each slice would make local.
std::optional<double> share_that_partitions(const Diagnosis& diagnosis, const Flows& remote) {
    const Region* region = parts_by(remote, &Flow::mapping).front().key;
    if (!region) return std::nullopt;
    absl::flat_hash_set<const Region*> mappings{region};
    if (const auto backing = shared_backing(region)) {
        for (const Flow& flow : diagnosis.uses.at(*backing)) mappings.insert(flow.mapping());
    }
    const NodeId holder = parts_by(remote, &Flow::memory).front().key;
    std::map<uint8_t, std::map<NodeId, uint64_t>> slices;
    for (const Region* mapping : mappings) {
        for (const SliceUse& use : mapping->strip)
            slices[use.slice][diagnosis.nodes.home(use.node)] += use.samples;
    }
    double remote_now = 0, remote_at_best = 0;
    for (auto& [slice, users] : slices) {
        uint64_t total = 0, most = 0;
        for (const auto& [node, samples] : users) {
            total += samples;
            most = std::max(most, samples);
        }
        remote_now += total - users[holder];
        remote_at_best += total - most;
    }
    return remote_now >= kFewestSamples ? std::optional(1 - remote_at_best / remote_now)
                                        : std::nullopt;
}

class Predictor {
public:
    Predictor(const Diagnosis& diagnosis, const Problem& problem, const Plan& plan)
        : diagnosis_(diagnosis), snapshot_(diagnosis.snapshot), problem_(problem), plan_(plan) {}

    Prospect operator()(const Misplacement&) {
        add_own_flows();
        add_losses();
        const bool must_partition =
            plan_.actions.empty() && plan_.node == kNoNode && snapshot_.measurement.has_wait;
        const auto share = must_partition ? share_that_partitions(diagnosis_, problem_.flows) : 1;
        unsure_ += saved_ * (1 - share.value_or(1));
        saved_ *= share.value_or(1);
        overlapped_ *= share.value_or(1);
        Prospect found = prospect(problem_.processes);
        if (found.gain && !share) found.gain->low = 0;
        return found;
    }

    // A line of its own stays in its writer's cache. That saves at most all the time on it, and at
    // least what the distance adds.
    Prospect operator()(const ContendedLine& line) const {
        const double most = problem_.share_of_cpu_time;
        const double least =
            most * std::max(relief({line.nodes[0], line.nodes[1]}, local_to(line.nodes[0])), 0.0);
        const Gain gain{(least + most) / 2, least, most};
        const bool is_timed =
            snapshot_.measurement.has_wait && snapshot_.measurement.basis == Basis::cpu_time;
        return {is_timed ? std::optional(gain) : std::nullopt, problem_.seconds * gain.value / most,
                gain.value >= kLeastShareOfCpuTime};
    }

    Prospect operator()(const FarGpu& far) const {
        const NodeId gpu = far.agent->numa_node;
        return {.seconds = problem_.seconds *
                           std::max(relief({far.worst().nodes.front(), gpu}, local_to(gpu)), 0.0)};
    }

    Prospect operator()(const KernelWork& work) {
        std::vector<const Process*> users;
        for (const auto& part : parts_by(problem_.flows, &Flow::process)) users.push_back(part.key);
        const double assumed = kSecondsPerPage * work.pages;
        if (problem_.kind == FindingKind::autonuma_thrashing) {
            const double cpu = cpu_seconds_of(users);
            if (!snapshot_.measurement.has_wait || cpu <= 0)
                return {.seconds = assumed + problem_.seconds};
            const double share = std::min(assumed / cpu, 1.0);
            return {Gain{share, share / kSpreadPerPage, std::min(share * kSpreadPerPage, 1.0)},
                    share * cpu, share >= kLeastShareOfCpuTime};
        }
        // Swapping and evicting do harm that CPU time does not show, so these are always raised.
        add_own_flows();
        Prospect found = prospect(users);
        if (!found.is_worth_raising) found.gain.reset();
        return {found.gain, found.gain ? found.seconds : found.seconds + assumed};
    }

private:
    Route local_to(NodeId cpu) const { return {cpu, diagnosis_.nodes.home(cpu)}; }

    // Latencies that were measured under an emulator say nothing, and there is no wait there
    // either.
    double relief(Route before, Route after) const {
        const auto now = latency_ns(snapshot_.machine, before.cpu, before.memory);
        const auto then = latency_ns(snapshot_.machine, after.cpu, after.memory);
        if (snapshot_.measurement.has_wait && now > 0 && then) return 1 - *then / *now;
        const Nodes& nodes = diagnosis_.nodes;
        return 1 - nodes.distance_factor(after.cpu, after.memory) /
                       nodes.distance_factor(before.cpu, before.memory);
    }

    // Where misses overlap, the whole stall shrinks with the latency, until no wait is left.
    void add_saving(const Flow& flow, double share) {
        const double doubtful = flow.doubtful_wait * share;
        const double saved = std::min(flow.wait, flow.wait * share + doubtful);
        saved_ += saved;
        overlapped_ += saved - flow.wait * share;
        unsure_ += flow.wait * share + doubtful - saved;
    }

    // The whole stall grows with it too. `share` is negative.
    void add_loss(const Flow& flow, double share) {
        saved_ += (flow.wait + flow.doubtful_wait) * share;
        unsure_ -= flow.doubtful_wait * share;
    }

    void add_own_flows() {
        for (const Flow& flow : problem_.flows) {
            const Route after = route_after(diagnosis_.nodes, plan_, flow, true);
            const double share = relief({flow.cpu, flow.memory}, after);
            if (share < 0) add_loss(flow, share);
            if (share > 0) add_saving(flow, share);
            const auto backing = shared_backing(flow.mapping());
            if (backing && !plan_.actions.empty() && after.memory != flow.memory)
                moved_[{*backing, flow.memory}] = after.memory;
        }
    }

    // What is local now and would not stay so: for its own threads, and for others that share its
    // pages.
    void add_losses() {
        const auto lose = [&](const Flow& flow, Route after) {
            add_loss(flow, std::min(relief({flow.cpu, flow.memory}, after), 0.0));
        };
        Flows own;
        for (const Process* process : problem_.processes)
            append_flows(snapshot_, diagnosis_.nodes, *process, own);
        for (const Flow& flow : own) {
            if (!flow.remote) lose(flow, route_after(diagnosis_.nodes, plan_, flow, false));
        }
        const absl::flat_hash_set<const Process*> subject(problem_.processes.begin(),
                                                          problem_.processes.end());
        for (const auto& [pages, to] : moved_) {
            for (const Flow& flow : diagnosis_.uses.at(pages.first)) {
                if (flow.memory == pages.second && !subject.contains(flow.process))
                    lose(flow, {flow.cpu, to});
            }
        }
    }

    double cpu_seconds_of(std::span<const Process* const> processes) const {
        double sum = 0;
        for (const Process* process : processes) {
            sum += std::max(process->cpu.total(),
                            process->counts.weight * seconds_per_weight(snapshot_, *process));
        }
        return sum;
    }

    Prospect prospect(std::span<const Process* const> subject) const {
        const double cpu = cpu_seconds_of(subject), saved = std::max(saved_, 0.0);
        Counts counts;
        for (const Process* process : subject) counts += process->counts;
        const std::optional<Estimate> share = counts.share_of_time(saved, unsure_);
        if (!snapshot_.measurement.has_wait || !share) {
            return {.seconds = saved,
                    .is_worth_raising = saved > 0 && saved >= kLeastShareOfCpuTime * cpu};
        }
        const double spread =
            has_measured_latencies(snapshot_.machine) ? kSpreadIfMeasured : kSpreadIfStated;
        const double low =
            counts.share_of_time(std::max(saved - overlapped_, 0.0), 0).value_or(Estimate{}).low;
        const Gain gain{share->value, low * (1 - spread),
                        std::min(share->high * (1 + spread), 1.0)};
        // Work that only computes can show a few points of wait, and the range then starts at 0.
        const double least = gain.low > 0 ? kLeastShareOfCpuTime : 2 * kLeastShareOfCpuTime;
        return {gain, gain.value * cpu, gain.value >= least};
    }

    const Diagnosis& diagnosis_;
    const Snapshot& snapshot_;
    const Problem& problem_;
    const Plan& plan_;
    // CPU seconds. The bottom of the range lacks the second, and its top has the third too.
    double saved_ = 0, overlapped_ = 0, unsure_ = 0;
    std::map<std::pair<Backing, NodeId>, NodeId> moved_;
};

}  // namespace

Prospect predict(const Diagnosis& diagnosis, const Problem& problem, const Plan& plan) {
    return std::visit(Predictor(diagnosis, problem, plan), problem.details);
}

}  // namespace numatop::findings
