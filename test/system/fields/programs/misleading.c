// misleading CASE [quiet]: static pointers that hold the start of a block which is not theirs.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kBytes = 40 << 20, kTouched = 1 << 18 };  // glibc always maps so large a block anew

uint64_t *held, *held_end;
uint64_t at;
volatile int blocks = 3;

__attribute__((noipa)) static void visit(uint64_t* array, double seconds) {
    for (const clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) {
        for (int step = 0; step < 20000; ++step) at = (at * 1664525 + ++array[at]) % kTouched;
    }
}

static void say_ready(int is_quiet) {
    if (is_quiet) return;
    puts("ready");
    fflush(stdout);
    sleep(2);  // for numatop to attach
}

int main(int argc, char** argv) {
    if (!strcmp(argv[1], "freed")) {
        held = calloc(kBytes, 1);
        say_ready(argc > 2);
        free(held);
        visit(calloc(kBytes, 1), 0.6);
    } else if (!strcmp(argv[1], "first")) {
        for (int block = 0; block < blocks; ++block) {
            uint64_t* array = calloc(kBytes, 1);
            if (held == NULL) held = array;
            visit(array, 0.4);
        }
    } else if (!strcmp(argv[1], "end")) {
        held = mmap(NULL, 2 * kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        held_end = held + kBytes / sizeof *held;
        say_ready(argc > 2);
        visit(held_end, 0.6);
    } else {
        held = calloc(kBytes, 1);
        held = realloc(held, 2 * kBytes);
        visit(held, 0.8);
    }
}
