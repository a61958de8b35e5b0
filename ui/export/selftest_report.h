#pragma once

#include "profile/selftest/selftest.h"
#include "ui/export/text_sink.h"

namespace numatop::ui {

void write_selftest_json(TextSink& out, const SelftestReport& report);

}  // namespace numatop::ui
