#include "profile/diff/diff.h"

#include <map>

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
    InputOptions first_given, second_given;  // of the options that narrow
};

// An option that is given once narrows both sides. Given twice, it narrows BEFORE and then AFTER.
void narrow_sides(DiffOptions& options) {
    const auto share = [&](auto field, auto is_given) {
        field(options.before) = field(options.first_given);
        field(options.after) = field(is_given(field(options.second_given)) ? options.second_given
                                                                           : options.first_given);
    };
    const auto has_any = [](const auto& value) { return !value.empty(); };
    const auto is_set = [](const auto& value) { return value.has_value(); };
    share([](InputOptions& it) -> auto& { return it.sampling.pids; }, has_any);
    share([](InputOptions& it) -> auto& { return it.sampling.cgroup; }, has_any);
    share([](InputOptions& it) -> auto& { return it.comm; }, has_any);
    share([](InputOptions& it) -> auto& { return it.from; }, is_set);
    share([](InputOptions& it) -> auto& { return it.to; }, is_set);
}

// As it is shown: two ranges of one file must not look alike.
std::string name_of_side(const InputOptions& side) {
    return side.file + (side.from ? " from " + side.from->text : "") +
           (side.to ? " to " + side.to->text : "");
}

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
    narrow_sides(options);
    const InputOptions& again = options.second_given;
    const bool sides_differ = again.from || again.to || !again.comm.empty() ||
                              !again.sampling.pids.empty() || !again.sampling.cgroup.empty();
    if (options.after.file.empty() && !sides_differ) {
        set_failure_status(2);
        return fail("AFTER is required, or else a second --from and --to; see --help");
    }
    if (options.after.file.empty()) options.after.file = options.before.file;
    // It is refused only if neither side has a use for it.
    if (!is_recording_file(options.after.file)) options.after.symfs = options.before.symfs;
    if (is_recording_file(options.before.file) && !options.after.symfs.empty())
        options.before.symfs.clear();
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
        NoticeTeller notices(options.before.file);
        notices.add(before);
        notices.tell_rest();
        notices.turn_to(options.after.file);
        notices.add(after);
        notices.tell_rest();
    }
    ui::TextSink out(file);
    const std::string first_name = name_of_side(options.before),
                      second_name = name_of_side(options.after);
    const ui::ComparedRun first{first_name, before}, second{second_name, after};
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
    diff.option("AFTER", "FILE", options->after.file,
                "Another, with the same basis; by default the same");
    diff.require("BEFORE");
    diff.choice("--format", {"text", "html", "json"}, options->format, "By default text");
    diff.option("-o,--output", "FILE", options->output, "Write to FILE, not standard output");
    diff.option("--top", "N", row_limit_parser(options->top), "Rows in each table; 0 is all");
    diff.option("--symfs", "DIR", options->before.symfs, "Where a perf.data file's binaries are");
    diff.example("Compare two ranges of one file",
                 "numatop diff day.numatop --from 02:00 --to 02:10 --from 03:00 --to 03:10");
    diff.group("Narrowing (once for both sides, or twice for BEFORE and then AFTER)");
    const auto counts = std::make_shared<std::map<std::string, int>>();
    declare_narrowing(diff, [options, counts](const std::string& name) -> Result<InputOptions*> {
        const int count = ++(*counts)[name];
        if (count > 2) return fail("it is given more than twice");
        return count == 1 ? &options->first_given : &options->second_given;
    });
    diff.on_run([options] { return run_diff(*options); });
}

const Registration kDiff(30, declare_diff);

}  // namespace
}  // namespace numatop::cli
