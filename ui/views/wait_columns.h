#pragma once

#include "ui/views/columns.h"

// The columns that tell waiting for memory from computing.
namespace numatop::ui {

// WAIT% and its error. `need` is that of the share itself.
void add_wait_share(Table& table, const Scene& scene, const RowSamples& samples, Need need);

// The seconds of wait and of remote wait. `need` is that of the one which ranks the rows.
void add_wait_times(Table& table, const Scene& scene, const RowSamples& samples, Need need);

// The heading of the column that a list in the order of rank_of() is sorted by. Empty where neither
// wait nor remote weight is measured.
std::string rank_heading(const Scene& scene);

}  // namespace numatop::ui
