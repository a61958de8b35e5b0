#include "profile/selftest/selftest.h"

#include "cli/command.h"
#include "common/base/output_file.h"
#include "common/base/time_text.h"
#include "profile/snapshot/enum_names.h"

namespace numatop::cli {
namespace {

std::string describe_plan(const KnownWorkload::Plan& plan) {
    return fmt::format(
        "A workload on CPU {} of node {} chases pointers through two arrays of {}:\n"
        "A on node {} and B on node {}.{}\n\n",
        raw(plan.cpu), raw(plan.cpu_node), format_size(plan.array_bytes), raw(plan.nodes[0]),
        raw(plan.nodes[1]),
        plan.has_remote() ? ""
                          : " With no other node, remote shares and the gain cannot be checked.");
}

std::string describe_check(Source source, const SelftestCheck& check) {
    const std::string measured = check.measured
                                     ? fmt::format("{:.1f}% +-{:.1f}", 100 * check.measured->value,
                                                   100 * check.measured->error)
                                     : "-";
    return fmt::format("{:<7} {:<33} {:>7.1f}% {:>13}  {}\n", name_of(source), check.figure,
                       100 * check.expected, measured,
                       !check.applies   ? "not measured here"
                       : check.passed() ? "ok"
                       : check.measured ? "WRONG"
                                        : "TOO FEW SAMPLES");
}

Result<int> run_selftest(Time duration) {
    const os::Topology topology = TRY(os::read_topology({}));
    const std::vector<SourceChoice> sources = TRY(sources_to_test(topology, perf::real_kernel()));
    const KnownWorkload::Plan plan = TRY(KnownWorkload::plan(topology));
    TRY(print(describe_plan(plan)));
    const auto workload = TRY(KnownWorkload::start(plan));

    TRY(print(
        fmt::format("{:<7} {:<33} {:>8} {:>13}\n", "SOURCE", "FIGURE", "EXPECTED", "MEASURED")));
    bool passed = true;
    const auto report = [&](Source source, const SelftestCheck& check) {
        passed = passed && check.passed();
        return print(describe_check(source, check));
    };
    std::vector<SelftestTrial> trials;
    for (const SourceChoice source : sources) {
        trials.push_back(
            TRY(run_selftest_trial(*workload, plan, source, duration, perf::real_kernel())));
        for (const SelftestCheck& check : trials.back().checks)
            TRY(report(trials.back().source, check));
    }
    if (plan.has_remote()) {
        const double gain = TRY(measure_gain(*workload, plan, duration));
        for (SelftestTrial& trial : trials) {
            trial.gain.expected = gain;
            TRY(report(trial.source, trial.gain));
        }
    }
    TRY(print(passed ? "\nPassed. `numatop info` says why any other source is missing.\n"
                     : "\nFailed: do not trust those figures here. Choose a source that passed "
                       "with --source.\n"));
    return passed ? 0 : 1;
}

void declare_selftest(Command& program) {
    const auto duration = std::make_shared<Time>(std::chrono::seconds(3));
    Command command =
        program.subcommand("selftest", "Measure a workload of known placement with each source");
    const auto parse_length = [duration](const std::string& text) -> Status {
        *duration = TRY(parse_duration(text));
        if (seconds(*duration) < 0.1 || seconds(*duration) > 60)
            return fail("'{}' is not from 0.1 to 60 seconds", text);
        return {};
    };
    command.option("-t,--time", "DURATION", parse_length, "For each source; default 3");
    command.on_run([duration] { return run_selftest(*duration); });
}

const Registration selftest_registration(60, declare_selftest);

}  // namespace
}  // namespace numatop::cli
