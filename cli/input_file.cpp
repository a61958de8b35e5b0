#include <fcntl.h>

#include <array>

#include "cli/huge_pages.h"
#include "cli/input_kinds.h"
#include "cli/progress_line.h"
#include "common/base/files.h"
#include "common/base/pipeline.h"
#include "common/os/stop_signals.h"
#include "profile/gpu/rocprof.h"
#include "profile/recording/recording.h"
#include "profile/run/perf_data_run.h"
#include "profile/run/replay.h"

namespace numatop::cli {
namespace {

using namespace std::chrono_literals;

void show_reading(ProgressLine& line, std::optional<double> share) {
    line.show(
        [&] { return share ? fmt::format("reading {:.0f}%", 100 * *share) : "reading the pipe"; });
}

// The screen and the server stay for as long as -t says. For the others it is the file's time.
TimeChoice time_choice_of(const InputOptions& options, Purpose purpose) {
    const bool stays = purpose == Purpose::screen || purpose == Purpose::metrics;
    return {options.from, options.to, stays ? std::nullopt : options.time_limit};
}

// What the kinds of file have in common: the choice of processes, and the ways to use intervals.
class FileInput : public Input {
public:
    FileInput(const InputOptions& options, Purpose purpose)
        : options_(options),
          purpose_(purpose),
          processes_{options.sampling.pids, options.sampling.cgroup, options.comm} {
        os::catch_stop_signals();
    }

    Status for_each_interval(const UseInterval& use) override {
        if (processes_.is_all()) return read_in_order(use);
        // Nothing is passed on, and so no file replaced, unless a process is found.
        std::optional<IntervalLog> before_first(std::in_place);
        TRY(read_in_order([&](Snapshot interval) -> Status {
            processes_.apply(interval);
            if (before_first && interval.processes.empty()) return before_first->add(interval);
            for (size_t index = 0; before_first && index < before_first->size(); ++index)
                TRY(use(TRY(before_first->read(index))));
            before_first.reset();
            return use(std::move(interval));
        }));
        if (!before_first) return {};
        return fail(
            "{} has no such process in the time that was read; `numatop report --view processes "
            "-i` lists them",
            options_.file);
    }

    Result<Snapshot> summary(const SeeInterval& see) override {
        is_summed_ = !see;
        return merged([this](const UseInterval& use) { return for_each_interval(use); }, see,
                      options_.wants_findings);
    }

    Feed& feed() override {
        return feed_.emplace([this](ThreadedFeed& feed) -> Status {
            StoredIntervals intervals = TRY(store(feed));
            intervals.read = [this, read = intervals.read](size_t index) -> Result<Snapshot> {
                Snapshot interval = TRY(read(index));
                processes_.apply(interval);
                return interval;
            };
            Replay replay(feed, {os::stop_requested, &os::catch_stop_signals()});
            return purpose_ == Purpose::dump ? replay.play_through(intervals)
                                             : replay.browse(intervals);
        });
    }

    int finish() override {
        feed_.reset();
        return 0;
    }

protected:
    // Both are of the chosen time.
    virtual Status read_in_order(const UseInterval& use) = 0;
    virtual Result<StoredIntervals> store(ThreadedFeed& feed) = 0;

    const InputOptions options_;
    const Purpose purpose_;
    bool is_summed_ = false;  // so nobody sees where intervals end

private:
    ProcessChoice processes_;
    std::optional<ThreadedFeed> feed_;
};

Status read_stored(const StoredIntervals& intervals, const UseInterval& use) {
    ProgressLine progress;
    Pipeline<Result<Snapshot>> snapshots(
        3, [&, index = size_t{0}](Result<Snapshot>& snapshot) mutable {
            snapshot = intervals.read(index);
            return ++index < intervals.count;
        });
    for (size_t index = 0; index < intervals.count; ++index) {
        if (os::stop_requested()) return fail("interrupted before the end of the file");
        show_reading(progress, static_cast<double>(index) / static_cast<double>(intervals.count));
        TRY(use(TRY(std::move(snapshots.next()))));
    }
    return {};
}

// A file whose intervals can be read in any order.
class StoredInput final : public FileInput {
public:
    StoredInput(StoredIntervals intervals, const InputOptions& options, Purpose purpose)
        : FileInput(options, purpose), intervals_(std::move(intervals)) {}
    ~StoredInput() override { StoredInput::finish(); }

private:
    Status read_in_order(const UseInterval& use) override { return read_stored(intervals_, use); }
    Result<StoredIntervals> store(ThreadedFeed& /*feed*/) override { return intervals_; }

    StoredIntervals intervals_;
};

class PerfDataInput final : public FileInput {
public:
    PerfDataInput(std::unique_ptr<PerfDataSource> source, const InputOptions& options,
                  Purpose purpose)
        : FileInput(options, purpose),
          source_(std::move(source)),
          time_(time_choice_of(options, purpose)) {}
    ~PerfDataInput() override { PerfDataInput::finish(); }

private:
    Status read_in_order(const UseInterval& use) override {
        std::optional<ProgressLine> progress(std::in_place);
        const auto goes_on = [&](std::optional<double> share) {
            show_reading(*progress, share);
            return !os::stop_requested();
        };
        if (time_.is_all()) return start().read(use, goes_on);
        const StoredIntervals chosen = TRY(read_all(goes_on));
        progress.reset();
        return read_stored(chosen, use);
    }

    Result<StoredIntervals> store(ThreadedFeed& feed) override {
        Time next_update{};
        return read_all([&](std::optional<double> share) {
            if (const Time now = monotonic_now(); now >= next_update) {
                next_update = now + 100ms;
                feed.publish({.progress = share});
            }
            return !os::stop_requested() && !feed.is_stopping();
        });
    }

    // The longest at whose ends the chosen times can lie.
    Time interval_for_choice() const {
        Time interval = 1s;
        for (const Time time :
             {time_.from.value_or(TimeMark{}).value, time_.to.value_or(TimeMark{}).value,
              time_.length.value_or(Time{})}) {
            while (interval > 10ms && time % interval != Time{}) interval /= 10;
        }
        return interval;
    }

    // Intervals cost time, so the file is cut into them only for a reason.
    PerfDataRun& start() {
        const bool is_cut =
            options_.interval || !time_.is_all() || purpose_ == Purpose::recording ||
            (!is_summed_ && purpose_ != Purpose::dump && purpose_ != Purpose::metrics);
        PerfDataOptions run{.collection = collection_for(options_, purpose_),
                            .wants_data = options_.wants_data};
        if (is_cut || (is_summed_ && options_.wants_findings))
            run.interval = options_.interval.value_or(interval_for_choice());
        run.cuts_only_with_nodes = !is_cut;
        return run_.emplace(std::move(source_), std::move(run));
    }

    // Where the file ends is known only when it has been read.
    Result<StoredIntervals> read_all(const PerfDataRun::OnProgress& goes_on) {
        TRY(start().read([this](const Snapshot& interval) { return log_.add(interval); }, goes_on));
        const std::vector<Period>& periods = log_.periods();
        std::pair<size_t, size_t> chosen(0, periods.size());
        if (!time_.is_all()) {
            const Result<Period> period = time_.within({periods.front().start, periods.back().end});
            if (!period) return fail("cannot read {}: {}", options_.file, period.error().message);
            chosen = intervals_within(periods, *period);
        }
        if (chosen.first == chosen.second)
            return fail("{} has no samples in the time asked for", options_.file);
        return StoredIntervals{
            .count = chosen.second - chosen.first,
            .read = [this, first = chosen.first](size_t index) { return log_.read(first + index); },
            .add_details = [this](const Focus& focus,
                                  Snapshot& snapshot) { run_->add_details(focus, snapshot); }};
    }

    std::unique_ptr<PerfDataSource> source_;
    TimeChoice time_;
    std::optional<PerfDataRun> run_;
    IntervalLog log_;
};

// No option is silently ignored.
Status refuse_given(std::initializer_list<std::pair<bool, std::string_view>> options,
                    const std::string& file, std::string_view why) {
    for (const auto& [is_given, name] : options) {
        if (is_given) return fail("{} does not apply to {}, {}", name, file, why);
    }
    return {};
}

Status check_not_collected(const InputOptions& options, std::string_view why) {
    return refuse_given({{options.interval.has_value(), "--interval"},
                         {options.chains, "--chains"},
                         {options.no_chains, "--no-chains"},
                         {options.no_first_touch, "--no-first-touch"},
                         {options.debuginfod, "--debuginfod"}},
                        options.file, why);
}

StoredIntervals as_one_interval(rocprof::SampledRun sampled, Purpose purpose) {
    const auto run = std::make_shared<rocprof::SampledRun>(std::move(sampled));
    Code& code = run->snapshot.code;
    for (uint32_t index = 0; purpose == Purpose::recording && index < code.functions.size();
         ++index) {
        run->lister.add_listing(code, FunctionId{index});
    }
    return {.count = 1,
            .read = [run](size_t /*index*/) { return Result<Snapshot>(run->snapshot); },
            .add_details =
                [run](const Focus& focus, Snapshot& snapshot) {
                    if (const auto function = listed_function(snapshot.code, focus))
                        run->lister.add_listing(snapshot.code, *function);
                }};
}

}  // namespace

Result<std::unique_ptr<Input>> open_file_input(const InputOptions& options, Purpose purpose) {
    const TimeChoice time = time_choice_of(options, purpose);
    if (time.to && time.length) return fail("give --to or -t, not both");
    prefer_huge_pages();
    const bool is_stdin = options.file == "-";
    const std::string name = is_stdin ? "standard input" : options.file;
    UniqueFd file = is_stdin ? UniqueFd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3))
                             : TRY(open_for_reading(options.file));
    std::array<std::byte, 256> buffer{};
    const auto got = read_up_to(file.get(), buffer);
    if (!got) return fail("{}: {}", name, got.error().message);
    if (*got == 0) return fail("{} is empty", name);
    const Bytes head(buffer.data(), *got);

    if (looks_like_perf_data(head)) {
        auto source = TRY(open_perf_data(std::move(file), head, name));
        return std::make_unique<PerfDataInput>(std::move(source), options, purpose);
    }
    if (looks_like_recording(head)) {
        constexpr std::string_view kWhy =
            "whose intervals, chains and names were settled when it was recorded";
        TRY(check_not_collected(options, kWhy));
        TRY(refuse_given({{!options.symfs.empty(), "--symfs"}}, name, kWhy));
        RecordingReader::ChoosePeriod choose;
        if (!time.is_all()) choose = [&](Period run) { return time.within(run); };
        const auto reader = std::make_shared<RecordingReader>(
            TRY(RecordingReader::open(std::move(file), head, name, choose)));
        const auto read = [reader](size_t index) { return reader->read_or_gap(index); };
        return std::make_unique<StoredInput>(StoredIntervals{reader->size(), read}, options,
                                             purpose);
    }
    if (rocprof::is_sample_file(text_of(head))) {
        constexpr std::string_view kWhy = "which is read as one interval without call chains";
        TRY(check_not_collected(options, kWhy));
        TRY(refuse_given({{!time.is_all(), "A choice of time"}}, name, kWhy));
        auto run = TRY(rocprof::read_sample_file(file.get(), head, {name, options.symfs}));
        return std::make_unique<StoredInput>(as_one_interval(std::move(run), purpose), options,
                                             purpose);
    }
    return fail("{} is not a numatop recording, a perf.data file or rocprofv3's output", name);
}

}  // namespace numatop::cli
