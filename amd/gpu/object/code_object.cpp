#include "amd/gpu/object/code_object.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "amd/gpu/object/kpack.h"

namespace numatop::gpu {
namespace {

constexpr unsigned kFirstVersion = 2;

uint64_t end_of(FileOffset start, uint64_t size) {
    return size > UINT64_MAX - raw(start) ? UINT64_MAX : raw(start) + size;
}

std::string why_not_gpu_code(const sym::ElfImage& image) {
    if (!sections_with_code_objects(image).empty() ||
        image.section(kpack::kReferenceSection) != nullptr) {
        return fmt::format(
            "{} is a host file with code objects inside; `numatop codeobj kernels` gives the URI "
            "of each",
            image.name());
    }
    if (std::ranges::any_of(image.sections(), [](const sym::Section& section) {
            return section.name.starts_with("__CLANG_OFFLOAD_BUNDLE__") ||
                   section.name == ".llvm.offloading";
        })) {
        return fmt::format(
            "the GPU code of {} is not linked yet, as after -fgpu-rdc; give the program or library",
            image.name());
    }
    return fmt::format(
        "{} holds no AMD GPU code: it is an ELF file for machine {}, with no .hip_fatbin section "
        "in use",
        image.name(), image.header().e_machine);
}

}  // namespace

std::string_view opencl_role_of(std::string_view section) {
    constexpr std::pair<std::string_view, std::string_view> kRoles[] = {
        {".source", "OpenCL source"},
        {".llvmir", "LLVM IR"},
        {".spir", "SPIR"},
        {".spirv", "SPIR-V"},
        {".amdil", "AMD IL"},
        {".debugil", "AMD IL debug information"},
        {".astext", "host assembly"},
        {".cg", "code generator input"},
        {".internal", "OpenCL runtime data"},
        {".AMDGPU.runtime_metadata", "OpenCL runtime metadata"},
    };
    for (const auto& [name, role] : kRoles) {
        if (name == section) return role;
    }
    return {};
}

std::vector<const sym::Section*> sections_with_code_objects(const sym::ElfImage& image) {
    std::vector sections{image.section(".hip_fatbin")};
    if (image.header().e_type != ET_REL) sections.push_back(image.section(".llvm.offloading"));
    std::erase(sections, nullptr);
    return sections;
}

uint64_t extent_of(const sym::ElfImage& image) {
    const Elf64_Ehdr& header = image.header();
    const uint64_t section_count = std::max<uint64_t>(header.e_shnum, image.sections().size());
    uint64_t extent = std::max<uint64_t>(
        {image.is_64_bit() ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr),
         end_of(FileOffset{header.e_phoff}, uint64_t{header.e_phnum} * header.e_phentsize),
         end_of(FileOffset{header.e_shoff}, section_count * header.e_shentsize)});
    for (const sym::Segment& segment : image.segments()) {
        if (segment.file_size != 0)
            extent = std::max(extent, end_of(segment.offset, segment.file_size));
    }
    for (const sym::Section& section : image.sections()) {
        if (section.type == SHT_NOBITS || section.type == SHT_NULL) continue;
        extent = std::max(extent, end_of(section.offset, section.size));
    }
    return extent;
}

Status check_whole(const sym::ElfImage& image) {
    if (const uint64_t extent = extent_of(image); extent > image.size()) {
        return fail("{} is cut short or damaged: its headers describe {} bytes, but it has {}",
                    image.name(), extent, image.size());
    }
    if (image.header().e_shoff != 0 && image.sections().empty()) {
        return fail("{} has damaged section headers", image.name());
    }
    return {};
}

Result<CodeObject> CodeObject::open(Source source, std::string name) {
    return of(TRY(sym::ElfImage::open(std::move(source), std::move(name))));
}

Result<CodeObject> CodeObject::of(sym::ElfImage::Ptr image) {
    TRY(check_whole(*image));
    const Elf64_Ehdr& header = image->header();
    CodeObject object{.target = {nullptr, "none"}};
    if (header.e_machine == EM_AMDGPU) {
        if (header.e_ident[EI_OSABI] == kHsaAbi) {
            object.version = kFirstVersion + header.e_ident[EI_ABIVERSION];
        }
        object.target = target_of(header.e_flags, object.version.value_or(kFirstVersion));
    } else if (std::ranges::none_of(image->sections(), [](const sym::Section& section) {
                   return !opencl_role_of(section.name).empty();
               })) {
        return Failure(Error{why_not_gpu_code(*image), ENOEXEC});
    }
    object.image = std::move(image);
    return object;
}

Result<std::vector<NamedSymbol>> read_symbols(
    const CodeObject& object, const std::function<bool(const sym::SymbolEntry&)>& wanted) {
    // Any number of symbols may point at one long name.
    constexpr size_t kMostNameBytes = size_t{512} << 20;
    size_t name_bytes = 0;
    std::vector<NamedSymbol> symbols;
    for (auto open : {sym::SymbolEntries::all_of, sym::SymbolEntries::dynamic_of}) {
        std::optional<sym::SymbolEntries> table = open(object.image);
        if (!table) continue;
        table->load_names();
        TRY(table->for_each([&](const sym::SymbolEntry& entry) {
            if (entry.name == 0 || name_bytes > kMostNameBytes || !wanted(entry)) return;
            symbols.push_back({table->name(entry.name), entry});
            name_bytes += symbols.back().name.size();
        }));
    }
    if (name_bytes > kMostNameBytes) {
        return fail("the symbol names of {} are over the limit of {} bytes", object.image->name(),
                    kMostNameBytes);
    }
    absl::flat_hash_set<std::pair<std::string_view, LinkAddress>> seen;
    std::vector<bool> repeated;
    repeated.reserve(symbols.size());
    for (const NamedSymbol& symbol : symbols) {
        repeated.push_back(!seen.emplace(symbol.name, symbol.entry.address).second);
    }
    std::vector<NamedSymbol> unique;
    for (size_t index = 0; index < symbols.size(); ++index) {
        if (!repeated[index]) unique.push_back(std::move(symbols[index]));
    }
    return unique;
}

}  // namespace numatop::gpu
