#include <unistd.h>

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "profile/history/programs.h"
#include "ui/export/folded.h"
#include "ui/export/json_report.h"
#include "ui/export/pprof.h"
#include "ui/export/text_report.h"
#include "ui/page/page.h"
#include "ui/views/windows.h"

namespace numatop::cli {
namespace {

struct ReportOptions {
    InputOptions input;
    std::string format = "text", output, view, by, group_by;
    std::optional<size_t> top;
    bool is_full = false, lines = false, no_lines = false;
};

constexpr size_t kJsonChains = 100;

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
        return fail(
            "folded stacks count samples; use --by remote-wait, wait, remote, local or all");
    }
    if (options.is_full && (options.format != "text" || !options.view.empty()))
        return fail("--full applies to the text report; a view and the other formats are whole");
    if (options.top && options.format == "html")
        return fail("--top does not apply to --format html");
    if (options.top && (options.format == "folded" || options.format == "pprof"))
        return fail("--top does not apply to --format {}", options.format);
    if (options.group_by == "program" && (options.format == "html" || options.format == "pprof"))
        return fail("--group-by does not apply to --format {}", options.format);
    if (options.format == "html")
        TRY(check_not_on_terminal(options.output, "a page is for a browser"));
    if (options.format == "pprof")
        TRY(check_not_on_terminal(options.output, "a pprof profile is binary"));
    return check_loses_no_samples(options.output, options.input);
}

Status write_report(OutputFile& file, const Snapshot& snapshot, ui::RunOverTime& over_time,
                    const ReportOptions& options) {
    ui::TextSink out(file);
    const std::optional<ui::Ranking> ranking = ui::ranking_named(options.by);
    if (ranking && *ranking <= ui::Ranking::wait && !snapshot.measurement.has_wait)
        return fail(
            "wait was not measured in this input; use --by remote-wait, wait, remote, local or "
            "all");
    const ui::Window window =
        options.view.empty() ? ui::Window::processes : ui::window_named(options.view);
    if (options.format == "json") {
        ui::write_json_report(out, snapshot, options.top.value_or(kJsonChains));
    } else if (options.format == "html") {
        ui::write_html_report(out, {options.input.file, snapshot, over_time});
    } else if (options.format == "folded") {
        ui::write_folded(out, snapshot, ranking.value_or(ui::Ranking::all));
    } else if (options.format == "pprof") {
        ui::write_pprof(out, snapshot);
    } else if (options.format == "csv") {
        ui::write_view_csv(out, snapshot, window, {ranking, options.top});
    } else if (!options.view.empty()) {
        ui::write_view_text(out, snapshot, window, {ranking, options.top});
    } else {
        ui::write_text_report(
            out, snapshot,
            {ranking, options.top, options.is_full || options.top == SIZE_MAX, text_width(file)});
    }
    TRY(out.flush());
    return file.publish();
}

Purpose purpose_of(const ReportOptions& options) {
    // A recording has the disassembly and code objects that only these views show.
    if (!options.view.empty() && ui::shows_details(ui::window_named(options.view)))
        return Purpose::recording;
    const bool has_lines = options.format == "text" || options.format == "html" ||
                           options.format == "pprof" || options.lines;
    if (options.no_lines) return Purpose::report_names;
    if (has_lines) return Purpose::report_lines;
    const bool has_fields =
        options.format == "json" || options.view == "fields" || options.view == "layout";
    return has_fields ? Purpose::report : Purpose::report_names;
}

Result<int> run_report(ReportOptions& options) {
    options.input.stdout_is_ours = options.output.empty() || options.output == "-";
    options.input.wants_findings = options.format != "folded" && options.format != "pprof";
    // An access lies in the function that was sampled, so a plain flame graph is the same without.
    options.input.wants_data = options.format != "folded" || options.lines || !options.by.empty();
    TRY(check_report(options));
    OutputFile file = TRY(OutputFile::create(options.output));
    const auto input = TRY(Input::open(options.input, purpose_of(options)));
    ui::RunOverTime over_time;
    Input::SeeInterval see;
    if (options.format == "html") see = [&](const Snapshot& interval) { over_time.add(interval); };
    const Status written = input->summary(see).and_then([&](Snapshot snapshot) -> Status {
        if (options.group_by == "program") snapshot = grouped_by_program(std::move(snapshot));
        if (options.no_lines) {  // a recording has them all the same
            for (Frame& frame : snapshot.code.frames) frame.source.clear();
        }
        // On one screen with the text report, which has them too, they would stand twice.
        const bool are_shown = options.format == "text" && options.view.empty() &&
                               ::isatty(file.fd()) != 0 && ::isatty(STDERR_FILENO) != 0;
        if (!are_shown) tell_notices(snapshot);
        return write_report(file, snapshot, over_time, options);
    });
    const int status = input->finish();
    TRY(written);
    return status;
}

void declare_report(Command& program) {
    const auto options = std::make_shared<ReportOptions>();
    Command report = program.subcommand("report", "Sum up a whole run, with what to mend");
    report.example("Say what to mend, after 10 seconds", "sudo numatop report -t 10");
    report.example("Follow one program from its start",
                   "sudo numatop report -- ./server --its-flags");
    report.example("Make a page of a recording",
                   "numatop report -i run.numatop --format html -o run.html");
    report.example("What happened last night",
                   "numatop report -i day.numatop --from 03:00 --to 03:10");
    report.group("The report");
    report.choice("--format", {"text", "html", "json", "csv", "folded", "pprof"}, options->format,
                  "By default text");
    report.option("-o,--output", "FILE", options->output, "Write to FILE, not standard output");
    report.flag("--full", options->is_full,
                "Every finding, threads, and whole names and chains, in the text report");
    report.choice("--view", ui::window_names(), options->view, "Print one window, as text or CSV");
    report.choice("--by", ui::ranking_names(), options->by,
                  "What ranks chains, or counts in folded stacks");
    report.option("--top", "N", row_limit_parser(options->top),
                  "Rows in each table, or JSON chains of each process; 0 is all");
    declare_grouping(report, options->group_by);
    report.flag("--lines", options->lines,
                "Add source lines and inlined frames, as text, html and pprof do");
    report.flag("--no-lines", options->no_lines, "Do not read source lines or types");
    declare_input(report, options->input);
    report.on_run([options] { return run_report(*options); });
}

const Registration kReport(10, declare_report);

}  // namespace
}  // namespace numatop::cli
