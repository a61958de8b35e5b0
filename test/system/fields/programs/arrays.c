// arrays SECONDS: three neighbouring arrays and a list. It prints "ready" once they are filled, and
// in the end the CPU time that it spent on each.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kCells = 1 << 21, kNodes = 1 << 17, kSteps = 4000 };

struct node {
    struct node* next;
    char payload[56];
};

uint64_t* grid;
static struct {
    int generation;
    uint64_t* cells;
} state;
uint64_t* cursor;  // into the third array, which it must not name
static uint64_t at;

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noipa)) static void fill(uint64_t* array) {
    for (int i = 0; i < kCells; ++i) array[i] = 4 * i;
}

__attribute__((noipa)) static void visit(const uint64_t* array, int steps) {
    uint64_t next = at;
    while (steps-- > 0) next = (next * 1664525 + array[next] + 1) % kCells;
    at = next;
}

__attribute__((noipa)) static struct node* make_ring(void) {
    static struct node* nodes[kNodes];
    for (int i = 0; i < kNodes; ++i) nodes[i] = malloc(sizeof(struct node));
    for (uint64_t i = 0; i < kNodes; ++i) nodes[i]->next = nodes[(i * 1664525 + 1) % kNodes];
    return nodes[0];
}

__attribute__((noipa)) static struct node* follow(struct node* node, int steps) {
    while (steps-- > 0) node = node->next;
    return node;
}

int main(int argc, char** argv) {
    grid = malloc(kCells * sizeof *grid);                // grid
    state.cells = calloc(kCells, sizeof *state.cells);   // state.cells
    uint64_t* scratch = malloc(kCells * sizeof *scratch);  // scratch
    cursor = scratch + kCells / 2;
    fill(grid);
    fill(state.cells);
    fill(scratch);
    struct node* node = make_ring();
    puts("ready");
    fflush(stdout);

    double spent[4] = {0};
    for (const double end = cpu_seconds() + atof(argv[argc - 1]); cpu_seconds() < end;) {
        double times[5] = {cpu_seconds()};
        visit(grid, 4 * kSteps);
        times[1] = cpu_seconds();
        visit(state.cells, 2 * kSteps);
        times[2] = cpu_seconds();
        uint64_t next = at;
        for (int step = 0; step < kSteps; ++step) next = (next * 1664525 + scratch[next] + 1) % kCells;
        at = next;
        times[3] = cpu_seconds();
        node = follow(node, 3 * kSteps);
        times[4] = cpu_seconds();
        // A lap that took this long was stopped with its virtual machine, and not at work.
        if (times[4] - times[0] > 0.04) continue;
        for (int i = 0; i < 4; ++i) spent[i] += times[i + 1] - times[i];
    }
    printf("%f %f %f %f\n", spent[0], spent[1], spent[2], spent[3]);
}
