#include "cli/input_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include "cli/process_id.h"
#include "common/base/text.h"

namespace numatop::cli {
namespace {

using namespace std::chrono_literals;

Result<double> parse_in_range(std::string_view text, double least, double most,
                              std::string_view unit) {
    double value = 0;
    if (!absl::SimpleAtod(std::string(text), &value) || !(value >= least && value <= most)) {
        return fail("'{}' is not a number of {} from {} to {}", text, unit, least, most);
    }
    return value;
}

// For an enum whose values are in the order of `names`.
template <typename Enum>
void declare_enum(Command& command, const std::string& option,
                  const std::vector<std::string>& names, Enum& target, const std::string& help) {
    const std::string listed = fmt::format("{}", fmt::join(names, "|"));
    const auto choose = [&target, names, listed](const std::string& text) -> Status {
        const auto it = std::ranges::find(names, absl::AsciiStrToLower(text));
        if (it == names.end()) return fail("'{}' is not one of {}", text, listed);
        target = static_cast<Enum>(it - names.begin());
        return {};
    };
    command.option(option, listed, choose, help);
}

Status add_pids(std::vector<ProcessId>& pids, const std::string& list) {
    const auto words = split(list, ", \t\r\n");
    if (words.empty()) return fail("the list of process ids is empty");
    for (const std::string_view word : words) pids.push_back(TRY(parse_process_id(word)));
    return {};
}

void declare_root(Command& command, os::Root& root) {
    const auto choose = [&root](const std::string& directory) -> Status {
        TRY(list_directory(directory));
        root = os::Root(directory);
        return {};
    };
    command.option("--root", "DIR", choose, "Read sys/ and proc/ under DIR in place of /");
}

}  // namespace

Command::Parser duration_parser(std::optional<Time>& target, Time least) {
    return [&target, least](const std::string& text) -> Status {
        target = TRY(parse_duration(text));
        if (target >= least) return {};
        return fail("'{}' is not a number of seconds from {} up", text, seconds(least));
    };
}

void declare_narrowing(Command& command, const NarrowingTarget& target) {
    using Set = std::function<Status(InputOptions&, const std::string&)>;
    const auto declare = [&](const std::string& names, const std::string& value_name,
                             const Set& set, const std::string& help) {
        const auto parse = [=](const std::string& text) -> Status {
            if (trimmed(text).empty()) return fail("the name is empty");
            return set(*TRY(target(names)), text);
        };
        command.repeated(names, value_name, parse, help);
    };
    const auto name_into = [](auto field) -> Set {
        return [field](InputOptions& options, const std::string& text) -> Status {
            if (!field(options).empty()) return fail("it is given twice");
            field(options) = text;
            return {};
        };
    };
    const auto time_into = [](std::optional<TimeMark> InputOptions::* field) -> Set {
        return [field](InputOptions& options, const std::string& text) -> Status {
            if (options.*field) return fail("it is given twice");
            options.*field = TRY(parse_time_mark(text));
            return {};
        };
    };
    declare(
        "-p,--pid", "PID,...",
        [](InputOptions& options, const std::string& list) {
            return add_pids(options.sampling.pids, list);
        },
        "These processes and, live, the children they make");
    declare("--cgroup", "PATH",
            name_into([](InputOptions& it) -> std::string& { return it.sampling.cgroup; }),
            "This cgroup and those below it");
    declare("--comm", "NAME", name_into([](InputOptions& it) -> std::string& { return it.comm; }),
            "In a file, the processes of this name");
    declare("--from", "TIME", time_into(&InputOptions::from),
            "In a file, start at 03:00, 2027-01-02T03:00, @UNIX_SECONDS, +90s or -5m");
    declare("--to", "TIME", time_into(&InputOptions::to), "In a file, end at this time");
}

void declare_grouping(Command& command, std::string& group_by) {
    command.choice("--group-by", {"process", "program"}, group_by,
                   "With program, the processes of one name are one row");
}

void declare_input(Command& command, InputOptions& options, ShowsCode shows_code) {
    SamplingOptions& sampling = options.sampling;
    command.group("What to measure (by default, the whole machine)");
    command.option("-i,--input", "FILE", options.file,
                   "A recording, perf.data or rocprofv3 file; - is standard input");
    declare_narrowing(command, [&options](const std::string& /*name*/) { return &options; });
    command.option("-t,--time", "DURATION", duration_parser(options.time_limit, 1ms),
                   "Stop after this long, such as 90, 5m or 24h; COMMAND runs on");
    command.flag("--as-root", options.command_as_root,
                 "Under sudo, run COMMAND as root and not as the invoking user");
    command.group("How to sample");
    command.option("--interval", "DURATION", duration_parser(options.interval, 50ms),
                   "The length of an interval");
    command.option(
        "-F,--frequency", "HZ",
        [&sampling](const std::string& text) -> Status {
            sampling.fixed_rate_hz = TRY(parse_in_range(text, 1, 100'000, "samples a second"));
            return {};
        },
        "Sample each busy CPU at this rate, whatever it costs");
    declare_enum(command, "-s,--precision", {"low", "normal", "high"}, sampling.precision,
                 "Sampling precision");
    declare_enum(command, "--source", {"auto", "pebs", "ibs", "timer"}, sampling.source,
                 "How to measure; auto takes the best that works");
    command.group(shows_code == ShowsCode::yes ? "Code and names" : "");
    command.flag("--chains", options.chains, "Collect call chains of every process");
    command.flag("--no-chains", options.no_chains, "Collect no call chains");
    command.flag("--no-first-touch", options.no_first_touch, "Do not sample page faults");

    command.option("--symfs", "DIR", options.symfs, "Find a perf.data file's binaries under DIR");
    command.flag("--debuginfod", options.debuginfod,
                 "Fetch debug files from $DEBUGINFOD_URLS in the background");
    command.group("Troubleshooting");
    declare_root(command, sampling.root);
    declare_enum(command, "-l,--log-level", {"0", "1", "2"}, options.log_level,
                 "What goes to the log: nothing, problems, everything");
    command.option("-f,--log", "LOG", options.log_file, "Write a log to this file");
    command.take_trailing_words();
    command.footer(
        "After --, last on the line, COMMAND is started and followed with its children. "
        "`man numatop` explains the columns and the findings.");
}

Command::Parser row_limit_parser(std::optional<size_t>& limit) {
    return [&limit](const std::string& text) -> Status {
        limit = parse_integer<size_t>(text);
        if (!limit) return fail("'{}' is not a number of rows", text);
        if (limit == 0U) limit = SIZE_MAX;
        return {};
    };
}

}  // namespace numatop::cli
