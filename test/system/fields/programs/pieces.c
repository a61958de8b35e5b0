// pieces SECONDS: a child works on a large array that it inherited, and on many middling ones.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kCells = 1 << 21, kPieces = 100, kPieceCells = 1 << 15 };

uint64_t at;

__attribute__((noipa)) static void visit(const uint64_t* array, uint64_t cells) {
    for (int step = 0; step < 2000; ++step) at = at * 1664525 + array[at % cells] + 1;
}

__attribute__((noipa)) static uint64_t* filled(uint64_t* array, size_t cells) {
    return memset(array, 1, cells * sizeof *array);
}

int main(int argc, char** argv) {
    uint64_t* large = filled(malloc(kCells * sizeof *large), kCells);  // large
    uint64_t* pieces[kPieces];
    for (int i = 0; i < kPieces; ++i) pieces[i] = filled(malloc(kPieceCells * 8), kPieceCells);
    if (fork() != 0) return wait(NULL) < 0;
    for (int i = 0; clock() < atof(argv[argc - 1]) * CLOCKS_PER_SEC; ++i) {
        visit(large, kCells);
        visit(pieces[i % kPieces], kPieceCells);
    }
    puts("done");
}
