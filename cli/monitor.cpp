#include "ui/curses/monitor.h"

#include <unistd.h>

#include <clocale>

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "ui/curses/terminal.h"
#include "ui/views/windows.h"

namespace numatop::cli {
namespace {

struct MonitorCommand {
    InputOptions input;
    std::string dump, view = "processes", group_by;
};

Result<bool> draws_on_screen(const MonitorCommand& options) {
    if (options.dump == "-") return false;
    const Result<bool> has_screen = ui::has_screen();
    return has_screen || options.dump.empty() ? has_screen : false;
}

Result<int> run_monitor_command(MonitorCommand& options) {
    TRY(check_loses_no_samples(options.dump, options.input));
    std::setlocale(LC_CTYPE, "");  // before there are other threads
    const bool on_screen = TRY(draws_on_screen(options));
    const bool has_command = !trailing_words().empty();
    options.input.stdout_is_ours = on_screen || options.dump.empty() || options.dump == "-";
    // A run with -d or -t may be a script's, which nobody would be there to end.
    options.input.stays_after_command =
        on_screen && has_command && options.dump.empty() && !options.input.time_limit;
    // With neither a screen nor -d, the dump goes to standard output.
    std::optional<OutputFile> dump;
    if (!on_screen || !options.dump.empty()) dump = TRY(OutputFile::create(options.dump));
    const auto input = TRY(Input::open(options.input, on_screen ? Purpose::screen : Purpose::dump));

    const bool stdin_has_keys =
        ::isatty(STDIN_FILENO) == 0 && !has_command && options.input.file != "-";
    const bool is_browsing_file = on_screen && !options.input.file.empty();
    NoticeTeller notices;
    const auto on_interval = [&](const Snapshot& interval) {
        if (dump) notices.add(interval);
        if (!on_screen) notices.tell_new();
    };
    const Status ran = ui::run_monitor(
        input->feed(), {.on_screen = on_screen,
                        .dump = dump ? &*dump : nullptr,
                        .piped_keys = stdin_has_keys ? STDIN_FILENO : -1,
                        .start = ui::window_named(options.view),
                        .groups_programs = options.group_by == "program",
                        .time_limit = is_browsing_file ? options.input.time_limit : std::nullopt,
                        .on_interval = on_interval});
    const int status = input->finish();
    notices.tell_rest();
    TRY(ran);
    return status;
}

void declare_monitor(Command& program) {
    const auto options = std::make_shared<MonitorCommand>();
    program.example("Watch the whole machine", "sudo numatop");
    program.example("Say what to mend, after 10 seconds", "sudo numatop report -t 10");
    program.example("Make a page for a colleague",
                    "sudo numatop report -t 60 --format html -o report.html");
    program.example("Open a recording", "numatop -i run.numatop");
    program.group("The monitor");
    program.option(
        "-d,--dump", "FILE", options->dump,
        "Write every row of the open window to FILE at each interval; - is standard output");
    program.choice("--view", ui::window_names(), options->view, "Start in this window");
    declare_grouping(program, options->group_by);
    program.group("");
    program.option(
        "-o", "X",
        [](const std::string& /*value*/) {
            tell("-o is ignored; -d writes the dump, and -f the log");
            return Status{};
        },
        "Ignored, as in Intel's numatop");
    declare_input(program, options->input);
    program.on_run([options] { return run_monitor_command(*options); });
}

const Registration kMonitor(0, declare_monitor);

}  // namespace
}  // namespace numatop::cli
