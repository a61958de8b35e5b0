#include "ui/page/assets/assets.h"

// The scripts become one, in which main.js runs last. mk/page.mk rebuilds this when any changes.
asm(R"(
    .pushsection .rodata
numatop_page_template:
    .incbin "ui/page/assets/page.html"
    .byte 0
numatop_page_style:
    .incbin "ui/page/assets/page.css"
    .byte 0
numatop_page_script:
    .irp name, base, run, tables, timeline, findings, diagram, flame, objects, main
    .incbin "ui/page/assets/\name\().js"
    .endr
    .byte 0
    .popsection
)");

#pragma GCC visibility push(hidden)
extern "C" const char numatop_page_template[], numatop_page_style[], numatop_page_script[];
#pragma GCC visibility pop

namespace numatop::ui {

std::string_view page_template() {
    return numatop_page_template;
}

std::string_view page_style() {
    return numatop_page_style;
}

std::string_view page_script() {
    return numatop_page_script;
}

}  // namespace numatop::ui
