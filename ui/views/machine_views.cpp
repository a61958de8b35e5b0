#include <set>

#include "common/base/text.h"
#include "ui/views/columns.h"
#include "ui/views/origin.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

// Up to this many nodes, the matrix has all that have memory, and the machine's has all that have
// CPUs. Otherwise it has those with samples.
constexpr size_t kWholeMatrixNodes = 8;

Cell node_cpu_cell(const Scene& scene, const os::Node& node) {
    const std::optional<double> busy = state_of(scene.snapshot.machine, node.id).busy_seconds;
    return busy ? cpu_cell(scene, *busy, node.cpus.size()) : Cell();
}

std::optional<uint64_t> total_memory(const Machine& machine, const os::Node& node) {
    const std::optional<uint64_t> total = state_of(machine, node.id).memory.total;
    return total ? total : node.memory_bytes;
}

// Label and text of each GPU, network card and drive on a node.
std::vector<std::pair<std::string, std::string>> attached_to(const Machine& machine, NodeId node) {
    std::vector<std::pair<std::string, std::string>> attached;
    for (const gpu::Agent& agent : machine.gpus) {
        if (agent.numa_node == node) attached.emplace_back("AMD GPU", agent_text(agent));
    }
    for (const os::PciDevice& device : machine.devices) {
        if (device.node != node) continue;
        attached.emplace_back(name_of(device.kind),
                              fmt::format("{} at {}", device.name, device.address));
    }
    return attached;
}

void add_field(Table& table, Column column, Cell value) {
    column.measured = value.number || !value.text.empty();
    table.add(std::move(column), [value = std::move(value)](size_t) { return value; });
}

Table fields_table(std::string title) {
    Table table;
    table.title = std::move(title);
    table.layout = Table::Layout::fields;
    table.row_count = 1;
    return table;
}

Column intel_field(std::string label, Format format, std::string_view unit = "") {
    return {std::move(label), format, Need::always, true, 15, 0, unit};
}

// The hardware counts by socket, so a figure that covers several nodes says which.
void add_traffic(Table& table, const Machine& machine, NodeId node) {
    constexpr std::string_view kController = "Memory controller bandwidth";
    bool has_controller = false;
    for (const Traffic::Kind kind : {Traffic::Kind::link, Traffic::Kind::memory}) {
        for (const Traffic& traffic : machine.traffic) {
            if (traffic.kind != kind || std::ranges::count(traffic.nodes, node) == 0) continue;
            has_controller |= kind == Traffic::Kind::memory;
            std::string label = kind == Traffic::Kind::link
                                    ? fmt::format("QPI/UPI {} bandwidth", traffic.link)
                                    : std::string(kController);
            if (traffic.nodes.size() > 1)
                label += fmt::format(" (nodes {})", format_id_list(traffic.nodes));
            add_field(table, intel_field(label, Format::tenths, "MB"),
                      static_cast<double>(traffic.bytes) / (1 << 20));
        }
    }
    if (!has_controller)
        add_field(table, intel_field(std::string(kController), Format::tenths), {});
}

}  // namespace

Table nodes_view(const Scene& scene) {
    const Machine& machine = scene.snapshot.machine;
    const std::vector<os::Node>& nodes = machine.topology.nodes;
    Table table;
    table.title = scene.titled("Nodes");
    table.intel_title = fmt::format("Node Overview ({})", scene.interval());
    const auto& counts = table.set_rows(counts_by_cpu_node(scene.snapshot));
    const RowSamples samples{[&counts](size_t row) -> const Counts& { return counts[row]; }};
    table.add({"NODE", Format::id, Need::always, true, 5},
              [&nodes](size_t row) { return raw(nodes[row].id); });
    table.add({"MEM.ALL", Format::gibibytes, Need::always, true, 12},
              [&machine, &nodes](size_t row) { return total_memory(machine, nodes[row]); });
    table.add(
        {"MEM.FREE", Format::gibibytes, Need::always, !machine.nodes.empty(), 12},
        [&machine, &nodes](size_t row) { return state_of(machine, nodes[row].id).memory.free; });
    add_counters(table, scene, samples,
                 {{Figure::rma, 11}, {Figure::lma, 11}, {Figure::ratio, 11}});
    table.add({"CPU%", Format::tenths, Need::always, !machine.nodes.empty(), 12},
              [&scene, &nodes](size_t row) { return node_cpu_cell(scene, nodes[row]); });
    add_outcomes(table, scene, samples);
    table.add({"CPUS", Format::text, Need::high}, [&nodes](size_t row) {
        return nodes[row].cpus.empty() ? Cell("none", Tone::faint)
                                       : Cell(format_id_list(nodes[row].cpus));
    });
    table.add({"SOCKET", Format::id, Need::medium},
              [&nodes](size_t row) { return nodes[row].socket; });
    if (!machine.gpus.empty()) {
        table.add({"GPUS", Format::name, Need::high}, [&machine, &nodes](size_t row) {
            std::vector<std::string> names;
            for (const gpu::Agent& agent : machine.gpus) {
                if (agent.numa_node == nodes[row].id) names.push_back(agent_name(agent.id));
            }
            return fmt::format("{}", fmt::join(names, ","));
        });
    }
    table.opens = Window::node;
    table.subject_of = [&nodes](size_t row) { return Subject{.node = nodes[row].id}; };
    if (machine.gpus.empty() && machine.devices.empty()) return table;
    table.details = [&machine, &nodes](size_t row) {
        std::vector<Line> lines;
        for (const auto& [label, text] : attached_to(machine, nodes[row].id)) {
            lines.push_back(Line(label, Tone::label).pad_to(9).add(text));
        }
        return lines;
    };
    return table;
}

Table node_view(const Scene& scene) {
    const Machine& machine = scene.snapshot.machine;
    const os::Node& node = *machine.topology.find(*scene.subject.node);
    const NodeState& state = state_of(machine, node.id);
    const Counts counts = counts_by_cpu_node(scene.snapshot)[&node - machine.topology.nodes.data()];
    const auto thousands = [&](Event event, double count) {
        return scene.measurement().counts(event) ? Cell(count / 1000) : Cell();
    };
    Table table = fields_table(scene.titled(fmt::format("Node {}", raw(node.id))));
    table.intel_title = fmt::format("Node{} information ({})", raw(node.id), scene.interval());
    add_field(table, intel_field("CPU", Format::text),
              node.cpus.empty() ? "none" : format_id_list(node.cpus));
    add_field(table, intel_field("CPU%", Format::tenths, "%"), node_cpu_cell(scene, node));
    add_field(table, intel_field("RMA", Format::tenths, "K"),
              thousands(Event::remote_dram, counts.remote_dram));
    add_field(table, intel_field("LMA", Format::tenths, "K"),
              thousands(Event::local_dram, counts.local_dram));
    add_field(table, intel_field("MEM total", Format::gibibytes), total_memory(machine, node));
    add_field(table, intel_field("MEM free", Format::gibibytes), state.memory.free);
    for (const auto& [label, bytes] :
         {std::pair("MEM active", state.memory.active),
          std::pair("MEM inactive", state.memory.inactive), std::pair("Dirty", state.memory.dirty),
          std::pair("Writeback", state.memory.writeback),
          std::pair("Mapped", state.memory.mapped)}) {
        add_field(table, intel_field(label, Format::fine_gibibytes), bytes);
    }
    add_traffic(table, machine, node.id);
    add_field(table, {"Page cache", Format::fine_gibibytes}, state.memory.file_pages);
    if (const auto share = scene.snapshot.remote_share(counts)) {
        Cell cell(100 * share->value, tone_of(*share));
        cell.text = fmt::format("{:.1f}% +-{:.1f}", 100 * share->value, 100 * share->error);
        add_field(table, {"Remote share of its CPUs", Format::tenths}, cell);
    }
    add_field(table, {"Allocations placed as asked"}, state.counters.allocated_as_asked);
    add_field(table, {"Allocations meant for another node"}, state.counters.spilled_in);
    add_field(table, {"Allocations placed on another node"}, state.counters.spilled_out);
    add_field(table, {"Socket", Format::id}, node.socket);
    add_field(table, {"Distances", Format::text},
              fmt::format("{}", fmt::join(node.distances, " ")));
    for (const auto& [label, text] : attached_to(machine, node.id))
        add_field(table, {label, Format::text}, text);
    return table;
}

Table matrix_view(const Scene& scene) {
    absl::flat_hash_map<NodePair, Counts> sums;
    std::set<NodeId> cpu_nodes, memory_nodes;
    double total = 0;
    for (const Process& process : scene.process != nullptr ? std::span(scene.process, 1)
                                                           : std::span(scene.snapshot.processes)) {
        if (process.tallies.empty()) continue;
        for (const auto& [nodes, counts] : by_node_pair(process, scene.filter)) {
            if (counts.local + counts.remote == 0) continue;
            sums[nodes] += counts;
            cpu_nodes.insert(nodes.first);
            memory_nodes.insert(nodes.second);
            total += counts.local_weight + counts.remote_weight;
        }
    }
    for (const os::Node& node : scene.topology().nodes) {
        if (scene.topology().nodes.size() > kWholeMatrixNodes || total == 0) break;
        if (!node.cpus.empty() && scene.process == nullptr) cpu_nodes.insert(node.id);
        if (node.has_memory()) memory_nodes.insert(node.id);
    }
    Table table;
    table.title =
        scene.titled(scene.process != nullptr ? "CPU node by memory node"
                                              : "CPU node by memory node, of all processes");
    table.notes.emplace_back("Percent of all that went to memory; cached data is left out.",
                             Tone::faint);
    table.if_empty = "No sample went to memory in this interval.";
    const auto& rows = table.set_rows(std::vector(cpu_nodes.begin(), cpu_nodes.end()));
    const auto& cells = table.keep(std::move(sums));
    table.add({"CPU.NODE", Format::id}, [&rows](size_t row) { return node_cell(rows[row]); });
    for (const NodeId memory : memory_nodes) {
        table.add({memory == kNoNode ? "MEM?" : fmt::format("MEM{}", raw(memory)), Format::tenths,
                   Need::high},
                  [&rows, &cells, memory, total](size_t row) {
                      const auto it = cells.find({rows[row], memory});
                      if (it == cells.end()) return Cell(0);
                      const Counts& counts = it->second;
                      return Cell(100 * (counts.local_weight + counts.remote_weight) / total,
                                  counts.remote > 0 ? Tone::bad : Tone::good);
                  });
    }
    return table;
}

Table devices_view(const Scene& scene) {
    const std::vector<os::PciDevice>& rows = scene.snapshot.machine.devices;
    Table table;
    table.title = "PCI devices by node";
    table.if_empty = "No network card, NVMe drive or other vendor's GPU was found.";
    table.row_count = rows.size();
    table.add({"NODE", Format::id}, [&rows](size_t row) { return node_cell(rows[row].node); });
    table.add({"KIND", Format::name}, [&rows](size_t row) { return name_of(rows[row].kind); });
    table.add({"PCI", Format::name}, [&rows](size_t row) { return rows[row].address; });
    table.add({"NAME", Format::subject}, [&rows](size_t row) { return rows[row].name; });
    return table;
}

Table findings_view(const Scene& scene) {
    const Snapshot& snapshot = scene.snapshot;
    const std::vector<Finding>& rows = snapshot.findings;
    Table table;
    table.title = scene.titled("Findings, by CPU time saved");
    table.is_prose = true;
    table.if_empty = why_no_findings(scene.snapshot);
    table.row_count = rows.size();
    table.ranked_by = "SAVED";
    for (const auto& [heading, need, part] : {std::tuple("GAIN%", Need::always, &Gain::value),
                                              {"LOW%", Need::medium, &Gain::low},
                                              {"HIGH%", Need::medium, &Gain::high}}) {
        table.add({heading, Format::whole, need}, [&rows, part = part](size_t row) {
            return rows[row].gain ? Cell(100 * (*rows[row].gain).*part) : Cell();
        });
    }
    table.add({"SAVED", Format::hundredths, Need::high, true, 0, 0, "s"},
              [&rows](size_t row) { return rows[row].gain ? Cell(rows[row].cost) : Cell(); });
    table.add({"KIND", Format::name},
              [&rows](size_t row) { return Cell(name_of(rows[row].kind), Tone::warning); });
    table.add({"PID", Format::id, Need::high}, [&snapshot, &rows](size_t row) {
        const Process* process = rows[row].process ? snapshot.find(*rows[row].process) : nullptr;
        return process != nullptr ? pid_cell(*process) : Cell();
    });
    table.add({"TARGET", Format::name}, [&snapshot, &rows](size_t row) {
        const Finding& finding = rows[row];
        const Process* process = finding.process ? snapshot.find(*finding.process) : nullptr;
        if (process != nullptr) return Cell(process->comm);
        return finding.cgroup ? Cell(snapshot.cgroups[*finding.cgroup].name) : Cell("[machine]");
    });
    table.add({"RESTART", Format::text, Need::medium},
              [&rows](size_t row) { return rows[row].needs_restart ? "yes" : "no"; });
    table.add({"FINDING", Format::subject}, [&rows](size_t row) { return rows[row].text; });
    table.add({"ADVICE", Format::subject, Need::low},
              [&rows](size_t row) { return rows[row].advice; });
    table.add({"COMMAND", Format::subject, Need::low},
              [&rows](size_t row) { return rows[row].command; });
    table.opens = Window::process;
    table.subject_of = [&snapshot, &rows](size_t row) {
        Subject subject{rows[row].process};
        if (rows[row].cgroup) subject.cgroup = snapshot.cgroups[*rows[row].cgroup].path;
        return subject;
    };
    table.details = [&rows](size_t row) { return finding_lines(rows[row]); };
    return table;
}

Table status_view(const Scene& scene) {
    const Measurement& measurement = scene.measurement();
    const Quality& quality = scene.snapshot.quality;
    const Machine& machine = scene.snapshot.machine;
    Table table = fields_table(scene.titled("Source and quality"));
    for (const std::string& caveat : caveats_of(scene.snapshot))
        table.notes.emplace_back(caveat, Tone::warning);
    add_field(table, {"Host", Format::text}, machine.host_name);
    add_field(table, {"Kernel", Format::text}, machine.kernel_release);
    add_field(table, {"Start", Format::text}, date_text(scene.snapshot.unix_start));
    add_field(table, {"Source", Format::text}, name_of(measurement.source));
    if (scene.has_samples()) {
        add_field(table, {"Shares are of", Format::text}, name_of(measurement.basis));
        add_field(table, {"Samples a second on a busy CPU"}, measurement.rate_hz);
        add_field(table, {"Samples of all events"}, quality.samples);
        add_field(table, {"Lost"}, quality.lost);
        add_field(table, {"Throttled"}, quality.throttled);
    }
    add_field(table, {"Whole stacks, percent", Format::tenths},
              percent(static_cast<double>(quality.whole_stacks),
                      static_cast<double>(quality.whole_stacks + quality.cut_stacks)));
    add_field(table, {"kernel.numa_balancing", Format::id}, machine.settings.numa_balancing);
    add_field(table, {"AutoNUMA hint faults"}, machine.counters.hint_faults);
    add_field(table, {"AutoNUMA pages migrated"}, machine.counters.pages_migrated);
    add_field(table, {"vm.zone_reclaim_mode", Format::id}, machine.settings.zone_reclaim_mode);
    add_field(table, {"Pages reclaimed directly"}, machine.counters.direct_reclaimed_pages);
    add_field(table, {"Pages reclaimed by kswapd"}, machine.counters.background_reclaimed_pages);
    add_field(table, {"Pages swapped out"}, machine.counters.swapped_out_pages);
    return table;
}

}  // namespace numatop::ui
