#include "common/os/stop_signals.h"

#include <atomic>
#include <cerrno>
#include <csignal>

namespace numatop::os {
namespace {

// Never freed, since a signal may come while the program exits.
const Wakeup* signal_wakeup = nullptr;
std::atomic<bool> stop_was_requested;

void note_signal(int number) {
    const int saved = errno;
    if (number != SIGCHLD) stop_was_requested = true;
    signal_wakeup->raise();
    errno = saved;
}

}  // namespace

const Wakeup& catch_stop_signals() {
    if (signal_wakeup != nullptr) return *signal_wakeup;
    signal_wakeup = new Wakeup;
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD}) {
        struct sigaction action{};
        ::sigaction(number, nullptr, &action);
        if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // under nohup
        action.sa_handler = note_signal;
        action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
        ::sigaction(number, &action, nullptr);
    }
    return *signal_wakeup;
}

bool stop_requested() {
    return stop_was_requested;
}

}  // namespace numatop::os
