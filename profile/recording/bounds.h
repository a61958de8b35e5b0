#pragma once

#include <limits>
#include <type_traits>

#include "common/base/text.h"
#include "profile/snapshot/snapshot.h"

namespace numatop::recording {

// The values that a reader accepts for an integer, an id or an enumeration.
template <typename T>
struct Bounds {
    T least, most;
};

template <typename T>
constexpr Bounds<T> bounds_of() {
    if constexpr (std::is_enum_v<T>) {
        static_assert(sizeof(T) > 1, "list this enumeration's last value in kBounds");
        const auto [least, most] = bounds_of<std::underlying_type_t<T>>();
        return {T{least}, T{most}};
    } else {
        return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    }
}

template <typename T>
inline constexpr Bounds<T> kBounds = bounds_of<T>();

template <>
inline constexpr Bounds<Source> kBounds<Source>{{}, Source::gpu};
template <>
inline constexpr Bounds<Basis> kBounds<Basis>{{}, Basis::samples};
template <>
inline constexpr Bounds<Event> kBounds<Event>{{}, Event::remote_dram};
template <>
inline constexpr Bounds<Outcome> kBounds<Outcome>{{}, Outcome::unknown};
template <>
inline constexpr Bounds<perf::MemoryLevel> kBounds<perf::MemoryLevel>{{}, perf::MemoryLevel::io};
template <>
inline constexpr Bounds<StackEnd> kBounds<StackEnd>{{}, StackEnd::whole};
template <>
inline constexpr Bounds<RegionKind> kBounds<RegionKind>{{}, RegionKind::other};
template <>
inline constexpr Bounds<Traffic::Kind> kBounds<Traffic::Kind>{{}, Traffic::Kind::link};
template <>
inline constexpr Bounds<os::PciDevice::Kind> kBounds<os::PciDevice::Kind>{
    {}, os::PciDevice::Kind::nvme};
template <>
inline constexpr Bounds<sym::ListingLine::Kind> kBounds<sym::ListingLine::Kind>{
    {}, sym::ListingLine::Kind::instruction};
template <>
inline constexpr Bounds<NodeId> kBounds<NodeId>{kNoNode, NodeId{1023}};
template <>
inline constexpr Bounds<CpuId> kBounds<CpuId>{{}, CpuId{kMaxListedId - 1}};

}  // namespace numatop::recording
