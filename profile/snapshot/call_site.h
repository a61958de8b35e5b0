#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "profile/snapshot/code.h"

// Where in a chain the program's own code begins.
namespace numatop {

// Whether this function hands out memory for others, as malloc does. `file` holds its code.
bool is_allocator(std::string_view function, std::string_view file);

// Whether the file is an allocator or a language's runtime, whose variables name no program's data.
bool is_runtime_library(std::string_view path);

struct CallSite {
    FrameId frame{};
    std::string function;  // the inlined one, where the call lies in such
    std::string place;     // "stencil.c:9"; without lines, "stencil+0x11c4"
    bool has_line = false;
};

// The first call outside the kernel, the allocator and the runtime; nothing where there is none.
std::optional<CallSite> own_call(const Code& code, StackId stack);

}  // namespace numatop
