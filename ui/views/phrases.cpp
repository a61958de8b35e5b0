#include "ui/views/phrases.h"

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "common/base/time_text.h"
#include "profile/snapshot/losses.h"

namespace numatop::ui {
namespace {

std::string_view basis_phrase(Basis basis) {
    switch (basis) {
    case Basis::cpu_time: return "CPU time";
    case Basis::sampled_loads: return "sampled loads";
    case Basis::sampled_ops: return "sampled ops";
    case Basis::samples:
    case Basis::other: break;
    }
    return "samples";
}

bool is_pressing(const Notice& notice) {
    return notice.bears_on_figures() || notice.kind == NoticeKind::file_lacks_addresses ||
           notice.kind == NoticeKind::main_event;
}

// Why columns are empty or gone.
void add_missing_figures(const Snapshot& snapshot, std::vector<std::string>& caveats) {
    if (snapshot.measurement.source == Source::gpu) return;
    if (has_lost_many(snapshot.quality)) {
        caveats.push_back(fmt::format(
            "{} lost, so CPU time is not shown; shares still hold. A lower "
            "-F or --no-chains loses fewer.",
            snapshot.quality.lost == 1 ? "1 sample was"
                                       : fmt::format("{} samples were", snapshot.quality.lost)));
    }
    if (snapshot.has_remote()) return;
    caveats.emplace_back(snapshot.machine.topology.virtualized
                             ? "One visible node, so there is no remote share."
                             : "One node, so no memory is remote.");
}

}  // namespace

std::string counted(uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string_view function_text(std::string_view name, Parameters parameters) {
    return parameters == Parameters::shown ? name : without_parameters(name);
}

Tone tone_of(const Share& remote) {
    if (remote.error > 0.25) return Tone::faint;
    if (remote.value >= 0.5) return Tone::bad;
    return remote.value >= 0.2 ? Tone::warning : Tone::good;
}

uint64_t access_samples(const Snapshot& snapshot) {
    uint64_t samples = 0;
    for (const Process& process : snapshot.processes) samples += process.counts.samples;
    return samples;
}

Line sample_counts(const Snapshot& snapshot) {
    const uint64_t lost = snapshot.quality.lost;
    return Line(counted(access_samples(snapshot), "sample") + ", ")
        .add(fmt::format("{} lost", lost), lost > 0 ? Tone::bad : Tone::plain);
}

Line measurement_line(const Snapshot& snapshot) {
    const Measurement& measurement = snapshot.measurement;
    const Quality& quality = snapshot.quality;
    if (measurement.source == Source::none) return Line("not sampling", Tone::warning);
    Line line(name_of(measurement.source), Tone::strong);
    if (measurement.rate_hz) line.add(fmt::format(" {:.0f} Hz", *measurement.rate_hz));
    line.add(fmt::format(", by {}, ", basis_phrase(measurement.basis)))
        .add(sample_counts(snapshot));
    if (quality.throttled > 0) {
        line.add(", ").add(fmt::format("{} throttled", quality.throttled), Tone::warning);
    }
    if (const uint64_t stacks = quality.whole_stacks + quality.cut_stacks; stacks > 0) {
        line.add(fmt::format(", {}% whole stacks", 100 * quality.whole_stacks / stacks));
    }
    return line;
}

std::vector<std::string> caveats_of(const Snapshot& snapshot) {
    std::vector<std::string> caveats = texts_of(snapshot.measurement.notices);
    add_missing_figures(snapshot, caveats);
    if (snapshot.machine.topology.virtualized)
        caveats.emplace_back("These are a guest's nodes; a hypervisor hides the host's placement.");
    return caveats;
}

std::vector<std::string> pressing_caveats_of(const Snapshot& snapshot) {
    std::vector<std::string> caveats;
    for (const Notice& notice : snapshot.measurement.notices) {
        if (is_pressing(notice)) caveats.push_back(notice.text());
    }
    add_missing_figures(snapshot, caveats);
    return caveats;
}

bool is_out_of_reach(const Scene& scene, const Process& process) {
    constexpr double kSurelySampled = 20;  // timer ticks
    const Measurement& measurement = scene.measurement();
    return process.tallies.empty() && measurement.source == Source::timer &&
           process.cpu.total() * measurement.rate_hz.value_or(0) > kSurelySampled;
}

Line summary_of(const Scene& scene) {
    const Process& process = *scene.process;
    Line line(process.comm, Tone::strong);
    line.add(fmt::format(" ({})", pid_text(process)));
    if (process.exited) line.add(" exited", Tone::warning);
    if (process.sampled_agent) line.add(" on " + agent_name(*process.sampled_agent));
    if (scene.thread != nullptr) {
        line.add(" > ").add(scene.thread->comm, Tone::strong);
        line.add(fmt::format(" ({})", raw(scene.thread->tid)));
    }
    if (scene.region != nullptr) line.add(" > ").add(base_name(scene.region->name), Tone::strong);
    if (!scene.has_samples()) return line;
    if (is_out_of_reach(scene, process))
        return line.add(": it ran, but was not sampled", Tone::warning);
    const Counts counts = sum_tallies(process, scene.filter);
    line.add(": ");
    if (const auto share = scene.snapshot.remote_share(counts)) {
        line.add(fmt::format("{:.1f}% remote", 100 * share->value), tone_of(*share));
        line.add(fmt::format(" +-{:.1f}, ", 100 * share->error));
    }
    line.add(counted(counts.samples, "sample"));
    if (const auto coverage = counts.coverage(); coverage && scene.has_addresses()) {
        line.add(fmt::format(", {:.0f}% covered", 100 * *coverage));
    }
    return line;
}

std::string chain_text(const Code& code, StackId stack, Parameters parameters, size_t most_names) {
    std::vector<std::string_view> names;
    for (const Call& call : calls_of(code, stack))
        names.push_back(function_text(call.name, parameters));
    if (code[stack].end == StackEnd::cut) names.push_back(kCutMark);
    if (names.size() > most_names) {
        names.resize(most_names);
        names.emplace_back("...");
    }
    return fmt::format("{}", fmt::join(names, " < "));
}

std::vector<Line> chain_lines(const Code& code, StackId stack) {
    std::vector<Line> lines;
    for (const Call& call : calls_of(code, stack)) {
        const Function& function = code[code[call.frame].function];
        Line& line = lines.emplace_back(call.name, lines.empty() ? Tone::strong : Tone::plain);
        if (call.inlined) line.add(" (inlined)", Tone::faint);
        if (function.named) line.add("  ").add(base_name(code[function.module].path), Tone::label);
        line.add("  ").add(source_line(call.source), Tone::good);
    }
    if (code[stack].end == StackEnd::cut) lines.emplace_back(kCutMark, Tone::warning);
    return lines;
}

static std::string episodes_text(const Finding& finding) {
    constexpr size_t kListed = 3;
    std::vector<Period> longest = finding.episodes;
    std::ranges::stable_sort(longest, std::greater(), &Period::length);
    Time total{};
    for (const Period& episode : longest) total += episode.length();
    longest.resize(std::min(longest.size(), kListed));
    std::ranges::sort(longest, {}, &Period::start);
    std::vector<std::string> parts;
    parts.reserve(longest.size() + 1);
    for (const Period& episode : longest) parts.push_back(format_period(episode));
    if (finding.episodes.size() > kListed)
        parts.push_back(fmt::format("and {} more", finding.episodes.size() - kListed));
    return fmt::format("{} ({}{})", fmt::join(parts, ", "), format_duration(total),
                       finding.holds_on_average ? "" : "; not on average");
}

std::vector<Line> finding_lines(const Finding& finding) {
    std::vector<Line> lines{Line(finding.text, Tone::strong)};
    if (const std::string gain = gain_sentence(finding); !gain.empty()) lines.emplace_back(gain);
    if (!finding.advice.empty()) lines.push_back(Line("Try: ", Tone::label).add(finding.advice));
    if (!finding.command.empty()) {
        lines.push_back(Line("Run: ", Tone::label).add_command(finding.command, Tone::good));
    }
    if (finding.needs_restart) {
        lines.emplace_back("This needs a restart.", Tone::faint);
    } else if (!finding.command.empty()) {
        lines.emplace_back("The command needs no restart.", Tone::faint);
    }
    if (!finding.episodes.empty())
        lines.push_back(Line("When: ", Tone::label).add(episodes_text(finding)));
    for (const std::string& evidence : finding.evidence) lines.emplace_back("- " + evidence);
    return lines;
}

std::string agent_name(gpu::AgentId agent) {
    return fmt::format("gpu{}", raw(agent));
}

std::string agent_text(const gpu::Agent& agent) {
    std::string text = agent_name(agent.id);
    if (!agent.target.empty()) text += " " + agent.target;
    if (agent.compute_units) text += fmt::format(", {} CUs", *agent.compute_units);
    if (agent.suspended) text += ", suspended";
    if (agent.busy_share) text += fmt::format(", {:.0f}% busy", 100 * *agent.busy_share);
    if (agent.vram_bytes) {
        const auto used = agent.vram_used_bytes;
        text += fmt::format(", VRAM {}{}", used ? format_size(*used) + " of " : "",
                            format_size(*agent.vram_bytes));
    }
    return text;
}

}  // namespace numatop::ui
