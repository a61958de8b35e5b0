#pragma once

#include "common/base/byte_cursor.h"

namespace numatop {

// Starts to bring these bytes into the CPU's cache.
inline void prefetch(Bytes bytes) {
    constexpr size_t kLineBytes = 64;
    if (bytes.empty()) return;
    for (size_t at = 0; at < bytes.size(); at += kLineBytes) __builtin_prefetch(&bytes[at]);
    __builtin_prefetch(&bytes.back());
    // GCC takes a function that only prefetches for one that does nothing.
    __asm__ volatile("");
}

}  // namespace numatop
