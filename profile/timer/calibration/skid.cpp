#include "common/base/cpu_time.h"
#include "common/base/log.h"
#include "common/perf/record_decoder.h"
#include "common/perf/ring.h"
#include "profile/timer/calibration/calibration.h"
#include "profile/timer/calibration/flushed_chain.h"

namespace numatop {
namespace {

// A real CPU puts nine in ten on one address, and an emulator none.
constexpr int kSamplesWanted = 24, kFewestSamples = 8;
constexpr Time kSkidPeriod = std::chrono::microseconds(53);
constexpr Time kSkidBudget = std::chrono::milliseconds(25);  // of CPU time

perf_event_attr own_clock_attr() {
    perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .size = sizeof attr};
    attr.config = PERF_COUNT_SW_CPU_CLOCK;
    attr.sample_period = kSkidPeriod.count();
    attr.sample_type = PERF_SAMPLE_IP;
    attr.exclude_kernel = attr.exclude_hv = attr.disabled = 1;
    return attr;
}

}  // namespace

Result<Skid> find_skid(perf::Kernel& kernel) {
    using timer::FlushedChain;
    if (!FlushedChain::kIsSupported) return fail("that needs an x86 or arm64 CPU");
    const timer::ProbePages pages(64);
    if (pages.bytes().empty()) return fail_errno("cannot map memory to calibrate with");
    const FlushedChain chain(pages.bytes(), 0);
    const auto event = TRY(kernel.open(own_clock_attr(), {CpuId{-1}, ThreadId{0}}, nullptr));
    perf::Ring ring(TRY(event->map_ring(::getpagesize())));
    TRY(event->enable());

    const FlushedChain::Loop loop = FlushedChain::loop();
    int in_loop = 0, at_load = 0, after_load = 0;
    std::vector<uint64_t> scratch;
    for (const Time end = own_cpu_time(CLOCK_THREAD_CPUTIME_ID) + kSkidBudget;
         in_loop < kSamplesWanted && own_cpu_time(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int round = 0; round < 4; ++round) {
            chain.flush();
            chain.chase();
        }
        ring.drain(scratch, [&](Bytes record) {
            perf::Sample sample;
            if (perf::type_of(record) == PERF_RECORD_SAMPLE &&
                perf::decode_sample(record, {.sample_type = PERF_SAMPLE_IP}, sample)) {
                in_loop += loop.code.contains(sample.ip) ? 1 : 0;
                at_load += sample.ip == loop.load ? 1 : 0;
                after_load += sample.ip == loop.after_load ? 1 : 0;
            }
            return true;
        });
        if (in_loop >= kFewestSamples && at_load + after_load == 0) break;
    }
    log_detail("calibration: of {} interrupts in a loop, {} were at its slow load and {} after it",
               in_loop, at_load, after_load);
    if (in_loop >= kFewestSamples && 2 * after_load > in_loop) return Skid::next_instruction;
    if (in_loop >= kFewestSamples && 2 * at_load > in_loop) return Skid::none;
    return fail("this CPU's interrupts do not point at slow loads, as under an emulator");
}

}  // namespace numatop
