// Divides its CPU time between two arrays, A and B, and prints as JSON how it really did so.
//
//   split PATTERN [seconds=4] [share=0.3] [cycle=37] [mib=128] [threads=0] [a=NODE] [b=NODE]
//
// B gets `share` of every `cycle` milliseconds, for `seconds` of CPU time in each of `threads`
// child threads, or in the main one. `a` and `b` bind the arrays to nodes. The patterns are in
// patterns().

#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace split_workload {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kWordsPerLine = 8;
constexpr size_t kRegionBytes = 8 * kMiB;
constexpr size_t kRegions = 100;
constexpr size_t kRegionStride = kRegionBytes + 2 * kMiB;

// One thread's place in one array. Each pattern does some microseconds of work per call.
struct Walk {
    uint64_t* words = nullptr;
    size_t count = 0;  // a power of two
    uint64_t position = 0;
    uint64_t random = 1;
    uint64_t sum = 0;
};

inline uint64_t next_random(uint64_t& state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 24;
}

[[gnu::noinline]] void stream(Walk& walk) {
    const size_t length = std::min<size_t>(walk.count, 32 << 10);
    uint64_t sum = 0;
    for (size_t done = 0; done < 32 << 10; done += length) {
        const uint64_t* words = walk.words + walk.position;
        for (size_t i = 0; i < length; ++i) sum += words[i];
        walk.position = (walk.position + length) & (walk.count - 1);
    }
    walk.sum += sum;
}

[[gnu::noinline]] void gather(Walk& walk) {
    Walk at = walk;
    for (int i = 0; i < 1024; ++i) at.sum += at.words[next_random(at.random) & (at.count - 1)];
    walk = at;
}

[[gnu::noinline]] void scatter(Walk& walk) {
    Walk at = walk;
    for (int i = 0; i < 1024; ++i) at.words[next_random(at.random) & (at.count - 1)] = i;
    walk = at;
}

[[gnu::noinline]] void chase(Walk& walk) {
    const uint64_t* link = walk.words + walk.position;
    for (int i = 0; i < 256; ++i) link = reinterpret_cast<const uint64_t*>(*link);
    walk.position = link - walk.words;
}

[[gnu::noinline]] void copy(Walk& walk) {
    constexpr size_t kWords = 4 << 10;
    const size_t half = walk.count / 2;
    std::memcpy(walk.words + half + walk.position, walk.words + walk.position, kWords * 8);
    walk.position = (walk.position + kWords) & (half - 1);
}

// A chase with a load from a small table on either side of the slow one.
[[gnu::noinline]] void mixed(Walk& walk) {
    static std::vector<uint64_t> table(64, 1);
    const volatile uint64_t* cached = table.data();
    const volatile uint64_t* link = walk.words + walk.position;
    uint64_t sum = 0;
    for (int i = 0; i < 256; ++i) {
        sum += cached[i & 63];
        link = reinterpret_cast<const uint64_t*>(*link);
        sum += cached[0];
    }
    walk.position = link - walk.words;
    walk.sum += sum;
}

// Each doubling of the rank is as likely as any other. The ranks are scattered over the lines.
[[gnu::noinline]] void zipf(Walk& walk) {
    Walk at = walk;
    const size_t lines = at.count / kWordsPerLine;
    const uint64_t doublings = __builtin_ctzll(lines);
    for (int i = 0; i < 1024; ++i) {
        const uint64_t first = uint64_t{1} << ((next_random(at.random) >> 8) * doublings >> 32);
        const uint64_t rank = first + (next_random(at.random) & (first - 1));
        at.sum += at.words[(rank * 2654435761 & (lines - 1)) * kWordsPerLine];
    }
    walk = at;
}

[[gnu::noinline]] void regions(Walk& walk) {
    Walk at = walk;
    for (int i = 0; i < 1024; ++i) {
        const uint64_t region = (next_random(at.random) >> 8) * kRegions >> 32;
        at.sum +=
            at.words[region * (kRegionStride / 8) + next_random(at.random) % (kRegionBytes / 8)];
    }
    walk = at;
}

#ifdef __aarch64__
[[gnu::noinline]] void tagged(Walk& walk) {
    uint64_t* const words = walk.words;
    walk.words = reinterpret_cast<uint64_t*>(reinterpret_cast<uintptr_t>(words) | 0x2aUL << 56);
    gather(walk);
    walk.words = words;
}

// SVE's loads, at an offset that only the length of a vector tells.
[[gnu::noinline, gnu::target("+sve")]] void vectors(Walk& walk) {
    Walk at = walk;
    for (int i = 0; i < 1024; ++i) {
        const uint64_t* from = at.words + (next_random(at.random) & (at.count / 2 - 1));
        asm volatile("ldr z0, [%0, #3, mul vl]" : : "r"(from) : "v0");
    }
    walk = at;
}
#endif

struct Pattern {
    void (*work)(Walk&) = nullptr;
    bool needs_links = false;
    size_t b_bytes = 0;  // where B is not as large as A
};

std::map<std::string, Pattern> patterns() {
    return {
        {"stream", {stream}},
        {"gather", {gather}},
        {"scatter", {scatter}},
        {"chase", {chase, true}},
        {"copy", {copy}},
        {"mixed", {mixed, true}},
        {"zipf", {zipf}},
#ifdef __aarch64__
        {"tagged", {tagged}},
        {"vectors", {vectors}},
#endif
        {"regions", {regions}},  // each array is 100 mappings of 8 MiB
        {"small", {stream, false, 16 << 10}},
    };
}

double thread_seconds() {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

// CPU time as a sampler can see it. While a hypervisor keeps the CPU from running, this clock may
// go on but no samples are taken, so a step that lasts far too long is cut short.
class Stopwatch {
public:
    double lap() {
        const double before = last_;
        last_ = thread_seconds();
        shortest_ = std::min(shortest_, last_ - before);
        return std::min(last_ - before, 0.002 + 4 * shortest_);
    }

private:
    double last_ = thread_seconds();
    double shortest_ = 1;
};

void check(bool succeeded, const char* what) {
    if (succeeded) return;
    std::perror(what);
    std::exit(1);
}

struct Array {
    char* start = nullptr;
    size_t bytes = 0;
    std::atomic<double> seconds = 0;

    // Each piece is a mapping of its own, with a gap behind it. The kernel touches the pages.
    void allocate(size_t piece_bytes, size_t pieces, int node) {
        const size_t stride = piece_bytes + 2 * kMiB;
        bytes = (pieces - 1) * stride + piece_bytes;
        void* space =
            ::mmap(nullptr, bytes + 4 * kMiB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        check(space != MAP_FAILED, "mmap");
        start = reinterpret_cast<char*>((reinterpret_cast<uintptr_t>(space) | (2 * kMiB - 1)) + 1);
        for (char* piece = start; piece < start + bytes; piece += stride) {
            check(::mprotect(piece, piece_bytes, PROT_READ | PROT_WRITE) == 0, "mprotect");
            if (node >= 0) {
                const unsigned long nodes = 1UL << node;
                check(::mbind(piece, piece_bytes, MPOL_BIND, &nodes, 64, 0) == 0, "mbind");
            }
            ::madvise(piece, piece_bytes, MADV_HUGEPAGE);
            check(::madvise(piece, piece_bytes, MADV_POPULATE_WRITE) == 0, "madvise");
        }
    }

    uint64_t* words() const { return reinterpret_cast<uint64_t*>(start); }

    // One cycle through all lines, in an order that no prefetcher follows.
    void link() {
        const size_t lines = bytes / 8 / kWordsPerLine;
        uint64_t* const first = words();
        Stopwatch stopwatch;
        for (size_t batch = 0; batch < lines; batch += 4096) {
            for (size_t line = batch; line < batch + 4096; ++line) {
                const size_t next = (line * 1664525 + 1013904223) & (lines - 1);
                first[line * kWordsPerLine] =
                    reinterpret_cast<uintptr_t>(first + next * kWordsPerLine);
            }
            seconds += stopwatch.lap();
        }
    }
};

using Settings = std::map<std::string, double>;

void alternate(const Pattern& pattern, std::array<Array, 2>& arrays, const Settings& settings) {
    const double cycle = settings.at("cycle") / 1000;
    const double share = settings.at("share");
    const double limit = settings.at("seconds");
    std::array<Walk, 2> walks;
    for (size_t i = 0; i < 2; ++i) walks[i] = {arrays[i].words(), arrays[i].bytes / 8};
    std::array<double, 2> spent{};
    Stopwatch stopwatch;
    for (double now = 0; now < limit; now = spent[0] + spent[1]) {
        const double cycles = now / cycle;
        const size_t which =
            cycles - static_cast<double>(static_cast<long>(cycles)) < share ? 1 : 0;
        pattern.work(walks[which]);
        spent[which] += stopwatch.lap();
    }
    for (size_t i = 0; i < 2; ++i) arrays[i].seconds += spent[i];
}

int run(const std::vector<std::string>& arguments) {
    Settings settings{{"seconds", 4}, {"share", 0.3}, {"cycle", 37}, {"mib", 128},
                      {"threads", 0}, {"a", -1},      {"b", -1}};
    const Pattern pattern = patterns().at(arguments.at(0));
    for (size_t i = 1; i < arguments.size(); ++i) {
        const size_t equals = arguments[i].find('=');
        settings.at(arguments[i].substr(0, equals)) = std::stod(arguments[i].substr(equals + 1));
    }

    const bool in_regions = pattern.work == regions;
    const size_t bytes = in_regions ? kRegionBytes : static_cast<size_t>(settings["mib"]) * kMiB;
    const size_t pieces = in_regions ? kRegions : 1;
    std::array<Array, 2> arrays;
    arrays[0].allocate(bytes, pieces, static_cast<int>(settings["a"]));
    arrays[1].allocate(pattern.b_bytes != 0 ? pattern.b_bytes : bytes, pieces,
                       static_cast<int>(settings["b"]));
    if (pattern.needs_links) {
        for (Array& array : arrays) array.link();
    }

    std::vector<std::thread> threads(static_cast<size_t>(settings["threads"]));
    for (auto& thread : threads)
        thread = std::thread([&] { alternate(pattern, arrays, settings); });
    for (auto& thread : threads) thread.join();
    if (threads.empty()) alternate(pattern, arrays, settings);

    std::printf(R"({"pid": %d)", ::getpid());
    for (size_t i = 0; i < 2; ++i) {
        std::printf(R"(, "%c": {"start": %zu, "bytes": %zu, "seconds": %.6f})", "ab"[i],
                    reinterpret_cast<size_t>(arrays[i].start), arrays[i].bytes,
                    arrays[i].seconds.load());
    }
    std::puts("}");
    return 0;
}

}  // namespace split_workload

int main(int argc, char** argv) {
    return split_workload::run({argv + 1, argv + argc});
}
