#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "profile/snapshot/snapshot.h"

// A snapshot as a Protocol Buffers message, with the field numbers of schema.h.
namespace numatop::recording {

std::string encode_snapshot(const Snapshot& snapshot);

// Each value is checked against its type; how the values fit together is left to check_references.
Result<Snapshot> decode_snapshot(std::string_view message);

// Whether every index in a snapshot from outside points at something, as views take for granted.
Status check_references(const Snapshot& snapshot);

}  // namespace numatop::recording
