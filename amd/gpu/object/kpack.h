#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/object/code_object.h"

// ROCm's packaging moves the GPU code of its libraries into one archive for each target. The
// library keeps only a reference.
namespace numatop::gpu::kpack {

constexpr std::string_view kMagic = "KPAK";
constexpr std::string_view kReferenceSection = ".rocm_kpack_ref";

struct Reference {
    std::string binary;                 // the library's name in the archives
    std::vector<std::string> patterns;  // paths, in which @GFXARCH@ stands for any target
};

// `library` is the path of the file that has this section.
Result<Reference> read_reference(Bytes section, const std::string& library);

// Those that exist, sorted.
std::vector<std::string> find_archives(const Reference& reference);

struct Entry {
    std::string name;  // lib/librocblas.so.5#0:gfx942
    FileOffset start{};
    uint64_t size = 0;
    std::optional<uint64_t> plain_size;  // where it is compressed
};

// The objects of one library or, where `binary` is empty, of all.
Result<std::vector<Entry>> read_contents(const Source& archive, std::string_view binary);

Result<Source> unpack(const Source& archive, const Entry& entry);

}  // namespace numatop::gpu::kpack
