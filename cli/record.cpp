#include <unistd.h>

#include "cli/input.h"
#include "cli/notices.h"
#include "cli/output_path.h"
#include "common/base/text.h"
#include "profile/recording/recording.h"

namespace numatop::cli {
namespace {

struct RecordOptions {
    InputOptions input;
    std::string output;
    bool force = false;
};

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
    record.group("The recording");
    record.option("-o,--output", "FILE", options->output, "The recording; - is standard output");
    record.require("--output");
    record.flag("--force", options->force, "Replace FILE if it exists");
    declare_input(record, options->input);
    record.on_run([options] { return run_record(*options); });
}

const Registration kRecord(20, declare_record);

}  // namespace
}  // namespace numatop::cli
