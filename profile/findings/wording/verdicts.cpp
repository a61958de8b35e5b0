// The sentences that stand beside the findings, or in their place.
#include "profile/findings/diagnose/diagnose.h"
#include "profile/findings/findings.h"
#include "profile/findings/wording/phrases.h"

namespace numatop {
namespace {

// A program with this share of its samples unjudged is not called healthy.
constexpr double kMostUnjudged = 1.0 / 3;
// Fewer samples could hide a problem that would be raised.
constexpr uint64_t kFewestJudgedSamples = 4 * findings::kFewestSamples;

std::string_view reason_for(const TallyKey& key) {
    if (key.is_unplaced_kernel()) return "they fell in the kernel, outside its copies";
    switch (key.doubt) {
    case Doubt::no_address: return "their data address could not be found";
    case Doubt::no_page: return "their page was not mapped when it was looked up";
    case Doubt::page_gone:
    case Doubt::address_reused: return "their memory was freed before it could be looked up";
    case Doubt::process_gone: return "the process ended before its pages could be looked up";
    case Doubt::records_lost: return "records of its mappings were lost";
    case Doubt::no_node: return "the input does not tell their nodes";
    case Doubt::no_level: return "the hardware did not say where their data came from";
    case Doubt::none:
    case Doubt::other: break;
    }
    return "the node of their data is unknown";
}

// Of all the processes of one program.
struct Coverage {
    uint64_t samples = 0, unjudged = 0;
    std::map<std::string_view, uint64_t> reasons;

    void add(const Process& process) {
        for (const auto& [key, sums] : process.tallies) {
            if (key.event != Event::access) continue;
            samples += sums.samples;
            // Time spent computing would be no shorter wherever its data lay.
            if (key.outcome != Outcome::unknown ||
                (key.wait == Wait::computing && key.mode == Mode::user))
                continue;
            unjudged += sums.samples;
            reasons[reason_for(key)] += sums.samples;
        }
    }
};

// Empty where enough was judged.
std::string what_was_not_judged(const Snapshot& snapshot) {
    constexpr double kLeastShareOfRun = 0.05;
    std::map<std::string_view, Coverage> programs;
    for (const Process& process : snapshot.processes) {
        if (process.comm != "numatop") programs[process.comm].add(process);
    }
    uint64_t samples = 0, unjudged = 0;
    for (const auto& [name, program] : programs) {
        samples += program.samples;
        unjudged += program.unjudged;
    }
    const Quality& quality = snapshot.quality;
    if (quality.lost > kMostUnjudged * (quality.lost + quality.samples)) {
        return findings::percent(1.0 * quality.lost / (quality.lost + quality.samples)) +
               " of the samples were lost";
    }
    const std::pair<const std::string_view, Coverage>* worst = nullptr;
    for (const auto& entry : programs) {
        const Coverage& program = entry.second;
        const bool matters =
            unjudged > kMostUnjudged * samples || program.samples >= kLeastShareOfRun * samples;
        if (!matters || program.unjudged < findings::kFewestSamples ||
            program.unjudged <= kMostUnjudged * program.samples)
            continue;
        if (!worst || program.unjudged > worst->second.unjudged) worst = &entry;
    }
    if (worst) {
        const auto& [name, program] = *worst;
        return fmt::format("{} of the samples of {} could not be judged: {}",
                           findings::percent(1.0 * program.unjudged / program.samples), name,
                           std::ranges::max_element(program.reasons, {}, [](auto& reason) {
                               return reason.second;
                           })->first);
    }
    if (samples == unjudged) return "no memory access was measured";
    if (samples - unjudged < kFewestJudgedSamples || unjudged > kMostUnjudged * samples) {
        return fmt::format(
            "only {} of {} samples could be judged, which is too few; watch for longer, while the "
            "work runs",
            samples - unjudged, samples);
    }
    return {};
}

}  // namespace

std::string gain_phrase(const Gain& gain) {
    return fmt::format("about {} ({:.0f} to {:.0f}) less CPU time", findings::percent(gain.value),
                       100 * gain.low, 100 * gain.high);
}

std::string gain_sentence(const Finding& finding) {
    if (!finding.gain) return finding.why_no_gain;
    return fmt::format("Mended, {} would need {}: {:.2f} s in this run.",
                       finding.process ? "it" : "the programs that it affects",
                       gain_phrase(*finding.gain), finding.cost);
}

std::string why_no_findings(const Snapshot& snapshot) {
    if (snapshot.measurement.source == Source::gpu) return "GPU samples are not judged.";
    if (snapshot.machine.topology.nodes.size() == 1)
        return "None: with one node, nothing is remote.";
    if (snapshot.machine.topology.nodes.empty())
        return "None, but the input does not tell the machine's nodes.";
    if (const std::string gap = what_was_not_judged(snapshot); !gap.empty())
        return fmt::format("None, but {}.", gap);
    if (snapshot.measurement.has_wait && nodes_equally_fast(snapshot.machine)) {
        return "Nothing to mend was found: this machine's nodes are equally fast.";
    }
    Counts all;
    for (const Process& process : snapshot.processes) all += process.counts;
    if (const auto wait = all.remote_wait_share();
        wait && wait->low >= findings::kLeastShareOfCpuTime) {
        return fmt::format(
            "Nothing to mend was found: {} of the CPU time waits for remote memory, but no move "
            "would save a program {}.",
            findings::percent(wait->value), findings::percent(findings::kLeastShareOfCpuTime));
    }
    return "Nothing to mend was found.";
}

}  // namespace numatop
