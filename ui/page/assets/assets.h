#pragma once

#include <string_view>

// The page's own files, which the assembler copies into the program.
namespace numatop::ui {

// It has @STYLE@, @DATA@ and @SCRIPT@, in this order.
std::string_view page_template();
std::string_view page_style();
std::string_view page_script();

}  // namespace numatop::ui
