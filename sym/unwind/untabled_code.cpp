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

UnwindRule rule_from_code(const ElfImage& image, LinkAddress address, bool is_exact,
                          const UnwindRegisters& registers) {
    const LinkAddress entry{image.header().e_entry};
    if (raw(entry) != 0 && address - entry < kEntryCodeBytes && !is_exact) {
        return {.return_address = {Recovery::Kind::undefined}};
    }
    const Section* init = image.section(".init");
    if (image.machine() == EM_X86_64 && init && init->contains(address)) {
        // sub $8, %rsp; calls; add $8, %rsp; ret
        const bool is_bare =
            address - init->address <= 4 * uint64_t{code_at(image, init->address, 1) == "\xf3"} ||
            address - init->address == init->size - 1;
        return frameless_rule(registers, is_bare ? 0 : 1);
    }
    if (!is_exact) return frame_pointer_rule(registers);
    const Section* plt = plt_section_at(image, address);
    if (image.machine() == EM_AARCH64) {
        return plt ? entry_rule(image, registers) : frame_pointer_rule(registers);
    }
    if (plt) return x86_stub_rule(image, *plt, address, registers);

    constexpr std::string_view kPushFramePointer = "\x55", kReturn = "\xc3",
                               kBranchTarget = "\xf3\x0f\x1e";
    const std::string_view set_frame_pointer = image.is_64_bit() ? "\x48\x89\xe5" : "\x89\xe5";
    std::string code = code_at(image, address, 8);
    if (code.empty()) code = code_at(image, address, 1);
    if (code.starts_with(kBranchTarget)) code.erase(0, 4);
    if (code.starts_with(kReturn) ||
        (code.starts_with(kPushFramePointer) && code.substr(1).starts_with(set_frame_pointer))) {
        return frameless_rule(registers, 0);
    }
    if (code.starts_with(set_frame_pointer) &&
        code_at(image, address - 1, 1) == kPushFramePointer) {
        return frameless_rule(registers, 1);
    }
    return frame_pointer_rule(registers);
}

}  // namespace numatop::sym
