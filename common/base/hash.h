#pragma once

#include <cstdint>

#include "common/base/byte_cursor.h"

// XXH3, which is several times as quick as Abseil's hash on a few hundred bytes. Its seed differs
// from run to run, so that no file can be made to collide.
namespace numatop {

struct Digest {
    uint64_t low = 0, high = 0;
};

uint64_t hash_bytes(Bytes bytes, uint64_t salt = 0);
Digest digest_bytes(Bytes bytes, uint64_t salt = 0);

// The same in every run, for a hash that is printed or that decides an order.
uint64_t stable_hash(Bytes bytes, uint64_t seed = 0);

}  // namespace numatop
