#include "sym/elf_module.h"

#include <filesystem>

#include "sym/arm64/frames.h"
#include "sym/demangle.h"
#include "sym/dwarf/debug_info.h"
#include "sym/dwarf/image_sections.h"
#include "sym/elf/go_functions.h"
#include "sym/elf/plt.h"
#include "sym/types/data_namer.h"
#include "sym/unwind/frame_table.h"
#include "sym/unwind/untabled_code.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxFunctionBytes = 16 << 20;

}  // namespace

// All that can be read again. Each part is absent until it is needed.
struct ElfModule::Tables {
    std::optional<ElfImage::Ptr> debug_file, alternate_file, mini_debug_info;
    std::optional<SymbolTable> functions, variables;
    std::optional<PltStubs> stubs;
    std::optional<GoFunctions> go;
    std::optional<FrameTable> eh_frame, debug_frame;
    std::optional<dwarf::DebugInfo> dwarf;
    std::optional<types::DataNamer> data;  // refers to `dwarf`

    dwarf::DebugInfo& debug_info(ElfModule& module);
    types::DataNamer& data_namer(ElfModule& module);
};

ElfModule::ElfModule(ElfImage::Ptr image, std::string path, std::unique_ptr<DebugPlaces> places)
    : image_(std::move(image)),
      path_(std::move(path)),
      build_id_(image_->build_id()),
      places_(std::move(places)) {}

ElfModule::~ElfModule() = default;

Result<std::shared_ptr<ElfModule>> ElfModule::open(const std::string& path) {
    // A debug link starts from the file's real place.
    std::error_code error;
    const std::string real = std::filesystem::canonical(path, error);
    const std::string& name = error ? path : real;
    return std::make_shared<ElfModule>(TRY(ElfImage::open(path)), name);
}

ElfModule::Tables& ElfModule::tables() {
    note_use();
    if (!tables_) tables_ = std::make_unique<Tables>();
    return *tables_;
}

const ElfImage::Ptr& ElfModule::separate_debug_file() {
    auto& file = tables().debug_file;
    if (!file) {
        const bool is_complete =
            image_->section(".debug_info") && image_->section_of_type(SHT_SYMTAB);
        file = is_complete ? nullptr : find_debug_file(*image_, path_, *places_);
    }
    return *file;
}

ElfImage::Ptr ElfModule::debug_image() {
    if (image_->section(".debug_info")) return image_;
    const ElfImage::Ptr& file = separate_debug_file();
    return file && file->section(".debug_info") ? file : nullptr;
}

ElfImage::Ptr ElfModule::alternate_debug_image() {
    auto& file = tables().alternate_file;
    if (!file) {
        const ElfImage::Ptr main = debug_image();
        file =
            main ? find_alternate_debug_file(*main, main == image_ ? path_ : main->name(), *places_)
                 : nullptr;
    }
    return *file;
}

SymbolTable& ElfModule::symbols(SymbolTable::Kind kind) {
    auto& table = kind == SymbolTable::Kind::functions ? tables().functions : tables().variables;
    if (table) return *table;
    std::vector<SymbolEntries> sources;
    const auto add = [&](std::optional<SymbolEntries> entries) {
        if (!entries) return false;
        sources.push_back(*std::move(entries));
        return true;
    };
    // A debug file's table is whole. The image's own may have been thinned out, and MiniDebugInfo
    // leaves out on purpose what .dynsym has.
    const ElfImage::Ptr& debug_file = separate_debug_file();
    if (!debug_file || !add(SymbolEntries::all_of(debug_file))) {
        auto& mini = tables_->mini_debug_info;
        if (!mini) mini = read_mini_debug_info(*image_);
        if (*mini) add(SymbolEntries::all_of(*mini));
        add(SymbolEntries::all_of(image_));
        add(SymbolEntries::dynamic_of(image_));
    }
    return table.emplace(std::move(sources), kind);
}

std::optional<Symbol> ElfModule::stub_at(LinkAddress address) {
    if (!tables().stubs) tables_->stubs.emplace(image_);
    auto stub = tables_->stubs->find(address);
    if (!stub) return std::nullopt;
    const auto* resolver = std::get_if<LinkAddress>(&stub->target);
    std::string name = resolver ? symbols(SymbolTable::Kind::functions).ifunc_name(*resolver)
                                : std::get<std::string>(stub->target);
    if (name.empty()) return std::nullopt;
    return Symbol{demangle(std::move(name)) + "@plt", stub->range.start, stub->range.size()};
}

// The vDSO is stripped, and on x86 an exported function may be one jump to the code that does its
// work.
std::optional<Symbol> ElfModule::vdso_body_at(LinkAddress address) {
    constexpr uint64_t kJumpBytes = 5, kBranchTargetBytes = 4;
    const auto body = unwind_entry_at(address);
    auto exports = SymbolEntries::dynamic_of(image_);
    if (!body || !exports) return std::nullopt;
    std::optional<Symbol> found;
    (void)exports->for_each([&](const SymbolEntry& entry) {
        if (entry.size != kJumpBytes && entry.size != kJumpBytes + kBranchTargetBytes) return;
        const LinkAddress end = entry.address + entry.size;
        const Buffer jump = image_->read(end - kJumpBytes, kJumpBytes).value_or(Buffer{});
        ByteCursor in(jump.bytes());
        if (in.read<uint8_t>() != 0xe9 || end + in.read<int32_t>() != body->start) return;
        found = symbols(SymbolTable::Kind::functions).find(entry.address);
    });
    return found ? std::optional(Symbol{found->name, body->start, body->size()}) : std::nullopt;
}

std::optional<Symbol> ElfModule::function_at(LinkAddress address) {
    auto symbol = symbols(SymbolTable::Kind::functions).find(address);
    // mold has symbols of its own for the stubs, which should read as every other linker's do.
    if (symbol && !symbol->name.ends_with("$plt") && !symbol->name.ends_with("$pltgot"))
        return symbol;
    if (plt_section_at(*image_, address)) return stub_at(address);
    if (path_ == "[vdso]") return vdso_body_at(address);
    if (!tables_->go) tables_->go.emplace(image_);
    return tables_->go->find(address);
}

std::optional<Symbol> ElfModule::function_at(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    return address ? function_at(*address) : std::nullopt;
}

std::optional<Symbol> ElfModule::variable_at(LinkAddress address) {
    return symbols(SymbolTable::Kind::variables).find(address);
}

dwarf::DebugInfo& ElfModule::Tables::debug_info(ElfModule& module) {
    if (dwarf) return *dwarf;
    dwarf::SplitUnits::Files split_files{
        .packages = [&module] { return find_split_packages(module.path_, *module.places_); },
        .objects =
            [&module](std::string_view directory, std::string_view name) {
                return find_split_objects(module.path_, directory, name, *module.places_);
            }};
    return dwarf.emplace(
        dwarf::sections_of(module.debug_image()),
        [&module] { return dwarf::sections_of(module.alternate_debug_image()); },
        std::move(split_files));
}

types::DataNamer& ElfModule::Tables::data_namer(ElfModule& module) {
    if (data) return *data;
    const ElfImage& image = *module.image_;
    const auto* instructions = types::instruction_set_of(image.machine(), image.is_64_bit());
    types::ModuleCode code{
        .instructions = instructions,
        .is_fixed_address =
            [&image](LinkAddress at) {
                return image.header().e_type == ET_EXEC && image.loads(at);
            },
        .read =
            [&image](Range<LinkAddress> range) {
                return image.read(range.start, range.size()).value_or(Buffer{});
            },
        .variable_at = [&module](LinkAddress at) { return module.variable_at(at); },
        .call_frame_at =
            [&module, instructions](LinkAddress at) {
                return module.tabled_rule_at(at, instructions->registers)
                    .value_or(UnwindRule{})
                    .cfa;
            }};
    return data.emplace(debug_info(module), std::move(code));
}

std::optional<AccessedField> ElfModule::field_at(FileOffset offset) {
    const auto address = debug_image() ? image_->link_address_of(offset) : std::nullopt;
    return address ? tables().data_namer(*this).field_at(*address) : std::nullopt;
}

std::optional<BaseVariable> ElfModule::base_variable_at(FileOffset offset) {
    const auto address = debug_image() ? image_->link_address_of(offset) : std::nullopt;
    return address ? tables().data_namer(*this).base_variable_at(*address) : std::nullopt;
}

std::vector<PointerSlot> ElfModule::pointer_slots() {
    if (!image_->is_64_bit()) return {};
    std::vector<PointerSlot> slots = tables().data_namer(*this).pointer_slots();
    // Linkers keep the DWARF of the variables that they discard.
    std::erase_if(slots, [&](const PointerSlot& slot) { return !variable_at(slot.address); });
    return slots;
}

std::vector<SourceFrame> ElfModule::source_at(LinkAddress address) {
    std::vector<SourceFrame> frames = tables().debug_info(*this).frames_at(address);
    if (frames.empty()) return frames;
    // The symbol's name is whole where DWARF's may be bare, and tells clones and cold parts apart.
    if (auto symbol = function_at(address)) frames.back().function = std::move(symbol->name);
    return frames;
}

std::vector<SourceFrame> ElfModule::source_at(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    return address ? source_at(*address) : std::vector<SourceFrame>{};
}

std::optional<Range<LinkAddress>> ElfModule::unwind_entry_at(LinkAddress address) {
    if (!tables().eh_frame) tables_->eh_frame = FrameTable::eh_frame_of(image_);
    return tables_->eh_frame->function_at(address);
}

std::optional<UnwindRule> ElfModule::tabled_rule_at(LinkAddress address,
                                                    const UnwindRegisters& registers) {
    if (!tables().eh_frame) tables_->eh_frame = FrameTable::eh_frame_of(image_);
    if (const auto rule = tables_->eh_frame->rule_at(address, registers)) return rule;
    if (!tables_->debug_frame) {
        tables_->debug_frame = FrameTable::debug_frame_of(
            image_->section(".debug_frame") ? image_ : separate_debug_file());
    }
    return tables_->debug_frame->rule_at(address, registers);
}

std::optional<UnwindRule> ElfModule::inferred_rule_at(FileOffset offset, bool is_exact,
                                                      const FrameAnalysis& analysis) {
    if (const auto rule = analysis.rule_from_exit(code_reader(), offset, is_exact)) return rule;
    const auto symbol = function_at(offset);
    const auto start = symbol ? image_->file_offset_of(symbol->start) : std::nullopt;
    if (!start) return analysis.rule_from_entry(code_reader(), offset, is_exact, std::nullopt);
    // The cold part of a function is entered by a jump, with the frame already made.
    if (symbol->name.find(".cold") != std::string::npos) return std::nullopt;
    return analysis.rule_from_entry(code_reader(), offset, is_exact,
                                    Range<FileOffset>{*start, *start + symbol->size});
}

UnwindRule ElfModule::unwind_rule_at(FileOffset offset, bool is_exact,
                                     const UnwindRegisters& registers) {
    const auto address = image_->link_address_of(offset);
    if (!address) return {};
    if (const auto rule = tabled_rule_at(*address, registers)) return *rule;
    if (const auto next = is_exact ? std::nullopt : unwind_entry_at(*address + 1);
        next && !may_follow_call(*image_, next->start)) {
        return kCoroutineBase;
    }
    if (is_exact && image_->machine() == EM_AARCH64) {
        const auto function = code_around(offset);
        if (function && arm64::is_frameless(function->bytes)) return entry_rule(*image_, registers);
    }
    if (!tables_->go) tables_->go.emplace(image_);
    // Go gives small functions no frame, so frame pointers would skip their callers.
    if (is_exact && tables_->go->is_frameless_at(*address)) return entry_rule(*image_, registers);
    if (const auto rule = rule_from_place(*image_, *address, is_exact, registers)) return *rule;
    // Only frame pointers lead from Go's system stack back to a goroutine's.
    const bool is_go_caller = !is_exact && tables_->go->find(*address);
    const FrameAnalysis* analysis = is_go_caller ? nullptr : frame_analysis_for(registers);
    return (analysis ? inferred_rule_at(offset, is_exact, *analysis) : std::nullopt)
        .value_or(frame_pointer_rule(registers));
}

size_t ElfModule::read_code(FileOffset offset, std::span<std::byte> into) {
    const auto address = image_->link_address_of(offset);
    const Segment* segment = address ? image_->segment_at(*address) : nullptr;
    if (segment == nullptr || (segment->flags & PF_X) == 0) return 0;
    const uint64_t rest = segment->file_size - (*address - segment->address);
    const Buffer code = image_->read(offset, std::min(into.size(), rest)).value_or(Buffer{});
    std::ranges::copy(code.bytes(), into.begin());
    return code.size();
}

std::optional<FileOffset> ElfModule::unnamed_function_start(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    const auto entry = address ? unwind_entry_at(*address) : std::nullopt;
    return entry ? image_->file_offset_of(entry->start) : std::nullopt;
}

std::optional<CodeBlock> ElfModule::code_around(FileOffset offset) {
    const auto address = image_->link_address_of(offset);
    if (!address) return std::nullopt;
    // The unwind entry comes first: it is found without loading any symbols or debug files.
    auto range = unwind_entry_at(*address);
    if (!range) {
        const auto symbol = function_at(*address);
        if (!symbol) return std::nullopt;
        range = {symbol->start, symbol->start + symbol->size};
    }
    if (range->size() > kMaxFunctionBytes) return std::nullopt;
    const auto code = image_->read(range->start, range->size());
    if (!code) return std::nullopt;
    return CodeBlock{offset - (*address - range->start),
                     {code->bytes().begin(), code->bytes().end()}};
}

std::string ElfModule::problem() const {
    if (image_->header().e_shoff != 0 && image_->sections().empty()) {
        return fmt::format(
            "{} is cut short or damaged: without its section headers, only exported symbols can "
            "have names",
            path_);
    }
    return tables_ && tables_->functions ? tables_->functions->problem() : "";
}

size_t ElfModule::memory_bytes() const {
    if (!tables_) return 0;
    const auto bytes_in = [](auto&... parts) {
        return ((parts ? parts->memory_bytes() : 0) + ...);
    };
    const ElfImage::Ptr mini = tables_->mini_debug_info.value_or(nullptr);
    return bytes_in(tables_->functions, tables_->variables, tables_->stubs, tables_->go,
                    tables_->eh_frame, tables_->debug_frame, tables_->dwarf, tables_->data) +
           (mini ? mini->size() : 0);
}

void ElfModule::evict() {
    tables_.reset();
}

}  // namespace numatop::sym
