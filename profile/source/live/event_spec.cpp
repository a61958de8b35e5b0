#include "profile/source/live/event_spec.h"

namespace numatop::live {
namespace {

#if defined(__x86_64__)
constexpr auto kArchitecture = sym::Architecture::x86_64;
constexpr uint64_t kUserRegisters = 0xff0fff;  // all but DS, ES, FS and GS, which are refused
#elif defined(__aarch64__)
constexpr auto kArchitecture = sym::Architecture::arm64;
constexpr uint64_t kUserRegisters = (uint64_t{1} << 33) - 1;
#else
constexpr auto kArchitecture = sym::Architecture::other;
constexpr uint64_t kUserRegisters = 0;
#endif

// Those that tell what the kernel copies: rax, rcx, rsi, rdi and the flags, or x0 to x2, x5 and x6.
constexpr uint64_t kCopyRegisters = kArchitecture == sym::Architecture::x86_64  ? 0x235
                                    : kArchitecture == sym::Architecture::arm64 ? 0x67
                                                                                : 0;

// An interpreter a few calls deep has used more than perf's 8 KiB. The kernel copies no more than
// the stack holds, so shallow stacks cost room in the ring but no time.
constexpr uint32_t kStackBytes = 32 << 10;
// A page fault waits while its stack is copied.
constexpr uint32_t kFaultStackBytes = 16 << 10;

void add_user_registers(perf_event_attr& attr) {
    if (kUserRegisters == 0) return;
    attr.sample_type |= PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = kUserRegisters;
}

}  // namespace

perf_event_attr event_attr(const perf::EventCode& code, const Permission& permission) {
    perf_event_attr attr = code.attr();
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.disabled = 1;
    attr.exclude_kernel = attr.exclude_hv = permission.kernel_mode ? 0 : 1;
    return attr;
}

perf_event_attr software_attr(perf_sw_ids event, const Permission& permission) {
    return event_attr({.type = PERF_TYPE_SOFTWARE, .config = event}, permission);
}

EventSpec tracking_spec(const Permission& permission, Tracks tracks) {
    EventSpec spec{.attr = software_attr(PERF_COUNT_SW_DUMMY, permission)};
    spec.attr.task = spec.attr.comm = spec.attr.comm_exec = tracks != Tracks::mappings;
    spec.attr.ksymbol = tracks != Tracks::mappings;
    spec.attr.mmap = spec.attr.mmap2 = spec.attr.mmap_data = tracks != Tracks::tasks;
    return spec;
}

EventSpec hardware_spec(SampleRole role, const perf::EventCode& code, double usual_per_second,
                        const Permission& permission) {
    EventSpec spec{.role = role,
                   .attr = event_attr(code, permission),
                   .cpus = code.cpus,
                   .usual_per_second = usual_per_second};
    spec.attr.sample_type |= PERF_SAMPLE_PERIOD;
    add_user_registers(spec.attr);
    return spec;
}

EventSpec without_ip(EventSpec spec) {
    spec.attr.sample_type &= ~uint64_t{PERF_SAMPLE_IP};
    spec.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    spec.attr.exclude_callchain_kernel = spec.attr.exclude_kernel;
    spec.attr.sample_max_stack = 1;
    return spec;
}

EventSpec timer_spec(SampleRole role, const Permission& permission) {
    EventSpec spec{.role = role,
                   .attr = software_attr(PERF_COUNT_SW_CPU_CLOCK, permission),
                   .rate_factor = role == SampleRole::timer ? 1 : 0.25};
    spec.attr.exclude_idle = 1;
    add_user_registers(spec.attr);
    return spec;
}

// At a frequency the kernel itself thins a storm, from its second fault on and in children too, and
// still samples each of a few huge pages. But any such event restarts the tick on every isolated
// CPU. With a fixed period, PERF_SAMPLE_PERIOD would make it sample every fault.
EventSpec page_fault_spec(const Permission& permission, bool has_isolated_cpus) {
    constexpr uint64_t kFixedPeriod = 97;
    EventSpec spec{.role = SampleRole::page_fault,
                   .attr = software_attr(PERF_COUNT_SW_PAGE_FAULTS, permission),
                   .rate_factor = 2};
    spec.attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_PAGE_SIZE;
    add_user_registers(spec.attr);
    if (has_isolated_cpus) {
        spec.attr.sample_period = kFixedPeriod;
    } else {
        spec.attr.freq = 1;
        spec.attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    return spec;
}

EventSpec with_kernel_registers(EventSpec spec) {
    if (kCopyRegisters == 0 || spec.attr.exclude_kernel != 0) return spec;
    spec.attr.sample_type |= PERF_SAMPLE_REGS_INTR;
    spec.attr.sample_regs_intr |= kCopyRegisters;
    return spec;
}

EventSpec with_stacks(EventSpec spec) {
    spec.attr.sample_max_stack = 0;  // the kernel's own limit
    spec.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    spec.attr.exclude_callchain_kernel = spec.attr.exclude_kernel;  // or it needs permission
    if (kUserRegisters == 0) return spec;  // the kernel walks the user's frames as well
    // PEBS and IBS put the access's program counter among the registers of the later interrupt,
    // and no stack can be unwound from that mixture. PEBS has the others too, but before Linux 6.15
    // passes them on only if some are asked for in this way. For IBS, see at_interrupt().
    const bool is_precise = spec.attr.precise_ip > 0;
    if (is_precise) {
        spec.attr.sample_type |= PERF_SAMPLE_REGS_INTR;
        spec.attr.sample_regs_intr |= uint64_t{1} << perf::kX86Registers.stack_pointer;
    }
    spec.attr.exclude_callchain_user = spec.role == SampleRole::memory && !is_precise ? 0 : 1;
    spec.attr.sample_type |= PERF_SAMPLE_STACK_USER;
    spec.attr.sample_stack_user =
        spec.role == SampleRole::page_fault ? kFaultStackBytes : kStackBytes;
    return spec;
}

perf::Sample at_interrupt(perf::Sample sample, std::vector<uint64_t>& registers) {
    const auto user = std::ranges::find(sample.callchain, static_cast<uint64_t>(PERF_CONTEXT_USER));
    if (sample.callchain.end() - user < 2 || sample.registers.mask != kUserRegisters ||
        kArchitecture != sym::Architecture::x86_64) {
        return sample;
    }
    registers.assign(sample.registers.values.begin(), sample.registers.values.end());
    registers[perf::kX86Registers.pc] = user[1];
    sample.registers.values = registers;
    sample.callchain = {sample.callchain.begin(), user};  // the rest relies on frame pointers
    return sample;
}

Bytes stack_below(const perf::Sample& sample, VirtualAddress limit) {
    if (limit == VirtualAddress{}) return {};
    const auto start = sample.registers.get(kArchitecture == sym::Architecture::arm64
                                                ? perf::kArm64Registers.stack_pointer
                                                : perf::kX86Registers.stack_pointer);
    // A thread may have several stacks.
    if (!start || *start >= raw(limit)) return sample.stack;
    return sample.stack.first(std::min<uint64_t>(sample.stack.size(), raw(limit) - *start));
}

double ring_bytes_per_hertz(const EventSpecs& specs) {
    constexpr double kBytesWithoutStack = 256;
    double bytes = 0;
    for (const EventSpec& spec : specs) {
        bytes += spec.rate_factor * (kBytesWithoutStack + spec.attr.sample_stack_user);
    }
    return bytes;
}

sym::Architecture native_architecture() {
    return kArchitecture;
}

}  // namespace numatop::live
