// Two threads, on CPUs 0 and 1, that map a buffer, read it at random and unmap it, over and over,
// so that each gets the addresses that the other has just given up.
//
//   buffers MIB LIFE_MS FAR_SHARE
//
// With a FAR_SHARE of 0 all is local. Else the buffers are on the other thread's node, and a
// lasting local array gets the rest of the time. After SIGTERM it prints the share of CPU time that
// went to far buffers.

#include <numa.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>

#include "common/base/cpu_time.h"

namespace numatop::buffers {
namespace {

uint64_t* map_on(int node, size_t bytes) {
    if (numa_max_node() > 0) numa_set_preferred(node);
    return static_cast<uint64_t*>(::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
}

// Yields the CPU time that it took. It sets `reads` for about half a millisecond, so that the
// clock's own cost is the same small share for fast and slow data.
[[gnu::noinline]] double read_some(const volatile uint64_t* words, size_t bytes, int& reads) {
    const Time start = own_cpu_time(CLOCK_THREAD_CPUTIME_ID);
    uint64_t at = start.count();
    for (int count = 0; count < reads; ++count) {
        at = at * 6364136223846793005 + 1442695040888963407 + words[(at >> 30) & (bytes / 8 - 1)];
    }
    // A host that stops this virtual CPU for a while does not make that time spent on the data.
    constexpr double kLongest = 0.002;
    const double taken = seconds(own_cpu_time(CLOCK_THREAD_CPUTIME_ID) - start);
    reads += taken < 0.0005 ? reads / 8 : -reads / 9;
    reads = std::max(reads, 256);
    return std::min(taken, kLongest);
}

}  // namespace
}  // namespace numatop::buffers

int main(int count, char** arguments) {
    using namespace numatop::buffers;
    if (count != 4) return 2;
    const size_t bytes = std::strtoul(arguments[1], nullptr, 10) << 20, lasting_bytes = 32 << 20;
    const double life = std::atof(arguments[2]) / 1000, far_share = std::atof(arguments[3]);
    static std::atomic<bool> is_stopped;
    std::signal(SIGTERM, [](int) { is_stopped = true; });
    std::puts("started");
    std::fflush(stdout);
    std::atomic<double> near = 0, far = 0;
    const auto work = [&](int cpu) {
        cpu_set_t cpus{};
        CPU_SET(cpu, &cpus);
        ::sched_setaffinity(0, sizeof cpus, &cpus);
        std::minstd_rand random(cpu + 1);
        const uint64_t* lasting = far_share > 0 ? map_on(cpu, lasting_bytes) : nullptr;
        int lasting_reads = 4096, buffer_reads = 4096;
        while (!is_stopped) {
            uint64_t* buffer = map_on(far_share > 0 ? 1 - cpu : cpu, bytes);
            for (double age = 0; age < life;) {
                const bool reads_lasting = far_share > 0 && far > far_share * (near + far);
                const double taken = reads_lasting
                                         ? read_some(lasting, lasting_bytes, lasting_reads)
                                         : read_some(buffer, bytes, buffer_reads);
                (far_share > 0 && !reads_lasting ? far : near) += taken;
                age += taken;
            }
            ::munmap(buffer, bytes);
            std::this_thread::sleep_for(std::chrono::microseconds(random() % 5000));
        }
    };
    std::jthread(work, 0), std::jthread(work, 1);
    std::printf("%.4f\n", far / (near + far));
}
