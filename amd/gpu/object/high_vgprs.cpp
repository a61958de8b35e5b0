// LLVM's C interface decodes each instruction alone, so the operands' roles are told from the text.
#include "amd/gpu/object/high_vgprs.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "common/base/text.h"

namespace numatop::gpu {
namespace {

// The operand of s_set_vgpr_msb has two bits for each of the first four, in this order.
enum class Role : uint8_t { source0, source1, source2, result, other };

// In the order in which the operands are printed.
std::vector<Role> roles_in(std::string_view text) {
    using enum Role;
    const std::string_view name = text.substr(0, text.find(' '));
    const auto has = [&](auto... parts) { return ((name.find(parts) != name.npos) || ...); };
    if (name.starts_with("v_")) {
        if (has("v_cmpx")) return {source0, source1};
        if (has("_co_", "v_div_scale")) return {result, other, source0, source1, source2};
        return {result, source0, source1, source2};
    }
    if (has("buffer_")) return {result, source0};

    const bool returns = text.find("_RETURN") != text.npos ||
                         has("load", "_rtn", "permute", "swizzle", "append", "consume");
    if (returns) return {result, source0, source1, source2};
    if (has("store_addtid")) return {source1};
    return {source0, source1, source2};
}

// `operand` may have modifiers on either side, as in -|v1| or v[2:3] offset:8.
std::string with_whole_number(std::string_view operand, uint32_t base) {
    size_t start = operand.find('v');
    if (base == 0 || start == operand.npos) return std::string(operand);
    const size_t end = std::min(operand.find_first_of(" |)", start), operand.size());
    const std::string_view name = operand.substr(start, end - start);
    const auto numbers = split(name, "v[:].lh");
    const auto number = [&](size_t index) { return parse_integer<uint32_t>(numbers[index]); };
    if (numbers.empty() || !number(0) || (start > 0 && absl::ascii_isalnum(operand[start - 1])))
        return std::string(operand);
    const std::string whole =
        numbers.size() > 1
            ? fmt::format("v[{}:{}]", base + *number(0), base + number(1).value_or(0))
            : fmt::format("v{}{}", base + *number(0), name.substr(1 + numbers[0].size()));
    return fmt::format("{} /*{}*/{}", operand.substr(0, end), whole, operand.substr(end));
}

std::string with_whole_numbers(std::string_view text, uint32_t high_bits) {
    // A dual instruction is two that follow the same rules.
    if (const size_t second = text.find(" :: "); second != text.npos) {
        return with_whole_numbers(text.substr(0, second), high_bits) +
               " :: " + with_whole_numbers(text.substr(second + 4), high_bits);
    }
    const size_t first_operand = std::min(text.find(' '), text.size());
    std::string named(text.substr(0, first_operand));
    std::string_view rest = text.substr(first_operand);
    for (const Role role : roles_in(text)) {
        const std::string_view operand = rest.substr(0, rest.find(',', 1));
        const uint32_t high = role == Role::other ? 0 : high_bits >> 2 * raw(role) & 3;
        named += with_whole_number(operand, high << 8);
        rest.remove_prefix(operand.size());
    }
    return named.append(rest);
}

}  // namespace

void name_high_vgprs(std::vector<sym::Instruction>& instructions) {
    uint32_t high_bits = 0;
    for (sym::Instruction& instruction : instructions) {
        const std::string_view text = instruction.text;
        const auto starts = [&](auto... names) { return (text.starts_with(names) || ...); };
        if (starts("s_set_vgpr_msb ")) {
            high_bits = parse_number(words_of(text).at(1)).value_or(0) & 0xff;
        } else if (starts("s_branch", "s_cbranch", "s_endpgm", "s_set_pc", "s_add_pc", ".")) {
            high_bits = 0;  // a compiler clears them before a jump, and data tells nothing
        } else if (high_bits != 0 && !starts("s_")) {
            instruction.text = with_whole_numbers(text, high_bits);
        }
    }
}

}  // namespace numatop::gpu
