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
