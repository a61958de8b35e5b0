#include "common/os/group_signal.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/os/stop_signals.h"

namespace numatop::os {

GroupSignalWitness::GroupSignalWitness() {
    sigset_t awaited, before;
    ::sigemptyset(&awaited);
    for (const int number : kStopSignals) {
        // What we were started to ignore, our other children ignore too.
        struct sigaction action{};
        ::sigaction(number, nullptr, &action);
        if (action.sa_handler != SIG_IGN) ::sigaddset(&awaited, number);
    }
    const pid_t parent = ::getpid();
    ::pthread_sigmask(SIG_BLOCK, &awaited, &before);
    child_ = ::fork();
    if (child_ == 0) {
        ::prctl(PR_SET_NAME, "signal-witness");  // out of the reach of `pkill numatop`
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::closefrom(0);
        int number = 0;
        if (::getppid() == parent) ::sigwait(&awaited, &number);
        ::_exit(number);
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

GroupSignalWitness::~GroupSignalWitness() {
    if (child_ > 0 && ::kill(child_, SIGKILL) == 0) ::waitpid(child_, nullptr, 0);
}

std::optional<int> GroupSignalWitness::signal_seen() {
    if (int status = 0; child_ > 0 && ::waitpid(child_, &status, WNOHANG) > 0) {
        child_ = -1;
        if (WIFEXITED(status)) signal_ = WEXITSTATUS(status);
    }
    return signal_;
}

}  // namespace numatop::os
