// The usual NUMA mistakes, on demand. It prints "ready" once its table is filled, and then uses the
// table until it is killed.
//
//   placement [NAME=VALUE...]
//     mib=64 or kib=N   the size of the table
//     file=PATH         map that much of this file instead
//     fill=CPU,...      one thread on each fills an equal part, in turn; else the main thread does
//     use=CPU,...       one thread on each uses the table; else the main thread does
//     parts=1           each of those uses only its own part
//     count=1           they increment one shared counter instead
//     huge=0            no transparent huge pages
//     interleave=1      spread the table over all nodes with mbind
//     bind=NODE         bind the table to that node with mbind
//     mappings=N        also make N small mappings
//     ms=N              each thread stops once it has really run that long, and prints its speed
//     linger=1          and then keep the table until killed
//     leave=1           the main thread exits at once, and leaves the work to another

#include <fcntl.h>
#include <numa.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace placement {

constexpr int kStepsPerRound = 1000;

// A type of its own keeps the functions' names short.
struct Table : std::span<uint64_t> {};

alignas(64) std::atomic<uint64_t> requests_served;
std::atomic<uint64_t> checksum;

void require(bool succeeded, const char* what) {
    if (succeeded) return;
    std::perror(what);
    std::exit(1);
}

[[gnu::noinline]] void fill_table(Table table) {
    constexpr size_t kWordsPerPage = 512;
    for (size_t i = 0; i < table.size(); i += kWordsPerPage) table[i] = i;
}

[[gnu::noinline]] void look_up_rows(Table table, uint64_t& random) {
    uint64_t sum = 0;
    uint64_t state = random;
    for (int i = 0; i < kStepsPerRound; ++i) {
        state = state * 6364136223846793005 + 1442695040888963407;
        sum += table[(state >> 32) * table.size() >> 32];
    }
    random = state;
    checksum += sum;
}

[[gnu::noinline]] void count_requests() {
    for (int i = 0; i < kStepsPerRound; ++i) requests_served.fetch_add(1);
}

class Settings {
public:
    explicit Settings(std::span<char*> arguments) {
        for (const std::string argument : arguments) {
            const size_t equals = argument.find('=');
            values_.at(argument.substr(0, equals)) = argument.substr(equals + 1);
        }
    }

    const std::string& text(const std::string& name) const { return values_.at(name); }
    size_t number(const std::string& name) const { return std::stoul(text(name)); }

    std::vector<int> cpus(const std::string& name) const {
        std::vector<int> cpus;
        std::istringstream list(text(name));
        for (std::string cpu; std::getline(list, cpu, ',');) cpus.push_back(std::stoi(cpu));
        return cpus;
    }

private:
    std::map<std::string, std::string> values_{
        {"mib", "64"},  {"kib", "0"},    {"file", ""},        {"fill", ""},     {"use", ""},
        {"parts", "0"}, {"count", "0"},  {"huge", "1"},       {"ms", "-1"},     {"bind", ""},
        {"leave", "0"}, {"linger", "0"}, {"interleave", "0"}, {"mappings", "0"}};
};

Table map_table(const Settings& settings) {
    size_t bytes =
        settings.number("kib") > 0 ? settings.number("kib") << 10 : settings.number("mib") << 20;
    void* start = nullptr;
    if (settings.text("file").empty()) {
        start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        ::madvise(start, bytes, settings.number("huge") != 0 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    } else {
        const int fd = ::open(settings.text("file").c_str(), O_RDONLY);
        bytes = std::min<size_t>(bytes, ::lseek(fd, 0, SEEK_END));
        start = ::mmap(nullptr, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    }
    require(start != MAP_FAILED, "mmap");
    if (settings.number("interleave") != 0)
        numa_interleave_memory(start, bytes, numa_all_nodes_ptr);
    if (!settings.text("bind").empty()) numa_tonode_memory(start, bytes, settings.number("bind"));
    return {{static_cast<uint64_t*>(start), bytes / sizeof(uint64_t)}};
}

// Neighbours with different protections do not merge.
void make_mappings(size_t count) {
    for (size_t index = 0; index < count; ++index) {
        const int protection = index % 2 == 0 ? PROT_READ : PROT_READ | PROT_WRITE;
        require(::mmap(nullptr, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
                "mmap");
    }
}

// Calls `work` with a part of the table on each CPU, or with all of it on this thread.
template <typename Work>
void on_each_cpu(const std::vector<int>& cpus, Table table, Work work) {
    if (cpus.empty()) work(table);
    std::vector<std::jthread> threads;
    threads.reserve(cpus.size());
    for (size_t index = 0; index < cpus.size(); ++index) {
        threads.emplace_back([&, index] {
            cpu_set_t only{};
            CPU_SET(cpus[index], &only);
            require(::sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
            const size_t words = table.size() / cpus.size();
            work(Table{table.subspan(index * words, words)});
        });
    }
}

// An emulator's CPUs differ several times in speed, and stop unseen while its host is busy. So
// equal work is no equal time, and nor is equal CPU time. A stop counts as what a timer makes of
// it: one sample.
template <typename Round>
void repeat_for(size_t milliseconds, Round round) {
    using Clock = std::chrono::steady_clock;
    constexpr double kSampleMilliseconds = 2;
    double ran = 0;
    uint64_t steps = 0;
    for (auto last = Clock::now(); ran < static_cast<double>(milliseconds);
         steps += kStepsPerRound) {
        round();
        const auto before = std::exchange(last, Clock::now());
        ran += std::min(std::chrono::duration<double, std::milli>(last - before).count(),
                        kSampleMilliseconds);
    }
    if (ran > 0)
        std::fprintf(stderr, "CPU %d: %.0f steps a millisecond\n", ::sched_getcpu(), steps / ran);
}

void run(const Settings& settings) {
    const Table table = map_table(settings);
    make_mappings(settings.number("mappings"));
    if (settings.text("file").empty()) on_each_cpu(settings.cpus("fill"), table, fill_table);
    std::puts("ready");
    std::fflush(stdout);
    const bool counts = settings.number("count") != 0, has_parts = settings.number("parts") != 0;
    on_each_cpu(settings.cpus("use"), table, [&](Table part) {
        auto random = static_cast<uint64_t>(::gettid());
        repeat_for(settings.number("ms"), [&] {
            if (counts) {
                count_requests();
            } else {
                look_up_rows(has_parts ? part : table, random);
            }
        });
    });
    if (settings.number("linger") != 0) ::pause();
}

}  // namespace placement

int main(int argc, char** argv) {
    const placement::Settings settings({argv + 1, argv + argc});
    if (settings.number("leave") != 0) {
        std::thread(placement::run, settings).detach();
        ::pthread_exit(nullptr);
    }
    placement::run(settings);
}
