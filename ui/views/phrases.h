#pragma once

#include <string>
#include <vector>

#include "profile/findings/findings.h"
#include "ui/views/names.h"
#include "ui/views/scene.h"
#include "ui/views/table.h"

// Lines of prose that several views, the screen's head and the text report have in common.
namespace numatop::ui {

// "1 sample", "2 samples"
std::string counted(uint64_t count, std::string_view noun);

std::string_view function_text(std::string_view name, Parameters parameters);

// Faint where the error leaves little to say.
Tone tone_of(const Share& remote);

// "812 samples, 0 lost"
Line sample_counts(const Snapshot& snapshot);

// "timer 1000 Hz, by CPU time, 812 samples, 0 lost, 99% whole stacks"
Line measurement_line(const Snapshot& snapshot);

// What the figures cannot tell on this machine, and why.
std::vector<std::string> caveats_of(const Snapshot& snapshot);
// Those of them that the reader can act on, or needs to read the figures. The status window has
// all.
std::vector<std::string> pressing_caveats_of(const Snapshot& snapshot);

// It ran for long enough to be sampled and was not, as with another user's process.
bool is_out_of_reach(const Scene& scene, const Process& process);

// "redis (812) > [heap]: 71.2% remote +-2.0, 812 samples, 93% covered"
Line summary_of(const Scene& scene);

// "chase < worker < main", innermost first.
std::string chain_text(const Code& code, StackId stack, Parameters parameters,
                       size_t most_names = SIZE_MAX);

// One line for each function, with its module and source line.
std::vector<Line> chain_lines(const Code& code, StackId stack);

std::vector<Line> finding_lines(const Finding& finding);

// "gpu2"
std::string agent_name(gpu::AgentId agent);
// "gpu2 gfx90a, 104 CUs, 37% busy, VRAM 12G of 64G"
std::string agent_text(const gpu::Agent& agent);

// What the rows add up to. Quality::samples also has page faults and counters.
uint64_t access_samples(const Snapshot& snapshot);

}  // namespace numatop::ui
