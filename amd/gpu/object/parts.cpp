#include "amd/gpu/object/parts.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "sym/demangle.h"

namespace numatop::gpu {
namespace {

Failure no_such_part(const CodeObject& object, std::string_view kind, std::string_view name) {
    return fail("{} has no {} {}; `numatop codeobj list` shows what it has", object.image->name(),
                kind, name);
}

}  // namespace

Result<sym::Buffer> section_bytes(const CodeObject& object, std::string_view name) {
    const sym::Section* section = name.empty() ? nullptr : object.image->section(name);
    if (section == nullptr) return no_such_part(object, "contents in a section", name);
    return object.image->read(*section);
}

Result<sym::Buffer> symbol_bytes(const CodeObject& object, std::string_view name) {
    const auto symbols = TRY(read_symbols(object, &sym::SymbolEntry::is_defined_here));
    auto symbol = std::ranges::find(symbols, name, &NamedSymbol::name);
    if (symbol == symbols.end()) {
        symbol = std::ranges::find_if(symbols, [&](const NamedSymbol& candidate) {
            return sym::demangle(candidate.name) == name;
        });
    }
    if (symbol == symbols.end()) return no_such_part(object, "symbol", name);
    const sym::SymbolEntry& entry = symbol->entry;
    const auto& sections = object.image->sections();
    if (entry.section >= sections.size()) return object.image->read(entry.address, entry.size);
    // Through its section, since those of an OpenCL container are not loaded and have no address.
    const sym::Section& section = sections[entry.section];
    const sym::Buffer contents = TRY(object.image->read(section));
    const uint64_t offset = entry.address - section.address;
    if (offset > contents.size() || entry.size > contents.size() - offset) {
        return fail("the symbol {} has no bytes in its section {} of {}", name, section.name,
                    object.image->name());
    }
    return contents.slice(offset, entry.size);
}

Result<sym::Buffer> note_bytes(const CodeObject& object, std::string_view name) {
    const size_t colon = name.rfind(':');
    const auto type =
        colon == std::string_view::npos ? std::nullopt : parse_number(name.substr(colon + 1));
    const std::string_view owner = type ? name.substr(0, colon) : name;
    for (const sym::Note& note : object.image->notes()) {
        if (note.owner == owner && type.value_or(note.type) == note.type) return note.contents;
    }
    return no_such_part(object, "note", name);
}

bool is_called(const std::string& mangled, std::string_view wanted) {
    if (mangled == wanted || mangled + ".kd" == wanted) return true;
    const std::string demangled = sym::demangle(mangled);
    std::string_view name = demangled;
    if (name == wanted) return true;
    if (name.starts_with("void ") && !wanted.starts_with("void ")) name.remove_prefix(5);
    if (!name.starts_with(wanted)) return false;
    name.remove_prefix(wanted.size());
    return name.empty() || name.starts_with('(') || name.starts_with('<');
}

std::string safe_file_name(std::string_view origin, size_t index, const Target& target) {
    constexpr size_t kLongestStem = 128;
    origin = base_name(origin).substr(0, kLongestStem);
    std::string name = fmt::format("{}.{}.{}.co", origin, index, target.name);
    for (char& letter : name) {
        if (!absl::ascii_isalnum(letter) && letter != '.' && letter != '+' && letter != '-')
            letter = '_';
    }
    if (!absl::ascii_isalnum(name.front())) name.front() = '_';
    return name;
}

}  // namespace numatop::gpu
