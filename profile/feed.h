#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/base/result.h"
#include "common/base/wakeup.h"
#include "profile/snapshot/snapshot.h"

namespace numatop {

class History;

// What the user is looking at. Costly details are gathered for that alone.
struct Focus {
    struct FunctionName {
        std::string module_path, name;
        bool operator==(const FunctionName&) const = default;
    };
    std::optional<ProcessKey> process;  // call chains, source lines, residency, GPU code objects
    std::optional<ThreadId> thread;
    std::optional<FunctionName> listing;
    bool cache_use = false;  // a resctrl window is open
    bool operator==(const Focus&) const = default;
};

// The monitor's supply of snapshots, live or from a file. No call waits for anything.
class Feed {
public:
    struct Position {
        size_t first = 0, last = 0, count = 0;  // the intervals that are summed, and all
        Period period;
        bool operator==(const Position&) const = default;
    };
    struct Update {
        std::shared_ptr<const Snapshot> snapshot;  // null until the first is ready
        // Counts intervals. It stays the same where only details were added for a new focus.
        uint64_t sequence = 0;
        std::optional<Position> position;        // in a file, or in a live run's past
        std::optional<double> progress;          // while intervals are being read
        std::shared_ptr<const History> history;  // for a screen
        bool is_live = false;
        bool has_ended = false;  // COMMAND has exited, and its profile stays to be looked at
        bool finished = false;   // the time is up or the targets are gone: no more will come
        std::optional<Error> error;
    };

    virtual ~Feed() = default;

    // Raised when latest() has changed.
    virtual const Wakeup& changed() const = 0;
    virtual Update latest() = 0;

    virtual void focus(const Focus& focus) = 0;

    // Live: leave the past, and end this interval now.
    virtual void refresh() = 0;

    // Move by this many intervals, stopping at either end.
    virtual void step(int64_t intervals) = 0;

    // Show the sum of the intervals in it, or the one at a moment.
    virtual void go_to(Period period) = 0;
};

}  // namespace numatop
