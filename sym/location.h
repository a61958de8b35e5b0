#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/ids.h"

namespace numatop::sym {

class Module;

// A place in a file, the same in every process that maps it. For the kernel and JIT code, which
// have no file, the offset is the run-time address. Without a module, it is that too.
struct Location {
    Module* module = nullptr;
    FileOffset offset{};
    bool operator==(const Location&) const = default;
};

struct Symbol {
    std::string name;  // demangled, whole
    LinkAddress start{};
    uint64_t size = 0;
};

// With the pid and "]", the path of the module for the code that a process has generated.
constexpr std::string_view kJitModulePrefix = "[jit ";

// For generated code that had none when it was first asked for.
struct LateName {
    std::string module_path;
    FileOffset offset{};
    std::string name;
    bool operator==(const LateName&) const = default;
};

// A runtime whose code has no names, and what gives it some.
struct UnnamedCode {
    std::string runtime, remedy;
    bool operator==(const UnnamedCode&) const = default;
};

// One level of inlining at an address.
struct SourceFrame {
    std::string function;  // demangled; empty where DWARF does not name it
    std::string file;
    uint32_t line = 0;  // 0 is unknown
    bool operator==(const SourceFrame&) const = default;
};

// One line of a function's disassembly.
struct ListingLine {
    enum class Kind : uint8_t { source, instruction, other };
    Kind kind = Kind::instruction;
    FileOffset offset{};  // an instruction's, as in a Location
    LinkAddress address{};
    uint8_t size = 0;
    std::string text;  // an instruction with its branch target named, or "file:line  text"
    bool operator==(const ListingLine&) const = default;
};

}  // namespace numatop::sym
