// Runs one loop over several footprints, each in a thread of its own, and prints as JSON the CPU
// time that a round took over each, and the latency of a load from it.
//
//   loops LOOP SECONDS FOOTPRINT...     a footprint is a power of two of KiB, with h for huge pages
//   loops list
//
// The instructions are the same for every footprint. So over a large one, the share of time spent
// waiting for memory is one minus the ratio to the time over one that fits the first-level cache.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace loops_workload {

constexpr size_t kWordsPerLine = 8, kChunkWords = 512;
constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;

// Each line's first word links it to another, in one cycle. The other words are noise.
struct Data {
    uint64_t* words = nullptr;
    uint64_t mask = 0;  // of a word's index
    uint64_t position = 0, random = 1, sum = 0;

    uint64_t next_random() {
        random = random * 6364136223846793005 + 1442695040888963407;
        return random >> 24;
    }
    uint64_t* line(uint64_t number) const { return words + (number * kWordsPerLine & mask); }
    std::span<uint64_t> next_chunk(size_t count = kChunkWords) {
        position = (position + count) & mask;
        return {words + position, count};
    }
};

inline uint64_t mix(uint64_t value) {
    return (value ^ value >> 29) * kOdd;
}

// A round is a few microseconds of work.
using Round = void (*)(Data&);

void chase(Data& data) {
    auto* link = data.words + data.position;
    for (int i = 0; i < 256; ++i) link = reinterpret_cast<uint64_t*>(*link);
    data.position = link - data.words;
}

template <int kHashes>
void miss_then_hash(Data& data) {
    uint64_t value = data.sum;
    for (int i = 0; i < 16; ++i) {
        value += data.line(value >> 20)[1] + data.next_random();
        for (int j = 0; j < kHashes; ++j) value = mix(value);
    }
    data.sum = value;
}

// Random accesses that do not depend on each other, behind a chain of `kMixes` multiplications.
template <int kMixes, typename Access>
void at_random(Data& data, Access access) {
    Data at = data;
    for (int i = 0; i < 512; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < kMixes; ++j) at.random = mix(at.random);
        access(at.words[at.next_random() & at.mask], at.sum);
    }
    data = at;
}

template <int kMixes>
void gather(Data& data) {
    at_random<kMixes>(data, [](const uint64_t& word, uint64_t& sum) { sum += word; });
}

template <int kMixes>
void scatter(Data& data) {
    at_random<kMixes>(data, [](uint64_t& word, const uint64_t& sum) { word = sum; });
}

void update(Data& data) {
    at_random<0>(data, [](uint64_t& word, const uint64_t&) { word ^= kOdd; });
}

template <size_t kStep, typename Fold>
void fold_stream(Data& data, Fold fold) {
    uint64_t sum = data.sum;
    for (size_t chunk = 0; chunk < 4 * kStep; ++chunk) {
        const std::span<uint64_t> words = data.next_chunk();
        for (size_t i = 0; i < words.size(); i += kStep) sum = fold(sum, words[i]);
    }
    data.sum = sum;
}

void word_of_each_line(Data& data) {
    fold_stream<kWordsPerLine>(data, std::plus<>());
}

void sum_stream(Data& data) {
    fold_stream<1>(data, std::plus<>());
}

void checksum(Data& data) {
    fold_stream<1>(data, [](uint64_t sum, uint64_t word) { return mix(mix(sum + word)); });
}

void table_lookups(Data& data) {
    static const std::vector<uint64_t> kTable(256, kOdd);
    fold_stream<1>(data, [table = kTable.data()](uint64_t sum, uint64_t word) {
        for (int i = 0; i < 4; ++i) sum = table[(sum ^ word >> 8 * i) & 255] ^ sum >> 8;
        return sum;
    });
}

void roots(Data& data) {
    double sum = 1;
    for (const uint64_t word : data.next_chunk()) {
        sum = std::sqrt(sum + static_cast<double>(word & 0xffff)) / 1.7;
    }
    data.sum += static_cast<uint64_t>(sum);
}

void fill(Data& data) {
    for (int chunk = 0; chunk < 8; ++chunk) {
        for (volatile uint64_t& word : data.next_chunk()) word = kOdd;
    }
}

void copy(Data& data) {
    for (int chunk = 0; chunk < 8; ++chunk) {
        const std::span<uint64_t> from = data.next_chunk();
        std::memcpy(data.words + ((data.position + data.mask / 2 + 1) & data.mask), from.data(),
                    from.size_bytes() - (data.mask & 2) / 2);
    }
}

// A bucket, then a chain of entries until one matches, as half of them do.
void hash_table(Data& data) {
    for (int i = 0; i < 128; ++i) {
        const uint64_t key = mix(data.next_random());
        auto* entry = reinterpret_cast<uint64_t*>(*data.line(key >> 20));
        for (int probes = 0; probes < 8 && (mix(entry[1] ^ key) >> 63) != 0; ++probes) {
            entry = reinterpret_cast<uint64_t*>(*entry);
        }
        data.sum += entry[2];
    }
}

// 24 levels, of which the upper ones are cached.
void tree(Data& data) {
    for (int i = 0; i < 32; ++i) {
        const uint64_t key = data.next_random() + data.sum;
        uint64_t node = 1;
        for (int level = 0; level < 24; ++level)
            node = 2 * node + (mix(data.line(node)[1] ^ key) >> 63);
        data.sum += node;
    }
}

void sort_records(Data& data) {
    std::array<const uint64_t*, 64> records;
    for (auto& record : records) record = data.line(data.next_random());
    std::ranges::sort(records, {}, [](const uint64_t* record) { return record[1]; });
    data.sum += records[0][2];
}

void sort_runs(Data& data) {
    const std::span<uint64_t> run = data.next_chunk(128);
    for (uint64_t& word : run) word = mix(word + data.next_random());
    std::ranges::sort(run);
}

const std::map<std::string, Round> kLoops{
    {"chase", chase},
    {"miss-then-hash", miss_then_hash<100>},
    {"rare-miss", miss_then_hash<1500>},
    {"gather", gather<0>},
    {"overlapped-load", gather<8>},
    {"scatter", scatter<0>},
    {"overlapped-store", scatter<8>},
    {"update", update},
    {"lines", word_of_each_line},
    {"sum", sum_stream},
    {"checksum", checksum},
    {"table", table_lookups},
    {"roots", roots},
    {"fill", fill},
    {"copy", copy},
    {"hash-table", hash_table},
    {"tree", tree},
    {"sort-records", sort_records},
    {"sort-runs", sort_runs},
};

Data make_data(const std::string& footprint) {
    constexpr size_t kHugePage = 2 << 20;
    const size_t bytes = std::stoul(footprint) << 10, lines = bytes / 8 / kWordsPerLine;
    void* space = ::mmap(nullptr, bytes + 2 * kHugePage, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) throw std::bad_alloc();
    ::madvise(space, bytes + 2 * kHugePage,
              footprint.ends_with('h') ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    const uintptr_t start = (reinterpret_cast<uintptr_t>(space) | (kHugePage - 1)) + 1;
    Data data{reinterpret_cast<uint64_t*>(start), bytes / 8 - 1};
    for (size_t line = 0; line < lines; ++line) {
        uint64_t* words = data.line(line);
        words[0] = reinterpret_cast<uintptr_t>(data.line(line * 1664525 + 1013904223));
        for (size_t i = 1; i < kWordsPerLine; ++i) words[i] = mix(data.next_random());
    }
    return data;
}

double thread_seconds() {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

// The threads take turns, so that all meet the same load on the machine but not each other.
class Turns {
public:
    static constexpr double kSeconds = 0.05;

    void take(size_t turn, const auto& work) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return turn_ == turn; });
        work();
        ++turn_;
        changed_.notify_all();
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    size_t turn_ = 0;
};

// Not the mean: a thread's clock goes on while a hypervisor runs something else.
double median_ns(std::vector<double> seconds) {
    std::ranges::sort(seconds);
    return 1e9 * seconds[seconds.size() / 2];
}

struct Runner {
    Data data;
    pid_t tid = 0;
    std::vector<double> round_times, latencies;  // in seconds

    // Dependent loads that do not need the links, which some loops overwrite.
    void time_latency() {
        constexpr int kRounds = 1024, kLoadsPerRound = 16;
        for (uint64_t line = 0; line < std::min<uint64_t>(data.mask / kWordsPerLine, 1 << 17);
             ++line)
            data.sum += *data.line(line);  // this core may not be the one that had it cached
        const double start = thread_seconds();
        for (int i = 0; i < kRounds; ++i) miss_then_hash<0>(data);
        latencies.push_back((thread_seconds() - start) / (kRounds * kLoadsPerRound));
    }

    void run_turn(Round round) {
        constexpr int kRoundsPerLook = 128;
        for (double now = thread_seconds(), end = now + Turns::kSeconds; now < end;) {
            for (int i = 0; i < kRoundsPerLook; ++i) round(data);
            const double before = std::exchange(now, thread_seconds());
            round_times.push_back((now - before) / kRoundsPerLook);
        }
    }
};

void run(Round round, double seconds, const std::vector<std::string>& footprints) {
    std::vector<Runner> runners;
    runners.reserve(footprints.size());
    for (const std::string& footprint : footprints) runners.push_back({make_data(footprint)});
    size_t laps = 1;
    while (static_cast<double>(laps) * Turns::kSeconds < seconds) ++laps;
    Turns turns;
    std::vector<std::jthread> threads;
    threads.reserve(runners.size());
    for (size_t i = 0; i < runners.size(); ++i) {
        threads.emplace_back([&, i] {
            runners[i].tid = ::gettid();
            for (size_t lap = 0; lap < laps; ++lap)
                turns.take(2 * (lap * runners.size() + i), [&] { runners[i].run_turn(round); });
        });
    }
    for (size_t turn = 0; turn < laps * runners.size(); ++turn)
        turns.take(2 * turn + 1, [&] { runners[turn % runners.size()].time_latency(); });
    threads.clear();
    std::printf(R"({"pid": %d, "threads": [)", ::getpid());
    for (const Runner& runner : runners) {
        std::printf(R"(%s{"tid": %d, "round_ns": %.1f, "latency_ns": %.1f})",
                    &runner == runners.data() ? "" : ", ", runner.tid,
                    median_ns(runner.round_times), median_ns(runner.latencies));
    }
    std::puts("]}");
}

}  // namespace loops_workload

int main(int argc, char** argv) {
    using loops_workload::kLoops;
    if (argc < 4) {
        for (const auto& [name, round] : kLoops) std::puts(name.c_str());
        return 0;
    }
    loops_workload::run(kLoops.at(argv[1]), std::stod(argv[2]), {argv + 3, argv + argc});
}
