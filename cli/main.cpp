#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include "cli/command.h"

int main(int argc, char** argv) {
    // With a standard stream closed, the next file opened would take its place.
    for (int fd = 0; fd <= 2; ++fd) {
        if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
    }
    // A closed pipe or a file size limit is reported where the write fails.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        return numatop::cli::run_program(argc, argv);
    } catch (const std::bad_alloc&) {
        std::fputs("numatop: out of memory; raise the limit (ulimit -v, or memory.max)\n", stderr);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "numatop: %s\n", error.what());
    }
    return 1;
}
