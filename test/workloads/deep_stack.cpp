// Spins some pages of stack below main, which it never touches again. With an argument, it soon
// spins in a signal handler instead.

#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#ifdef __aarch64__
// It has no unwind rules, and keeps the frame pointer at the bottom of its frame, as GCC does.
extern "C" void call_without_rules(void (*function)());
asm(R"(
    .pushsection .text
    .type call_without_rules, %function
call_without_rules:
    stp x29, x30, [sp, #-96]!
    mov x29, sp
    blr x0
    ldp x29, x30, [sp], #96
    ret
    .size call_without_rules, . - call_without_rules
    .popsection
)");
#else
void call_without_rules(void (*function)()) {
    function();
}
#endif

namespace deep_stack_workload {

volatile bool is_done = false;

[[gnu::noinline]] void spin() {
    while (!is_done) {
    }
}

void handle(int) {
    while (!is_done) {
    }
}

[[gnu::noinline]] void hold_a_buffer() {
    volatile char buffer[3 * 4096];
    for (volatile char& byte : buffer) byte = 1;
    call_without_rules(spin);
    // Asking for the frame pointer keeps it, as Debian's programs for arm64 do.
    is_done = __builtin_frame_address(0) == nullptr;
    buffer[0] = 0;
}

}  // namespace deep_stack_workload

int main(int argc, char**) {
    // AutoNUMA passes over the local pages of a program that has one thread.
    if (argc == 1) std::thread(::pause).detach();
    std::signal(SIGVTALRM, deep_stack_workload::handle);
    const itimerval soon{.it_value = {.tv_usec = argc == 1 ? 0 : 200'000}};
    ::setitimer(ITIMER_VIRTUAL, &soon, nullptr);
    std::puts("ready");
    std::fflush(stdout);
    deep_stack_workload::hold_a_buffer();
}
