#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "cli/input_kinds.h"
#include "common/os/process_launch.h"
#include "common/os/stop_signals.h"
#include "common/perf/kernel.h"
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

    Status for_each_interval(const UseInterval& use) override {
        return with_findings(intervals(), use);
    }

    Result<Snapshot> summary() override { return merged(intervals()); }

    Feed& feed() override {
        return feed_.emplace([this](ThreadedFeed& feed) { return feed_live(*run_, feed); });
    }

    int finish() override {
        feed_.reset();
        const bool may_be_exiting = os::stop_requested() || run_->targets_are_gone();
        run_.reset();
        if (!command_) return 0;
        // Ctrl-C reaches COMMAND too, and its exit record comes before its exit status.
        const Time deadline = monotonic_now() + (may_be_exiting ? 500ms : 0ms);
        while (!command_->exit_status() && monotonic_now() < deadline) {
            os::catch_stop_signals().wait(deadline - monotonic_now());
        }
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
    EachInterval intervals() {
        return [this](const UseInterval& use) -> Status {
            do {
                TRY(run_->advance());
                TRY(use(TRY(run_->close_interval())));
            } while (!run_->is_ending());
            return {};
        };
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
            output_path_ = path;
            launch.output_fd = output.get();
            launch.away_from_terminal = true;
        }
        command_ = TRY(os::LaunchedCommand::prepare(launch));
        return {};
    }

    void remove_empty_output() {
        struct stat file{};
        if (!is_left_running_ && ::stat(output_path_.c_str(), &file) == 0 && file.st_size == 0) {
            ::unlink(std::exchange(output_path_, {}).c_str());
        }
    }

    std::optional<os::LaunchedCommand> command_;
    std::string output_path_;
    bool is_left_running_ = false;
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
