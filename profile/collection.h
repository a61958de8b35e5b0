#pragma once

#include <cstdint>
#include <string>

namespace numatop {

enum class Chains : uint8_t {
    none,
    of_focus,  // of the process being looked at; the others' kernel frames are just "[kernel]"
    all,
};

// How much every snapshot says of code, beyond function names. Each includes those before it.
enum class CodeDetail : uint8_t {
    names,
    fields,  // what the sampled instructions access
    lines,
    listings,  // the disassembly of the costliest functions
};

// What a command wants gathered. cli/ decides it once, and every layer below is given it whole.
struct Collection {
    Chains chains = Chains::all;
    bool first_touch = true;
    CodeDetail detail = CodeDetail::names;
    bool idle_processes = false;
    bool details_on_request = false;  // of any interval of a file, after it has been read
    bool debuginfod = false;
    std::string symfs;
};

}  // namespace numatop
