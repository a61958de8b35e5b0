#pragma once

#include "profile/snapshot/snapshot.h"
#include "ui/export/text_sink.h"

namespace numatop::ui {

// A gzipped profile.proto, already symbolized, with a sample for each tally.
void write_pprof(TextSink& out, const Snapshot& snapshot);

}  // namespace numatop::ui
