#include "test/unit/sources/fake_machine.h"

#include <elf.h>
#include <sys/mman.h>

#include <atomic>
#include <bit>

#include "common/base/text.h"
#include "common/base/wakeup.h"
#include "profile/timer/calibration/flushed_chain.h"

namespace numatop::test {
namespace {

using Words = std::vector<uint64_t>;

constexpr uint64_t kBlockBytes = 0x8000000;
constexpr uint64_t kLater = FakeMachine::kCode + 0x800;
constexpr size_t kControlBytes = 4096;
constexpr uint64_t kDirectMap = 0xffff8880'00000000, kKernelCode = 0xffffffff'81000000;

uint64_t two_halves(uint32_t low, uint32_t high) {
    return uint64_t{high} << 32 | low;
}

bool is_cpu_clock(const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_CPU_CLOCK;
}

bool is_uncore(const FakePmu& pmu) {
    return pmu.files.contains("cpumask");
}

}  // namespace

class FakeMachine::Event final : public perf::OpenEvent {
public:
    Event(FakeMachine& machine, const perf_event_attr& attr, perf::Target target,
          const Event* leader)
        : attr(attr), target(target), machine_(machine), leader_(leader), id_(++machine.last_id_) {
        machine_.events_.push_back(this);
        period_ = left_ = attr.freq != 0 ? 1 : static_cast<int64_t>(attr.sample_period);
    }
    ~Event() override { machine_.events_.remove(this); }

    int fd() const override { return wakeup_.fd(); }
    Result<uint64_t> id() const override { return id_; }

    Result<perf::Reading> read() const override {
        // Time passes for a ring's owner between any two looks, and for others as they work.
        if (!is_dead && !ring.empty()) enabled_ns += 2000;
        const bool shares_counter =
            attr.type != PERF_TYPE_SOFTWARE &&
            (!machine_.is_access_event(attr) || machine_.has_rival_for_counter(*this));
        // A thread's event is enabled on whichever CPU it runs, and it visits them all.
        const uint64_t visited = raw(target.thread) >= 0 ? 4 : 1;
        return perf::Reading{count, visited * enabled_ns, enabled_ns / (shares_counter ? 2 : 1)};
    }

    Status enable() override {
        attr.disabled = 0;
        if (raw(target.cpu) < 0) interrupt_calibration();
        return {};
    }

    Status set_period(uint64_t period) override {
        attr.sample_period = period;
        if (attr.freq == 0) period_ = static_cast<int64_t>(period);
        left_ = period_;  // what had been counted is dropped
        return {};
    }

    // As x86_perf_event_set_period() and perf_adjust_period() have it.
    void count_for_a_tick(int64_t events) {
        const auto adjust = [&] {
            if (attr.freq == 0) return;
            const int64_t wanted = events * 1000 / static_cast<int64_t>(attr.sample_freq);
            period_ = std::max<int64_t>(period_ + (wanted - period_ + 7) / 8, 1);
            if (left_ > 8 * period_) left_ = period_;
        };
        for (int64_t rest = events; (left_ -= std::exchange(rest, 0)) <= 0;) {
            rest = -std::exchange(left_, period_);
            write_sample({}, period_);  // the next period, and not the one that is over
            --count;
            adjust();
        }
        count += events;
        adjust();
    }

    Result<std::span<std::byte>> map_ring(size_t data_bytes) override {
        if (!std::has_single_bit(data_bytes)) return make_failure(EINVAL, "mmap", {});
        if (machine_.locked_bytes() + data_bytes > machine_.lockable_bytes)
            return make_failure(EPERM, "mmap", {});
        ring.resize((kControlBytes + data_bytes) / 8);
        control().data_offset = kControlBytes;
        control().data_size = data_bytes;
        return std::as_writable_bytes(std::span(ring));
    }

    Status write_to_ring_of(const OpenEvent& owner) override {
        output_ = const_cast<Event*>(static_cast<const Event*>(&owner));
        if (output_->target.cpu != target.cpu || output_->attr.clockid != attr.clockid ||
            output_->ring.empty()) {
            return make_failure(EINVAL, "SET_OUTPUT", {});
        }
        return {};
    }

    bool is_running() const {
        return !is_dead && attr.disabled == 0 && (leader_ == nullptr || leader_->is_running());
    }

    void write_sample(const Access& access, uint64_t period = kPeriod) {
        Words words;
        const auto field = [&](uint64_t bit, const Words& values) {
            if ((attr.sample_type & bit) != 0)
                words.insert(words.end(), values.begin(), values.end());
        };
        const uint64_t ip = kCode + 0x100 * access.node;
        Words registers(1 + std::popcount(attr.sample_regs_user), ip);
        registers[0] = PERF_SAMPLE_REGS_ABI_64;
        // The interrupt comes later than the access, in another frame.
        const bool skids =
            machine_.is_access_event(attr) && (attr.precise_ip == 0 || attr.sample_regs_intr == 0);
        if (attr.sample_regs_user != 0) registers[1 + 7] = stack_pointer_at(skids ? kLater : ip);
        Words stack(2 + attr.sample_stack_user / 8);
        stack.front() = attr.sample_stack_user;
        stack.back() = 64;

        ++count;
        // A line that two events both sampled would recur, and pass for cached.
        const uint64_t line = 1000 * id_ + count;
        const uint64_t in_file =
            kDirectMap + kBlockBytes * (1 + access.node) + line * 0x11000 % kBlockBytes;
        const uint64_t address =
            access.is_copy ? in_file
                           : kArrays[access.node] + access.offset.value_or(64 * (count % 4096));
        field(PERF_SAMPLE_IDENTIFIER, {id_});
        field(PERF_SAMPLE_IP, {access.is_copy ? kKernelCode : ip});
        field(PERF_SAMPLE_TID, {two_halves(kPid, kPid + access.thread)});
        field(PERF_SAMPLE_TIME, {now()});
        field(PERF_SAMPLE_ADDR, {access.is_described ? address : 0});
        field(PERF_SAMPLE_CPU, {two_halves(raw(target.cpu), 0)});
        field(PERF_SAMPLE_PERIOD, {period});
        const auto user = static_cast<uint64_t>(PERF_CONTEXT_USER);
        field(PERF_SAMPLE_CALLCHAIN, attr.exclude_callchain_user != 0 ? Words{0}
                                     : attr.sample_max_stack == 1     ? Words{2, user, kLater}
                                                                  : Words{3, user, kLater, 0xbad});
        field(PERF_SAMPLE_REGS_USER, registers);
        field(PERF_SAMPLE_STACK_USER, stack);
        field(PERF_SAMPLE_WEIGHT, {access.latency});
        field(PERF_SAMPLE_WEIGHT_STRUCT, {two_halves(access.latency, 777)});
        field(PERF_SAMPLE_DATA_SRC, {access.source});
        field(PERF_SAMPLE_REGS_INTR, interrupt_registers(in_file));
        field(PERF_SAMPLE_PHYS_ADDR, {kBlockBytes * (1 + access.node)});
        field(PERF_SAMPLE_DATA_PAGE_SIZE, {0});
        write(PERF_RECORD_SAMPLE, access.is_copy ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
              words);
    }

    // Only the calibration follows its thread to any CPU.
    void interrupt_calibration() {
        const auto loop = timer::FlushedChain::loop();
        const VirtualAddress ip = !machine_.skid                ? loop.code.start
                                  : machine_.skid == Skid::none ? loop.load
                                                                : loop.after_load;
        output_ = this;
        for (int i = 0; i < 30; ++i) write(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, {raw(ip)});
    }

    // In perf's order: ax, bx, cx, dx, si, di, bp, sp, ip and the flags.
    Words interrupt_registers(uint64_t source) const {
        const Words all{1, 0, 0x800, 0, source, kArrays[0] + 0x800, 0, 0, kKernelCode, 1 << 18};
        Words words{PERF_SAMPLE_REGS_ABI_64};
        for (size_t number = 0; number < all.size(); ++number) {
            if ((attr.sample_regs_intr >> number & 1) != 0) words.push_back(all[number]);
        }
        return words;
    }

    void write_other(uint32_t type, uint16_t misc, Words words) {
        words.insert(words.end(),
                     {two_halves(kPid, kPid), now(), two_halves(raw(target.cpu), 0), id_});
        write(type, misc, words);
    }

    static uint64_t now() { return monotonic_now().count(); }

    perf_event_attr attr;
    perf::Target target;
    uint64_t count = 0;
    mutable uint64_t enabled_ns = 0;
    bool is_dead = false;
    Words ring;

private:
    perf_event_mmap_page& control() {
        return *reinterpret_cast<perf_event_mmap_page*>(ring.data());
    }

    // The kernel would drop a record that has no room. This waits, so that sums can be exact.
    void write(uint32_t type, uint16_t misc, Words words) {
        const auto size = static_cast<uint16_t>(8 * (words.size() + 1));
        words.insert(words.begin(), std::bit_cast<uint64_t>(perf_event_header{type, misc, size}));
        perf_event_mmap_page& page = output_->control();
        uint64_t head = page.data_head;
        while (head + size - std::atomic_ref(page.data_tail).load() > page.data_size) {
            output_->wakeup_.raise();
            std::this_thread::yield();
        }
        for (const uint64_t word : words) {
            output_->ring[(kControlBytes + head % page.data_size) / 8] = word;
            head += 8;
        }
        std::atomic_ref(page.data_head).store(head);
    }

    FakeMachine& machine_;
    const Event* leader_;
    uint64_t id_;
    int64_t period_ = 0, left_ = 0;
    Event* output_ = nullptr;
    Wakeup wakeup_;
};

FakeMachine::FakeMachine(FakeCpu cpu, int cpu_count) : cpu_(std::move(cpu)) {
    scratch_.write("proc/cpuinfo", cpu_.cpuinfo);
    scratch_.write("proc/sys/kernel/perf_event_paranoid", "2\n");
    for (const FakePmu& pmu : cpu_.pmus) {
        const std::string folder = "sys/bus/event_source/devices/" + pmu.name + "/";
        scratch_.write(folder + "type", fmt::format("{}\n", pmu.type));
        for (const auto& [name, text] : pmu.files) scratch_.write(folder + name, text + "\n");
    }
    const Elf64_Ehdr header{.e_phoff = sizeof header, .e_phnum = 1};
    const Elf64_Phdr ram{.p_type = PT_LOAD,
                         .p_vaddr = kDirectMap + 4096,
                         .p_paddr = 4096,
                         .p_memsz = 3 * kBlockBytes};
    scratch_.write("proc/kcore", fmt::format("{}{}", text_of(std::as_bytes(std::span(&header, 1))),
                                             text_of(std::as_bytes(std::span(&ram, 1)))));
    const std::string system = "sys/devices/system/";
    scratch_.write(system + "cpu/online", fmt::format("0-{}\n", cpu_count - 1));
    scratch_.write(system + "memory/block_size_bytes", fmt::format("{:x}\n", kBlockBytes));
    for (const int node : {0, 1}) {
        const std::string folder = fmt::format("{}node/node{}/", system, node);
        const int first = node * cpu_count / 2;
        scratch_.write(folder + "cpulist",
                       fmt::format("{}-{}\n", first, first + cpu_count / 2 - 1));
        scratch_.write(folder + "distance", node == 0 ? "10 21\n" : "21 10\n");
        scratch_.write(folder + "meminfo", fmt::format("Node {} MemTotal: 1048576 kB\n", node));
        scratch_.write(fmt::format("{}memory{}", folder, node + 1), "");
        scratch_.write(fmt::format("{}cpu/cpu{}/topology/physical_package_id", system, first),
                       std::to_string(node));
    }
}

size_t FakeMachine::locked_bytes() const {
    size_t bytes = 0;
    for (const Event* event : events_)
        bytes += event->ring.empty() ? 0 : 8 * event->ring.size() - kControlBytes;
    return bytes;
}

const FakePmu* FakeMachine::pmu_of(const perf_event_attr& attr) const {
    uint32_t type = attr.type;
    if (type == PERF_TYPE_HARDWARE) type = attr.config >> 32 != 0 ? attr.config >> 32 : 4;
    const auto it = std::ranges::find(cpu_.pmus, type, &FakePmu::type);
    return it == cpu_.pmus.end() ? nullptr : &*it;
}

bool FakeMachine::is_access_event(const perf_event_attr& attr) const {
    const FakePmu* pmu = pmu_of(attr);
    if (pmu == nullptr || is_uncore(*pmu)) return false;
    if (pmu->name == "ibs_op" || attr.config == 0x35340401e0) return true;
    const uint64_t loads = pmu->name == "cpu_atom"      ? 0x05d0
                           : cpu_.name == "FutureIntel" ? 0x0200000001cd
                                                        : 0x01cd;
    return attr.config == loads && attr.precise_ip > 0 && attr.config1 == 30;
}

bool FakeMachine::has_rival_for_counter(const Event& event) const {
    const auto counter_of = [](const Event& any) { return any.attr.config >> 16 & 0xf; };
    return cpu_.name == "Power10" && std::ranges::any_of(events_, [&](const Event* other) {
               return other != &event && other->target.cpu == event.target.cpu &&
                      counter_of(*other) == counter_of(event);
           });
}

int FakeMachine::refusal(const perf_event_attr& attr, perf::Target target,
                         const Event* leader) const {
    const auto samples = [&](uint64_t bits) { return (attr.sample_type & bits) == bits; };
    if (denial != 0) return denial;
    if (samples(PERF_SAMPLE_WEIGHT_STRUCT) &&
        (!cpu_.has_weight_struct || samples(PERF_SAMPLE_WEIGHT)))
        return EINVAL;
    if (attr.sample_stack_user % 8 != 0 || attr.sample_stack_user >= 65535) return EINVAL;
    if (attr.freq != 0 && attr.sample_freq > 100'000) return EINVAL;
    if (leader != nullptr &&
        (leader->attr.clockid != attr.clockid || leader->attr.inherit != attr.inherit))
        return EINVAL;
    const bool sees_kernel = attr.exclude_kernel == 0 || samples(PERF_SAMPLE_PHYS_ADDR) ||
                             (samples(PERF_SAMPLE_CALLCHAIN) && attr.exclude_callchain_kernel == 0);
    if (samples(PERF_SAMPLE_REGS_INTR) && attr.sample_regs_intr == 0) return EINVAL;
    if (samples(PERF_SAMPLE_REGS_INTR) && is_locked_down) return EPERM;
    if (paranoid > 2 || (paranoid > 1 && sees_kernel) || (paranoid > 0 && raw(target.thread) < 0))
        return EACCES;
    return attr.type == PERF_TYPE_SOFTWARE ? 0 : driver_refusal(attr, target, leader);
}

int FakeMachine::driver_refusal(const perf_event_attr& attr, perf::Target target,
                                const Event* leader) const {
    const FakePmu* pmu = pmu_of(attr);
    if (pmu == nullptr) return ENOENT;
    if (const auto it = pmu->files.find("cpus");
        it != pmu->files.end() &&
        std::ranges::count(*parse_ranges(it->second), raw(target.cpu)) == 0) {
        return ENOENT;
    }
    const bool excludes_mode =
        attr.exclude_kernel != 0 || attr.exclude_user != 0 || attr.exclude_hv != 0;
    const bool excludes_more =
        attr.exclude_idle != 0 || attr.exclude_guest != 0 || attr.exclude_host != 0;
    const bool follows_task = raw(target.thread) >= 0;
    if (is_uncore(*pmu))
        return excludes_mode || excludes_more || follows_task || attr.sample_period != 0 ? EINVAL
                                                                                         : 0;
    if (pmu->name == "ibs_op") {
        const bool filters = pmu->files.contains("format/swfilt") && (attr.config2 & 1) != 0;
        const uint64_t known = 1 << 19 | (pmu->files.contains("format/l3missonly") ? 1 << 16 : 0);
        const bool refused =
            excludes_more || (excludes_mode && !filters) || (attr.config & ~known) != 0 ||
            (attr.freq == 0 && (attr.sample_period % 16 != 0 || attr.sample_period < 0x90)) ||
            ((follows_task || target.cgroup_fd >= 0) && !cpu_.ibs_follows_tasks);
        return refused ? EINVAL : 0;
    }
    if (cpu_.is_amd && attr.precise_ip > 0) return EOPNOTSUPP;
    if (cpu_.needs_aux_leader && attr.config == 0x01cd) {
        if (attr.precise_ip == 3) return EINVAL;
        const bool is_led = leader != nullptr && leader->attr.config == 0x8203;
        if (!is_led && (attr.sample_type & PERF_SAMPLE_DATA_SRC) != 0) return ENODATA;
    }
    return 0;
}

Result<std::unique_ptr<perf::OpenEvent>> FakeMachine::open(const perf_event_attr& attr,
                                                           perf::Target target,
                                                           const perf::OpenEvent* group_leader) {
    const auto* leader = static_cast<const Event*>(group_leader);
    if (const int error = refusal(attr, target, leader))
        return make_failure(error, "perf_event_open", {});
    return std::make_unique<Event>(*this, attr, target, leader);
}

void FakeMachine::start_process() {
    const uint64_t ids = two_halves(kPid, kPid), parent = two_halves(kPid, kPid - 1);
    for (Event* event : events_) {
        if (event->attr.task == 0 || event->target.cpu != CpuId{} || !event->is_running()) continue;
        event->write_other(PERF_RECORD_FORK, 0, {parent, parent, Event::now()});
        event->write_other(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC,
                           {ids, 0x6e65676d});  // mgen
        const auto map = [&](uint64_t start, uint32_t protection) {
            event->write_other(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
                               {ids, start, 1 << 20, 0, 0, 0, 0,
                                two_halves(protection, MAP_PRIVATE), 0x6e6f6e612f2f});  // "//anon"
        };
        map(kCode, PROT_READ | PROT_EXEC);
        for (const uint64_t start : kArrays) map(start, PROT_READ | PROT_WRITE);
    }
}

std::vector<FakeMachine::Access> FakeMachine::samples_of(const perf_event_attr& attr) const {
    using Accesses = std::vector<Access>;
    if (attr.type == PERF_TYPE_SOFTWARE)
        return Accesses(attr.config == PERF_COUNT_SW_CPU_CLOCK ? 10 : 0);
    if (!pmu_interrupts || attr.sample_period == 0) return {};
    // While loads are marked, the address of any other sample is seldom valid.
    const bool marks_loads =
        cpu_.name == "Power10" &&
        std::ranges::any_of(events_, [&](auto* event) { return is_access_event(event->attr); });
    if (marks_loads && !is_access_event(attr) && (attr.sample_type & PERF_SAMPLE_IP) != 0)
        return {};
    // With a frequency, the period that only counts towards L3 misses sinks below the least.
    const bool misses_only = pmu_of(attr)->name == "ibs_op" && (attr.config >> 16 & 1) != 0;
    if (misses_only && attr.freq != 0) return {};
    if (attr.type == PERF_TYPE_HARDWARE)
        return Accesses((attr.config & 0xff) == PERF_COUNT_HW_CPU_CYCLES ? 4 : 2);
    const std::pair<uint64_t, uint64_t> code{attr.config, attr.config1};
    if (!is_access_event(attr))
        return Accesses(code == cpu_.local_dram ? 1 : code == cpu_.remote_dram ? 3 : 0);
    if (!misses_caches) return {};
    const Access nothing_known{.source = 0x1e05080021, .is_described = false};
    if (!describes_accesses) return Accesses(50, nothing_known);
    Accesses accesses(cpu_.is_amd ? 20 : 0, nothing_known);  // ops that touch no memory
    accesses.insert(accesses.end(), 10, {cpu_.from_l3, 50, 0});
    accesses.insert(accesses.end(), 10, {cpu_.from_local_dram, 200, 0});
    accesses.insert(accesses.end(), 30, {cpu_.from_remote_dram, 400, 1});
    return accesses;
}

void FakeMachine::run_process(CpuId cpu) {
    for (Event* event : events_) {
        if (!event->is_running()) continue;
        event->enabled_ns += 2000;
        const std::pair<uint32_t, uint64_t> code{event->attr.type, event->attr.config};
        if (std::ranges::count(cpu_.memory_traffic, code) +
                std::ranges::count(cpu_.link_traffic, code) >
            0) {
            event->count += kTransfers;
        } else if (event->target.cpu == cpu) {
            for (const Access& access : samples_of(event->attr)) event->write_sample(access);
        }
    }
}

void FakeMachine::run_read(CpuId cpu) {
    for (Event* event : events_) {
        if (!event->is_running() || event->target.cpu != cpu) continue;
        event->enabled_ns += 2000;
        const perf_event_attr& attr = event->attr;
        for (int i = 0; is_cpu_clock(attr) && i < 100; ++i)
            event->write_sample({.node = 1, .is_copy = true});
        for (int i = 0; is_access_event(attr) && i < 10; ++i) {
            event->write_sample({cpu_.from_remote_dram, 400, 1, true, true});
            event->write_sample({cpu_.from_local_dram, 200, 0, true, true});
        }
    }
}

void FakeMachine::run_accesses(CpuId cpu, const std::vector<Access>& accesses) {
    for (Event* event : events_) {
        if (!event->is_running() || event->target.cpu != cpu || !is_access_event(event->attr))
            continue;
        for (const Access& access : accesses) event->write_sample(access);
    }
}

void FakeMachine::run_remote_reads(CpuId cpu, int milliseconds, uint64_t reads_in_each) {
    for (Event* event : events_) {
        if (!event->is_running() || event->target.cpu != cpu) continue;
        const perf_event_attr& attr = event->attr;
        const bool counts_reads =
            std::pair<uint64_t, uint64_t>(attr.config, attr.config1) == cpu_.remote_dram;
        if (!counts_reads && !is_cpu_clock(attr)) continue;
        event->enabled_ns += 2000;
        for (int tick = 0; tick < milliseconds; ++tick)
            event->count_for_a_tick(counts_reads ? static_cast<int64_t>(reads_in_each) : 1'000'000);
    }
}

bool FakeMachine::needs_ticks() const {
    return std::ranges::any_of(events_, [](const Event* event) { return event->attr.freq != 0; });
}

bool FakeMachine::interrupts(CpuId cpu) const {
    return std::ranges::any_of(events_, [&](const Event* event) {
        return event->target.cpu == cpu && event->attr.sample_period != 0;
    });
}

void FakeMachine::bounce_cpu(CpuId cpu) {
    for (Event* event : events_) event->is_dead |= event->target.cpu == cpu;
}

}  // namespace numatop::test
