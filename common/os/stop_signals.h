#pragma once

#include <array>
#include <csignal>

#include "common/base/wakeup.h"

namespace numatop::os {

inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// From this call on, the first of those asks the program to finish, and a second ends it at once.
// The flag is raised by the first, and when a child exits. One thread waits for it.
const Wakeup& catch_stop_signals();

bool stop_requested();

// A handler that runs before a second signal ends the program.
void before_second_signal(void (*handler)(int));

}  // namespace numatop::os
