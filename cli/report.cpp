#include <unistd.h>

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "ui/export/folded.h"
#include "ui/export/json_report.h"
#include "ui/export/pprof.h"
#include "ui/export/text_report.h"
#include "ui/views/windows.h"

namespace numatop::cli {
namespace {

struct ReportOptions {
    InputOptions input;
    std::string format = "text", output, view, by;
    std::optional<size_t> top;
    bool lines = false, no_lines = false;
};

constexpr size_t kReportRows = 10, kJsonChains = 100;

Status check_report(const ReportOptions& options) {
    if (options.lines && options.no_lines) return fail("give --lines or --no-lines, not both");
    const bool has_views = options.format == "text" || options.format == "csv";
    if (!options.view.empty() && !has_views) {
        return fail("--view applies to --format text and csv, not {}", options.format);
    }
    if (!options.by.empty() && !has_views && options.format != "folded") {
        return fail("--by applies to --format text, csv and folded, not {}", options.format);
    }
    if (options.format == "folded" && ui::ranking_named(options.by) > ui::Ranking::all) {
        return fail("folded stacks count samples; use --by remote, local or all");
    }
    if (options.format == "pprof" && options.input.stdout_is_ours && ::isatty(STDOUT_FILENO) != 0) {
        return fail("a pprof profile is binary; give -o FILE, or redirect it");
    }
    return check_loses_no_samples(options.output, options.input);
}

Status write_report(OutputFile& file, const Snapshot& snapshot, const ReportOptions& options) {
    ui::TextSink out(file);
    const std::optional<ui::Ranking> ranking = ui::ranking_named(options.by);
    const ui::Window window =
        options.view.empty() ? ui::Window::processes : ui::window_named(options.view);
    if (options.format == "json") {
        ui::write_json_report(out, snapshot, options.top.value_or(kJsonChains));
    } else if (options.format == "folded") {
        ui::write_folded(out, snapshot, ranking.value_or(ui::Ranking::all));
    } else if (options.format == "pprof") {
        ui::write_pprof(out, snapshot);
    } else if (options.format == "csv") {
        ui::write_view_csv(out, snapshot, window, {ranking, options.top.value_or(SIZE_MAX)});
    } else if (!options.view.empty()) {
        ui::write_view_text(out, snapshot, window, {ranking, options.top.value_or(SIZE_MAX)});
    } else {
        ui::write_text_report(out, snapshot, {ranking, options.top.value_or(kReportRows)});
    }
    TRY(out.flush());
    return file.publish();
}

Purpose purpose_of(const ReportOptions& options) {
    // A recording has the disassembly and code objects that only these views show.
    if (!options.view.empty() && ui::shows_details(ui::window_named(options.view)))
        return Purpose::recording;
    const bool has_lines = options.format == "text" || options.format == "pprof" || options.lines;
    return has_lines && !options.no_lines ? Purpose::report_lines : Purpose::report;
}

Result<int> run_report(ReportOptions& options) {
    options.input.stdout_is_ours = options.output.empty() || options.output == "-";
    TRY(check_report(options));
    OutputFile file = TRY(OutputFile::create(options.output));
    const auto input = TRY(Input::open(options.input, purpose_of(options)));
    const bool is_endless =
        options.input.file.empty() && !options.input.time_limit && trailing_words().empty();
    if (is_endless && ::isatty(STDERR_FILENO) != 0) tell("sampling; Ctrl-C stops and reports");
    const Status written = input->summary().and_then([&](const Snapshot& snapshot) -> Status {
        TRY(write_report(file, snapshot, options));
        // On one screen with the text report, which has them too, they would stand twice.
        const bool are_shown = options.format == "text" && options.view.empty() &&
                               ::isatty(file.fd()) != 0 && ::isatty(STDERR_FILENO) != 0;
        if (!are_shown) tell_notices(snapshot);
        return {};
    });
    const int status = input->finish();
    TRY(written);
    return status;
}

void declare_report(Command& program) {
    const auto options = std::make_shared<ReportOptions>();
    Command report = program.subcommand("report", "Sum up a whole run, with what to mend");
    declare_input(report, options->input);
    report.choice("--format", {"text", "json", "csv", "folded", "pprof"}, options->format,
                  "By default text");
    report.option("-o,--output", "FILE", options->output, "Write to FILE, not standard output");
    report.choice("--view", ui::window_names(), options->view, "Print one window, as text or CSV");
    report.choice("--by", ui::ranking_names(), options->by,
                  "What ranks chains, or counts in folded stacks");
    report.option("--top", "N", row_limit_parser(options->top),
                  "Rows in each table, or JSON chains of each process; 0 is all");
    report.flag("--lines", options->lines, "Add source lines and inlined frames (text does)");
    report.flag("--no-lines", options->no_lines, "Do not read source lines");
    report.on_run([options] { return run_report(*options); });
}

const Registration kReport(10, declare_report);

}  // namespace
}  // namespace numatop::cli
