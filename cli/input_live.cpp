#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <future>

#include "cli/input_kinds.h"
#include "cli/progress_line.h"
#include "common/base/invoking_user.h"
#include "common/os/group_signal.h"
#include "common/os/process_launch.h"
#include "common/os/stop_signals.h"
#include "common/perf/kernel.h"
#include "profile/recording/interval_log.h"
#include "profile/run/feeding.h"

namespace numatop::cli {
namespace {

using namespace std::chrono_literals;

LiveOptions live_options(const InputOptions& input, Purpose purpose) {
    const bool is_monitor = purpose == Purpose::screen || purpose == Purpose::dump;
    const Time interval = input.interval.value_or(is_monitor                    ? 2s
                                                  : purpose == Purpose::metrics ? 5s
                                                                                : 1s);
    LiveOptions options{.sampling = input.sampling,
                        .first_interval = interval,
                        .interval = interval,
                        .time_limit = input.time_limit};
    options.sampling.collection = collection_for(input, purpose);
    // The first figures come within a second.
    if (is_monitor || purpose == Purpose::metrics) {
        options.first_interval = std::min<Time>(interval, 600ms);
    }
    return options;
}

class LiveInput final : public Input {
public:
    Status start(const InputOptions& input, Purpose purpose) {
        LiveOptions options = live_options(input, purpose);
        // COMMAND has the terminal, and the monitor and the server are not waited for.
        const bool is_awaited =
            purpose != Purpose::screen && purpose != Purpose::dump && purpose != Purpose::metrics;
        if (is_awaited && trailing_words().empty()) progress_.emplace();
        time_limit_ = input.time_limit;
        wants_findings_ = input.wants_findings;
        is_on_screen_ = purpose == Purpose::screen;
        stays_after_command_ = input.stays_after_command;
        if (!trailing_words().empty()) {
            TRY(prepare_command(input, purpose));
            options.sampling.pids = {command_->pid()};
            options.awaits_exec = true;
        }
        options.alarm = &os::catch_stop_signals();
        options.should_stop = [this] {
            return os::stop_requested() || (command_ && command_->exit_status());
        };
        run_ = TRY(LiveRun::open(std::move(options), perf::real_kernel()));
        if (!command_) return {};
        // As in a shell.
        constexpr int kNotExecutable = 126, kNotFound = 127;
        return command_->release().or_else([](const Error& error) {
            set_failure_status(error.code == ENOENT ? kNotFound : kNotExecutable);
        });
    }

    ~LiveInput() override { remove_empty_output(); }

    // `use` has a thread of its own, so that sampling ends on time even if its output is blocked.
    Status for_each_interval(const UseInterval& use) override {
        const Wakeup failed;
        std::future<Status> in_use;
        while (run_) {
            if (!TRY(run_->advance(&failed))) break;
            const bool is_blocked =
                in_use.valid() && in_use.wait_for(50ms) != std::future_status::ready;
            if (is_blocked && !run_->is_ending()) continue;
            Snapshot interval = TRY(close_interval());
            if (in_use.valid()) TRY(in_use.get());
            in_use = std::async(std::launch::async, [&, interval = std::move(interval)]() mutable {
                return use(std::move(interval)).or_else([&](const Error&) { failed.raise(); });
            });
        }
        return in_use.get();
    }

    Result<Snapshot> summary(const SeeInterval& see) override {
        return merged(
            [&](const UseInterval& use) -> Status {
                // A sum can be given names afterwards, but what `see` makes of an interval cannot.
                constexpr size_t kMostHeldBytes = size_t{256} << 20;
                IntervalLog held(kMostHeldBytes);
                while (run_) {
                    TRY(run_->advance());
                    Snapshot interval = TRY(close_interval());
                    const bool waits = see && (held.size() > 0 || awaits_names(interval));
                    TRY(waits ? held.add(interval) : use(std::move(interval)));
                }
                return held.read_with_late_names(use);
            },
            see, wants_findings_);
    }

    Feed& feed() override {
        return feed_.emplace([this](ThreadedFeed& feed) -> Status {
            Replay replay(feed, {os::stop_requested, &os::catch_stop_signals()});
            const Result<bool> is_heard = feed_live(*run_, feed, replay, is_on_screen_);
            stop_sampling();
            if (!TRY(is_heard)) return {};
            if (stays_after_command_ && !os::stop_requested()) return replay.browse_live_run();
            replay.update.finished = true;
            feed.publish(replay.update);
            return {};
        });
    }

    int finish() override {
        feed_.reset();
        stop_sampling();
        if (!command_) return 0;
        wait_for_command();
        const std::optional<int> status = command_->exit_status();
        if (!status)
            tell(fmt::format("{} runs on as pid {}", command_->name(), raw(command_->pid())));
        is_left_running_ = !status;
        remove_empty_output();
        if (!output_path_.empty()) {
            tell(fmt::format("the output of {} is in {}", command_->name(), output_path_));
        }
        return status.value_or(0);
    }

private:
    Result<Snapshot> close_interval() {
        Result<Snapshot> interval = run_->close_interval();
        if (run_->is_ending()) stop_sampling();
        if (interval && progress_) show_progress(*interval);
        return interval;
    }

    void show_progress(const Snapshot& interval) {
        sampled_ += interval.duration;
        samples_ += interval.quality.samples;
        progress_->show([&] {
            const std::string limit =
                time_limit_ ? fmt::format(" of {:.0f}", seconds(*time_limit_)) : "";
            return fmt::format("sampled {:.0f}{} s, {} samples; Ctrl-C ends it here",
                               seconds(sampled_), limit, samples_);
        });
    }

    void stop_sampling() {
        if (run_) targets_were_gone_ = run_->targets_are_gone();
        run_.reset();
        progress_.reset();
    }

    void wait_for_command() {
        const auto wait_until = [this](Time deadline) {
            while (!command_->exit_status() && monotonic_now() < deadline)
                os::catch_stop_signals().wait(deadline - monotonic_now());
        };
        // Its exit record comes before it has freed its memory, which can take seconds.
        if (targets_were_gone_) wait_until(monotonic_now() + 30s);
        if (os::stop_requested())
            wait_until(monotonic_now() + 500ms);  // the witness needs a moment
        const std::optional<int> signal = witness_->signal_seen();
        if (!signal || command_->exit_status()) return;
        if (is_on_screen_) {
            // The screen has taken a Ctrl-C that would have reached it.
            if (*signal != SIGINT) return;
            ::kill(-raw(command_->pid()), SIGINT);
        }
        tell(fmt::format("waiting for {} (pid {}) to end; another Ctrl-C stops waiting",
                         command_->name(), raw(command_->pid())));
        wait_until(Time::max());
    }

    Status prepare_command(const InputOptions& input, Purpose purpose) {
        os::LaunchOptions launch{.words = trailing_words(),
                                 .as_invoking_user = !input.command_as_root,
                                 .output_fd = input.stdout_is_ours ? STDERR_FILENO : -1};
        UniqueFd output;
        if (purpose == Purpose::screen) {
            // A file and not a pipe, since COMMAND may outlive us.
            std::string path = std::filesystem::temp_directory_path() / "numatop-output-XXXXXX";
            output.reset(::mkostemp(path.data(), O_CLOEXEC | O_APPEND));
            if (!output) return fail_errno("cannot create {} for COMMAND's output", path);
            give_to_invoking_user(output.get());
            output_path_ = path;
            launch.output_fd = output.get();
            launch.away_from_terminal = true;
        }
        command_ = TRY(os::LaunchedCommand::prepare(launch));
        witness_.emplace();
        return {};
    }

    void remove_empty_output() {
        struct stat file{};
        if (!is_left_running_ && ::stat(output_path_.c_str(), &file) == 0 && file.st_size == 0) {
            ::unlink(std::exchange(output_path_, {}).c_str());
        }
    }

    std::optional<os::LaunchedCommand> command_;
    std::optional<os::GroupSignalWitness> witness_;
    std::string output_path_;
    bool wants_findings_ = true, is_on_screen_ = false, stays_after_command_ = false;
    bool targets_were_gone_ = false, is_left_running_ = false;
    std::optional<ProgressLine> progress_;
    std::optional<Time> time_limit_;
    Time sampled_{};
    uint64_t samples_ = 0;
    std::unique_ptr<LiveRun> run_;
    std::optional<ThreadedFeed> feed_;  // last, so that its thread stops first
};

}  // namespace

Result<std::unique_ptr<Input>> open_live_input(const InputOptions& options, Purpose purpose) {
    auto input = std::make_unique<LiveInput>();
    TRY(input->start(options, purpose));
    return input;
}

}  // namespace numatop::cli
