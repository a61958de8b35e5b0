#include "ui/views/names.h"

#include <fmt/format.h>

namespace numatop::ui {

std::optional<std::string_view> known(std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

void append_calls(const Code& code, FrameId frame, std::vector<Call>& calls) {
    const std::vector<sym::SourceFrame>& source = code[frame].source;
    for (size_t level = 0; level + 1 < source.size(); ++level) {
        const std::string_view name = known(source[level].function).value_or("[inlined]");
        calls.push_back({frame, name, &source[level], true});
    }
    calls.push_back(
        {frame, code[code[frame].function].name, source.empty() ? nullptr : &source.back()});
}

std::vector<Call> calls_of(const Code& code, StackId stack) {
    std::vector<Call> calls;
    for (const FrameId frame : code.frames_of(stack)) append_calls(code, frame, calls);
    return calls;
}

std::string source_line(const sym::SourceFrame* source) {
    if (source == nullptr || source->file.empty()) return {};
    if (source->line == 0) return source->file;
    return fmt::format("{}:{}", source->file, source->line);
}

}  // namespace numatop::ui
