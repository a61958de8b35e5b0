#pragma once

#include <unistd.h>

#include <cstdio>
#include <string_view>
#include <utility>

#include "common/base/ids.h"

namespace numatop::cli {

// One line on a terminal that rewrites itself, once the work has taken long enough to wonder about.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() {
        if (is_shown_) std::fputs("\r\x1b[K", stderr);
    }

    // `make_text` is called only when the line is due.
    void show(const auto& make_text) {
        const Time now = monotonic_now();
        // A job in the background would write over the prompt.
        if (now < next_ || ::tcgetpgrp(STDERR_FILENO) != ::getpgrp()) return;
        next_ = now + std::chrono::milliseconds(200);
        is_shown_ = true;
        std::fprintf(stderr, "\r\x1b[Knumatop: %s\r", make_text().c_str());
    }

private:
    bool is_shown_ = false;
    Time next_ = monotonic_now() + std::chrono::milliseconds(500);
};

}  // namespace numatop::cli
