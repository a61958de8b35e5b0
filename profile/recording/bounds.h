#pragma once

#include <limits>
#include <type_traits>

#include "common/base/text.h"
#include "profile/snapshot/enum_names.h"

namespace numatop::recording {

// Ids are wider.
template <typename T>
concept Enumeration = std::is_enum_v<T> && sizeof(T) == 1;

// A value that only a later version knows reads as "other" or "unknown".
template <Enumeration T>
T known_value(T value) {
    if constexpr (requires { is_known(value); }) {
        return is_known(value) ? value : T::other;
    } else if constexpr (requires { T::other; }) {
        return name_of(value).empty() ? T::other : value;
    } else {
        return name_of(value).empty() ? T::unknown : value;
    }
}

// The values that a reader accepts for an integer or an id.
template <typename T>
struct Bounds {
    T least, most;
};

template <typename T>
constexpr Bounds<T> bounds_of() {
    if constexpr (std::is_enum_v<T>) {
        const auto [least, most] = bounds_of<std::underlying_type_t<T>>();
        return {T{least}, T{most}};
    } else {
        return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    }
}

template <typename T>
inline constexpr Bounds<T> kBounds = bounds_of<T>();
template <>
inline constexpr Bounds<NodeId> kBounds<NodeId>{kNoNode, NodeId{1023}};
template <>
inline constexpr Bounds<CpuId> kBounds<CpuId>{{}, CpuId{kMaxListedId - 1}};

}  // namespace numatop::recording
