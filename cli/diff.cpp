#include "profile/diff/diff.h"

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "ui/export/diff_report.h"

namespace numatop::cli {
namespace {

struct DiffOptions {
    InputOptions before, after;
    std::string format = "text", output;
    std::optional<size_t> top;
};

Result<Snapshot> summary_of_file(const InputOptions& options) {
    if (options.file.empty()) return fail("a file's name is empty");
    const auto input = TRY(Input::open(options, Purpose::report));
    Result<Snapshot> summary = input->summary();
    input->finish();
    return summary;
}

Result<int> run_diff(DiffOptions& options) {
    constexpr size_t kTextRows = 10;
    options.after.symfs = options.before.symfs;
    TRY(check_not_input(options.output, options.before));
    TRY(check_loses_no_samples(options.output, options.after));
    OutputFile file = TRY(OutputFile::create(options.output));
    const Snapshot before = TRY(summary_of_file(options.before));
    const Snapshot after = TRY(summary_of_file(options.after));
    const Result<Diff> diff = diff_snapshots(before, after);
    if (!diff) {
        return fail("cannot compare {} and {}: {}", options.before.file, options.after.file,
                    diff.error().message);
    }
    ui::TextSink out(file);
    const bool is_json = options.format == "json";
    (is_json ? ui::write_json_diff : ui::write_text_diff)(
        out, {options.before.file, before}, {options.after.file, after}, *diff,
        options.top.value_or(is_json ? SIZE_MAX : kTextRows));
    TRY(out.flush());
    TRY(file.publish());
    tell_notices(before, options.before.file);
    tell_notices(after, options.after.file);
    return 0;
}

void declare_diff(Command& program) {
    const auto options = std::make_shared<DiffOptions>();
    Command diff = program.subcommand("diff", "Show what changed between two runs");
    diff.option("BEFORE", "FILE", options->before.file, "A recording or a perf.data file");
    diff.option("AFTER", "FILE", options->after.file, "Another, with the same basis");
    diff.require("BEFORE");
    diff.require("AFTER");
    diff.choice("--format", {"text", "json"}, options->format, "By default text");
    diff.option("-o,--output", "FILE", options->output, "Write to FILE, not standard output");
    diff.option("--top", "N", row_limit_parser(options->top), "Rows in each table; 0 is all");
    diff.option("--symfs", "DIR", options->before.symfs, "Where a perf.data file's binaries are");
    diff.on_run([options] { return run_diff(*options); });
}

const Registration kDiff(30, declare_diff);

}  // namespace
}  // namespace numatop::cli
