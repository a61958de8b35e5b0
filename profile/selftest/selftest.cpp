#include "profile/selftest/selftest.h"

#include <cmath>
#include <thread>

#include "profile/run/live_run.h"
#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/merge.h"
#include "profile/snapshot/withheld_figures.h"
#include "profile/source/live/survey.h"
#include "profile/timer/address/address_recovery.h"

namespace numatop {
namespace {

constexpr double kSelftestRate = 2000;
constexpr double kWaitTolerance = 0.05, kGainTolerance = 0.10;
constexpr uint64_t kFewestSamples = 100;
// Before Zen 4, IBS picks from all ops, and only about ten a second are the workload's loads.
constexpr double kMostDurations = 10;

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
                                 const KnownWorkload::Times& times) {
    const double chasing = seconds(times.chasing[0] + times.chasing[1]);
    const double time_share = seconds(times.chasing[1]) / chasing;
    const auto [first_loads, second_loads] = KnownWorkload::kLoadsPerRound;
    const double load_share =
        static_cast<double>(second_loads) / static_cast<double>(first_loads + second_loads);
    const Measurement& measurement = snapshot.measurement;
    const bool by_time = measurement.basis == Basis::cpu_time;
    const double expected = by_time ? time_share : load_share;
    const std::string_view basis = name_of(measurement.basis);

    const auto in_array = [&](size_t index) {
        return sum_where(process, [&](const TallyKey& key) {
            return key.event == Event::access && key.region != kNoRegion &&
                   process[key.region].range.overlaps(workload.array(index));
        });
    };
    std::vector<SelftestCheck> checks{{fmt::format("array B's share of {}", basis), expected,
                                       second_share(in_array(0), in_array(1))}};
    // Over cached data, the same chase would take a hundredth of the time.
    const bool enough_time = process.counts.samples >= kFewestSamples;
    checks.push_back({"wait's share of CPU time", chasing / times.total_seconds(),
                      enough_time ? process.counts.wait_share() : std::nullopt, kWaitTolerance,
                      measurement.has_wait});
    if (!plan.has_remote()) return checks;

    const auto locality = snapshot.machine.topology.locality(plan.cpu_node, plan.nodes[1]);
    const bool enough = process.counts.local + process.counts.remote >= kFewestSamples;
    checks.push_back({.figure = fmt::format("remote share of {}", basis),
                      .expected = expected,
                      .measured = enough ? process.counts.remote_share() : std::nullopt,
                      .is_withheld = has_notice(measurement, NoticeKind::origins_disagree)});
    if (!by_time) {
        const auto from = [&](perf::MemoryLevel level) {
            return sum_where(process, [&](const TallyKey& key) { return key.level == level; });
        };
        // Intel's hardware calls only another socket remote.
        checks.push_back({.figure = "loads that it calls remote DRAM",
                          .expected = load_share,
                          .measured = second_share(from(perf::MemoryLevel::local_dram),
                                                   from(perf::MemoryLevel::remote_dram)),
                          .applies = locality == os::Locality::other_socket});
    }
    const auto counted = [&](Event event) {
        return sum_where(process, [&](const TallyKey& key) { return key.event == event; });
    };
    const bool is_withheld = has_notice(measurement, NoticeKind::counters_disagree);
    const bool has_both =
        measurement.counts(Event::local_dram) && measurement.counts(Event::remote_dram);
    if (is_withheld || (has_both && locality != os::Locality::cpuless)) {
        checks.push_back(
            {.figure = "RMA's share of RMA and LMA",
             .expected = load_share,
             .measured = second_share(counted(Event::local_dram), counted(Event::remote_dram)),
             .is_withheld = is_withheld});
    }
    return checks;
}

SelftestCheck predict_gain(const Snapshot& snapshot, const Process& process,
                           const KnownWorkload::Plan& plan) {
    const auto near = latency_ns(snapshot.machine, plan.cpu_node, plan.nodes[0]);
    const auto far = latency_ns(snapshot.machine, plan.cpu_node, plan.nodes[1]);
    SelftestCheck check{.figure = "gain from moving B to A's node",
                        .tolerance = kGainTolerance,
                        .applies = snapshot.measurement.has_wait && near && far};
    if (const auto wait = process.counts.remote_wait_share(); wait && check.applies) {
        const double saved = 1 - *near / *far;
        check.measured = Share{wait->value * saved, wait->error * std::abs(saved)};
    }
    return check;
}

bool lacks_samples(const SelftestCheck& check) {
    return check.applies && !check.is_withheld && !check.measured;
}

// Counts CPU time, so that it is the same on a busy machine.
Result<double> seconds_per_round(const KnownWorkload& workload, Time duration) {
    const KnownWorkload::Times before = workload.times();
    std::this_thread::sleep_for(duration);
    const KnownWorkload::Times times = workload.times() - before;
    if (times.rounds == 0) return fail("the self-test's workload hardly ran; give it more --time");
    return times.total_seconds() / static_cast<double>(times.rounds);
}

}  // namespace

bool SelftestCheck::passed() const {
    if (!applies) return true;
    return !is_withheld && measured &&
           std::abs(measured->value - expected) <= tolerance + measured->error;
}

std::string_view SelftestCheck::verdict() const {
    if (!applies) return "not measured here";
    if (is_withheld) return "WITHHELD";
    return passed() ? "ok" : measured ? "WRONG" : "TOO FEW SAMPLES";
}

bool SelftestReport::passed() const {
    return finished && std::ranges::all_of(trials, [](const SelftestTrial& trial) {
               return std::ranges::all_of(trial.checks, &SelftestCheck::passed);
           });
}

Result<std::vector<SourceChoice>> sources_to_test(const os::Topology& topology,
                                                  perf::Kernel& kernel) {
    const live::Survey survey = live::take_survey({}, live::cpus_of(topology), &kernel);
    TRY(survey.access.at(Source::timer));
    std::vector<SourceChoice> sources;
    if (survey.access.at(Source::pebs)) sources.push_back(SourceChoice::pebs);
    if (survey.access.at(Source::ibs)) sources.push_back(SourceChoice::ibs);
    if (survey.access.at(Source::power)) sources.push_back(SourceChoice::automatic);
    if (can_recover_addresses(live::native_architecture())) sources.push_back(SourceChoice::timer);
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
    const auto run = TRY(LiveRun::open(
        {.sampling = sampling, .first_interval = duration, .interval = duration}, kernel));
    const KnownWorkload::Times before = workload.times();
    Snapshot snapshot;
    std::vector<SelftestCheck> checks;
    for (bool is_done = false; !is_done;) {
        TRY(run->advance());
        const KnownWorkload::Times times = workload.times() - before;
        SnapshotMerger merger;
        if (snapshot.duration > Time{}) merger.add(std::move(snapshot));
        merger.add(TRY(run->close_interval()));
        snapshot = merger.take();
        if (run->targets_are_gone()) return fail("the self-test's workload was killed");
        if (times.rounds == 0) continue;
        if (snapshot.processes.empty()) return fail("the self-test's workload was not seen");
        checks = judge(snapshot, snapshot.processes.front(), workload, plan, times);
        is_done = std::ranges::none_of(checks, lacks_samples) ||
                  times.total_seconds() >= kMostDurations * seconds(duration);
    }

    const Process& process = snapshot.processes.front();
    // Those of missing names hold paths, and bear on no figure here.
    std::vector<Notice> notices = snapshot.measurement.notices;
    std::erase_if(notices,
                  [](const Notice& told) { return told.kind == NoticeKind::names_missing; });
    return SelftestTrial{snapshot.measurement.source, checks, predict_gain(snapshot, process, plan),
                         notices};
}

Result<double> measure_gain(const KnownWorkload& workload, const KnownWorkload::Plan& plan,
                            Time duration) {
    const double before = TRY(seconds_per_round(workload, duration / 2));
    TRY(workload.bring_home(plan));
    return 1 - TRY(seconds_per_round(workload, duration / 2)) / before;
}

}  // namespace numatop
