#include "common/base/log.h"

#include <poll.h>

#include <atomic>
#include <tuple>

#include "common/base/ids.h"
#include "common/base/safe_text.h"

namespace numatop {
namespace {

struct Log {
    OutputFile file;
    LogLevel level;
    Time start;
};

// Never freed: a detached loader thread may still log while the program exits.
std::atomic<Log*> the_log;

}  // namespace

void start_log(OutputFile file, LogLevel level) {
    the_log = new Log{std::move(file), level, monotonic_now()};
}

Status publish_log() {
    return the_log.load()->file.publish();
}

void write_log(LogLevel level, fmt::string_view format, fmt::format_args arguments) {
    const Log* log = the_log;
    if (log == nullptr || level > log->level) return;
    const auto elapsed = static_cast<long>(seconds(monotonic_now() - log->start));
    // A log that cannot be written, or that nobody reads, is no reason to stop measuring.
    if (pollfd room{log->file.fd(), POLLOUT}; ::poll(&room, 1, 0) == 0) return;
    std::ignore = log->file.write(
        fmt::format("{}: {}\n", elapsed, printable(fmt::vformat(format, arguments))));
}

}  // namespace numatop
