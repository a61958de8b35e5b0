#pragma once

#include "common/base/byte_cursor.h"

namespace numatop::sym::hotspot {

// HotSpot's UNSIGNED5: up to five digits in base 64, the lowest first. A byte from 192 up is not
// the last, and the lowest `excluded_bytes` values are never used.
inline uint32_t read_unsigned5(ByteCursor& in, uint8_t excluded_bytes) {
    uint32_t value = 0;
    for (int digit = 0; digit < 5; ++digit) {
        const auto byte = in.read<uint8_t>();
        if (byte < excluded_bytes) in.invalidate();
        value += static_cast<uint32_t>(byte - excluded_bytes) << (6 * digit);
        if (byte < 192) break;
    }
    return value;
}

// The sign is in the lowest bit. The result is in two's complement.
inline uint32_t read_signed5(ByteCursor& in, uint8_t excluded_bytes) {
    const uint32_t value = read_unsigned5(in, excluded_bytes);
    return (value >> 1) ^ -(value & 1);
}

}  // namespace numatop::sym::hotspot
