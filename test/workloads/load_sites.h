#pragma once

#include <array>
#include <random>
#include <utility>

// Real load instructions, for made-up samples to point at.
namespace numatop::test::load_sites {

template <long N>
[[gnu::noinline]] long load(const long* address) {
    return *address + N;
}

inline const auto kLoads = []<long... N>(std::integer_sequence<long, N...>) {
    return std::array{&load<N>...};
}(std::make_integer_sequence<long, 256>());

// An index into kLoads. A few instructions take most of the time.
inline size_t draw_site(std::mt19937_64& random) {
    return std::geometric_distribution<size_t>(0.05)(random) % kLoads.size();
}

}  // namespace numatop::test::load_sites
