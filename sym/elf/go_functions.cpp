#include "sym/elf/go_functions.h"

namespace numatop::sym {
namespace {

constexpr uint32_t kGo118Magic = 0xfffffff0, kGo120Magic = 0xfffffff1;
constexpr uint64_t kMaxGoItemBytes = 64 << 10;  // a name, or one function's stack sizes

// The rows are sorted, and one more than the count says where the last function ends.
struct GoRow {
    uint32_t start, details;
};

struct GoDetails {
    uint32_t start, name, argument_bytes, defer_return, stack_sizes;
};

}  // namespace

GoFunctions::GoFunctions(const ElfImage::Ptr& image) {
    const Section* section = image->section(".gopclntab");
    if (!section) section = image->section(".data.rel.ro.gopclntab");
    if (!section) return;
    table_ = {image, section->offset, section->size};
    ByteCursor in(table_.at(0, 72));
    const auto word = [&] {
        return image->is_64_bit() ? in.read<uint64_t>() : in.read<uint32_t>();
    };
    const auto magic = in.read<uint32_t>();
    in.skip(2);
    instruction_size_ = in.read<uint8_t>();
    in.skip(1);  // the size of a word
    const uint64_t count = word();
    word();  // the number of source files
    text_ = LinkAddress{word()};
    names_ = word();
    word();  // units
    word();  // source files
    programs_ = word();
    functions_ = word();
    // Where the start of the code is left to a relocation, any name would be a guess.
    const Segment* code = image->segment_at(text_);
    if (in.ok() && (magic == kGo118Magic || magic == kGo120Magic) && count <= kMaxSymbols &&
        raw(text_) != 0 && code && (code->flags & PF_X) != 0) {
        count_ = count;
    }
}

std::optional<GoFunctions::Function> GoFunctions::function_at(LinkAddress address) {
    const auto row = [&](uint64_t index) {
        return ByteCursor(table_.at(functions_ + index * sizeof(GoRow), sizeof(GoRow)))
            .read<GoRow>();
    };
    if (count_ == 0) return std::nullopt;
    uint64_t low = 0;
    for (uint64_t high = count_; high - low > 1;) {
        const uint64_t middle = (low + high) / 2;
        (text_ + row(middle).start <= address ? low : high) = middle;
    }
    const GoRow found = row(low);
    const Range<LinkAddress> range{text_ + found.start, text_ + row(low + 1).start};
    ByteCursor in(table_.at(functions_ + found.details, sizeof(GoDetails)));
    const auto details = in.read<GoDetails>();
    if (!in.ok() || details.start != found.start || !range.contains(address)) return std::nullopt;
    return Function{range, details.name, details.stack_sizes};
}

std::optional<Symbol> GoFunctions::find(LinkAddress address) {
    const auto function = function_at(address);
    if (!function) return std::nullopt;
    const std::string_view name = string_at(table_.at(names_ + function->name, kMaxGoItemBytes), 0);
    if (name.empty()) return std::nullopt;
    return Symbol{std::string(name), function->range.start, function->range.size()};
}

// The sizes are pairs: a change in zigzag form, from -1, and the instructions that it lasts for.
bool GoFunctions::is_frameless_at(LinkAddress address) {
    const auto function = function_at(address);
    if (!function || function->stack_sizes == 0) return false;
    ByteCursor in(table_.at(programs_ + function->stack_sizes, kMaxGoItemBytes));
    uint64_t size = UINT64_MAX;
    for (LinkAddress end = function->range.start; end <= address;) {
        const uint64_t change = in.read_uleb128();
        if (change == 0) return false;
        size += change >> 1 ^ -(change & 1);
        end = end + in.read_uleb128() * instruction_size_;
    }
    return size == 0;
}

}  // namespace numatop::sym
