// stale SECONDS: an array is freed, and the next one takes its place, to which `stale` still
// points. With USED defined, the first is used for as long as the second.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kCells = 5 << 20, kTouched = 1 << 18 };  // glibc always maps so large a block anew

uint64_t* stale;
uint64_t at;

__attribute__((noipa)) static void visit(uint64_t* array, double seconds) {
    for (const clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;) {
        for (int step = 0; step < 20000; ++step) at = (at * 1664525 + ++array[at]) % kTouched;
    }
}

int main(int argc, char** argv) {
    const double seconds = atof(argv[argc - 1]);
    stale = calloc(kCells, sizeof *stale);  // first
#ifdef USED
    visit(stale, seconds);
#else
    visit(stale, 0);
#endif
    free(stale);
    uint64_t* second = calloc(kCells, sizeof *second);  // second
    visit(second, seconds);
    puts("done");
}
