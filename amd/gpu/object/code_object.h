#pragma once

#include <memory>
#include <string>
#include <vector>

#include "amd/gpu/object/kernel.h"
#include "sym/elf/entries.h"

namespace numatop::gpu {

using Source = std::shared_ptr<sym::ByteSource>;

// An ELF file of AMDGPU code, or the ELF container in which OpenCL keeps a program.
struct CodeObject {
    sym::ElfImage::Ptr image;
    Target target;                    // named "none" for a container without machine code
    std::optional<unsigned> version;  // of the HSA code object format

    // Fails with ENOEXEC where the bytes are something else altogether.
    static Result<CodeObject> open(Source source, std::string name);
    static Result<CodeObject> of(sym::ElfImage::Ptr image);
};

// Those of a host file that hold bundles. Before linking, OpenMP's holds only LLVM IR.
std::vector<const sym::Section*> sections_with_code_objects(const sym::ElfImage& image);

// The bytes that an ELF file's own headers and tables span.
uint64_t extent_of(const sym::ElfImage& image);

// Unlike a running program's, the files that we list are of no use with a part missing.
Status check_whole(const sym::ElfImage& image);

struct NamedSymbol {
    std::string name;  // mangled
    sym::SymbolEntry entry;
};

// Of .symtab and .dynsym together, unique by name and address, in the order of the tables.
Result<std::vector<NamedSymbol>> read_symbols(
    const CodeObject& object, const std::function<bool(const sym::SymbolEntry&)>& wanted);

struct Kernels {
    std::vector<Kernel> all;  // in the metadata's order, then those that only have a descriptor
    std::string problem;      // damage that was read around
};
Result<Kernels> read_kernels(const CodeObject& object);

// What an OpenCL container keeps in a section of this name; else empty.
std::string_view opencl_role_of(std::string_view section);

constexpr uint8_t kHsaAbi = 64;         // in EI_OSABI
constexpr uint32_t kMetadataNote = 32;  // of the owner "AMDGPU"

}  // namespace numatop::gpu
