#include "profile/selftest/selftest.h"

#include "cli/command.h"
#include "common/base/output_file.h"
#include "common/base/text.h"
#include "common/base/time_text.h"
#include "profile/snapshot/enum_names.h"
#include "ui/export/selftest_report.h"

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
                       100 * check.expected, measured, check.verdict());
}

// Fills in the report, and says each line as soon as it is known.
Status run_trials(SelftestReport& report, Time duration, perf::Kernel& kernel,
                  const std::function<Status(const std::string&)>& say) {
    const std::vector<SourceChoice> sources = TRY(sources_to_test(report.topology, kernel));
    const KnownWorkload::Plan& plan =
        report.plan.emplace(TRY(KnownWorkload::plan(report.topology)));
    TRY(say(describe_plan(plan)));
    const auto workload = TRY(KnownWorkload::start(plan));

    TRY(say(
        fmt::format("{:<7} {:<33} {:>8} {:>13}\n", "SOURCE", "FIGURE", "EXPECTED", "MEASURED")));
    for (const SourceChoice source : sources) {
        const SelftestTrial& trial = report.trials.emplace_back(
            TRY(run_selftest_trial(*workload, plan, source, duration, kernel)));
        for (const SelftestCheck& check : trial.checks)
            TRY(say(describe_check(trial.source, check)));
    }
    if (!plan.has_remote()) return {};
    const double gain = TRY(measure_gain(*workload, plan, duration));
    for (SelftestTrial& trial : report.trials) {
        trial.gain.expected = gain;
        TRY(say(describe_check(trial.source, trial.checks.emplace_back(trial.gain))));
    }
    return {};
}

Result<int> selftest_as_text(Time duration) {
    SelftestReport report{.topology = TRY(os::read_topology({}))};
    TRY(run_trials(report, duration, perf::real_kernel(),
                   [](const std::string& text) { return print(text); }));
    TRY(print(
        report.passed()
            ? "\nPassed. `numatop info` says why any other source is missing.\n"
            : "\nFailed: do not trust those figures here. Choose a source that passed "
              "with --source,\nand attach `numatop selftest --format json` to a bug report.\n"));
    return report.passed() ? 0 : 1;
}

// A test that cannot run is worth a report too.
Result<int> selftest_as_json(Time duration) {
    const os::Root root;
    SelftestReport report{
        .cpu = os::read_cpu_model(root),
        .kernel_release = root.read_line("proc/sys/kernel/osrelease").value_or(""),
        .topology = TRY(os::read_topology(root))};
    EventLog log(perf::real_kernel());
    report.finished =
        run_trials(report, duration, log, [](const std::string&) { return Status(); });
    report.capabilities = find_capabilities(root, report.topology, &log);
    report.events = log.entries();

    const OutputFile output = TRY(OutputFile::create("-"));
    ui::TextSink out(output);
    ui::write_selftest_json(out, report);
    TRY(out.flush());
    TRY(report.finished);
    return report.passed() ? 0 : 1;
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
    const auto format = std::make_shared<std::string>("text");
    command.choice("--format", {"text", "json"}, *format,
                   "json is for a bug report, and names no host; default: text");
    command.on_run([duration, format] {
        return *format == "json" ? selftest_as_json(*duration) : selftest_as_text(*duration);
    });
}

const Registration selftest_registration(60, declare_selftest);

}  // namespace
}  // namespace numatop::cli
