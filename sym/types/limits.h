#pragma once

#include <cstddef>
#include <cstdint>

// Whatever exceeds a limit has no name.
namespace numatop::sym::types {

constexpr uint64_t kMaxScannedBytes = uint64_t{24} << 20;  // half the budget of all symbol tables
constexpr size_t kMaxTypeDepth = 24;
constexpr size_t kMaxMembers = 4096;
constexpr size_t kMaxMemberVisits = 2048;  // for one question; unions multiply the ways
constexpr size_t kMaxTypeNameBytes = 1024;
constexpr uint64_t kMaxTypeBytes = uint64_t{1} << 46;
constexpr size_t kMaxTracedCodeBytes = 256 << 10;
constexpr size_t kMaxVariableRows = 1 << 17;  // in one function
// Rows, instructions or members looked at for one question: some tens of milliseconds.
constexpr size_t kMaxStepsPerQuestion = 1 << 22;
constexpr size_t kMaxPointerSlots = 1 << 16;

constexpr uint64_t kPointerBytes = 8;

}  // namespace numatop::sym::types
