#include "amd/gpu/object/object_code.h"

#include <algorithm>

namespace numatop::gpu {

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
    return sym::list_function(*module_, *offset, [&](LinkAddress start, Bytes code) {
        return disassembler.decode(is_wave64(start), start, code);
    });
}

}  // namespace numatop::gpu
