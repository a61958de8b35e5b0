#include "common/base/safe_text.h"
#include "sym/demangle.h"
#include "ui/codeobj/printer.h"
#include "ui/views/names.h"

namespace numatop::ui {
namespace {

std::string name_in(std::span<const std::string_view> names, uint32_t value) {
    return value < names.size() ? std::string(names[value]) : fmt::format("{:#x}", value);
}

std::string section_type_of(const sym::Section& section) {
    constexpr std::string_view kTypes[] = {"null",   "progbits", "symtab",  "strtab",
                                           "rela",   "hash",     "dynamic", "note",
                                           "nobits", "rel",      "shlib",   "dynsym"};
    return section.type == SHT_GNU_HASH ? "gnu-hash" : name_in(kTypes, section.type);
}

std::string symbol_type_of(const sym::SymbolEntry& entry) {
    constexpr std::string_view kTypes[] = {"notype", "object", "function", "section", "file"};
    return name_in(kTypes, entry.type);
}

std::string binding_of(const sym::SymbolEntry& entry) {
    constexpr std::string_view kBindings[] = {"local", "global", "weak"};
    return name_in(kBindings, entry.binding);
}

std::string_view section_of(const gpu::CodeObject& object, const sym::SymbolEntry& entry) {
    const auto& sections = object.image->sections();
    if (entry.section == SHN_UNDEF) return "(undefined)";
    return entry.section < sections.size() ? sections[entry.section].name : "(absolute)";
}

std::string_view role_of(const sym::Note& note) {
    if (note.owner == "AMDGPU" && note.type == gpu::kMetadataNote) return "kernel metadata";
    return note.owner == "GNU" && note.type == NT_GNU_BUILD_ID ? "build id" : "";
}

std::string in_brackets(std::string_view role) {
    return role.empty() ? "" : fmt::format(" ({})", role);
}

std::string_view linkage_of(const gpu::CodeObject& object) {
    const uint16_t type = object.image->header().e_type;
    return type == ET_REL                      ? "relocatable"
           : type == ET_DYN || type == ET_EXEC ? "linked"
                                               : "container";
}

std::span<const sym::Section> sections_in_use(const gpu::CodeObject& object) {
    const std::span sections(object.image->sections());
    return sections.empty() ? sections : sections.subspan(1);
}

Result<std::vector<gpu::NamedSymbol>> every_symbol(const gpu::CodeObject& object) {
    return gpu::read_symbols(object, [](const sym::SymbolEntry&) { return true; });
}

}  // namespace

void print_heading(TextSink& out, const NumberedObject& numbered) {
    const gpu::CodeObject& object = numbered.object();
    const gpu::Found& found = numbered.found;
    out << fmt::format("Code object {}: {}, ", numbered.index, object.target.name);
    if (object.version) out << fmt::format("version {}, ", *object.version);
    out << fmt::format("{}, {} bytes", linkage_of(object), object.image->size());
    if (found.load_bias) out << fmt::format(", loaded at {:#x}", *found.load_bias);
    out << "\n  "
        << printable(found.uri.empty() ? object.image->name() + ", compressed" : found.uri) << "\n";
}

void write_heading(JsonWriter& json, const NumberedObject& numbered) {
    const gpu::CodeObject& object = numbered.object();
    const gpu::Found& found = numbered.found;
    json.field("index", numbered.index);
    json.field("target", std::string_view(object.target.name));
    json.field("version", object.version);
    json.field("type", linkage_of(object));
    json.field("bytes", object.image->size());
    json.field("uri", known(found.uri));
    json.field("bundle_id", known(found.bundle_id));
    if (found.load_bias) json.field("load_address", VirtualAddress{*found.load_bias});
}

Status print_contents(TextSink& out, const gpu::CodeObject& object) {
    const auto symbols = TRY(every_symbol(object));
    out << fmt::format("  Sections\n  {:>10} {:>10}  {:<8}  NAME\n", "ADDRESS", "BYTES", "TYPE");
    for (const sym::Section& section : sections_in_use(object)) {
        out << fmt::format("  {:#10x} {:10}  {:<8}  {}{}\n", raw(section.address), section.size,
                           section_type_of(section), printable(section.name),
                           in_brackets(gpu::opencl_role_of(section.name)));
    }
    out << fmt::format("  Symbols\n  {:>10} {:>10}  {:<8}  {:<6}  {:<11}  NAME\n", "ADDRESS",
                       "BYTES", "TYPE", "BIND", "SECTION");
    for (const auto& [name, entry] : symbols) {
        out << fmt::format("  {:#10x} {:10}  {:<8}  {:<6}  {:<11}  {}\n", raw(entry.address),
                           entry.size, symbol_type_of(entry), binding_of(entry),
                           printable(section_of(object, entry)), printable(name));
    }
    out << fmt::format("  Notes\n  {:>10} {:>10}  OWNER\n", "TYPE", "BYTES");
    for (const sym::Note& note : object.image->notes()) {
        out << fmt::format("  {:10} {:10}  {}{}\n", note.type, note.contents.size(),
                           printable(note.owner), in_brackets(role_of(note)));
    }
    return {};
}

Status write_contents(JsonWriter& json, const gpu::CodeObject& object) {
    const auto symbols = TRY(every_symbol(object));
    json.objects("sections", sections_in_use(object), [&](const sym::Section& section) {
        json.field("name", section.name);
        json.field("type", section_type_of(section));
        json.field("address", section.address);
        json.field("bytes", section.size);
        json.field("role", known(gpu::opencl_role_of(section.name)));
    });
    json.objects("symbols", symbols, [&](const gpu::NamedSymbol& symbol) {
        json.field("symbol", symbol.name);
        json.field("name", sym::demangle(symbol.name));
        json.field("type", symbol_type_of(symbol.entry));
        json.field("binding", binding_of(symbol.entry));
        json.field("section", section_of(object, symbol.entry));
        json.field("address", symbol.entry.address);
        json.field("bytes", symbol.entry.size);
    });
    json.objects("notes", object.image->notes(), [&](const sym::Note& note) {
        json.field("owner", note.owner);
        json.field("type", note.type);
        json.field("bytes", note.contents.size());
        json.field("role", known(role_of(note)));
    });
    return {};
}

}  // namespace numatop::ui
