#include "amd/gpu/object/object_code.h"

#include <algorithm>

#include "amd/gpu/object/high_vgprs.h"

namespace numatop::gpu {
namespace {

// The linker pads with zeros, which decode as instructions. As in llvm-objdump, eight or more
// become one line.
std::vector<sym::Instruction> with_zeros_folded(std::vector<sym::Instruction> instructions,
                                                LinkAddress start, Bytes code) {
    constexpr size_t kWord = 4, kFewestFolded = 8;
    std::vector<sym::Instruction> kept;
    LinkAddress folded_to = start;
    for (sym::Instruction& instruction : instructions) {
        if (instruction.address < folded_to) continue;
        const std::string_view rest = text_of(code).substr(instruction.address - start);
        const size_t zeros = std::min(rest.find_first_not_of('\0'), rest.size());
        if (zeros >= kFewestFolded) {
            folded_to = instruction.address + zeros / kWord * kWord;
            instruction.text = "...";
        }
        kept.push_back(std::move(instruction));
    }
    return kept;
}

}  // namespace

ObjectCode::ObjectCode(const CodeObject& object, std::string path)
    : target_(object.target),
      module_(std::make_shared<sym::ElfModule>(object.image, std::move(path))),
      kernels_(read_kernels(object).value_or(Kernels{}).all) {}

// The same bytes mean other operands in each size. A device function has that of its callers.
bool ObjectCode::is_wave64(LinkAddress function) const {
    if (kernels_.empty()) return false;
    const auto own = std::ranges::find(kernels_, std::optional(function), &Kernel::entry);
    return (own != kernels_.end() ? *own : kernels_.front()).needs.wavefront_size == 64U;
}

Result<std::vector<sym::ListingLine>> ObjectCode::list_function(LinkAddress address,
                                                                Disassembler& disassembler) const {
    const auto offset = module_->image()->file_offset_of(address);
    if (!offset) return fail("{} has no code at {:#x}", module_->path(), raw(address));
    const auto decode = [&](LinkAddress start,
                            Bytes code) -> Result<std::vector<sym::Instruction>> {
        auto instructions = TRY(disassembler.decode(is_wave64(start), start, code));
        if (target_.processor->is_gfx125()) name_high_vgprs(instructions);
        return with_zeros_folded(std::move(instructions), start, code);
    };
    return sym::list_function(*module_, *offset, decode);
}

}  // namespace numatop::gpu
