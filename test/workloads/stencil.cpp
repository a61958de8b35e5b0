// stencil MILLISECONDS: two threads, on CPUs 0 and 1, each work on their half of four neighbouring
// arrays. They fill three of them themselves. The main thread fills `u`, and so misplaces half.
#include <sched.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <initializer_list>
#include <thread>

namespace stencil {

constexpr size_t kCells = 6 << 20, kHalf = kCells / 2, kCellsPerPage = 512;

uint64_t *a, *u, *b, *c;
volatile uint64_t checksum;

void run_on(int cpu) {
    cpu_set_t cpus{};
    CPU_SET(cpu, &cpus);
    if (::sched_setaffinity(0, sizeof cpus, &cpus) != 0) std::abort();
}

long cpu_milliseconds() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

void init() {
    for (size_t i = 0; i < kCells; i += kCellsPerPage) u[i] = i;
}

[[gnu::noipa]] void gather(const uint64_t* half, uint64_t& random) {
    uint64_t sum = 0, state = random;
    for (int step = 0; step < 2000; ++step) {
        state = state * 6364136223846793005 + 1442695040888963407;
        sum += half[(state >> 32) * kHalf >> 32];
    }
    random = state;
    checksum = sum;
}

void work(int cpu, long milliseconds) {
    run_on(cpu);
    const size_t first = cpu * kHalf;
    for (size_t i = first; i < first + kHalf; i += kCellsPerPage) a[i] = b[i] = c[i] = i;
    uint64_t random = cpu;
    for (const long end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;) {
        for (const uint64_t* array : {a, u, b, u, c, u}) gather(array + first, random);
    }
}

}  // namespace stencil

int main(int argc, char** argv) {
    using namespace stencil;
    const long milliseconds = std::strtol(argv[argc - 1], nullptr, 10);
    run_on(0);
    a = new uint64_t[kCells];
    u = new uint64_t[kCells];
    b = new uint64_t[kCells];
    c = new uint64_t[kCells];
    init();
    const std::jthread one(work, 0, milliseconds), other(work, 1, milliseconds);
}
