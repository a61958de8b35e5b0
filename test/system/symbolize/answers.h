#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "sym/location.h"

namespace numatop::sym {
inline void PrintTo(const SourceFrame& frame, std::ostream* out) {
    *out << frame.function << " at " << frame.file << ':' << frame.line;
}
}  // namespace numatop::sym

namespace numatop::test {

using Answer = std::vector<sym::SourceFrame>;

// Every address of .text where there are at most `count`; else a seeded choice of them.
std::vector<uint64_t> text_addresses(const std::string& file, size_t count);

// What is unknown is empty or 0. A file name without a line counts as unknown.
std::vector<Answer> ask_numatop(const std::string& file, const std::vector<uint64_t>& addresses);
std::vector<Answer> ask_llvm(const std::string& file, const std::vector<uint64_t>& addresses);

}  // namespace numatop::test
