#include "cli/input.h"

#include <fcntl.h>

#include "cli/input_kinds.h"
#include "cli/output_path.h"
#include "profile/findings/findings.h"
#include "profile/snapshot/merge.h"

namespace numatop::cli {
namespace {

constexpr off_t kLogRoom = 4096;

Status check_combination(const InputOptions& options) {
    std::vector<std::string_view> inputs;
    if (!options.sampling.pids.empty()) inputs.emplace_back("-p");
    if (!options.sampling.cgroup.empty()) inputs.emplace_back("--cgroup");
    if (!options.file.empty()) inputs.emplace_back("-i");
    if (!trailing_words().empty()) inputs.emplace_back("-- COMMAND");
    if (inputs.size() > 1)
        return fail("{} are different inputs; give one",
                    fmt::to_string(fmt::join(inputs, " and ")));
    if (options.chains && options.no_chains) return fail("give --chains or --no-chains, not both");
    if (options.file.empty()) {
        if (options.symfs.empty()) return {};
        return fail("--symfs is for a perf.data or rocprofv3 file, given with -i");
    }
    if (options.sampling.fixed_rate_hz || options.sampling.source != SourceChoice::automatic) {
        return fail("-F and --source are for live input; {} has been sampled already",
                    options.file);
    }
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
    return {.chains = input.chains                         ? Chains::all
                      : input.no_chains || is_live_metrics ? Chains::none
                      : is_monitor && is_machine_wide      ? Chains::of_focus
                                                           : Chains::all,
            .first_touch = !input.no_first_touch && !is_live_metrics,
            .detail = purpose == Purpose::recording      ? CodeDetail::listings
                      : purpose == Purpose::report_lines ? CodeDetail::lines
                                                         : CodeDetail::names,
            .idle_processes = is_monitor,
            .details_on_request = is_monitor && !input.file.empty(),
            .debuginfod = input.debuginfod,
            .symfs = input.symfs};
}

Status with_findings(const EachInterval& each_interval, const UseInterval& use) {
    return each_interval([&](Snapshot snapshot) {
        snapshot.findings = find_problems(snapshot);
        return use(std::move(snapshot));
    });
}

Result<Snapshot> merged(const EachInterval& each_interval, const Input::SeeInterval& see) {
    SnapshotMerger merger;
    TRY(each_interval([&](Snapshot snapshot) {
        if (see) see(snapshot);
        merger.add(std::move(snapshot));
        return Status{};
    }));
    Snapshot whole = merger.take();
    whole.findings = find_problems(whole);
    return whole;
}

}  // namespace numatop::cli
