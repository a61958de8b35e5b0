#pragma once

#include <optional>

#include "sym/elf/image_range.h"
#include "sym/location.h"

namespace numatop::sym {

// The table of functions that Go's runtime keeps for its tracebacks, which stripping leaves in
// place. Empty for any other file, and for Go before 1.18.
class GoFunctions {
public:
    explicit GoFunctions(const ElfImage::Ptr& image);

    std::optional<Symbol> find(LinkAddress address);

    // Whether the function has put nothing on the stack at this instruction.
    bool is_frameless_at(LinkAddress address);

    size_t memory_bytes() const { return table_.memory_bytes(); }

private:
    struct Function {
        Range<LinkAddress> range;
        uint32_t name, stack_sizes;  // from `names_`, and from `programs_`
    };

    struct Row {
        uint32_t start, details;  // from `text_`, and from `functions_`
    };

    Row row(uint64_t index);
    LinkAddress find_text(const ElfImage& image, LinkAddress table, uint64_t count);
    std::optional<Function> function_at(LinkAddress address);

    ImageRange table_;
    LinkAddress text_{};
    uint64_t count_ = 0, names_ = 0, programs_ = 0, functions_ = 0;
    uint8_t instruction_size_ = 1;
};

}  // namespace numatop::sym
