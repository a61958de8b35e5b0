// Spends 0.6 s of CPU time in main > outer > qsort > compare > middle > leaf, some at each level.
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noipa))
#define WORK(n) for (int i = 0; i < (n); ++i) sink += i
static volatile long sink;

STEP long leaf(long n) {
#if defined VDSO
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
#elif defined KERNEL
    syscall(SYS_getppid);
#endif
    WORK(n);
    return n;
}

STEP long middle(int n) {
    volatile char* scratch = __builtin_alloca(n);
    scratch[0] = n;
    WORK(n);
    return leaf(n) + leaf(scratch[0]);
}

STEP int compare(const void* a, const void* b) {
    sink += middle(8);
    return *(const int*)a - *(const int*)b;
}

STEP void outer(int seed) {
    for (int round = 0; round < 1000; ++round) {
        int numbers[16];
        for (int i = 0; i < 16; ++i) numbers[i] = (i * 7 + seed + round) % 16;
        qsort(numbers, 16, sizeof(int), compare);
    }
}

int main(int argc, char** argv) {
    const double seconds = argc > 1 ? atof(argv[1]) : 0.6;
#if defined REPLACE
    if (unlink(argv[0]) != 0 || link("static", argv[0]) != 0) return 1;
#elif defined DELETE
    if (unlink(argv[0]) != 0) return 1;
#elif defined SIGNAL
    signal(SIGUSR1, outer);
    while (clock() < seconds * CLOCKS_PER_SEC) raise(SIGUSR1);
#endif
    while (clock() < seconds * CLOCKS_PER_SEC) outer(argc);
    return 0;
}
