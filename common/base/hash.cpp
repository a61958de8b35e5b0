#include "common/base/hash.h"

#include <absl/hash/hash.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace numatop {

uint64_t hash_bytes(Bytes bytes, uint64_t salt) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), absl::HashOf(salt));
}

uint64_t stable_hash(Bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Digest digest_bytes(Bytes bytes, uint64_t salt) {
    const XXH128_hash_t hash =
        XXH3_128bits_withSeed(bytes.data(), bytes.size(), absl::HashOf(salt));
    return {hash.low64, hash.high64};
}

}  // namespace numatop
