#pragma once

#include <string_view>

namespace numatop::sym {

// A program that generates code, and how it is made to write /tmp/perf-PID.map.
struct JitRuntime {
    std::string_view name, remedy;
    std::string_view files;  // base names of its programs and libraries, without their versions
};

constexpr JitRuntime kUnknownRuntime{
    "a program", "if its runtime can write /tmp/perf-PID.map for perf, turn that on"};

// Null for any other file. Where a process has several, the lowest pointer is the likeliest.
const JitRuntime* jit_runtime_in(std::string_view path);

}  // namespace numatop::sym
