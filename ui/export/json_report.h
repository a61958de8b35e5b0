#pragma once

#include "profile/snapshot/snapshot.h"
#include "ui/export/text_sink.h"

namespace numatop::ui {

// Each process lists its `most_chains` highest-ranked chains; every other list is whole.
void write_json_report(TextSink& out, const Snapshot& snapshot, size_t most_chains);

}  // namespace numatop::ui
