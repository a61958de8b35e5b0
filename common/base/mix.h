#pragma once

#include <cstdint>

namespace numatop {

// A hash that is the same in every run, for choices that show in the output.
constexpr uint64_t mix(uint64_t value, uint64_t more = 0) {
    const auto fold = [](uint64_t word) {
        const __uint128_t product = __uint128_t{word} * 0x9e3779b97f4a7c15;
        return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    return fold(fold(fold(value) + more));
}

}  // namespace numatop
