// Tasks that come and go in the ways that a profiler must follow.
//
//   lifecycle late-thread | leader-exits | short-lived | dlopen | exec   waits for SIGUSR1 first
//   lifecycle mappings COUNT | threads COUNT | processes COUNT | resident MIB | fork-storm
//                                                                        runs until killed
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>
#include <thread>

namespace lifecycle {

double cpu_seconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

volatile double sink;

template <typename Step>
[[gnu::always_inline]] inline void repeat_for(double seconds, Step step) {
    for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
        for (int i = 0; i < 20'000; ++i) sink = step(sink);
    }
}

[[gnu::noinline]] void burn(double seconds) {
    repeat_for(seconds, [](double value) { return value / 3 + 1; });
}

void say_ready() {
    std::puts("ready");
    std::fflush(stdout);
}

void wait_for_signal() {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    say_ready();
    int number = 0;
    sigwait(&set, &number);
}

void named_worker() {
    pthread_setname_np(pthread_self(), "late-worker");
    burn(0.4);
}

void run_short_lived() {
    for (int i = 0; i < 400; ++i) {
        if (fork() == 0) {
            burn(0.001);
            _exit(0);
        }
        wait(nullptr);
    }
}

[[noreturn]] void run_fork_storm() {
    say_ready();
    for (bool execs = false;; execs = !execs) {
        if (fork() == 0) _exit(execs ? execl("/bin/true", "true", nullptr) : 0);
        wait(nullptr);
    }
}

void run_loaded_code() {
    using Checksum = unsigned long (*)(unsigned long, const void*, unsigned);
    const auto adler32 =
        reinterpret_cast<Checksum>(dlsym(dlopen("libz.so.1", RTLD_NOW), "adler32"));
    static char text[512];
    repeat_for(0.4, [&](double) { return static_cast<double>(adler32(1, text, sizeof text)); });
}

void* sleep_forever(void* /*unused*/) {
    for (;;) pause();
}

void grow(std::string_view what, size_t count) {
    const auto map = [](size_t bytes, int protection) {
        return mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    };
    if (what == "resident") std::memset(map(count << 20, PROT_READ | PROT_WRITE), 1, count << 20);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    pthread_attr_setguardsize(&small, 0);
    for (size_t i = 0; i < count; ++i) {
        pthread_t thread{};
        if (what == "threads" && pthread_create(&thread, &small, sleep_forever, nullptr) != 0) {
            errx(1, "no room for thread %zu", i);
        }
        const pid_t child = what == "processes" ? fork() : getpid();
        if (child < 0) errx(1, "no room for process %zu", i);
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            sleep_forever(nullptr);
        }
        // Neighbours differ, so that the kernel cannot merge them.
        if (what == "mappings") map(4096, i % 2 == 0 ? PROT_READ : PROT_READ | PROT_WRITE);
    }
}

}  // namespace lifecycle

int main(int argc, char** argv) {
    using namespace lifecycle;
    const std::string_view mode = argc > 1 ? argv[1] : "";
    if (argc > 2) {
        grow(mode, std::strtoul(argv[2], nullptr, 10));
        say_ready();
        burn(600);
        return 0;
    }
    if (mode == "fork-storm") run_fork_storm();
    if (mode == "burn") {
        burn(0.4);
        return 0;
    }
    wait_for_signal();
    if (mode == "late-thread") std::thread(named_worker).join();
    if (mode == "short-lived") run_short_lived();
    if (mode == "dlopen") run_loaded_code();
    if (mode == "exec") execl(argv[0], argv[0], "burn", nullptr);
    if (mode == "leader-exits") {
        std::thread(named_worker).detach();
        pthread_exit(nullptr);
    }
    return 0;
}
