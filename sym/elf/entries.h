#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sym/elf/image_range.h"

// The rows of an image's symbol and relocation tables, the same for ELF32 and ELF64.
namespace numatop::sym {

struct SymbolEntry {
    uint32_t index = 0;
    uint32_t name = 0;  // for SymbolEntries::name()
    LinkAddress address{};
    uint64_t size = 0;
    uint8_t type = STT_NOTYPE, binding = STB_LOCAL, visibility = STV_DEFAULT;
    uint16_t section = SHN_UNDEF;

    bool is_defined_here() const {
        return section != SHN_UNDEF && (section < SHN_LORESERVE || section == SHN_XINDEX);
    }
};

// One symbol table as it lies in the file, with its strings.
class SymbolEntries {
public:
    // .symtab.
    static std::optional<SymbolEntries> all_of(const ElfImage::Ptr& image);
    // .dynsym, found through PT_DYNAMIC where there are no section headers.
    static std::optional<SymbolEntries> dynamic_of(const ElfImage::Ptr& image);

    const ElfImage& image() const { return *image_; }
    bool is_dynamic() const { return is_dynamic_; }

    // With `around`, symbols whose size shows that they lie elsewhere are passed over.
    Status for_each(const std::function<void(const SymbolEntry&)>& visit,
                    std::optional<LinkAddress> around = {}) const;
    Result<SymbolEntry> at(uint64_t index) const;

    // Mangled, and empty where it cannot be read.
    std::string name(uint32_t offset);
    bool has_name(uint32_t offset, std::string_view name);
    // For a caller that will want every name.
    void load_names() { names_.load_all(); }

    size_t memory_bytes() const { return names_.memory_bytes(); }

private:
    static std::optional<SymbolEntries> in_section(const ElfImage::Ptr& image, uint32_t type);

    ElfImage::Ptr image_;
    bool is_dynamic_ = false;
    FileOffset entries_start_{};
    uint64_t count_ = 0;
    ImageRange names_;
};

struct Relocation {
    uint64_t place = 0;
    uint32_t type = 0, symbol = 0;
    std::optional<int64_t> addend;  // absent where it is stored at the place
};

// `type` is SHT_REL or SHT_RELA.
void for_each_relocation(const ElfImage& image, Bytes table, uint32_t type,
                         const std::function<void(const Relocation&)>& visit);

// A copy of a relocatable file's section, with absolute references resolved.
Result<Buffer> relocated(const ElfImage& image, const Section& section, const Buffer& contents);

// The tags of PT_DYNAMIC.
class DynamicTags {
public:
    explicit DynamicTags(const ElfImage& image);
    std::optional<uint64_t> operator[](int64_t tag) const;

private:
    std::vector<std::pair<int64_t, uint64_t>> tags_;
};

}  // namespace numatop::sym
