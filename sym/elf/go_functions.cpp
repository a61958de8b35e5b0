#include "sym/elf/go_functions.h"

#include "sym/elf/entries.h"

namespace numatop::sym {
namespace {

constexpr uint32_t kGo118Magic = 0xfffffff0, kGo120Magic = 0xfffffff1;
constexpr uint64_t kMaxGoItemBytes = 64 << 10;  // a name, or one function's stack sizes

constexpr uint64_t kMaxGoDataBytes = 64 << 20;

// The runtime's `moduledata` starts with the address of the table. These words of it bound the
// code.
constexpr size_t kGoLowestPcWord = 20, kGoHighestPcWord = 21;

struct GoDetails {
    uint32_t start, name, argument_bytes, defer_return, stack_sizes;
};

// As they are once the file is loaded at its link addresses.
std::vector<uint64_t> relocated_words(const ElfImage& image, const Section& section) {
    const size_t word_bytes = image.is_64_bit() ? 8 : 4;
    const Buffer bytes =
        image.read(section.offset, std::min(section.size, kMaxGoDataBytes)).value_or(Buffer{});
    ByteCursor in(bytes.bytes());
    std::vector<uint64_t> words(bytes.size() / word_bytes);
    for (uint64_t& word : words) word = word_bytes == 8 ? in.read<uint64_t>() : in.read<uint32_t>();
    const DynamicTags tags(image);
    const Buffer relocations =
        image.read(LinkAddress{tags[DT_RELA].value_or(0)}, tags[DT_RELASZ].value_or(0))
            .value_or(Buffer{});
    for_each_relocation(image, relocations.bytes(), SHT_RELA, [&](const Relocation& relocation) {
        const uint64_t index = (relocation.place - raw(section.address)) / word_bytes;
        if (index < words.size() && relocation.symbol == 0) words[index] = *relocation.addend;
    });
    return words;
}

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
    if (!in.ok() || (magic != kGo118Magic && magic != kGo120Magic) || count > kMaxSymbols) return;
    // From Go 1.26 on the header does not say, and before that a relocation may.
    if (raw(text_) == 0) text_ = find_text(*image, section->address, count);
    const Segment* code = image->segment_at(text_);
    if (raw(text_) != 0 && code && (code->flags & PF_X) != 0) count_ = count;
}

// The rows are sorted, and one more than the count says where the last function ends.
GoFunctions::Row GoFunctions::row(uint64_t index) {
    return ByteCursor(table_.at(functions_ + index * sizeof(Row), sizeof(Row))).read<Row>();
}

// With cgo, Go's code need not be the first in .text.
LinkAddress GoFunctions::find_text(const ElfImage& image, LinkAddress table, uint64_t count) {
    const Section* data = image.section(".go.module");
    if (!data) data = image.section(".noptrdata");
    if (!data) return {};
    const uint64_t first = row(0).start, end = row(count).start;
    const std::vector<uint64_t> words = relocated_words(image, *data);
    for (size_t at = 0; at + kGoHighestPcWord < words.size(); ++at) {
        const uint64_t lowest = words[at + kGoLowestPcWord];
        if (words[at] == raw(table) && words[at + kGoHighestPcWord] - lowest == end - first)
            return LinkAddress{lowest - first};
    }
    return {};
}

std::optional<GoFunctions::Function> GoFunctions::function_at(LinkAddress address) {
    if (count_ == 0) return std::nullopt;
    uint64_t low = 0;
    for (uint64_t high = count_; high - low > 1;) {
        const uint64_t middle = (low + high) / 2;
        (text_ + row(middle).start <= address ? low : high) = middle;
    }
    const Row found = row(low);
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
