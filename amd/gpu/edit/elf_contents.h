#pragma once

#include "amd/gpu/edit/elf_document.h"
#include "common/base/byte_cursor.h"

// Adding sections, symbols and notes to a document.
namespace numatop::gpu {

// With no sections but that of their names.
ElfDocument empty_document(bool is_64_bit, std::string name);

std::optional<size_t> find_section(const ElfDocument& document, std::string_view name);

// Yields its index. It is empty, and is not loaded.
Result<size_t> add_section(ElfDocument& document, const std::string& name, GElf_Shdr header);

// Yields where in the section the bytes start.
Result<uint64_t> append_to(ElfDocument& document, size_t section, std::string_view bytes);

struct NewSymbol {
    std::string name;
    size_t section = 0;
    uint64_t offset = 0, size = 0;
};

// They go to the end of .symtab, as global symbols, so that no symbol's index changes.
Status add_symbols(ElfDocument& document, const std::vector<NewSymbol>& symbols);

// Where a note lies in a document.
struct NotePlace {
    size_t section = 0;
    size_t start = 0, contents = 0, size = 0;  // of its header, and of its contents
};
std::vector<NotePlace> find_notes(const ElfDocument& document, std::string_view owner,
                                  uint32_t type);
Status replace_note(ElfDocument& document, const NotePlace& place, std::string_view contents);
Status add_note(ElfDocument& document, const std::string& owner, uint32_t type,
                std::string_view contents);

template <typename T>
std::string_view stored_form_of(const T& value) {
    return text_of(std::as_bytes(std::span(&value, 1)));
}

}  // namespace numatop::gpu
