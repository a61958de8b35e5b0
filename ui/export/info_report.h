#pragma once

#include "profile/snapshot/snapshot.h"
#include "profile/source/capabilities.h"
#include "ui/export/json_writer.h"

// What `numatop info` prints. Only the snapshot's machine is read.
namespace numatop::ui {

void write_info_text(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities);
void write_info_json(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities);

// "sources" and "notices", for an object that the caller has opened.
void write_capability_fields(JsonWriter& json, const Capabilities& capabilities);

}  // namespace numatop::ui
