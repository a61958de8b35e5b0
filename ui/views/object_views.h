#pragma once

#include "ui/views/columns.h"

namespace numatop::ui {

// The object or region that most of each row's samples lie in.
void add_top_data(Table& table, const Scene& scene, std::function<Tallies(size_t row)> tallies);

}  // namespace numatop::ui
