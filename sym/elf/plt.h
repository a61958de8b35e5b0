#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <variant>

#include "sym/elf/entries.h"

namespace numatop::sym {

// .plt, .plt.sec, .plt.got or .iplt; null elsewhere.
const Section* plt_section_at(const ElfImage& image, LinkAddress address);

// Which function each stub of the procedure linkage table leads to. Linkers order and shape their
// stubs differently, so a stub's own jump is decoded, and the relocation of its slot names it.
class PltStubs {
public:
    struct Stub {
        Range<LinkAddress> range;
        std::variant<std::string, LinkAddress> target;  // a mangled name, or an ifunc's resolver
    };

    explicit PltStubs(const ElfImage::Ptr& image);

    std::optional<Stub> find(LinkAddress address);
    size_t memory_bytes() const;

private:
    void add_relocations(FileOffset table, uint64_t size, uint32_t type);
    std::optional<LinkAddress> slot_used_by(Bytes code, LinkAddress start) const;

    ElfImage::Ptr image_;
    std::optional<SymbolEntries> symbols_;
    LinkAddress got_{};  // what i386 stubs have in %ebx
    absl::flat_hash_map<LinkAddress, Relocation> slots_;
};

}  // namespace numatop::sym
