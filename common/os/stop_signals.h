#pragma once

#include "common/base/wakeup.h"

namespace numatop::os {

// From this call on, SIGINT, SIGTERM, SIGHUP and SIGQUIT ask the program to finish. The flag is
// raised by those and when a child exits. One thread waits for it.
const Wakeup& catch_stop_signals();

bool stop_requested();

}  // namespace numatop::os
