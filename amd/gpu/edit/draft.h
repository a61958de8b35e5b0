#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "amd/gpu/edit/edit.h"
#include "amd/gpu/edit/elf_contents.h"
#include "amd/gpu/object/metadata_node.h"

namespace numatop::gpu {

// A code object while it is edited. The reader describes the original; since no address moves,
// what it says stays true of the draft.
class Draft {
public:
    static Result<Draft> of(const CodeObject& original);

    const CodeObject& original() const { return *original_; }
    const std::string& name() const { return document_.name; }
    ElfDocument& document() { return document_; }

    // Fails where we do not know the target well enough to edit for it.
    Result<const Processor*> processor() const;

    // The original's.
    const std::vector<NamedSymbol>& symbols() const { return symbols_; }
    bool has_symbol(const std::string& name) const { return symbol_names_.contains(name); }
    Status add_symbol(NewSymbol symbol);

    // From an address of the original to the end of its section.
    Result<std::span<char>> loaded_bytes(LinkAddress address, size_t at_least);

    // Where code with this alignment would be put, and putting it there under a symbol.
    LinkAddress next_code_address(uint64_t alignment) const;
    Status add_code(const std::string& symbol, uint64_t alignment, std::string_view code);

    // The top of the first metadata note, and a kernel's entry in any.
    Result<MetadataNode*> metadata();
    Result<MetadataNode*> metadata_of(const Kernel& kernel);

    void report(std::string line) { report_.push_back(std::move(line)); }

    Result<Edited> finish() &&;

private:
    struct MetadataNote {
        NotePlace place;
        MetadataNode top;
    };

    Status read_metadata();
    Status pad_new_code(uint64_t size);

    const CodeObject* original_ = nullptr;
    ElfDocument document_;
    std::vector<NamedSymbol> symbols_;
    absl::flat_hash_set<std::string> symbol_names_;
    std::vector<NewSymbol> new_symbols_;
    std::vector<MetadataNote> metadata_;
    absl::flat_hash_map<std::string, MetadataNode*> kernel_metadata_;
    std::vector<std::string> report_;
};

// The steps of an edit: kernel_edits.cpp, patch.cpp and header.cpp.
Status raise_reservation(Draft& draft, const Kernel& kernel, const Reservation& wanted);
Status add_entry_stub(Draft& draft, const Kernel& kernel);
Status apply_patch(Draft& draft, const Patch& patch);
Status edit_header(Draft& draft, const Edits& edits);

// On gfx9, firmware that has preloaded a kernel's arguments enters it 256 bytes further on.
bool has_second_entry(Draft& draft, const Kernel& kernel);

}  // namespace numatop::gpu
