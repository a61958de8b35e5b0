#pragma once

#include "profile/snapshot/snapshot.h"
#include "ui/export/text_sink.h"
#include "ui/views/sums.h"

namespace numatop::ui {

// Lines of "comm;outermost;...;innermost COUNT" for flame graph tools, most samples first.
void write_folded(TextSink& out, const Snapshot& snapshot, Ranking samples);

}  // namespace numatop::ui
