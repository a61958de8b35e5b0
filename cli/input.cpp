#include "cli/input.h"

#include <fcntl.h>

#include "cli/input_kinds.h"
#include "cli/output_path.h"
#include "common/base/safe_text.h"
#include "profile/findings/findings.h"
#include "profile/history/run_sum.h"

namespace numatop::cli {
namespace {

constexpr off_t kLogRoom = 4096;

Status check_combination(const InputOptions& options) {
    const bool is_live = options.file.empty();
    std::vector<std::string_view> inputs;
    if (is_live && !options.sampling.pids.empty()) inputs.emplace_back("-p");
    if (is_live && !options.sampling.cgroup.empty()) inputs.emplace_back("--cgroup");
    if (!is_live) inputs.emplace_back("-i");
    if (!trailing_words().empty()) inputs.emplace_back("-- COMMAND");
    if (inputs.size() > 1)
        return fail("{} are different inputs; give one",
                    fmt::to_string(fmt::join(inputs, " and ")));
    if (options.chains && options.no_chains) return fail("give --chains or --no-chains, not both");
    if (options.command_as_root && trailing_words().empty())
        return fail("--as-root is for -- COMMAND");
    if (options.log_level != LogLevel::none && options.log_file.empty())
        tell("-l has no effect without -f LOG");
    if (is_live) {
        if (options.from || options.to)
            return fail("--from and --to are for a file, given with -i; -t limits a live run");
        if (!options.comm.empty())
            return fail("--comm is for a file, given with -i; live, use -p $(pgrep -d, -x {})",
                        shell_word(options.comm));
        if (options.symfs.empty()) return {};
        return fail("--symfs is for a perf.data or rocprofv3 file, given with -i");
    }
    const SamplingOptions& sampling = options.sampling;
    if (sampling.fixed_rate_hz || sampling.source != SourceChoice::automatic) {
        return fail("-F and --source are for live input; {} has been sampled already",
                    options.file);
    }
    if (!sampling.root.is_this_machine()) return fail("--root is for live input");
    // Scripts for Intel's numatop pass -s and -l to every run.
    if (sampling.precision != Precision::normal) tell("-s has no effect on a file");
    return {};
}

}  // namespace

Result<std::unique_ptr<Input>> Input::open(const InputOptions& options, Purpose purpose) {
    TRY(check_combination(options));
    const auto open_kind = options.file.empty() ? open_live_input : open_file_input;
    if (options.log_file.empty()) return open_kind(options, purpose);
    TRY(check_loses_no_samples(options.log_file, {.file = options.file}));
    OutputFile log = TRY(OutputFile::create(options.log_file));
    if (!log.would_replace_a_file()) {
        TRY(log.publish());
    } else if (::fallocate(log.fd(), FALLOC_FL_KEEP_SIZE, 0, kLogRoom) != 0 &&
               errno != EOPNOTSUPP) {
        // A log's own writes may fail unheard, so a full disk must be found before the old one
        // goes.
        return fail_errno("cannot write {}", log.name());
    }
    start_log(std::move(log), options.log_level);
    auto input = TRY(open_kind(options, purpose));
    TRY(publish_log());
    return input;
}

Collection collection_for(const InputOptions& input, Purpose purpose) {
    const bool is_monitor = purpose == Purpose::screen || purpose == Purpose::dump;
    const bool is_machine_wide = input.sampling.pids.empty() && input.sampling.cgroup.empty() &&
                                 input.file.empty() && trailing_words().empty();
    const bool is_live_metrics = purpose == Purpose::metrics && input.file.empty();
    // Once COMMAND has exited, its code can no longer be asked for.
    const bool keeps_details = purpose == Purpose::recording || input.stays_after_command;
    return {.chains = input.chains                         ? Chains::all
                      : input.no_chains || is_live_metrics ? Chains::none
                      : is_monitor && is_machine_wide      ? Chains::of_focus
                                                           : Chains::all,
            .first_touch = !input.no_first_touch && !is_live_metrics,
            .detail = keeps_details                      ? CodeDetail::listings
                      : purpose == Purpose::report_lines ? CodeDetail::lines
                      : purpose == Purpose::report       ? CodeDetail::fields
                                                         : CodeDetail::names,
            .idle_processes = is_monitor,
            .details_on_request = is_monitor && !input.file.empty(),
            .debuginfod = input.debuginfod,
            .symfs = input.symfs};
}

Result<Snapshot> merged(const EachInterval& each_interval, const Input::SeeInterval& see,
                        bool wants_findings) {
    const auto sum_in = [&](auto sum) -> Result<Snapshot> {
        TRY(each_interval([&](Snapshot interval) {
            if (wants_findings) interval.findings = find_problems(interval);
            if (see) see(interval);
            sum->add(std::move(interval));
            return Status{};
        }));
        return sum->take();
    };
    return wants_findings ? sum_in(std::make_unique<RunSum>())
                          : sum_in(std::make_unique<SnapshotMerger>());
}

}  // namespace numatop::cli
