#include <absl/strings/ascii.h>
#include <unistd.h>

#include <filesystem>

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "common/base/real_number.h"
#include "profile/recording/flight_recorder.h"

namespace numatop::cli {
namespace {

struct RecordOptions {
    InputOptions input;
    std::string output;
    bool force = false;
    std::optional<Time> keep;
    std::optional<uint64_t> most_bytes;
};

constexpr uint64_t kDefaultFlightBytes = uint64_t{2} << 30;

Result<uint64_t> parse_size(const std::string& typed) {
    constexpr double kLeast = 64 << 10, kMost = 1e15;
    const std::string text = absl::AsciiStrToUpper(std::string(trimmed(typed)));
    const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
    const std::string_view unit = std::string_view(text).substr(digits);
    const size_t power = unit.empty() ? 0 : std::string_view("BKMGT").find(unit[0]);
    const bool is_unit = unit.size() <= 1 || unit.substr(1) == "B" || unit.substr(1) == "IB";
    const auto number = parse_real(text.substr(0, digits));
    const double bytes = number && is_unit && power != std::string_view::npos
                             ? std::ldexp(*number, 10 * static_cast<int>(power))
                             : 0;
    if (bytes >= kLeast && bytes <= kMost) return static_cast<uint64_t>(bytes);
    return fail("'{}' is not a size from 64K up, such as 500M or 2G", typed);
}

struct ToldOfRoom {
    bool thinning = false, shortage = false;
};

void tell_of_room(const SizeBudget& budget, FlightRecorder::Limits limits, ToldOfRoom& told) {
    constexpr std::string_view kRemedy = "raise --max-size, or lengthen --interval";
    const std::string keep = format_duration(limits.keep), size = format_size(limits.bytes);
    const std::optional<uint64_t> whole = budget.bytes_for_all_detail();
    if (whole && !std::exchange(told.thinning, true)) {
        tell(fmt::format(
            "{} at this pace would take about {}; to fit in {}, busy intervals now keep only their "
            "costliest rows; for all rows, {}",
            keep, format_size(*whole), size, kRemedy));
    }
    const std::optional<Time> fits = budget.time_that_fits();
    if (fits && !std::exchange(told.shortage, true)) {
        tell(fmt::format("{} holds only about {} of the {} asked for; {}", size,
                         format_duration(*fits), keep, kRemedy));
    }
}

Result<int> run_flight_recorder(const RecordOptions& options) {
    if (!options.input.file.empty())
        return fail("--keep is for live input; narrow a file with --from -{}",
                    format_duration(*options.keep));
    std::error_code missing;
    if (options.input.stdout_is_ours || options.output.starts_with("/dev/std") ||
        options.output.starts_with("/dev/fd/") ||
        std::filesystem::is_other(options.output, missing)) {
        return fail("--keep needs a file, from which old intervals can be dropped");
    }
    const FlightRecorder::Limits limits{*options.keep,
                                        options.most_bytes.value_or(kDefaultFlightBytes)};
    using enum OutputFile::Existing;
    auto opened = FlightRecorder::open(options.output, limits, options.force ? replace : refuse);
    if (!opened && opened.error().code == EEXIST)
        return fail(
            "{} exists, and was not made with --keep; name another file, or replace it with "
            "--force",
            options.output);
    FlightRecorder recorder = TRY(std::move(opened));
    const auto input = TRY(Input::open(options.input, Purpose::recording));
    NoticeTeller notices;
    ToldOfRoom told;
    const Status recorded = input->for_each_interval([&](Snapshot interval) -> Status {
        notices.add(interval);
        notices.tell_new();
        TRY(recorder.write(std::move(interval)));
        tell_of_room(recorder.budget(), limits, told);
        return {};
    });
    const int status = input->finish();
    TRY(recorded);
    tell(fmt::format("{} has {}", options.output, format_size(recorder.bytes())));
    return status;
}

Result<OutputFile> create_recording(const RecordOptions& options) {
    using enum OutputFile::Existing;
    auto file = OutputFile::create(options.output, options.force ? replace : refuse);
    if (!file && file.error().code == EEXIST)
        return fail("{} exists; name another file, or replace it with --force", options.output);
    if (file && ::isatty(file->fd()) != 0) return fail("a recording is not text; give -o FILE");
    return file;
}

Result<int> run_record(RecordOptions& options) {
    options.input.stdout_is_ours = options.output.empty() || options.output == "-";
    TRY(check_not_input(options.output, options.input));
    if (options.keep) return run_flight_recorder(options);
    if (options.most_bytes) return fail("--max-size is for --keep");
    OutputFile file = TRY(create_recording(options));
    const auto input = TRY(Input::open(options.input, Purpose::recording));
    std::optional<RecordingWriter> writer;
    Quality quality;
    NoticeTeller notices;
    const Status recorded = input->for_each_interval([&](const Snapshot& interval) -> Status {
        if (!writer) writer = TRY(RecordingWriter::start(std::move(file)));
        quality.samples += interval.quality.samples;
        quality.lost += interval.quality.lost;
        notices.add(interval);
        notices.tell_new();
        return writer->write(interval);
    });
    const int status = input->finish();
    const size_t intervals = writer ? writer->intervals_written() : 0;
    if (!recorded && intervals > 0 && recorded.error().code != EPIPE) {
        return fail("{}; the {} intervals before it are kept", recorded.error().message, intervals);
    }
    TRY(recorded);
    tell(fmt::format(
        "wrote {} interval{} to {}: {} samples, {} lost, {}", intervals, intervals == 1 ? "" : "s",
        options.input.stdout_is_ours ? "standard output" : options.output, quality.samples,
        quality.lost, format_size(writer ? writer->bytes_written() : 0)));
    return status;
}

void declare_record(Command& program) {
    const auto options = std::make_shared<RecordOptions>();
    Command record = program.subcommand("record", "Save every interval, to be opened anywhere");
    record.example("Record the machine for a minute", "sudo numatop record -t 60 -o run.numatop");
    record.example("Record one program from its start",
                   "sudo numatop record -o run.numatop -- ./server --its-flags");
    record.example("Always have the last day", "sudo numatop record --keep 24h -o day.numatop");
    record.group("The recording");
    record.option("-o,--output", "FILE", options->output, "The recording; - is standard output");
    record.require("--output");
    record.flag("--force", options->force, "Replace FILE if it exists");
    record.option("--keep", "DURATION", duration_parser(options->keep, std::chrono::seconds(1)),
                  "Keep only the last DURATION, and go on with FILE after a restart");
    const auto parse_most = [&most = options->most_bytes](const std::string& text) -> Status {
        most = TRY(parse_size(text));
        return {};
    };
    record.option("--max-size", "SIZE", parse_most,
                  "With --keep, the most that FILE may take; by default 2G");
    declare_input(record, options->input);
    record.on_run([options] { return run_record(*options); });
}

const Registration kRecord(20, declare_record);

}  // namespace
}  // namespace numatop::cli
