#pragma once

#include <vector>

#include "ui/views/columns.h"

namespace numatop::ui {

// A node for each 64th of a region. Either is empty where nothing was seen.
struct Strips {
    Line pages_on, used_from;
};
Strips strips_of(const os::Topology& topology, const Region& region);

// "heap, 1G at 7F0001000000, policy default"
std::string region_facts(const Region& region);

// The chains that placed its pages above those that now pay for them. `tallies` are the region's.
std::vector<Line> region_chains(const Scene& scene, const Region& region, const Tallies& tallies);

// All of the above, for the part of their data that these samples use.
std::vector<Line> footprint_story(const Scene& scene, const Tallies& tallies);

// All of the above, for a region or an object.
std::vector<Line> region_story(const Scene& scene, const Region& region, const Tallies& tallies);

}  // namespace numatop::ui
