// Until it is killed, two threads, on CPUs 0 and 1, each work on their half of four neighbouring
// arrays. They fill three of them themselves. The main thread fills `u`, and so misplaces half.
#include <sched.h>
#include <sys/prctl.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <thread>

namespace stencil {

constexpr size_t kCells = 6 << 20, kFewCells = 1 << 20, kCellsPerPage = 512;

uint64_t *a, *u, *b, *c;
volatile uint64_t checksum;

void run_on(int cpu) {
    cpu_set_t cpus{};
    CPU_SET(cpu, &cpus);
    if (::sched_setaffinity(0, sizeof cpus, &cpus) != 0) std::abort();
}

void init() {
    for (size_t i = 0; i < kCells; i += kCellsPerPage) u[i] = i;
}

[[gnu::noipa]] void gather(const uint64_t* array, size_t cells, int cpu, uint64_t& random) {
    const uint64_t* half = array + cpu * cells / 2;
    uint64_t sum = 0, state = random;
    for (int step = 0; step < 2000; ++step) {
        state = state * 6364136223846793005 + 1442695040888963407;
        sum += half[(state >> 32) * (cells / 2) >> 32];
    }
    random = state;
    checksum = sum;
}

void work(int cpu) {
    run_on(cpu);
    const size_t first = cpu * kFewCells / 2;
    for (size_t i = first; i < first + kFewCells / 2; i += kCellsPerPage) a[i] = b[i] = c[i] = i;
    uint64_t random = cpu;
    for (;;) {
        for (const uint64_t* array : {a, b, c}) gather(array, kFewCells, cpu, random);
        for (int turn = 0; turn < 9; ++turn) gather(u, kCells, cpu, random);
    }
}

}  // namespace stencil

int main() {
    using namespace stencil;
    // In huge pages `u` takes so few faults that all may fall between two samples.
    ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    run_on(0);
    a = new uint64_t[kFewCells];
    u = new uint64_t[kCells];
    b = new uint64_t[kFewCells];
    c = new uint64_t[kFewCells];
    init();
    const std::jthread one(work, 0), other(work, 1);
}
