#include "sym/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty declares its own
#include <libiberty/demangle.h>

#include <csetjmp>

namespace numatop::sym {
namespace {

// The C++ demangler keeps about 100 bytes on the stack for each byte of the name.
constexpr size_t kMaxMangledBytes = 16 << 10;
// Back references let a short name double in length many times over.
constexpr size_t kMaxDemangledBytes = 1 << 20;

struct DemangledText {
    std::string text;
    std::jmp_buf too_long;
};

void append_demangled(const char* piece, size_t size, void* opaque) {
    auto& output = *static_cast<DemangledText*>(opaque);
    // The callback has no other way to stop the demangler, which holds nothing but stack.
    if (output.text.size() + size > kMaxDemangledBytes) std::longjmp(output.too_long, 1);
    output.text.append(piece, size);
}

bool demangle_into(const char* name, DemangledText& output) {
    if (setjmp(output.too_long) != 0) return false;
    // Rust's older names are valid C++ names too, so Rust goes first.
    if (rust_demangle_callback(name, 0, append_demangled, &output) != 0) return true;
    output.text.clear();
    // Under its recursion limit the demangler refuses every name over 1024 bytes.
    constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(name, kOptions, append_demangled, &output) != 0;
}

}  // namespace

std::string demangle(std::string name) {
    if (!name.starts_with("_Z") && !name.starts_with("_R")) return name;
    DemangledText output;
    if (name.size() > kMaxMangledBytes || !demangle_into(name.c_str(), output)) return name;
    return std::move(output.text);
}

}  // namespace numatop::sym
