// Every way from an instruction to a return must take the same off the stack, and every way from
// the entry to it must have put the same on. So one way is enough, and the search takes the one
// that compilers expect to run: past each branch, and back to the latest branch at a dead end.
#include "sym/unwind/x86/analysis.h"

#include <absl/container/flat_hash_set.h>

#include "common/base/byte_cursor.h"
#include "sym/unwind/x86/path.h"

namespace numatop::sym::x86 {
namespace {

constexpr size_t kMostInstructionsToExit = 2048, kMostInstructionsFromEntry = 4096;
constexpr size_t kMostInstructionsNearby = 256, kMostPrologues = 48;
constexpr uint64_t kFarthestPrologue = 384;
constexpr uint64_t kShortestCall = 2, kLongestCall = 7;  // without prefixes
constexpr Range<FileOffset> kAnywhere{FileOffset{0}, FileOffset{UINT64_MAX}};

// A module's instructions, read a piece at a time.
class CodeWindow {
public:
    CodeWindow(const ReadCode& read, const ZydisDecoder& decoder)
        : read_(read), decoder_(decoder) {}

    // As many bytes as the longest instruction, where the code has them.
    std::string_view bytes_at(FileOffset offset) {
        const uint64_t position = offset - start_;
        if (position >= size_ || size_ - position < ZYDIS_MAX_INSTRUCTION_LENGTH) {
            start_ = offset;
            size_ = read_(offset, bytes_);
        }
        return text_of(Bytes(bytes_).first(size_).subspan(offset - start_));
    }

    bool decode(FileOffset offset, Instruction& instruction) {
        const std::string_view bytes = bytes_at(offset);
        // Zeros and runs of breakpoints decode, but are only data and padding.
        if (bytes.empty() || bytes.starts_with(std::string_view("\0\0", 2)) ||
            bytes.starts_with("\xcc\xcc") ||
            ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_, bytes.data(), bytes.size(),
                                               &instruction.decoded,
                                               instruction.operands.data()))) {
            return false;
        }
        instruction.end = offset + instruction.decoded.length;
        return true;
    }

private:
    const ReadCode& read_;
    const ZydisDecoder& decoder_;
    FileOffset start_{};
    size_t size_ = 0;
    std::array<std::byte, 1024> bytes_;
};

bool is_dead_end(const ZydisDecodedInstruction& decoded) {
    return decoded.mnemonic == ZYDIS_MNEMONIC_UD2 || decoded.meta.category == ZYDIS_CATEGORY_RET ||
           decoded.meta.category == ZYDIS_CATEGORY_IO ||
           decoded.meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
           (decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) != 0;
}

// A return, or a tail call through a pointer. Any other indirect jump may be a switch.
bool is_exit(const Instruction& instruction, const Path& path) {
    return instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET ||
           (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JMP && !instruction.target() &&
            path.is_in_epilogue());
}

struct Search {
    FileOffset start{};
    Range<FileOffset> bounds = kAnywhere;
    size_t most_instructions = 0;
};

// Shows `look` each instruction with the way that led to it, until it yields a rule.
template <typename Look>
std::optional<UnwindRule> explore(CodeWindow& code, const Search& search, Path first, Look look) {
    std::vector<std::pair<FileOffset, Path>> branches{{search.start, first}};
    absl::flat_hash_set<FileOffset> seen;
    Instruction instruction;
    while (!branches.empty()) {
        auto [at, path] = branches.back();
        branches.pop_back();
        while (seen.size() < search.most_instructions && search.bounds.contains(at) &&
               seen.insert(at).second && code.decode(at, instruction)) {
            if (const auto rule = look(at, instruction, path)) return rule;
            const ZydisInstructionCategory category = instruction.decoded.meta.category;
            const std::optional<FileOffset> target = instruction.target();
            const bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR;
            if (is_dead_end(instruction.decoded) || (jumps && !target)) break;
            if (!jumps) path.execute(instruction);
            if (category == ZYDIS_CATEGORY_COND_BR && target) branches.emplace_back(*target, path);
            at = jumps ? *target : instruction.end;
        }
    }
    return std::nullopt;
}

// A push, or a subtraction from the stack pointer.
bool may_start_prologue(std::string_view code) {
    for (const std::string_view start : {"\x48\x83\xec", "\x48\x81\xec", "\x83\xec", "\x81\xec"}) {
        if (code.starts_with(start)) return true;
    }
    if (code.starts_with('\x41')) code.remove_prefix(1);
    return !code.empty() && (code.front() & 0xf8) == 0x50;
}

class Analysis final : public FrameAnalysis {
public:
    explicit Analysis(const UnwindRegisters& numbers) : numbers_(numbers) {
        ZydisDecoderInit(
            &decoder_, is_64_bit() ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
            is_64_bit() ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    }

    std::optional<UnwindRule> rule_from_exit(const ReadCode& read, FileOffset offset,
                                             bool is_exact) const override {
        CodeWindow code(read, decoder_);
        const FileOffset next = is_exact ? offset : offset + 1;
        std::vector<Path::Store> stores;
        Path start(numbers_, stores);
        if (!is_exact) start.call(callee_before(code, next));
        if (returns_from_signal(code.bytes_at(next))) return signal_rule();
        return explore(
            code, {.start = next, .most_instructions = kMostInstructionsToExit}, start,
            [&](FileOffset, const Instruction& instruction, const Path& path) {
                const auto rule = is_exit(instruction, path) ? path.rule_at_start() : std::nullopt;
                return rule && !has_left_function(code, path, *rule) ? rule : std::nullopt;
            });
    }

    std::optional<UnwindRule> rule_from_entry(
        const ReadCode& read, FileOffset offset, bool is_exact,
        std::optional<Range<FileOffset>> function) const override {
        CodeWindow code(read, decoder_);
        if (!is_exact && starts_thread(code, offset + 1))
            return UnwindRule{.return_address = {Recovery::Kind::undefined}};
        if (function) {
            return rule_on_arrival(code, {function->start, *function, kMostInstructionsFromEntry},
                                   offset, is_exact);
        }
        return is_exact ? std::nullopt : rule_from_nearby_prologue(code, offset);
    }

    std::optional<bool> follows_call(const ReadCode& read, FileOffset offset) const override {
        CodeWindow code(read, decoder_);
        Instruction instruction;
        for (uint64_t length = kLongestCall; length >= kShortestCall; --length) {
            if (code.decode(offset - length, instruction) && instruction.end == offset &&
                instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL) {
                return true;
            }
        }
        return code.bytes_at(offset - 1).empty() ? std::nullopt : std::optional(false);
    }

private:
    bool is_64_bit() const { return numbers_.word_bytes == 8; }

    static std::optional<FileOffset> callee_before(CodeWindow& code, FileOffset next) {
        ByteCursor in(bytes_of(code.bytes_at(next - 5)));
        if (in.read<uint8_t>() != 0xe8) return std::nullopt;
        return next + in.read<int32_t>();
    }

    // A call that never returns is followed by another function, whose return then seems to take
    // nothing but its address off the stack. Only a callee that calls no other is called that way.
    bool has_left_function(CodeWindow& code, const Path& path, const UnwindRule& rule) const {
        const auto& call = path.shallowest_call();
        if (!call || rule.cfa.kind != Recovery::Kind::sum ||
            rule.cfa.base != numbers_.stack_pointer ||
            int64_t{rule.cfa.offset} - call->stack_offset > numbers_.word_bytes) {
            return false;
        }
        if (!call->callee) return true;
        std::vector<Path::Store> stores;
        return !explore(
            code, {.start = *call->callee, .most_instructions = kMostInstructionsNearby},
            Path(numbers_, stores),
            [](FileOffset, const Instruction& instruction, const Path& callee) {
                const bool returns = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET;
                return returns && !callee.shallowest_call() ? callee.rule_at_start() : std::nullopt;
            });
    }

    std::optional<UnwindRule> rule_on_arrival(CodeWindow& code, const Search& search,
                                              FileOffset offset, bool is_exact) const {
        std::vector<Path::Store> stores;
        return explore(code, search, Path(numbers_, stores),
                       [&](FileOffset at, const Instruction& instruction, const Path& path) {
                           const bool is_there =
                               is_exact ? at == offset
                                        : instruction.end == offset + 1 &&
                                              instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
                           return is_there ? path.rule_at_end() : std::nullopt;
                       });
    }

    // A start within the prologue gives too small a frame, so the largest wins. One in the function
    // before, past a call that never returns, breaks the ABI's alignment of the stack at a call.
    std::optional<UnwindRule> rule_from_nearby_prologue(CodeWindow& code, FileOffset offset) const {
        constexpr int32_t kStackAlignment = 16;
        std::vector<FileOffset> starts;
        for (FileOffset start = offset - std::min(raw(offset), kFarthestPrologue); start < offset;
             start = start + 1) {
            if (may_start_prologue(code.bytes_at(start))) starts.push_back(start);
        }
        std::optional<UnwindRule> largest;
        for (const FileOffset start :
             std::span(starts).last(std::min(starts.size(), kMostPrologues))) {
            const Search search{
                start, {start, offset + kFarthestPrologue}, kMostInstructionsNearby};
            const auto rule = rule_on_arrival(code, search, offset, false);
            if (rule && rule->cfa.offset % kStackAlignment == 0 &&
                rule->cfa.offset > (largest ? largest->cfa.offset : 0)) {
                largest = rule;
            }
        }
        return largest;
    }

    // The first code of a thread clears the frame pointer, as the ABI asks, and halts after its
    // call.
    static bool starts_thread(CodeWindow& code, FileOffset next) {
        constexpr uint64_t kBytesAround = 14;
        const auto has = [&](FileOffset from, std::string_view bytes) {
            return code.bytes_at(from).substr(0, kBytesAround).find(bytes) !=
                   std::string_view::npos;
        };
        return has(next - kBytesAround, "\x31\xed") && has(next, "\x0f\x05\xf4");
    }

    // The system call rt_sigreturn.
    bool returns_from_signal(std::string_view code) const {
        using namespace std::string_view_literals;
        return is_64_bit() && (code.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
                               code.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv));
    }

    // The kernel's ucontext_t is on top of the stack.
    UnwindRule signal_rule() const {
        const auto saved = [&](int64_t offset) {
            return Recovery::load(numbers_.stack_pointer, offset);
        };
        return {.cfa = saved(160),
                .return_address = saved(168),
                .frame_pointer = saved(120),
                .base_pointer = saved(128),
                .is_signal_frame = true};
    }

    UnwindRegisters numbers_;
    ZydisDecoder decoder_{};
};

}  // namespace

const FrameAnalysis& frame_analysis(bool is_64_bit) {
    static const Analysis kX64(kX64Unwind), kI386(kI386Unwind);
    return is_64_bit ? kX64 : kI386;
}

}  // namespace numatop::sym::x86
