#pragma once

#include "ui/views/columns.h"

namespace numatop::ui {

// The field with most weight by the scene's ranking, among a row's samples.
void add_top_field(Table& table, const Scene& scene, std::function<Tallies(size_t row)> tallies);

// The types that a process accessed, as subjects of the layout view. Ranked.
std::vector<TypeName> sampled_types(const Code& code, const Process& process);

}  // namespace numatop::ui
