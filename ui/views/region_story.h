#pragma once

#include <vector>

#include "ui/views/columns.h"

namespace numatop::ui {

// What there is to say of one region: its kind, policy and page size; its strip; and the chains
// that placed its pages above those that now pay for them. `tallies` are the region's.
std::vector<Line> region_story(const Scene& scene, const Region& region, const Tallies& tallies);

}  // namespace numatop::ui
