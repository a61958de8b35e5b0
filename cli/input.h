#pragma once

#include <functional>
#include <memory>

#include "cli/input_options.h"
#include "profile/feed.h"

namespace numatop::cli {

// What a command will do with its input, which decides how much detail is gathered.
enum class Purpose : uint8_t {
    screen,        // the monitor on a terminal: COMMAND's output goes to a file
    dump,          // the monitor without one
    report_names,  // chains with function names, and nothing from DWARF
    report,        // and with fields
    report_lines,  // and with source lines
    recording,     // everything that the monitor could ask for later
    metrics,       // no chains
};

// An opened INPUT. From open() on, SIGINT, SIGTERM, SIGHUP and SIGQUIT end it cleanly.
// A command uses one of the three ways to read it, once.
class Input {
public:
    static Result<std::unique_ptr<Input>> open(const InputOptions& options, Purpose purpose);
    virtual ~Input() = default;

    // Until the input ends or `use` fails. The snapshots have no findings yet.
    virtual Status for_each_interval(const std::function<Status(Snapshot)>& use) = 0;

    // The whole run as one snapshot, with its findings and their episodes. `see` is shown each
    // interval on the way.
    using SeeInterval = std::function<void(const Snapshot&)>;
    virtual Result<Snapshot> summary(const SeeInterval& see) = 0;
    Result<Snapshot> summary() { return summary({}); }

    // It is filled by a thread of its own, and lives as long as this input.
    virtual Feed& feed() = 0;

    // Call last, with the terminal restored. Stops sampling, says on stderr what became of
    // COMMAND, and yields its exit status, or 0.
    virtual int finish() = 0;
};

}  // namespace numatop::cli
