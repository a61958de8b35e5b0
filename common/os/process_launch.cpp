#include "common/os/process_launch.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <tuple>

#include "common/base/files.h"
#include "common/base/invoking_user.h"

namespace numatop::os {
namespace {

bool become_invoking_user() {
    const auto user = invoking_user();
    if (!user) return true;
    const passwd* account = ::getpwuid(user->uid);
    if (account != nullptr) {
        ::setenv("HOME", account->pw_dir, 1);
        ::setenv("USER", account->pw_name, 1);
        ::setenv("LOGNAME", account->pw_name, 1);
    }
    const int grouped =
        account != nullptr ? ::initgroups(account->pw_name, user->gid) : ::setgroups(0, nullptr);
    return grouped == 0 && ::setgid(user->gid) == 0 && ::setuid(user->uid) == 0;
}

bool redirect_streams(const LaunchOptions& options) {
    if (options.output_fd >= 0 && ::dup2(options.output_fd, STDOUT_FILENO) < 0) return false;
    if (!options.away_from_terminal) return true;
    const UniqueFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
    return ::setsid() >= 0 && ::dup2(nothing.get(), STDIN_FILENO) >= 0 &&
           ::dup2(STDOUT_FILENO, STDERR_FILENO) >= 0;
}

[[noreturn]] void run_when_released(const LaunchOptions& options, int channel) {
    std::vector<char*> arguments;
    arguments.reserve(options.words.size() + 1);
    for (const std::string& word : options.words) {
        arguments.push_back(const_cast<char*>(word.c_str()));
    }
    arguments.push_back(nullptr);
    // Ignored signals would stay ignored across the exec.
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);

    std::byte go{};
    if (read_up_to(channel, {&go, 1}).value_or(0) == 0) ::_exit(127);
    if (redirect_streams(options) && (!options.as_invoking_user || become_invoking_user())) {
        ::execvp(arguments[0], arguments.data());
    }
    const int cause = errno;
    std::ignore = write_all(channel, std::as_bytes(std::span(&cause, 1)));
    ::_exit(127);
}

}  // namespace

Result<LaunchedCommand> LaunchedCommand::prepare(const LaunchOptions& options) {
    const std::string& name = options.words.front();
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return fail_errno("cannot start {}", name);
    }
    UniqueFd ours(ends[0]);
    const UniqueFd theirs(ends[1]);
    // With SIGCHLD ignored by whoever started us, the exit status would be thrown away.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t pid = ::fork();
    if (pid < 0) return fail_errno("cannot start {}", name);
    if (pid == 0) {
        ours.reset();
        run_when_released(options, theirs.get());
    }
    return LaunchedCommand(ProcessId{pid}, name, std::move(ours));
}

Status LaunchedCommand::release() {
    const UniqueFd channel = std::move(channel_);
    TRY(write_all(channel.get(), bytes_of("x")));
    int cause = 0;
    if (TRY(read_up_to(channel.get(), std::as_writable_bytes(std::span(&cause, 1)))) == 0)
        return {};
    errno = cause;
    return fail_errno("cannot run {}", name_);
}

std::optional<int> LaunchedCommand::exit_status() {
    int status = 0;
    if (!exit_status_ && ::waitpid(raw(pid_), &status, WNOHANG) > 0) {
        exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return exit_status_;
}

}  // namespace numatop::os
