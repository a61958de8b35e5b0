#pragma once

#include "profile/snapshot/machine.h"
#include "ui/export/json_writer.h"

namespace numatop::ui {

constexpr int kJsonVersion = 1;

// The fields "version", "nodes", "gpus" and "devices", and the machine's settings,
// for an object that the caller has opened. `report` and `info` share them.
void write_machine_fields(JsonWriter& json, const Machine& machine);

}  // namespace numatop::ui
