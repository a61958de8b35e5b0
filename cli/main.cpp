#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <system_error>

#include "cli/command.h"

int main(int argc, char** argv) {
    // With a standard stream closed, the next file opened would take its place.
    for (int fd = 0; fd <= 2; ++fd) {
        if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
    }
    // The portable archive starts us through its loader, whose name we would have.
    ::prctl(PR_SET_NAME, "numatop");
    // A closed pipe or a file size limit is reported where the write fails.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        return numatop::cli::run_program(argc, argv);
    } catch (const std::bad_alloc&) {
        std::fputs("numatop: out of memory; raise the limit (ulimit -v, or memory.max)\n", stderr);
    } catch (const std::system_error& error) {
        const bool lacks_thread = error.code() == std::errc::resource_unavailable_try_again;
        std::fprintf(stderr, "numatop: %s\n",
                     lacks_thread ? "cannot start a thread; raise the limit on memory (ulimit -v) "
                                    "or on tasks (ulimit -u, or pids.max)"
                                  : error.what());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "numatop: %s\n", error.what());
    }
    return 1;
}
