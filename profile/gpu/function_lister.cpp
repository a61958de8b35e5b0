#include "profile/gpu/function_lister.h"

#include <algorithm>

namespace numatop::rocprof {

void FunctionLister::note(const Frame& frame, const SharedCode& code, LinkAddress function_start,
                          const Sampled& instruction) {
    SampledFunction& function =
        functions_.try_emplace(frame.function, SampledFunction{code, function_start}).first->second;
    function.instructions.try_emplace(frame.offset, instruction);
}

std::vector<sym::ListingLine> FunctionLister::sampled_lines(const SampledFunction& function) {
    using Kind = sym::ListingLine::Kind;
    constexpr uint8_t kShortestInstruction = 4;
    std::vector<sym::ListingLine> lines;
    std::string_view shown_source;
    for (const auto& [offset, sampled] : function.instructions) {
        if (!sampled.source.empty() && sampled.source != shown_source) {
            shown_source = sampled.source;
            lines.push_back({Kind::source, offset, sampled.address, 0, sampled.source});
        }
        if (function.code) {
            lines.push_back(
                {Kind::instruction, offset, sampled.address, kShortestInstruction,
                 fmt::format("<+{}> {}", sampled.address - function.start, sampled.text)});
        } else {
            lines.push_back({.offset = offset, .text = sampled.text});
        }
    }
    return lines;
}

void FunctionLister::add_listing(Code& code, FunctionId function) const {
    const auto known = functions_.find(function);
    if (known == functions_.end() ||
        std::ranges::count(code.listings, function, &Listing::function) > 0)
        return;
    const SampledFunction& sampled = known->second;
    Result<std::vector<sym::ListingLine>> lines = fail("the file does not say where they lie");
    if (sampled.code) {
        lines = sampled.code->and_then([&](const gpu::ObjectCode& object) {
            gpu::Disassembler disassembler(object.target());
            return object.list_function(sampled.start, disassembler);
        });
    }
    if (lines) {
        code.listings.push_back({function, *std::move(lines)});
    } else {
        code.listings.push_back(
            {function, sampled_lines(sampled),
             fmt::format("Only the sampled instructions are shown: {}.", lines.error().message)});
    }
}

}  // namespace numatop::rocprof
