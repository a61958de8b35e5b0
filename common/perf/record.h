#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "common/os/memory_maps.h"

// The records of perf_event_open(2), decoded. Views point into the record's own bytes.
namespace numatop::perf {

// perf's numbers, which its headers give only for the architecture being compiled for.
struct RegisterNumbers {
    unsigned pc, stack_pointer, frame_pointer;
};
constexpr RegisterNumbers kX86Registers{8, 7, 6}, kArm64Registers{32, 31, 29};
constexpr unsigned kX86Flags = 9, kArm64LinkRegister = 30;

// PERF_SAMPLE_REGS_USER: the values of the registers in `mask`, lowest bit first.
struct UserRegisters {
    uint64_t mask = 0;  // 0 where the sample has none
    bool is_32_bit = false;
    std::span<const uint64_t> values;

    // `number` is perf's own, such as PERF_REG_X86_SP.
    std::optional<uint64_t> get(unsigned number) const {
        if ((mask >> number & 1) == 0) return std::nullopt;
        // Counting bits is a call without POPCNT, and few are missing below any register.
        unsigned position = number;
        for (uint64_t absent = ~mask & ((uint64_t{1} << number) - 1); absent != 0;
             absent &= absent - 1) {
            --position;
        }
        return values[position];
    }
};

constexpr size_t kBranchWords = 3;  // from, to and flags

enum class CpuMode : uint8_t { user, kernel, guest, unknown };

struct Sample {
    ProcessId pid{};
    ThreadId tid{};
    Time time{};
    CpuMode mode = CpuMode::unknown;
    VirtualAddress ip{};
    std::optional<CpuId> cpu;
    std::optional<uint64_t> period;
    std::optional<VirtualAddress> data_address;  // 0 reads as absent, here and in the next two
    std::optional<PhysicalAddress> physical_address;
    std::optional<uint32_t> latency;  // cycles
    std::optional<uint64_t> data_source;
    std::optional<uint64_t> data_page_size;  // 0 is a page that is not mapped
    std::span<const uint64_t> callchain;     // with its PERF_CONTEXT markers
    // The CPU's own record of the calls in user mode (LBR), innermost first, of kBranchWords each.
    std::span<const uint64_t> call_branches;
    UserRegisters registers;
    UserRegisters interrupt_registers;  // the kernel's own, for a sample of the kernel
    Bytes stack;                        // the valid bytes, from the stack pointer up
};

// MMAP and MMAP2. Perf's "//anon" reads as an empty path. Kernel mappings have pid -1.
struct Mmap {
    ProcessId pid{};
    ThreadId tid{};
    Time time{};
    os::MemoryMapping mapping;
};

struct Comm {
    ProcessId pid{};
    ThreadId tid{};
    Time time{};
    bool exec = false;
    std::string_view name;
};

struct Fork {
    ProcessId pid{}, parent_pid{};
    ThreadId tid{}, parent_tid{};
    Time time{};
    bool synthesized = false;  // made up by perf for a task that already ran
};

struct Exit {
    ProcessId pid{};
    ThreadId tid{};
    Time time{};
};

// LOST and LOST_SAMPLES.
struct Lost {
    Time time{};
    uint64_t count = 0;
    // A live source's warning that mappings or tasks may be missing from here until `time`.
    bool of_mappings = false;
};

struct Throttle {
    Time time{};
};

// KSYMBOL: code that the kernel has generated or removed, such as a BPF program.
struct KernelCode {
    Time time{};
    AddressRange range;
    bool is_removed = false;
    std::string name;
};

using Record = std::variant<Sample, Mmap, Comm, Fork, Exit, Lost, Throttle, KernelCode>;

}  // namespace numatop::perf
