#pragma once

#include <cstdint>
#include <numeric>

namespace numatop::sym::types {

// What is known of a number: it is `first` plus some multiple of `stride`. That is what tells the
// field in `points[i].y`, whatever `i` is. The default says nothing at all.
struct Progression {
    int64_t first = 0;
    uint64_t stride = 1;  // 0 for a constant
    int64_t second = 0;   // the other value, where the stride came from a choice; else `first`

    static Progression exactly(int64_t value) { return {value, 0, value}; }
    bool operator==(const Progression&) const = default;
};

// Sums and products wrap, as the machine's do.
inline int64_t wrapping_sum(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
inline int64_t wrapping_product(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline int64_t wrapping_difference(int64_t a, int64_t b) {
    return wrapping_sum(a, wrapping_product(b, -1));
}
inline uint64_t magnitude(int64_t value) {
    return value < 0 ? -static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

inline Progression operator+(Progression a, Progression b) {
    return {wrapping_sum(a.first, b.first), std::gcd(a.stride, b.stride),
            wrapping_sum(a.second, b.second)};
}

inline Progression operator*(Progression a, int64_t factor) {
    uint64_t stride = 0;
    if (__builtin_mul_overflow(a.stride, magnitude(factor), &stride)) return {};
    return {wrapping_product(a.first, factor), stride, wrapping_product(a.second, factor)};
}

// A number that is one or the other.
inline Progression either(Progression a, Progression b) {
    const uint64_t apart = magnitude(wrapping_difference(b.first, a.first));
    const uint64_t own = std::gcd(a.stride, b.stride), stride = std::gcd(own, apart);
    const int64_t other =
        stride != own ? b.first : wrapping_sum(a.first, wrapping_difference(b.second, b.first));
    return {a.first, stride, a.second != a.first ? a.second : other};
}

}  // namespace numatop::sym::types
