#include <fcntl.h>

#include <array>

#include "cli/huge_pages.h"
#include "cli/input_kinds.h"
#include "cli/progress_line.h"
#include "common/base/files.h"
#include "common/base/pipeline.h"
#include "common/os/stop_signals.h"
#include "profile/findings/findings.h"
#include "profile/gpu/rocprof.h"
#include "profile/recording/recording.h"
#include "profile/run/feeding.h"
#include "profile/run/perf_data_run.h"

namespace numatop::cli {
namespace {

using namespace std::chrono_literals;

ReplayOptions replay_options(Purpose purpose) {
    return {.plays_through = purpose == Purpose::dump,
            .should_stop = os::stop_requested,
            .alarm = &os::catch_stop_signals()};
}

void show_reading(ProgressLine& line, std::optional<double> share) {
    line.show(
        [&] { return share ? fmt::format("reading {:.0f}%", 100 * *share) : "reading the pipe"; });
}

// A file whose intervals can be read in any order, and have their findings.
class StoredInput final : public Input {
public:
    StoredInput(StoredIntervals intervals, Purpose purpose)
        : intervals_(std::move(intervals)), replay_(replay_options(purpose)) {}

    Status for_each_interval(const UseInterval& use) override {
        ProgressLine progress;
        Pipeline<Result<Snapshot>> snapshots(
            3, [this, index = size_t{0}](Result<Snapshot>& snapshot) mutable {
                snapshot = intervals_.read(index);
                return ++index < intervals_.count;
            });
        for (size_t index = 0; index < intervals_.count; ++index) {
            if (os::stop_requested()) return fail("interrupted before the end of the file");
            show_reading(progress,
                         static_cast<double>(index) / static_cast<double>(intervals_.count));
            TRY(use(TRY(std::move(snapshots.next()))));
        }
        return {};
    }

    Result<Snapshot> summary(const SeeInterval& see) override {
        return merged([this](const UseInterval& use) { return for_each_interval(use); }, see);
    }

    Feed& feed() override {
        return feed_.emplace(
            [this](ThreadedFeed& feed) { return feed_stored(intervals_, replay_, feed); });
    }

    int finish() override {
        feed_.reset();
        return 0;
    }

private:
    StoredIntervals intervals_;
    ReplayOptions replay_;
    std::optional<ThreadedFeed> feed_;
};

class PerfDataInput final : public Input {
public:
    PerfDataInput(std::unique_ptr<PerfDataSource> source, const InputOptions& input,
                  Purpose purpose)
        : is_cut_into_intervals_(input.interval || purpose == Purpose::recording),
          run_(std::move(source),
               {.collection = collection_for(input, purpose),
                .interval = is_cut_into_intervals_ ? std::optional(input.interval.value_or(1s))
                                                   : std::nullopt}),
          replay_(replay_options(purpose)) {}

    Status for_each_interval(const UseInterval& use) override {
        return with_findings(intervals_with_progress_line(), use);
    }

    Result<Snapshot> summary(const SeeInterval& see) override {
        return merged(intervals_with_progress_line(), see);
    }

    Feed& feed() override {
        return feed_.emplace([this](ThreadedFeed& feed) { return read_and_feed(feed); });
    }

    int finish() override {
        feed_.reset();
        return 0;
    }

private:
    EachInterval intervals_with_progress_line() {
        return [this](const UseInterval& use) {
            ProgressLine progress;
            return run_.read(use, [&](std::optional<double> share) {
                show_reading(progress, share);
                return !os::stop_requested();
            });
        };
    }

    Status read_and_feed(ThreadedFeed& feed) {
        const EachInterval read = [&](const UseInterval& use) {
            Time next_update{};
            return run_.read(use, [&](std::optional<double> share) {
                if (const Time now = monotonic_now(); now >= next_update) {
                    next_update = now + 100ms;
                    feed.publish({.progress = share});
                }
                return !os::stop_requested() && !feed.is_stopping();
            });
        };
        std::vector<Snapshot> snapshots;
        if (is_cut_into_intervals_) {
            TRY(with_findings(read, [&](Snapshot snapshot) {
                snapshots.push_back(std::move(snapshot));
                return Status{};
            }));
        } else {
            snapshots.push_back(TRY(merged(read)));
        }
        const StoredIntervals stored{
            .count = snapshots.size(),
            .read = [&](size_t index) { return Result<Snapshot>(snapshots[index]); },
            .add_details = [this](const Focus& focus,
                                  Snapshot& snapshot) { run_.add_details(focus, snapshot); }};
        return feed_stored(stored, replay_, feed);
    }

    bool is_cut_into_intervals_;
    PerfDataRun run_;
    ReplayOptions replay_;
    std::optional<ThreadedFeed> feed_;
};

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
        const auto reader = std::make_shared<RecordingReader>(
            TRY(RecordingReader::open(std::move(file), head, name)));
        const auto read = [reader](size_t index) {
            Result<Snapshot> snapshot = reader->read_or_gap(index);
            if (snapshot) snapshot->findings = find_problems(*snapshot);
            return snapshot;
        };
        return std::make_unique<StoredInput>(StoredIntervals{reader->size(), read}, purpose);
    }
    if (rocprof::is_sample_file(text_of(head))) {
        auto run = TRY(rocprof::read_sample_file(file.get(), head, {name, options.symfs}));
        return std::make_unique<StoredInput>(as_one_interval(std::move(run), purpose), purpose);
    }
    return fail("{} is not a numatop recording, a perf.data file or rocprofv3's output", name);
}

}  // namespace numatop::cli
