#pragma once

#include <functional>

#include "common/base/output_file.h"
#include "profile/feed.h"
#include "ui/views/place.h"

namespace numatop::ui {

struct MonitorOptions {
    bool on_screen = false;      // see has_screen()
    OutputFile* dump = nullptr;  // gets the current window at each interval
    int piped_keys = -1;         // a descriptor whose bytes are keys; its end ends nothing
    Window start = Window::processes;
    bool groups_programs = false;
    std::optional<Time> time_limit;  // for a feed that keeps none itself
    std::function<void(const Snapshot&)> on_interval;
};

// Runs until Q or the time limit, or until the feed finishes or fails.
Status run_monitor(Feed& feed, const MonitorOptions& options);

}  // namespace numatop::ui
