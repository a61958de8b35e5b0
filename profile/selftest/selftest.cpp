#include "profile/selftest/selftest.h"

#include <cmath>

#include "profile/run/live_run.h"
#include "profile/snapshot/enum_names.h"
#include "profile/source/live/survey.h"

namespace numatop {
namespace {

constexpr double kSelftestRate = 2000, kTolerance = 0.03;
constexpr uint64_t kFewestSamples = 100;

// The second's share of the two.
std::optional<Share> second_share(const TallySums& first, const TallySums& second) {
    TallySums both = first;
    both += second;
    if (both.samples < kFewestSamples) return std::nullopt;
    const double effective_samples = both.weight * both.weight / both.weight_squares;
    return share_of(effective_samples * second.weight / both.weight, effective_samples);
}

TallySums sum_where(const Process& process, const std::function<bool(const TallyKey&)>& wanted) {
    TallySums sums;
    for (const Tally& tally : process.tallies) {
        if (wanted(tally.key)) sums += tally.sums;
    }
    return sums;
}

std::vector<SelftestCheck> judge(const Snapshot& snapshot, const Process& process,
                                 const KnownWorkload& workload, const KnownWorkload::Plan& plan,
                                 double time_share) {
    const auto [first_loads, second_loads] = KnownWorkload::kLoadsPerRound;
    const double load_share =
        static_cast<double>(second_loads) / static_cast<double>(first_loads + second_loads);
    const Measurement& measurement = snapshot.measurement;
    const bool by_time = measurement.basis == Basis::cpu_time;
    const double expected = by_time ? time_share : load_share;
    const std::string_view basis = name_of(measurement.basis);

    const auto in_array = [&](size_t index) {
        return sum_where(process, [&](const TallyKey& key) {
            return key.region != kNoRegion &&
                   process[key.region].range.overlaps(workload.array(index));
        });
    };
    std::vector<SelftestCheck> checks{{fmt::format("array B's share of {}", basis), expected,
                                       second_share(in_array(0), in_array(1))}};
    if (!plan.has_remote()) return checks;

    const bool enough = process.counts.local + process.counts.remote >= kFewestSamples;
    checks.push_back({fmt::format("remote share of {}", basis), expected,
                      enough ? process.counts.remote_share() : std::nullopt});
    const auto counted = [&](Event event) {
        return sum_where(process, [&](const TallyKey& key) { return key.event == event; });
    };
    if (measurement.counts(Event::local_dram) && measurement.counts(Event::remote_dram) &&
        snapshot.machine.topology.locality(plan.cpu_node, plan.nodes[1]) ==
            os::Locality::other_socket) {
        checks.push_back({"RMA's share of RMA and LMA", load_share,
                          second_share(counted(Event::local_dram), counted(Event::remote_dram))});
    }
    return checks;
}

}  // namespace

bool SelftestCheck::passed() const {
    return measured && std::abs(measured->value - expected) <= kTolerance + measured->error;
}

Result<std::vector<SourceChoice>> sources_to_test(const os::Topology& topology,
                                                  perf::Kernel& kernel) {
    const live::Survey survey = live::take_survey({}, live::cpus_of(topology), &kernel);
    TRY(survey.access.at(Source::timer));
    std::vector<SourceChoice> sources;
    if (survey.access.at(Source::pebs)) sources.push_back(SourceChoice::pebs);
    if (survey.access.at(Source::ibs)) sources.push_back(SourceChoice::ibs);
    if (survey.access.at(Source::power)) sources.push_back(SourceChoice::automatic);
    if (live::native_architecture() == sym::Architecture::x86_64)
        sources.push_back(SourceChoice::timer);
    if (sources.empty()) return fail("no source gives data addresses on this machine");
    return sources;
}

Result<SelftestTrial> run_selftest_trial(const KnownWorkload& workload,
                                         const KnownWorkload::Plan& plan, SourceChoice source,
                                         Time duration, perf::Kernel& kernel) {
    const SamplingOptions sampling{.pids = {workload.pid()},
                                   .source = source,
                                   .fixed_rate_hz = kSelftestRate,
                                   .collection = {.chains = Chains::none, .first_touch = false}};
    const auto run = TRY(LiveRun::open({.sampling = sampling, .first_interval = duration}, kernel));
    const std::array<Time, 2> before = workload.time_spent();
    TRY(run->advance());
    const std::array<Time, 2> after = workload.time_spent();
    const Snapshot snapshot = TRY(run->close_interval());
    if (snapshot.processes.empty() || run->targets_are_gone())
        return fail("the self-test's workload was killed");

    const double first = seconds(after[0] - before[0]), second = seconds(after[1] - before[1]);
    return SelftestTrial{
        snapshot.measurement.source,
        judge(snapshot, snapshot.processes.front(), workload, plan, second / (first + second))};
}

}  // namespace numatop
