#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ui/views/scene.h"

namespace numatop::ui {

// The parts of a Subject, as bits.
enum Part : uint16_t {
    kProcess = 1 << 0,
    kThread = 1 << 1,
    kRegion = 1 << 2,
    kFunction = 1 << 3,
    kChain = 1 << 4,
    kNode = 1 << 5,
    kCgroup = 1 << 6,
    kBacking = 1 << 7,
    kAgent = 1 << 8,
    kCodeObject = 1 << 9,
    kType = 1 << 10,
};

struct WindowKind {
    Window window;
    std::string_view name;  // for --view
    Table (*view)(const Scene&);
    unsigned needs = 0;    // parts without which there is nothing to show
    unsigned accepts = 0;  // parts that narrow it
};

std::span<const WindowKind> window_kinds();
const WindowKind& kind_of(Window window);
std::vector<std::string> window_names();
Window window_named(std::string_view name);  // one of window_names()

// Whether it is empty without disassembly or GPU code objects, which are read only when asked for.
bool shows_details(Window window);

// The window on those parts of the subject that it takes; nothing if one that it needs is missing.
std::optional<Place> place_for(Window window, Subject subject);

// What this window can show of the snapshot, ranked: a scene for each process, node or agent, or
// for each of a process's 20 highest-ranked regions, functions or chains.
std::vector<Scene> scenes_of(const Snapshot& snapshot, Window window,
                             std::optional<Ranking> ranking);

Table make_table(Window window, Scene scene);

// Empty, and saying why, where the snapshot does not hold the subject.
Table make_table(const Snapshot& snapshot, const Place& place);

}  // namespace numatop::ui
