#include "sym/elf_module.h"

#include "sym/demangle.h"
#include "sym/dwarf/debug_info.h"
#include "sym/dwarf/image_sections.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxFunctionBytes = 16 << 20;

std::optional<Symbol> demangled(std::optional<Symbol> symbol) {
    if (symbol) symbol->name = demangle(std::move(symbol->name));
    return symbol;
}

}  // namespace

// All that can be read again. Each part is absent until it is needed.
struct ElfModule::Tables {
    std::optional<SymbolTable> functions, variables;
    std::optional<dwarf::DebugInfo> dwarf;
};

ElfModule::ElfModule(ElfImage::Ptr image, std::string path)
    : image_(std::move(image)), path_(std::move(path)), tables_(std::make_unique<Tables>()) {}

ElfModule::~ElfModule() = default;

Result<std::shared_ptr<ElfModule>> ElfModule::open(const std::string& path) {
    return std::make_shared<ElfModule>(TRY(ElfImage::open(path)), path);
}

ElfImage::Ptr ElfModule::debug_image() {
    return image_->section(".debug_info") ? image_ : nullptr;
}

ElfImage::Ptr ElfModule::alternate_debug_image() {
    return nullptr;
}

SymbolTable& ElfModule::symbols(SymbolTable::Kind kind) {
    auto& table = kind == SymbolTable::Kind::functions ? tables_->functions : tables_->variables;
    if (table) return *table;
    std::vector<SymbolEntries> sources;
    if (auto entries = SymbolEntries::all_of(image_)) sources.push_back(*std::move(entries));
    if (auto entries = SymbolEntries::dynamic_of(image_)) sources.push_back(*std::move(entries));
    return table.emplace(std::move(sources), kind);
}

std::optional<Symbol> ElfModule::function_at(LinkAddress address) {
    return demangled(symbols(SymbolTable::Kind::functions).find(address));
}

std::optional<Symbol> ElfModule::function_at(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    return address ? function_at(*address) : std::nullopt;
}

std::optional<Symbol> ElfModule::variable_at(LinkAddress address) {
    return demangled(symbols(SymbolTable::Kind::variables).find(address));
}

std::vector<SourceFrame> ElfModule::source_at(LinkAddress address) {
    if (!tables_->dwarf) {
        tables_->dwarf.emplace(dwarf::sections_of(debug_image()),
                               [this] { return dwarf::sections_of(alternate_debug_image()); });
    }
    std::vector<SourceFrame> frames = tables_->dwarf->frames_at(address);
    if (frames.empty()) return frames;
    // The symbol's name is whole where DWARF's may be bare, and tells clones and cold parts apart.
    if (auto symbol = function_at(address)) frames.back().function = std::move(symbol->name);
    return frames;
}

std::vector<SourceFrame> ElfModule::source_at(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    return address ? source_at(*address) : std::vector<SourceFrame>{};
}

std::optional<CodeBlock> ElfModule::code_around(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    if (!address) return std::nullopt;
    const auto symbol = symbols(SymbolTable::Kind::functions).find(*address);
    if (!symbol || symbol->size > kMaxFunctionBytes) return std::nullopt;
    const auto code = image_->read(symbol->start, symbol->size);
    if (!code) return std::nullopt;
    return CodeBlock{offset - (*address - symbol->start),
                     {code->bytes().begin(), code->bytes().end()}};
}

std::string ElfModule::problem() const {
    return tables_->functions ? tables_->functions->problem() : "";
}

size_t ElfModule::memory_bytes() const {
    const auto bytes_in = [](const auto& part) { return part ? part->memory_bytes() : 0; };
    return bytes_in(tables_->functions) + bytes_in(tables_->variables) + bytes_in(tables_->dwarf);
}

void ElfModule::evict() {
    tables_ = std::make_unique<Tables>();
}

}  // namespace numatop::sym
