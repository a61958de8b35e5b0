#include "ui/curses/meters.h"

#include <array>

#include "common/base/text.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

struct Meter {
    std::string_view label;
    std::optional<double> share;
    std::string text = "-", short_text = "-";
    Tone tone = Tone::good;
};

struct NodeMeters {
    NodeId id;
    std::array<Meter, 3> meters;
};

Meter percent_meter(std::string_view label, double share, Tone tone) {
    return {label, share, fmt::format("{:.1f}%", 100 * share), fmt::format("{:.0f}%", 100 * share),
            tone};
}

Meter cpu_meter(const Snapshot& snapshot, const os::Node& node) {
    const std::optional<double> busy = state_of(snapshot.machine, node.id).busy_seconds;
    const double capacity = seconds(snapshot.duration) * static_cast<double>(node.cpus.size());
    if (node.cpus.empty()) return {"CPU", {}, "none"};
    return busy && capacity > 0 ? percent_meter("CPU", std::min(*busy / capacity, 1.0), Tone::good)
                                : Meter{"CPU"};
}

Meter memory_meter(const Snapshot& snapshot, const os::Node& node) {
    const os::NodeMemory& memory = state_of(snapshot.machine, node.id).memory;
    if (!node.has_memory()) return {"Mem", {}, "none"};
    if (!memory.total || !memory.free || *memory.total == 0) return {"Mem"};
    const uint64_t used = *memory.total - std::min(*memory.free, *memory.total);
    const double share = static_cast<double>(used) / static_cast<double>(*memory.total);
    Meter meter = percent_meter("Mem", share, share > 0.95 ? Tone::warning : Tone::label);
    meter.text = fmt::format("{}/{}", format_size(used), format_size(*memory.total));
    return meter;
}

// With one node, the wait takes its place, or else the share of samples that went to memory.
Meter remote_meter(const Snapshot& snapshot, const Counts& counts) {
    if (!snapshot.has_remote()) {
        if (snapshot.measurement.has_wait) {
            const std::optional<Estimate> wait = counts.wait_share();
            return wait ? percent_meter("Wait", wait->value, Tone::warning) : Meter{"Wait"};
        }
        if (counts.local + counts.cached == 0) return {"Uncached"};
        return percent_meter(
            "Uncached", static_cast<double>(counts.local) / static_cast<double>(counts.samples),
            Tone::warning);
    }
    const std::optional<Share> share = counts.remote_share();
    if (!share) return {"Remote"};
    Meter meter = percent_meter("Remote", share->value, tone_of(*share));
    meter.text = fmt::format("{:.0f}% +-{:.0f}", 100 * share->value, 100 * share->error);
    return meter;
}

// As in htop, the figure is written over the bar's right end.
Line draw_meter(const Meter& meter, size_t width) {
    constexpr size_t kRoomy = 20;
    Line line(width >= kRoomy ? meter.label : meter.label.substr(0, 1), Tone::label);
    const size_t inner = width - std::min(width, line.width() + 2);
    const std::string& text =
        meter.text.size() <= inner && width >= kRoomy ? meter.text : meter.short_text;
    const std::string strokes = bar_of(meter.share.value_or(0), inner);
    const size_t filled = std::min(strokes.find(' '), inner);
    const std::string bar =
        text.size() > inner ? strokes : strokes.substr(0, inner - text.size()).append(text);
    return line.add("[", Tone::strong)
        .add(bar.substr(0, filled), meter.tone)
        .add(bar.substr(filled), meter.share ? Tone::plain : Tone::faint)
        .add("]", Tone::strong);
}

Line draw_node(std::string_view prefix, const std::vector<NodeMeters>& nodes, size_t index,
               size_t width) {
    const size_t digits = fmt::to_string(raw(nodes.back().id)).size();
    Line line(fmt::format("{}{:>{}}", prefix, raw(nodes[index].id), digits), Tone::strong);
    size_t left = nodes[index].meters.size();
    for (const Meter& meter : nodes[index].meters) {
        const size_t room = (width - std::min(width, line.width())) / left--;
        line.add(" ").add(draw_meter(meter, room - std::min<size_t>(room, 1)));
    }
    return line;
}

// One line for each GPU or, if `is_brief`, one for all on the node.
void add_gpu_lines(const Machine& machine, NodeId node, bool is_brief, std::vector<Line>& lines) {
    const size_t before = lines.size();
    for (const gpu::Agent& agent : machine.gpus) {
        if (agent.numa_node != node) continue;
        if (!is_brief || lines.size() == before)
            lines.emplace_back(node == kNoNode ? "node ?" : "      ", Tone::strong);
        lines.back().add(" ").add(is_brief ? agent_name(agent.id) : agent_text(agent), Tone::label);
        if (is_brief && agent.busy_share)
            lines.back().add(fmt::format(" {:.0f}% ", 100 * *agent.busy_share));
    }
}

std::vector<Line> draw_list(const Machine& machine, const std::vector<NodeMeters>& nodes,
                            size_t width, bool is_brief) {
    std::vector<Line> lines;
    for (size_t index = 0; index < nodes.size(); ++index) {
        lines.push_back(draw_node("node ", nodes, index, width));
        add_gpu_lines(machine, nodes[index].id, is_brief, lines);
    }
    add_gpu_lines(machine, kNoNode, is_brief, lines);
    return lines;
}

std::vector<Line> draw_columns(const std::vector<NodeMeters>& nodes, size_t width, size_t columns) {
    std::vector<Line> lines((nodes.size() + columns - 1) / columns);
    const size_t pitch = (width + 2) / columns;
    for (size_t index = 0; index < nodes.size(); ++index) {
        lines[index % lines.size()]
            .pad_to(index / lines.size() * pitch)
            .add(draw_node("", nodes, index, pitch - 2));
    }
    return lines;
}

// Tenths as digits, under a ruler of node ids. Bands that do not fit are left out.
std::vector<Line> draw_digits(const std::vector<NodeMeters>& nodes, size_t width,
                              size_t most_lines) {
    constexpr size_t kLabelWidth = 9, kGroup = 8, kBandLines = 4;
    const size_t per_band = std::max<size_t>((width + 1 - kLabelWidth) / (kGroup + 1), 1) * kGroup;
    std::vector<Line> lines;
    for (size_t first = 0; first < nodes.size() && lines.size() + kBandLines <= most_lines;
         first += per_band) {
        std::array<Line, kBandLines> band{Line("tenths", Tone::faint)};
        for (size_t row = 1; row < kBandLines; ++row)
            band[row].add(nodes[0].meters[row - 1].label, Tone::label);
        for (size_t index = first; index < std::min(nodes.size(), first + per_band); ++index) {
            const size_t column = kLabelWidth + (index - first) + (index - first) / kGroup;
            if (index % kGroup == 0)
                band[0].pad_to(column).add(fmt::to_string(raw(nodes[index].id)), Tone::strong);
            for (size_t row = 1; row < kBandLines; ++row) {
                const Meter& meter = nodes[index].meters[row - 1];
                const int tenths = std::clamp(static_cast<int>(meter.share.value_or(0) * 10), 0, 9);
                band[row].pad_to(column).add(meter.share ? fmt::to_string(tenths) : "-",
                                             tenths > 0 ? meter.tone : Tone::faint);
            }
        }
        lines.insert(lines.end(), band.begin(), band.end());
    }
    return lines;
}

Line gpu_counts(const Machine& machine) {
    Line line;
    for (const os::Node& node : machine.topology.nodes) {
        const auto count = std::ranges::count(machine.gpus, node.id, &gpu::Agent::numa_node);
        if (count == 0) continue;
        line.add(line.width() == 0 ? "GPUs " : ", ", Tone::label)
            .add(fmt::format("{} on node {}", count, raw(node.id)));
    }
    return line;
}

}  // namespace

std::vector<Line> node_meters(const Snapshot& snapshot, std::span<const Counts> counts,
                              size_t width, size_t most_lines) {
    constexpr size_t kNarrowestNode = 30;
    // A file of GPU samples knows nothing of the nodes' load.
    if (snapshot.measurement.source == Source::gpu) {
        std::vector<Line> lines;
        for (const gpu::Agent& agent : snapshot.machine.gpus) {
            if (lines.size() < most_lines) lines.emplace_back(agent_text(agent), Tone::label);
        }
        return lines;
    }
    std::vector<NodeMeters> nodes;
    nodes.reserve(counts.size());
    for (const os::Node& node : snapshot.machine.topology.nodes) {
        nodes.push_back({node.id,
                         {cpu_meter(snapshot, node), memory_meter(snapshot, node),
                          remote_meter(snapshot, counts[nodes.size()])}});
    }
    if (nodes.empty() || most_lines == 0 || width < kNarrowestNode) return {};
    for (const bool is_brief : {false, true}) {
        if (nodes.size() > most_lines) break;
        std::vector<Line> lines = draw_list(snapshot.machine, nodes, width, is_brief);
        if (lines.size() <= most_lines) return lines;
    }
    const Line gpus = gpu_counts(snapshot.machine);
    const size_t room = most_lines - (gpus.width() > 0 && most_lines > 1 ? 1 : 0);
    const size_t columns = (nodes.size() + room - 1) / room;
    std::vector<Line> lines = width / columns >= kNarrowestNode
                                  ? draw_columns(nodes, width, columns)
                                  : draw_digits(nodes, width, room);
    if (room < most_lines) lines.push_back(gpus);
    return lines;
}

}  // namespace numatop::ui
