#include "common/perf/record_decoder.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>

namespace numatop::perf {
namespace {

// Newer than the kernel headers that we may be built with.
constexpr uint64_t kBranchCounters = uint64_t{1} << 19;
constexpr auto kContextUserDeferred = static_cast<uint64_t>(-640);

constexpr size_t kWord = sizeof(uint64_t);

// The fields that sample_id_all appends to every record but a sample.
constexpr uint64_t kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                    PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                    PERF_SAMPLE_IDENTIFIER;

// The one-word field of a sample that comes after those of `kBefore` that the layout has.
template <uint64_t... kBefore>
uint64_t leading_field(Bytes record, const RecordLayout& layout) {
    ByteCursor in(record);
    in.skip((sizeof(perf_event_header) + ... + ((layout.sample_type & kBefore) != 0 ? kWord : 0)));
    return in.read<uint64_t>();
}

// The same for the trailer of any other record, counted from its end.
uint64_t trailing_field(Bytes record, const RecordLayout& layout, uint64_t after) {
    const size_t from_end = kWord * (1 + std::popcount(layout.sample_type & after));
    if (!layout.sample_id_all || record.size() < sizeof(perf_event_header) + from_end) return 0;
    return ByteCursor(record.last(from_end)).read<uint64_t>();
}

std::span<const uint64_t> take_words(ByteCursor& in, uint64_t count) {
    if (in.position() % kWord != 0) in.invalidate();
    const Bytes bytes = in.take_array(count, kWord);
    return {reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / kWord};
}

template <typename T>
void read_unless_zero(ByteCursor& in, std::optional<T>& field) {
    if (const auto value = in.read<uint64_t>(); value != 0) field = T{value};
}

CpuMode mode_of(uint16_t misc) {
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_USER: return CpuMode::user;
    case PERF_RECORD_MISC_KERNEL: return CpuMode::kernel;
    case PERF_RECORD_MISC_GUEST_KERNEL:
    case PERF_RECORD_MISC_GUEST_USER: return CpuMode::guest;
    default: return CpuMode::unknown;
    }
}

void skip_counter_values(ByteCursor& in, uint64_t format) {
    const uint64_t counters = (format & PERF_FORMAT_GROUP) != 0 ? in.read<uint64_t>() : 1;
    in.skip(kWord * std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                            PERF_FORMAT_TOTAL_TIME_RUNNING)));
    in.take_array(counters,
                  kWord * (1 + std::popcount(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))));
}

std::span<const uint64_t> read_callchain(ByteCursor& in) {
    const std::span<const uint64_t> chain = take_words(in, in.read<uint64_t>());
    // What follows this marker is a cookie, and must not pass for an address.
    const bool deferred = chain.size() >= 2 && chain[chain.size() - 2] == kContextUserDeferred;
    return deferred ? chain.first(chain.size() - 2) : chain;
}

// Any other branches say nothing of the callers.
std::span<const uint64_t> read_call_branches(ByteCursor& in, uint64_t branch_sample_type) {
    const auto branches = in.read<uint64_t>();
    if ((branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) in.skip(kWord);
    const auto entries = take_words(in, std::min<uint64_t>(branches, UINT32_MAX) * kBranchWords);
    if ((branch_sample_type & kBranchCounters) != 0) in.take_array(branches, kWord);
    constexpr uint64_t kUserCalls = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER;
    const bool are_calls =
        (branch_sample_type & (kUserCalls | PERF_SAMPLE_BRANCH_KERNEL)) == kUserCalls;
    return are_calls ? entries : std::span<const uint64_t>{};
}

UserRegisters read_registers(ByteCursor& in, uint64_t mask) {
    const auto abi = in.read<uint64_t>();
    if (abi == PERF_SAMPLE_REGS_ABI_NONE) return {};
    return {mask, abi == PERF_SAMPLE_REGS_ABI_32, take_words(in, std::popcount(mask))};
}

Bytes read_stack(ByteCursor& in) {
    const Bytes stack = in.take(in.read<uint64_t>());
    if (stack.empty()) return {};
    return stack.first(std::min<uint64_t>(in.read<uint64_t>(), stack.size()));
}

// The order is the kernel's, in perf_output_sample(), and not that of the bits.
void read_sample(ByteCursor& in, uint16_t misc, const RecordLayout& layout, Sample& sample) {
    const auto has = [type = layout.sample_type](uint64_t field) { return (type & field) != 0; };
    sample.mode = mode_of(misc);
    if (has(PERF_SAMPLE_IDENTIFIER)) in.skip(kWord);
    if (has(PERF_SAMPLE_IP)) sample.ip = in.read<VirtualAddress>();
    sample.pid = has(PERF_SAMPLE_TID) ? in.read<ProcessId>() : ProcessId{-1};
    sample.tid = has(PERF_SAMPLE_TID) ? in.read<ThreadId>() : ThreadId{-1};
    if (has(PERF_SAMPLE_TIME)) sample.time = Time(in.read<int64_t>());
    if (has(PERF_SAMPLE_ADDR)) read_unless_zero(in, sample.data_address);
    // POWER leaves all ones where it has no address.
    if (sample.data_address == VirtualAddress{UINT64_MAX}) sample.data_address.reset();
    if (has(PERF_SAMPLE_ID)) in.skip(kWord);
    if (has(PERF_SAMPLE_STREAM_ID)) in.skip(kWord);
    if (has(PERF_SAMPLE_CPU)) {
        sample.cpu = in.read<CpuId>();
        in.skip(sizeof(uint32_t));
    }
    if (has(PERF_SAMPLE_PERIOD)) sample.period = in.read<uint64_t>();
    if (has(PERF_SAMPLE_READ)) skip_counter_values(in, layout.read_format);
    if (has(PERF_SAMPLE_CALLCHAIN)) sample.callchain = read_callchain(in);
    if (has(PERF_SAMPLE_RAW)) in.skip(in.read<uint32_t>());
    if (has(PERF_SAMPLE_BRANCH_STACK)) {
        sample.call_branches = read_call_branches(in, layout.branch_sample_type);
    }
    if (has(PERF_SAMPLE_REGS_USER)) {
        sample.registers = read_registers(in, layout.user_register_mask);
    }
    if (has(PERF_SAMPLE_STACK_USER)) sample.stack = read_stack(in);
    if (has(PERF_SAMPLE_WEIGHT_TYPE)) {
        const auto weight = in.read<uint64_t>();
        const auto cycles = static_cast<uint32_t>(
            has(PERF_SAMPLE_WEIGHT_STRUCT) ? weight : std::min<uint64_t>(weight, UINT32_MAX));
        if (cycles != 0) sample.latency = cycles;
    }
    if (has(PERF_SAMPLE_DATA_SRC)) sample.data_source = in.read<uint64_t>();
    if (has(PERF_SAMPLE_TRANSACTION)) in.skip(kWord);
    if (has(PERF_SAMPLE_REGS_INTR)) {
        sample.interrupt_registers = read_registers(in, layout.interrupt_register_mask);
    }
    if (has(PERF_SAMPLE_PHYS_ADDR)) read_unless_zero(in, sample.physical_address);
    if (has(PERF_SAMPLE_CGROUP)) in.skip(kWord);
    if (has(PERF_SAMPLE_DATA_PAGE_SIZE)) sample.data_page_size = in.read<uint64_t>();
    if (has(PERF_SAMPLE_CODE_PAGE_SIZE)) in.skip(kWord);
    if (has(PERF_SAMPLE_AUX)) in.skip(in.read<uint64_t>());
}

void read_file_identity(ByteCursor& in, uint16_t misc, os::MemoryMapping& mapping) {
    if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
        const auto size = in.read<uint8_t>();
        in.skip(3);
        mapping.build_id = text_of(in.take(20)).substr(0, size);
        return;
    }
    const auto device_major = in.read<uint32_t>();
    const auto device_minor = in.read<uint32_t>();
    mapping.device = makedev(device_major, device_minor);
    mapping.inode = in.read<uint64_t>();
    mapping.inode_generation = in.read<uint64_t>();
}

Mmap read_mmap(ByteCursor& in, const perf_event_header& header, Time time) {
    Mmap mmap{.pid = in.read<ProcessId>(), .tid = in.read<ThreadId>(), .time = time};
    os::MemoryMapping& mapping = mmap.mapping;
    const auto start = in.read<VirtualAddress>();
    // Old versions of perf let the kernel's mapping run past the top of the address space.
    mapping.range = {start, start + std::min(in.read<uint64_t>(), UINT64_MAX - raw(start))};
    mapping.offset = in.read<FileOffset>();
    mapping.executable = (header.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
    mapping.writable = !mapping.executable;
    if (header.type == PERF_RECORD_MMAP2) {
        read_file_identity(in, header.misc, mapping);
        const auto protection = in.read<uint32_t>();
        const auto flags = in.read<uint32_t>();
        // Perf leaves both 0 in the kernel mappings that it makes up.
        if (protection != 0 || flags != 0) {
            mapping.readable = (protection & PROT_READ) != 0;
            mapping.writable = (protection & PROT_WRITE) != 0;
            mapping.executable = (protection & PROT_EXEC) != 0;
            mapping.shared = (flags & MAP_SHARED) != 0;
        }
    }
    if (const std::string_view path = in.read_c_string(); path != "//anon") mapping.path = path;
    return mmap;
}

KernelCode read_kernel_code(ByteCursor& in, Time time) {
    const auto start = in.read<VirtualAddress>();
    const auto size = in.read<uint32_t>();
    in.skip(sizeof(uint16_t));  // its type
    const bool is_removed = (in.read<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
    return {time, {start, start + size}, is_removed, std::string(in.read_c_string())};
}

std::optional<Record> read_side_record(ByteCursor& in, const perf_event_header& header, Time time) {
    const auto stamp_or = [time](int64_t own_time) {
        return time != Time{} ? time : Time(own_time);
    };
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (mode_of(header.misc) == CpuMode::guest) return std::nullopt;
        return read_mmap(in, header, time);
    case PERF_RECORD_COMM:
        return Comm{.pid = in.read<ProcessId>(),
                    .tid = in.read<ThreadId>(),
                    .time = time,
                    .exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0,
                    .name = in.read_c_string()};
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        const Fork task{.pid = in.read<ProcessId>(),
                        .parent_pid = in.read<ProcessId>(),
                        .tid = in.read<ThreadId>(),
                        .parent_tid = in.read<ThreadId>(),
                        .time = stamp_or(in.read<int64_t>()),
                        .synthesized = (header.misc & PERF_RECORD_MISC_FORK_EXEC) != 0};
        if (header.type == PERF_RECORD_FORK) return task;
        return Exit{task.pid, task.tid, task.time};
    }
    case PERF_RECORD_LOST: in.skip(kWord); [[fallthrough]];
    case PERF_RECORD_LOST_SAMPLES: return Lost{time, in.read<uint64_t>()};
    case PERF_RECORD_THROTTLE: return Throttle{stamp_or(in.read<int64_t>())};
    case PERF_RECORD_KSYMBOL: return read_kernel_code(in, time);
    default: return std::nullopt;
    }
}

}  // namespace

uint32_t type_of(Bytes record) {
    return ByteCursor(record).read<uint32_t>();
}

// Flattened, so that the cursor stays in registers.
[[gnu::flatten]] bool decode_sample(Bytes record, const RecordLayout& layout, Sample& sample) {
    ByteCursor in(record);
    read_sample(in, in.read<perf_event_header>().misc, layout, sample);
    return in.ok();
}

Result<std::optional<Record>> decode_side_record(Bytes record, const RecordLayout& layout) {
    ByteCursor in(record);
    const auto header = in.read<perf_event_header>();
    std::optional<Record> decoded = read_side_record(in, header, time_of(record, layout));
    if (in.ok()) return decoded;
    return fail("a perf record of type {} has {} bytes, too few for its fields", header.type,
                record.size());
}

uint64_t event_id_of(Bytes record, const RecordLayout& layout) {
    const bool is_sample = type_of(record) == PERF_RECORD_SAMPLE;
    if ((layout.sample_type & PERF_SAMPLE_IDENTIFIER) != 0) {
        return is_sample ? leading_field<>(record, layout) : trailing_field(record, layout, 0);
    }
    if ((layout.sample_type & PERF_SAMPLE_ID) == 0) return 0;
    if (!is_sample) return trailing_field(record, layout, PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    return leading_field<PERF_SAMPLE_IP, PERF_SAMPLE_TID, PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR>(
        record, layout);
}

Time time_of(Bytes record, const RecordLayout& layout) {
    if ((layout.sample_type & PERF_SAMPLE_TIME) == 0) return {};
    const uint64_t time =
        type_of(record) == PERF_RECORD_SAMPLE
            ? leading_field<PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID>(record, layout)
            : trailing_field(record, layout,
                             kTrailerFields & ~uint64_t{PERF_SAMPLE_TID | PERF_SAMPLE_TIME});
    return Time(static_cast<int64_t>(time));
}

}  // namespace numatop::perf
