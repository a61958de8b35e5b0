#pragma once

#include <cstddef>
#include <cstdint>

// What the reader accepts from a file. Whatever exceeds a limit is treated as absent.
// Names from the symbol table remain.
namespace numatop::sym::dwarf {

constexpr uint64_t kMaxUnitBytes = uint64_t{1} << 30;    // of entries, or of one line program
constexpr uint64_t kMaxTableBytes = uint64_t{16} << 20;  // abbreviations, or one range list
constexpr size_t kMaxUnits = size_t{1} << 21;
constexpr size_t kMaxRows = size_t{1} << 24;  // lines or ranges, in one table
constexpr size_t kMaxFiles = size_t{1} << 20;
constexpr size_t kMaxAttributes = 128;
constexpr size_t kMaxNesting = 1024;
constexpr size_t kMaxReferenceChain = 16;
constexpr size_t kMaxNameBytes = size_t{256} << 10;

// Tables may overlap or be shared, so a small file could otherwise ask for endless parsing.
constexpr uint64_t kMaxPassesOverSection = 32;

}  // namespace numatop::sym::dwarf
