#include "sym/unwind/untabled_code.h"

#include "sym/elf/plt.h"

namespace numatop::sym {
namespace {

// The dynamic linker's entry code has no table. It makes two calls, and then jumps to the program.
constexpr uint64_t kEntryCodeBytes = 80;

// The return address lies `words` above the stack pointer.
UnwindRule frameless_rule(const UnwindRegisters& registers, int words) {
    return {.cfa = Recovery::sum(registers.stack_pointer, (words + 1) * registers.word_bytes),
            .return_address = Recovery::load(kCfaRegister, -registers.word_bytes)};
}

std::string code_at(const ElfImage& image, LinkAddress address, uint64_t size) {
    return std::string(text_of(image.read(address, size).value_or(Buffer{}).bytes()));
}

UnwindRule x86_stub_rule(const ElfImage& image, const Section& plt, LinkAddress address,
                         const UnwindRegisters& registers) {
    // The first entry of a lazy table runs with arguments pushed, in a way that varies by linker.
    if (plt.name == ".plt" && address - plt.address < 16 && image.segment_of_type(PT_DYNAMIC)) {
        return {};
    }
    const bool has_pushed = (address - plt.address) % 16 >= 5 &&
                            code_at(image, address - 5, 1) == "\x68" &&
                            code_at(image, address, 1) == "\xe9";
    return frameless_rule(registers, has_pushed ? 1 : 0);
}

// The system call rt_sigreturn, which has no table on arm64.
bool returns_from_arm64_signal(const ElfImage& image, LinkAddress address, bool is_exact) {
    using namespace std::string_view_literals;
    constexpr auto kMove = "\x68\x11\x80\xd2"sv, kCall = "\x01\0\0\xd4"sv;
    const auto is_at = [&](LinkAddress start) {
        return code_at(image, start, 4) == kMove && code_at(image, start + 4, 4) == kCall;
    };
    return is_exact ? is_at(address) || is_at(address - 4) : is_at(address + 1);
}

// The kernel's rt_sigframe is on top of the stack.
UnwindRule arm64_signal_rule() {
    constexpr int64_t kFirstRegister = 312;
    const auto saved = [](uint8_t number) {
        return Recovery::load(kArm64Unwind.stack_pointer, kFirstRegister + int64_t{8} * number);
    };
    return {.cfa = saved(kArm64Unwind.stack_pointer),
            .return_address = saved(kArm64Unwind.program_counter),
            .frame_pointer = saved(kArm64Unwind.frame_pointer),
            .base_pointer = saved(kArm64LinkRegister),
            .is_signal_frame = true};
}

}  // namespace

UnwindRule frame_pointer_rule(const UnwindRegisters& registers) {
    return {.cfa = Recovery::sum(registers.frame_pointer, 2 * registers.word_bytes),
            .return_address = Recovery::load(registers.frame_pointer, registers.word_bytes),
            .frame_pointer = Recovery::load(registers.frame_pointer, 0),
            .base_pointer = {Recovery::Kind::undefined},
            .is_guess = true};
}

UnwindRule entry_rule(const ElfImage& image, const UnwindRegisters& registers) {
    if (image.machine() != EM_AARCH64) return frameless_rule(registers, 0);
    return {.cfa = Recovery::sum(registers.stack_pointer, 0),
            .return_address = Recovery::sum(kArm64LinkRegister, 0)};
}

bool may_follow_call(const ElfImage& image, LinkAddress address) {
    return image.machine() == EM_AARCH64 || code_at(image, address - 5, 1) == "\xe8";
}

std::optional<UnwindRule> rule_from_place(const ElfImage& image, LinkAddress address, bool is_exact,
                                          const UnwindRegisters& registers) {
    if (image.machine() == EM_AARCH64 && returns_from_arm64_signal(image, address, is_exact))
        return arm64_signal_rule();
    const LinkAddress entry{image.header().e_entry};
    if (raw(entry) != 0 && address - entry < kEntryCodeBytes && !is_exact) {
        return UnwindRule{.return_address = {Recovery::Kind::undefined}};
    }
    const Section* plt = is_exact ? plt_section_at(image, address) : nullptr;
    if (plt == nullptr) return std::nullopt;
    return image.machine() == EM_AARCH64 ? entry_rule(image, registers)
                                         : x86_stub_rule(image, *plt, address, registers);
}

}  // namespace numatop::sym
