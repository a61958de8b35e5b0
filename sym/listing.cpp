#include "sym/listing.h"

#include <Zydis/Zydis.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "sym/arm64/instruction.h"
#include "sym/elf_module.h"
#include "sym/source_file.h"

namespace numatop::sym {
namespace {

constexpr size_t kMaxListedBytes = 1 << 20;
constexpr size_t kMaxSourceBytesPerListing = 64 << 20;
constexpr size_t kMaxSourceFilesPerListing = 256;
constexpr size_t kMaxSourceColumns = 240;

std::optional<LinkAddress> x86_target(const ZydisDecodedInstruction& instruction,
                                      std::span<const ZydisDecodedOperand> operands,
                                      LinkAddress address) {
    for (const ZydisDecodedOperand& operand : operands.first(instruction.operand_count_visible)) {
        const bool is_relative =
            (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0) ||
            (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.base == ZYDIS_REGISTER_RIP);
        ZyanU64 target = 0;
        if (is_relative &&
            ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction, &operand, raw(address), &target))) {
            return LinkAddress{target};
        }
    }
    return std::nullopt;
}

std::vector<Instruction> disassemble_x86(bool is_64_bit, LinkAddress address, Bytes code) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (const auto padding :
         {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
          ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
        ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
    }

    std::vector<Instruction> instructions;
    while (!code.empty()) {
        ZydisDecodedInstruction decoded;
        std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
        std::array<char, 256> text;
        if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded,
                                                operands.data())) &&
            ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands.data(),
                                                         decoded.operand_count_visible, text.data(),
                                                         text.size(), raw(address), nullptr))) {
            instructions.push_back(
                {address, decoded.length, text.data(), x86_target(decoded, operands, address)});
        } else {
            instructions.push_back({address, 1, fmt::format(".byte {:#04x}", raw(code.front()))});
        }
        address = address + instructions.back().size;
        code = code.subspan(instructions.back().size);
    }
    return instructions;
}

// A global is reached in two steps: `adrp` makes its page, and the next use of that adds the rest.
class Arm64Targets {
public:
    std::optional<LinkAddress> follow(const arm64::Instruction& instruction, LinkAddress address) {
        const auto& memory = instruction.memory;
        const auto& made = instruction.arithmetic;
        std::optional<LinkAddress> target;
        if (instruction.distance) {
            target = address + *instruction.distance;
        } else if (memory && memory->indexing == arm64::Memory::Indexing::offset) {
            target = sum_of(memory->base, memory->offset, address);
        } else if (made && made->kind == arm64::Arithmetic::Kind::add) {
            target = sum_of(made->left.reg, made->right, address);
        }
        const bool ends_block = instruction.flow == arm64::Flow::jump ||
                                instruction.flow == arm64::Flow::computed_jump ||
                                instruction.flow == arm64::Flow::stop;
        for (size_t reg = 0; reg < pages_.size(); ++reg) {
            if (instruction.written[reg] || ends_block) pages_[reg].reset();
        }
        if (made && made->left.reg == arm64::kPc && !target)
            pages_[made->to] =
                LinkAddress{raw(address) & made->right.constant} + made->addend.constant;
        return target;
    }

private:
    std::optional<LinkAddress> sum_of(arm64::Register base, const arm64::Input& offset,
                                      LinkAddress address) const {
        const auto start = base == arm64::kPc     ? address
                           : base < pages_.size() ? pages_[base]
                                                  : std::nullopt;
        if (!start || offset.reg != arm64::kZero) return std::nullopt;
        return *start + offset.constant;
    }

    std::array<std::optional<LinkAddress>, arm64::kGeneralRegisters> pages_;
};

Result<std::vector<Instruction>> disassemble_arm64(LinkAddress start, Bytes code) {
    TRY(arm64::decoder_status());
    std::vector<Instruction> instructions;
    Arm64Targets targets;
    for (ByteCursor in(code); in.remaining() >= arm64::kInstructionBytes;) {
        const LinkAddress address = start + in.position();
        const auto word = in.read<uint32_t>();
        instructions.push_back({address, arm64::kInstructionBytes,
                                arm64::assembly_of(word, address),
                                targets.follow(arm64::decode(word), address)});
    }
    return instructions;
}

// " <name+0x10>". Within the listed function the offset alone says enough.
std::string label_of(ElfModule& module, LinkAddress target, Range<LinkAddress> listed) {
    if (listed.contains(target)) return fmt::format(" <+{:#x}>", target - listed.start);
    auto symbol = module.function_at(target);
    if (!symbol) symbol = module.variable_at(target);
    if (!symbol) return {};
    return symbol->start == target
               ? fmt::format(" <{}>", symbol->name)
               : fmt::format(" <{}+{:#x}>", symbol->name, target - symbol->start);
}

// The source files of one listing, each read once.
class SourceText {
public:
    explicit SourceText(uid_t owner) : owner_(owner) {}

    // "file:line  text", or only "file:line" where the file cannot be read.
    std::string describe(const SourceFrame& frame) {
        const File& file = file_at(frame.file);
        std::string_view text;
        if (frame.line <= file.line_starts.size()) {
            text = std::string_view(file.text).substr(file.line_starts[frame.line - 1]);
            text = text.substr(0, kMaxSourceColumns);
            text = trimmed(text.substr(0, text.find('\n')));
        }
        return fmt::format("{}:{}{}{}", base_name(frame.file), frame.line, text.empty() ? "" : "  ",
                           text);
    }

private:
    struct File {
        std::string text;
        std::vector<uint32_t> line_starts;
    };

    const File& file_at(const std::string& path) {
        const auto [place, is_new] = files_.try_emplace(path);
        File& file = place->second;
        if (is_new && files_.size() <= kMaxSourceFilesPerListing &&
            bytes_held_ < kMaxSourceBytesPerListing) {
            file.text = read_source_file(path, owner_).value_or("");
            std::ranges::replace(file.text, '\t', ' ');
            for (const absl::string_view line : absl::StrSplit(file.text, '\n')) {
                file.line_starts.push_back(line.data() - file.text.data());
            }
            bytes_held_ += file.text.size() + std::span(file.line_starts).size_bytes();
        }
        return file;
    }

    uid_t owner_;
    absl::flat_hash_map<std::string, File> files_;
    size_t bytes_held_ = 0;
};

}  // namespace

Result<std::vector<ListingLine>> list_function(Module& module, FileOffset offset) {
    return list_function(
        module, offset, [&](LinkAddress start, Bytes code) -> Result<std::vector<Instruction>> {
            const uint16_t machine = module.as_elf()->image()->machine();
            if (machine == EM_AARCH64) return disassemble_arm64(start, code);
            if (machine != EM_X86_64 && machine != EM_386) {
                return fail(
                    "cannot disassemble {}: it is neither x86 nor arm64 code; use objdump -dS",
                    module.path());
            }
            return disassemble_x86(machine == EM_X86_64, start, code);
        });
}

Result<std::vector<ListingLine>> list_function(Module& module, FileOffset offset,
                                               const Disassembler& disassemble) {
    ElfModule* const elf = module.as_elf();
    if (elf == nullptr) {
        const std::string problem = module.problem();
        return fail("cannot disassemble {}: {}", module.path(),
                    problem.empty() ? "its code is in no ELF file" : problem);
    }
    const auto code = elf->code_around(offset);
    const auto start = code ? elf->image()->link_address_of(code->start) : std::nullopt;
    if (!start) {
        return fail(
            "cannot disassemble {}+{:#x}: no symbol or unwind entry says where its "
            "function starts",
            module.path(), raw(offset));
    }
    if (code->bytes.size() > kMaxListedBytes) {
        return fail("cannot disassemble {}+{:#x}: its function is {}, and the limit is {}",
                    module.path(), raw(offset), format_size(code->bytes.size()),
                    format_size(kMaxListedBytes));
    }

    std::vector<ListingLine> lines;
    SourceText source(elf->image()->owner().value_or(kNobody));
    SourceFrame shown;
    for (Instruction& instruction : TRY(disassemble(*start, code->bytes))) {
        ListingLine line{.kind = ListingLine::Kind::source,
                         .offset = code->start + (instruction.address - *start),
                         .address = instruction.address};
        const std::vector<SourceFrame> frames = elf->source_at(instruction.address);
        if (!frames.empty() && frames[0].line != 0 &&
            (frames[0].line != shown.line || frames[0].file != shown.file)) {
            shown = frames[0];
            line.text = source.describe(shown);
            lines.push_back(line);
        }
        line.kind = ListingLine::Kind::instruction;
        line.size = instruction.size;
        line.text = std::move(instruction.text);
        if (instruction.target) {
            line.text += label_of(*elf, *instruction.target, {*start, *start + code->bytes.size()});
        }
        lines.push_back(std::move(line));
    }
    return lines;
}

}  // namespace numatop::sym
