#include "profile/source/allocation_watch.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "profile/source/live/event_spec.h"

namespace numatop {
namespace {

constexpr uint32_t kAllocationStackBytes = 8 << 10;
constexpr size_t kAllocationRecordBytes = kAllocationStackBytes + 1024;
constexpr uint64_t kSmallestHugePage = 2 << 20;

// The header, then the identifier, ip, ids, time and CPU, then the size of the raw data.
constexpr size_t kRawDataStart = 6 * sizeof(uint64_t) + sizeof(uint32_t);

perf_event_attr allocation_attr(uint64_t tracepoint) {
    const live::EventSpec spec = live::with_stacks(live::hardware_spec(
        SampleRole::ignored, {.type = PERF_TYPE_TRACEPOINT, .config = tracepoint}, 0, {}));
    perf_event_attr attr = spec.attr;
    attr.sample_period = 1;
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN};
    attr.sample_type |= PERF_SAMPLE_RAW;
    attr.sample_stack_user = kAllocationStackBytes;
    return attr;
}

template <typename T = uint64_t>
T raw_field(Bytes record, size_t offset) {
    ByteCursor in(record);
    in.skip(kRawDataStart + offset);
    return in.read<T>();
}

// Of a system call, counted from 0.
uint64_t call_argument(const perf::Sample& sample, unsigned position) {
    constexpr std::array<unsigned, 3> kX86Arguments{5, 4, 3};  // rdi, rsi, rdx
    const bool is_x86 = live::native_architecture() == sym::Architecture::x86_64;
    return sample.registers.get(is_x86 ? kX86Arguments[position] : position).value_or(0);
}

}  // namespace

class AllocationWatch::Interleaver final : public RecordSink {
public:
    Interleaver(AllocationWatch& watch, RecordSink& records, AllocationSink& allocations)
        : watch_(watch), records_(records), allocations_(allocations) {}

    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override {
        reach(sample.time);
        records_.on_sample(sample, meaning);
    }
    void on_record(const perf::Record& record) override {
        // A warning of losses is dated ahead of its batch.
        if (!std::holds_alternative<perf::Lost>(record))
            reach(std::visit([](const auto& fields) { return fields.time; }, record));
        records_.on_record(record);
    }

    // The rings are read after the source has taken its batch, so they hold all that is older.
    void reach(Time time) {
        if (!std::exchange(has_drained_, true) && watch_.drain())
            allocations_.on_allocations_missed(monotonic_now());
        watch_.deliver_until(time, allocations_);
    }

private:
    AllocationWatch& watch_;
    RecordSink& records_;
    AllocationSink& allocations_;
    bool has_drained_ = false;
};

Result<std::unique_ptr<AllocationWatch>> AllocationWatch::open(const std::vector<CpuId>& cpus) {
    if (live::native_architecture() == sym::Architecture::other || cpus.empty())
        return fail("stacks are not unwound on this architecture");
    const perf::Tracepoint search = TRY(perf::Tracepoint::find("mmap/vm_unmapped_area"));
    auto watch = std::make_unique<AllocationWatch>();
    watch->cpus_ = cpus;
    watch->layout_ = perf::RecordLayout::of(allocation_attr(search.id()));
    watch->search_id_ = search.id();
    watch->address_offset_ = TRY(search.offset_of("addr"));
    watch->length_offset_ = TRY(search.offset_of("length"));
    watch->searches_ = TRY(watch->open_events(search));
    const size_t ring_bytes =
        std::bit_floor(std::clamp<size_t>((32 << 20) / cpus.size(), 128 << 10, 2 << 20));
    for (const auto& event : watch->searches_) {
        watch->rings_.emplace_back(TRY(event->map_ring(ring_bytes)));
        TRY(perf::set_filter(*event, fmt::format("length > {}", kLargestSmallBlock)));
        TRY(event->enable());
    }
    return watch;
}

Result<AllocationWatch::Events> AllocationWatch::open_events(const perf::Tracepoint& tracepoint) {
    Events events;
    events.reserve(cpus_.size());
    for (const CpuId cpu : cpus_) {
        events.push_back(
            TRY(perf::real_kernel().open(allocation_attr(tracepoint.id()), {.cpu = cpu}, nullptr)));
    }
    return events;
}

Status AllocationWatch::watch_brk() {
    const perf::Tracepoint brk = TRY(perf::Tracepoint::find("syscalls/sys_enter_brk"));
    brk_offset_ = TRY(brk.offset_of("brk"));
    brks_ = TRY(open_events(brk));
    for (size_t at = 0; at < brks_.size(); ++at) {
        TRY(brks_[at]->write_to_ring_of(*searches_[at]));
        TRY(perf::set_filter(*brks_[at], "brk != 0"));
        TRY(brks_[at]->enable());
    }
    return {};
}

// Closing the last event of a tracepoint waits until no CPU can be in it.
void AllocationWatch::stop_watching_brk() {
    if (brks_.empty()) return;
    closer_ = std::jthread([events = std::exchange(brks_, {})]() mutable { events.clear(); });
}

Result<RecordSource::Progress> AllocationWatch::deliver(RecordSource& source, RecordSink& records,
                                                        AllocationSink& allocations) {
    Interleaver interleaver(*this, records, allocations);
    const RecordSource::Progress progress = TRY(source.deliver(interleaver));
    interleaver.reach(progress.until);
    return progress;
}

bool AllocationWatch::drain() {
    bool was_full = false;
    for (perf::Ring& ring : rings_) {
        was_full |= ring.free_bytes() < kAllocationRecordBytes;
        ring.drain(scratch_, [&](Bytes record) {
            if (perf::type_of(record) != PERF_RECORD_SAMPLE) return true;
            std::vector<uint64_t> words(record.size() / sizeof(uint64_t));
            std::memcpy(words.data(), record.data(), std::span(words).size_bytes());
            waiting_.push_back({perf::time_of(record, layout_), std::move(words)});
            return true;
        });
    }
    std::ranges::stable_sort(waiting_, {}, &Waiting::time);
    // In a time namespace the records may lie far ahead of every batch.
    constexpr size_t kMostWaiting = 8192;
    if (waiting_.size() > kMostWaiting) waiting_.resize(kMostWaiting);
    return was_full || waiting_.size() == kMostWaiting;
}

void AllocationWatch::deliver_until(Time time, AllocationSink& sink) {
    for (; !waiting_.empty() && waiting_.front().time <= time; waiting_.pop_front()) {
        const Bytes record = std::as_bytes(std::span(waiting_.front().record));
        perf::Sample sample;
        if (!perf::decode_sample(record, layout_, sample) || sample.registers.is_32_bit) continue;
        if (const auto allocation = decode(record, sample)) sink.on_allocation(sample, *allocation);
    }
}

std::optional<Allocation> AllocationWatch::decode(Bytes record, const perf::Sample& sample) const {
    if (raw_field<uint16_t>(record, 0) != search_id_) {
        const VirtualAddress end{raw_field(record, brk_offset_)};
        return Allocation{Allocation::Call::brk, {end, end}};
    }
    const uint64_t page = ::getpagesize();
    const uint64_t room = raw_field(record, length_offset_);
    const VirtualAddress found{raw_field(record, address_offset_)};
    if (raw(found) % page != 0) return std::nullopt;  // an errno

    // Only the arguments tell which call it is: mmap's third is a few flags, mremap's the size.
    const bool is_moving = call_argument(sample, 2) > kLargestSmallBlock;
    const uint64_t size = (call_argument(sample, is_moving ? 2 : 1) + page - 1) / page * page;
    // To align a block for huge pages the kernel looks for more room, and takes the upper part.
    const uint64_t padding = room - size;
    const bool is_padded = std::has_single_bit(padding) && padding >= kSmallestHugePage;
    if (room != size && !is_padded) return std::nullopt;
    const VirtualAddress start = is_padded ? found + (padding - raw(found) % padding) : found;
    return Allocation{is_moving ? Allocation::Call::mremap : Allocation::Call::mmap,
                      {start, start + size},
                      VirtualAddress{is_moving ? call_argument(sample, 0) : 0}};
}

}  // namespace numatop
