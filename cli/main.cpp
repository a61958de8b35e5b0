#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <exception>

#include "cli/command.h"
#include "common/base/exception_text.h"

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
    } catch (const std::exception& exception) {
        std::fprintf(stderr, "numatop: %s\n", numatop::explain(exception));
    }
    return 1;
}
