#pragma once

#include <chrono>
#include <cstdint>
#include <type_traits>

namespace numatop {

enum class ProcessId : int32_t {};
enum class ThreadId : int32_t {};
enum class CpuId : int32_t {};
enum class NodeId : int16_t {};  // the kernel's id, which may be sparse
constexpr NodeId kNoNode{-1};

enum class VirtualAddress : uint64_t {};   // in a running process, or the kernel
enum class PhysicalAddress : uint64_t {};  // in RAM
enum class LinkAddress : uint64_t {};      // as an ELF file's symbols and DWARF state it
enum class FileOffset : uint64_t {};

// Live times count from the start of CLOCK_MONOTONIC; a file's times from its own origin.
using Time = std::chrono::nanoseconds;

inline Time monotonic_now() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

inline double seconds(Time time) {
    return std::chrono::duration<double>(time).count();
}

template <typename Enum>
    requires std::is_enum_v<Enum>
constexpr auto raw(Enum value) {
    return static_cast<std::underlying_type_t<Enum>>(value);
}

template <typename T>
concept Address = std::is_same_v<T, VirtualAddress> || std::is_same_v<T, PhysicalAddress> ||
                  std::is_same_v<T, LinkAddress> || std::is_same_v<T, FileOffset>;

template <Address A>
constexpr A operator+(A address, uint64_t bytes) {
    return A{raw(address) + bytes};
}

template <Address A>
constexpr A operator-(A address, uint64_t bytes) {
    return A{raw(address) - bytes};
}

template <Address A>
constexpr uint64_t operator-(A later, A earlier) {
    return raw(later) - raw(earlier);
}

// Half-open.
template <Address A>
struct Range {
    A start{};
    A end{};

    constexpr uint64_t size() const { return end - start; }
    constexpr bool contains(A address) const { return start <= address && address < end; }
    constexpr bool contains(Range other) const { return start <= other.start && other.end <= end; }
    constexpr bool overlaps(Range other) const { return start < other.end && other.start < end; }
    bool operator==(const Range&) const = default;
};
using AddressRange = Range<VirtualAddress>;

}  // namespace numatop
