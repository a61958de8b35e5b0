// Spends its time on known members of known types.
//
//   members walk SECONDS    follows a list and reads an array, and prints the list's share
//   members apart SECONDS   threads on CPUs 0 and 1 each count in their own member of one struct
//   members slots SECONDS   each counts in its own element of one array
//   members same SECONDS    both count in one member
//   members read SECONDS    one counts in a member, and the other reads the next

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

namespace members {

struct Link {
    char label[72];
    Link* next;
    uint64_t weight;
};

struct Point {
    double x, y, z;
};

struct alignas(64) Traffic {
    std::atomic<uint64_t> received, sent;
};

struct Slot {
    std::atomic<uint64_t> count;
};

double thread_seconds() {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

// With a size that is a power of two, this visits every index once.
size_t after(size_t index, size_t size) {
    return (index * 6364136223846793005 + 1442695040888963407) & (size - 1);
}

[[gnu::noinline]] Link* follow(Link* link, int steps) {
    while (steps-- > 0) link = link->next;
    return link;
}

[[gnu::noinline]] size_t hop(const Point* points, size_t index, int steps) {
    while (steps-- > 0) index = static_cast<int64_t>(points[index].y);
    return index;
}

void walk(double seconds) {
    std::vector<Link> links(1 << 20);
    std::vector<Point> points(1 << 22);
    for (size_t i = 0; i < links.size(); ++i) links[i].next = &links[after(i, links.size())];
    for (size_t i = 0; i < points.size(); ++i)
        points[i].y = static_cast<double>(after(i, points.size()));
    Link* link = links.data();
    size_t index = 0;
    double on_list = 0, on_array = 0;
    while (on_list + on_array < seconds) {
        const double start = thread_seconds();
        link = follow(link, 20'000);
        const double middle = thread_seconds();
        index = hop(points.data(), index, 9'000);
        const double end = thread_seconds();
        // A lap that took this long was stopped with its virtual machine, and not at work.
        if (end - start > 0.03) continue;
        on_list += middle - start;
        on_array += end - middle;
    }
    if (link == nullptr || index >= points.size()) std::abort();  // so that the walks are made
    std::printf("%f\n", on_list / (on_list + on_array));
}

constexpr int kCountsPerRound = 100'000;

[[gnu::noinline]] void receive(Traffic& traffic) {
    for (int i = 0; i < kCountsPerRound; ++i) ++traffic.received;
}

[[gnu::noinline]] void send(Traffic& traffic) {
    for (int i = 0; i < kCountsPerRound; ++i) ++traffic.sent;
}

[[gnu::noinline]] void read_sent(const Traffic& traffic) {
    for (int i = 0; i < kCountsPerRound && traffic.sent == 0; ++i) {
    }
}

[[gnu::noinline]] void count_in(Slot* slots, int own) {
    for (int i = 0; i < kCountsPerRound; ++i) ++slots[own].count;
}

void contend(std::string_view how, double seconds) {
    const auto traffic = std::make_unique<Traffic>();
    alignas(64) static Slot slots[2];
    const auto work = [&](int cpu) {
        cpu_set_t only{};
        CPU_SET(cpu, &only);
        if (::sched_setaffinity(0, sizeof only, &only) != 0) std::abort();
        while (thread_seconds() < seconds) {
            if (how == "slots") {
                count_in(slots, cpu);
            } else if (how == "read" && cpu == 1) {
                read_sent(*traffic);
            } else {
                (how == "apart" && cpu == 1 ? send : receive)(*traffic);
            }
        }
    };
    const std::jthread first(work, 0), second(work, 1);
}

}  // namespace members

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const double seconds = std::strtod(argv[2], nullptr);
    std::string_view(argv[1]) == "walk" ? members::walk(seconds)
                                        : members::contend(argv[1], seconds);
}
