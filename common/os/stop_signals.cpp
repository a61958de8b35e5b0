#include "common/os/stop_signals.h"

#include <atomic>
#include <cerrno>

namespace numatop::os {
namespace {

// One request can arrive twice: `timeout` signals its child and then its group, and both the shell
// and the kernel tell of a closed terminal.
constexpr Time kEchoTime = std::chrono::milliseconds(200);

// Never freed, since a signal may come while the program exits.
const Wakeup* signal_wakeup = nullptr;
std::atomic<Time> first_signal_at{Time{}};
std::atomic<void (*)(int)> last_handler;

void end_by_signal(int number) {
    std::signal(number, SIG_DFL);
    if (const auto handler = last_handler.load()) handler(number);
    ::raise(number);
}

void note_signal(int number, siginfo_t* origin, void* /*context*/) {
    const int saved = errno;
    const Time now = monotonic_now();
    if (Time first{}; number != SIGCHLD && !first_signal_at.compare_exchange_strong(first, now)) {
        const bool is_typed = origin->si_code == SI_KERNEL && number != SIGHUP;
        if (is_typed || now - first > kEchoTime) end_by_signal(number);
    }
    signal_wakeup->raise();
    errno = saved;
}

void catch_signal(int number) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) return;  // under nohup
    action.sa_sigaction = note_signal;
    // Without SA_NODEFER, a last handler that hangs would shut out the next signal.
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP | SA_NODEFER;
    ::sigaction(number, &action, nullptr);
}

}  // namespace

const Wakeup& catch_stop_signals() {
    if (signal_wakeup != nullptr) return *signal_wakeup;
    signal_wakeup = new Wakeup;
    for (const int number : kStopSignals) catch_signal(number);
    catch_signal(SIGCHLD);
    return *signal_wakeup;
}

bool stop_requested() {
    return first_signal_at.load() != Time{};
}

void before_second_signal(void (*handler)(int)) {
    last_handler = handler;
}

}  // namespace numatop::os
