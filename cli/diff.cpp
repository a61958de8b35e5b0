#include "profile/diff/diff.h"

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "ui/export/diff_report.h"
#include "ui/page/page.h"

namespace numatop::cli {
namespace {

struct DiffOptions {
    InputOptions before, after;
    std::string format = "text", output;
    std::optional<size_t> top;
};

// `over_time` is filled only for a page.
Result<Snapshot> summary_of_file(const InputOptions& options, bool is_page,
                                 ui::RunOverTime& over_time) {
    if (options.file.empty()) return fail("a file's name is empty");
    const auto input = TRY(Input::open(options, is_page ? Purpose::report_lines : Purpose::report));
    Input::SeeInterval see;
    if (is_page) see = [&](const Snapshot& interval) { over_time.add(interval); };
    Result<Snapshot> summary = input->summary(see);
    input->finish();
    return summary;
}

Result<int> run_diff(DiffOptions& options) {
    constexpr size_t kTextRows = 10, kPageRows = 60;
    const bool is_page = options.format == "html";
    if (is_page) TRY(check_not_on_terminal(options.output, "a page is for a browser"));
    options.after.symfs = options.before.symfs;
    TRY(check_not_input(options.output, options.before));
    TRY(check_loses_no_samples(options.output, options.after));
    OutputFile file = TRY(OutputFile::create(options.output));
    ui::RunOverTime time_before, time_after;
    const Snapshot before = TRY(summary_of_file(options.before, is_page, time_before));
    const Snapshot after = TRY(summary_of_file(options.after, is_page, time_after));
    const Result<Diff> diff = diff_snapshots(before, after);
    if (!diff) {
        return fail("cannot compare {} and {}: {}", options.before.file, options.after.file,
                    diff.error().message);
    }
    // On one screen with the text, which has them too, they would stand twice.
    if (options.format != "text" || ::isatty(file.fd()) == 0 || ::isatty(STDERR_FILENO) == 0) {
        tell_notices(before, options.before.file);
        tell_notices(after, options.after.file);
    }
    ui::TextSink out(file);
    const ui::ComparedRun first{options.before.file, before}, second{options.after.file, after};
    if (is_page) {
        ui::write_html_diff(out, {first.file, before, time_before},
                            {second.file, after, time_after}, *diff,
                            options.top.value_or(kPageRows));
    } else if (options.format == "json") {
        ui::write_json_diff(out, first, second, *diff, options.top.value_or(SIZE_MAX));
    } else {
        ui::write_text_diff(out, first, second, *diff, options.top.value_or(kTextRows),
                            text_width(file));
    }
    TRY(out.flush());
    TRY(file.publish());
    return 0;
}

void declare_diff(Command& program) {
    const auto options = std::make_shared<DiffOptions>();
    Command diff = program.subcommand("diff", "Show what changed between two runs");
    diff.example("See whether a fix worked", "numatop diff before.numatop after.numatop");
    diff.example("The same as a page, before beside after",
                 "numatop diff before.numatop after.numatop --format html -o diff.html");
    diff.option("BEFORE", "FILE", options->before.file, "A recording or a perf.data file");
    diff.option("AFTER", "FILE", options->after.file, "Another, with the same basis");
    diff.require("BEFORE");
    diff.require("AFTER");
    diff.choice("--format", {"text", "html", "json"}, options->format, "By default text");
    diff.option("-o,--output", "FILE", options->output, "Write to FILE, not standard output");
    diff.option("--top", "N", row_limit_parser(options->top), "Rows in each table; 0 is all");
    diff.option("--symfs", "DIR", options->before.symfs, "Where a perf.data file's binaries are");
    diff.on_run([options] { return run_diff(*options); });
}

const Registration kDiff(30, declare_diff);

}  // namespace
}  // namespace numatop::cli
