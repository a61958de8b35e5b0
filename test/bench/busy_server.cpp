// busy_server ROOT SECONDS: the monitor's default run, without its screen, on 512 busy CPUs of 16
// nodes. A child stands in for the kernel: in real time, it fills each CPU's ring at the period
// that its timer is set to, with samples of the child's own threads, code and memory. ROOT lists
// the CPUs as online, and has the real proc/. It prints the cores that the run took in its second
// half, and the last rate.
#include <sys/mman.h>
#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <random>
#include <thread>

#include "common/base/cpu_time.h"
#include "common/perf/kernel.h"
#include "profile/findings/findings.h"
#include "profile/run/live_run.h"
#include "test/workloads/load_sites.h"

namespace busy_server {

using namespace numatop;
using namespace numatop::test::load_sites;
using namespace std::chrono_literals;

constexpr int kCpus = 512, kNodes = 16, kRegisters = 20, kPcRegister = 8;
constexpr size_t kControlBytes = 4096, kArrays = 8, kArrayBytes = 128 << 20;

template <typename T>
T* shared_with_child(size_t bytes) {
    return static_cast<T*>(
        ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

struct Timer {
    std::atomic<uint64_t> period;
    uint64_t id;
    perf_event_mmap_page* ring;
    const Wakeup* ring_wakeup;
};

class Event final : public perf::OpenEvent {
public:
    explicit Event(Timer* timer) : timer_(timer) {}

    int fd() const override { return wakeup_.fd(); }
    Result<uint64_t> id() const override { return id_; }
    Result<perf::Reading> read() const override {
        return perf::Reading{.enabled_ns = static_cast<uint64_t>(monotonic_now().count())};
    }
    Status enable() override { return {}; }

    Status set_period(uint64_t period) override {
        if (timer_ != nullptr) timer_->period = period;
        return {};
    }

    Result<std::span<std::byte>> map_ring(size_t data_bytes) override {
        ring_ = shared_with_child<perf_event_mmap_page>(kControlBytes + data_bytes);
        ring_->data_offset = kControlBytes;
        ring_->data_size = data_bytes;
        return std::span(reinterpret_cast<std::byte*>(ring_), kControlBytes + data_bytes);
    }

    Status write_to_ring_of(const OpenEvent& owner) override {
        if (timer_ == nullptr) return {};
        timer_->id = id_;
        timer_->ring = static_cast<const Event&>(owner).ring_;
        timer_->ring_wakeup = &static_cast<const Event&>(owner).wakeup_;
        return {};
    }

private:
    static inline uint64_t last_id = 0;
    uint64_t id_ = ++last_id;
    Timer* timer_;
    perf_event_mmap_page* ring_ = nullptr;
    Wakeup wakeup_;
};

struct KernelWithoutPmu final : perf::Kernel {
    Result<std::unique_ptr<perf::OpenEvent>> open(const perf_event_attr& attr, perf::Target target,
                                                  const perf::OpenEvent* /*leader*/) override {
        if (attr.type != PERF_TYPE_SOFTWARE) return Failure(Error{"no PMU", ENOENT});
        if (raw(target.cpu) < 0) return Failure(Error{"no calibration", ENOENT});
        const bool is_timer = attr.config == PERF_COUNT_SW_CPU_CLOCK;
        auto event = std::make_unique<Event>(is_timer ? &timers[raw(target.cpu)] : nullptr);
        TRY(event->set_period(attr.sample_period));
        return event;
    }

    Timer* timers = shared_with_child<Timer>(kCpus * sizeof(Timer));
};

// As the timer's event lays it out.
struct Record {
    perf_event_header header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(Record)};
    uint64_t id = 0, ip = 0;
    int32_t pid = 0, tid = 0;
    int64_t time = 0;
    uint64_t cpu = 0, abi = PERF_SAMPLE_REGS_ABI_64;
    std::array<uint64_t, kRegisters> registers{};
    uint64_t kernel_abi = PERF_SAMPLE_REGS_ABI_64;
    std::array<uint64_t, 5> kernel_registers{};
};

void write_to_ring(const Timer& timer, const Record& record) {
    perf_event_mmap_page& ring = *timer.ring;
    const uint64_t head = ring.data_head, watermark = ring.data_size / 4;
    if (head + sizeof record - std::atomic_ref(ring.data_tail).load() > ring.data_size) return;
    auto* data = reinterpret_cast<char*>(&ring) + kControlBytes;
    const size_t at = head % ring.data_size;
    const size_t first = std::min<size_t>(sizeof record, ring.data_size - at);
    std::memcpy(data + at, &record, first);
    std::memcpy(data, reinterpret_cast<const char*>(&record) + first, sizeof record - first);
    std::atomic_ref(ring.data_head).store(head + sizeof record);
    if (head % watermark + sizeof record >= watermark) timer.ring_wakeup->raise();
}

[[noreturn]] void be_the_server(const Timer* timers, const Wakeup& ready) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::array<std::vector<char>, kArrays> arrays;
    for (std::vector<char>& array : arrays) array.resize(kArrayBytes);
    std::array<int32_t, kCpus> tids{};
    std::latch started(kCpus);
    for (int32_t& tid : tids) {
        std::thread([&] {
            tid = ::gettid();
            started.count_down();
            ::pause();
        }).detach();
    }
    started.wait();
    ready.raise();

    std::mt19937_64 random(1);
    std::vector<Time> due(kCpus, monotonic_now());
    for (Record record{.pid = ::getpid()};; std::this_thread::sleep_for(2ms)) {
        const Time now = monotonic_now();
        for (int cpu = 0; cpu < kCpus; ++cpu) {
            for (; due[cpu] < now; due[cpu] += Time(timers[cpu].period)) {
                // Each instruction keeps to its own array.
                const size_t site = draw_site(random);
                record.registers.fill(
                    reinterpret_cast<uint64_t>(&arrays[site % kArrays][random() % kArrayBytes]));
                record.ip = record.registers[kPcRegister] =
                    reinterpret_cast<uint64_t>(kLoads[site]);
                record.id = timers[cpu].id;
                record.tid = tids[cpu];
                record.time = due[cpu].count();
                record.cpu = cpu;
                write_to_ring(timers[cpu], record);
            }
        }
    }
}

os::Topology server_topology() {
    os::Topology topology;
    for (int node = 0; node < kNodes; ++node) {
        os::Node& added = topology.nodes.emplace_back(NodeId(node));
        for (int cpu = node; cpu < kCpus; cpu += kNodes) added.cpus.push_back(CpuId{cpu});
        for (int other = 0; other < kNodes; ++other)
            added.distances.push_back(other == node ? 10 : 21);
    }
    return topology;
}

Status run(const std::string& root, Time length) {
    KernelWithoutPmu kernel;
    const LiveOptions options{
        .sampling = {.root = os::Root(root),
                     .collection = {.chains = Chains::of_focus, .idle_processes = true}},
        .first_interval = 2s,
        .interval = 2s};
    const os::Topology topology = server_topology();
    auto source = TRY(open_live_source(options.sampling, topology, kernel));
    // The events are opened anew after the eager start, and the child must inherit their rings.
    std::this_thread::sleep_for(500ms);
    source->note_young_memory({});
    const Wakeup ready;
    if (::fork() == 0) be_the_server(kernel.timers, ready);
    ready.wait(1min);

    LiveRun live(options, topology, std::move(source), std::make_unique<LiveProbe>(os::Root(root)));
    Time elapsed{}, measured{}, cpu_time{};
    double taken = 0, expected = 0, rate = 0;
    while (elapsed < length) {
        const Time before = own_cpu_time();
        TRY(live.advance());
        const Snapshot snapshot = TRY(live.close_interval());
        if (find_problems(snapshot).empty()) return fail("15 of 16 nodes read remotely, unnoticed");
        elapsed += snapshot.duration;
        if (elapsed < length / 2) continue;
        measured += snapshot.duration;
        cpu_time += own_cpu_time() - before;
        rate = snapshot.measurement.rate_hz.value_or(0);
        taken += static_cast<double>(snapshot.quality.samples);
        expected += rate * kCpus * seconds(snapshot.duration);
    }
    if (taken < 0.9 * expected) return fail("only {} of {} samples arrived", taken, expected);
    fmt::print("{} {}\n", seconds(cpu_time) / seconds(measured), rate);
    return {};
}

}  // namespace busy_server

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const auto ran = busy_server::run(argv[1], std::chrono::seconds(std::atoi(argv[2])));
    if (!ran) fmt::print(stderr, "busy_server: {}\n", ran.error().message);
    return ran ? 0 : 1;
}
