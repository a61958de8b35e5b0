#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/function_name.h"

// What things are called in every kind of output.
namespace numatop::ui {

// Stands outermost in a chain whose true start was not reached.
constexpr std::string_view kCutMark = "[cut]";

using numatop::name_of;

// Nothing for empty text.
std::optional<std::string_view> known(std::string_view text);

// One function of a chain. A frame holds several where calls were inlined.
struct Call {
    FrameId frame{};
    std::string_view name;
    const sym::SourceFrame* source = nullptr;
    bool inlined = false;
};

// Innermost first.
void append_calls(const Code& code, FrameId frame, std::vector<Call>& calls);
std::vector<Call> calls_of(const Code& code, StackId stack);

// "file.c:12", or empty where unknown.
std::string source_line(const sym::SourceFrame* source);

}  // namespace numatop::ui
