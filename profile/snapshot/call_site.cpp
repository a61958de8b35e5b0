#include "profile/snapshot/call_site.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/base/path_name.h"
#include "profile/snapshot/function_name.h"

namespace numatop {
namespace {

using Patterns = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view text, Patterns patterns) {
    return std::ranges::any_of(patterns, [&](auto pattern) { return text.starts_with(pattern); });
}

bool holds_any(std::string_view text, Patterns patterns) {
    return std::ranges::any_of(patterns,
                               [&](auto pattern) { return text.find(pattern) != text.npos; });
}

bool is_allocator_library(std::string_view path) {
    return starts_with_any(base_name(path), {"libjemalloc", "libtcmalloc", "libmimalloc",
                                             "libtbbmalloc", "libmemkind", "libasan"});
}

// "std::vector<int>::resize" of "void std::vector<int>::resize(long)", and "Vec<T>::new" of Rust's
// "<Vec<T>>::new".
std::string_view qualified_name(std::string_view function) {
    std::string_view name = without_parameters(function);
    if (name.starts_with('<')) return name.substr(1);
    if (name.starts_with("operator")) return name;
    size_t start = 0;
    int depth = 0;
    for (size_t at = 0; at < name.size() && !name.substr(at).starts_with("operator"); ++at) {
        depth += static_cast<int>(name[at] == '<' || name[at] == '(') -
                 static_cast<int>(name[at] == '>' || name[at] == ')');
        if (depth == 0 && name[at] == ' ') start = at + 1;
    }
    return name.substr(start);
}

bool is_runtime_function(std::string_view function) {
    const std::string_view name = qualified_name(function);
    return starts_with_any(name, {"std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::",
                                  "T as alloc::", "u8 as alloc::", "_gfortran_", "runtime.",
                                  "Eigen::", "__libc_", "__mem", "__mmap", "__GI_"}) ||
           name == "_start" || name == "mmap" || name == "mmap64" || name == "mremap";
}

bool is_runtime_source(std::string_view file) {
    return holds_any(file, {"/include/c++/", "/usr/include/", "/usr/lib/gcc/", "/lib/clang/",
                            "/rustc/", "/rustlib/src/", "/rust/deps/", "/usr/src/rustc-"}) ||
           starts_with_any(file, {"library/alloc/", "library/core/", "library/std/"});
}

}  // namespace

bool is_allocator(std::string_view function, std::string_view file) {
    const std::string_view name = qualified_name(function);
    // With the wrappers that most C programs have: xmalloc, zcalloc, g_malloc0, PyMem_RawRealloc.
    const auto is_like = [&](std::string_view call) {
        std::string_view stem = name.substr(0, name.find('.'));
        for (const std::string_view suffix : {"0", "_usable", "_n"}) {
            if (stem.ends_with(suffix)) stem.remove_suffix(suffix.size());
        }
        return absl::EndsWithIgnoreCase({stem.data(), stem.size()}, {call.data(), call.size()});
    };
    return is_allocator_library(file) ||
           std::ranges::any_of(
               Patterns{"malloc", "calloc", "realloc", "memalign", "aligned_alloc", "mallocx"},
               is_like) ||
           starts_with_any(name, {"operator new", "je_", "_rjem_", "tcmalloc::", "tc_new",
                                  "__rust_alloc", "__rdl_", "__rustc::", "PyDataMem_"});
}

bool is_runtime_library(std::string_view path) {
    return is_allocator_library(path) || holds_any(path, {"/numpy/"}) ||
           starts_with_any(base_name(path),
                           {"[", "libc.so", "libc-", "ld-", "libpthread", "libstdc++", "libc++",
                            "libgcc_s", "libgfortran", "libgomp", "libomp", "libiomp", "libnuma",
                            "libstd-", "python3", "libpython"});
}

std::optional<CallSite> own_call(const Code& code, StackId stack) {
    std::span<const FrameId> frames = code.frames_of(stack);
    // What an allocator calls has names of every kind.
    const auto outermost = std::ranges::find_if(frames.rbegin(), frames.rend(), [&](FrameId id) {
        const Function& function = code[code[id].function];
        return is_allocator(function.name, code[function.module].path);
    });
    for (const FrameId id : frames.last(outermost - frames.rbegin())) {
        const Frame& frame = code[id];
        const Function& function = code[frame.function];
        const std::string& path = code[function.module].path;
        if (is_runtime_library(path)) continue;
        // The runtime's functions are inlined into the program's, and the other way round.
        for (const sym::SourceFrame& source : frame.source) {
            if (source.line == 0 || is_runtime_source(source.file) ||
                is_allocator(source.function, path)) {
                continue;
            }
            return CallSite{id, std::string(without_parameters(source.function)),
                            fmt::format("{}:{}", base_name(source.file), source.line), true};
        }
        const bool is_told = !frame.source.empty() && frame.source.back().line != 0;
        if (is_told || is_runtime_function(function.name)) continue;
        return CallSite{id, function.named ? std::string(without_parameters(function.name)) : "",
                        fmt::format("{}+{:#x}", base_name(path), raw(frame.offset))};
    }
    return std::nullopt;
}

}  // namespace numatop
