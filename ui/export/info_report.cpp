#include "ui/export/info_report.h"

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "profile/snapshot/node_latency.h"
#include "ui/export/json_machine.h"
#include "ui/export/table_text.h"
#include "ui/views/names.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

Table layout_table(const Machine& machine) {
    const std::vector<os::Node>& nodes = machine.topology.nodes;
    Table table;
    table.row_count = nodes.size();
    table.add({"NODE", Format::id}, [&](size_t row) { return raw(nodes[row].id); });
    table.add({"SOCKET", Format::id}, [&](size_t row) { return nodes[row].socket; });
    table.add({"MEMORY", Format::size}, [&](size_t row) { return nodes[row].memory_bytes; });
    table.add({"FREE", Format::size},
              [&](size_t row) { return state_of(machine, nodes[row].id).memory.free; });
    table.add({"CPUS", Format::text}, [&](size_t row) { return format_id_list(nodes[row].cpus); });
    table.add({"DISTANCES", Format::subject}, [&](size_t row) {
        return fmt::format("{:2}", fmt::join(nodes[row].distances, " "));
    });
    return table;
}

void write_info_section(TextSink& out, std::string_view title, const Table& table) {
    if (table.row_count == 0) return;
    out << "\n" << title << "\n";
    write_rows(out, table, {.indent = "  "});
}

Table latency_table(const Machine& machine) {
    std::vector<NodeId> cpu_nodes;
    for (const os::Node& node : machine.topology.nodes) {
        if (!node.cpus.empty()) cpu_nodes.push_back(node.id);
    }
    Table table;
    const auto& rows = table.set_rows(std::move(cpu_nodes));
    table.add({"CPU.NODE", Format::id}, [&rows](size_t row) { return raw(rows[row]); });
    for (const os::Node& node : machine.topology.nodes) {
        if (!node.has_memory()) continue;
        table.add({fmt::format("MEM{}", raw(node.id)), Format::code}, [&machine, &rows,
                                                                       to = node.id](size_t row) {
            const NodeLatency* entry = find_latency(machine, rows[row], to);
            if (entry == nullptr) return Cell();
            const bool is_measured = entry->origin == NodeLatency::Origin::measured;
            return Cell(fmt::format("{:.0f}{}", entry->ns,
                                    is_measured ? "" : name_of(entry->origin).substr(0, 1)));
        });
    }
    return table;
}

void write_latency_section(TextSink& out, const Machine& machine) {
    if (machine.topology.nodes.empty()) return;
    if (machine.latencies.empty()) {
        out << "\nLatency is not known: it cannot be measured here, as under an emulator, and the "
               "firmware has no\n"
               "HMAT. Only the distances tell near from far.\n";
        return;
    }
    write_info_section(out, "Latency of a load from memory, in ns", latency_table(machine));
    using enum NodeLatency::Origin;
    for (const auto& [origin, words] :
         {std::pair(measured, "Plain figures were measured just now."),
          {firmware, "h: not measured, but from the firmware's HMAT."},
          {distances, "d: not measured, but from the firmware's distances."}}) {
        if (std::ranges::count(machine.latencies, origin, &NodeLatency::origin) > 0)
            out << "  " << words << "\n";
    }
    if (nodes_equally_fast(machine)) {
        out << "  The nodes are equally fast, so moving memory between them gains nothing.\n";
        if (machine.topology.virtualized)
            out << "  This guest's nodes do not seem to be those of its host.\n";
    }
}

}  // namespace

void write_info_text(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities) {
    const Machine& machine = snapshot.machine;
    out << "CPU: " << printable(known(capabilities.cpu_name).value_or("-")) << "\n";
    if (const auto balancing = machine.settings.numa_balancing) {
        out << "Automatic NUMA balancing: " << (*balancing != 0 ? "on" : "off") << "\n";
    }
    write_info_section(out, "Nodes", layout_table(machine));
    write_latency_section(out, machine);
    write_info_section(out, "GPUs", make_table(snapshot, {Window::gpus}));
    write_info_section(out, "Devices", make_table(snapshot, {Window::devices}));

    out << (capabilities.tried ? "\nSources\n"
                               : "\nSources, as sysfs describes them; none was tried\n");
    for (const Capability& source : capabilities.sources) {
        out << fmt::format("  {:<17} {:<4} {}\n", source.name, source.status ? "yes" : "no",
                           printable(source.status ? source.gives : source.status.error().message));
    }
    if (!capabilities.notices.empty()) out << "\n";
    for (const std::string& notice : texts_of(capabilities.notices))
        out << printable(notice) << "\n";
}

void write_capability_fields(JsonWriter& json, const Capabilities& capabilities) {
    json.objects("sources", capabilities.sources, [&](const Capability& source) {
        const Error error = source.status ? Error{} : source.status.error();
        json.field("name", source.name);
        json.field("available", source.status.has_value());
        json.field("problem", known(error.message));
        json.field("errno", error.code != 0 ? std::optional(error.code) : std::nullopt);
    });
    json.field("notices", texts_of(capabilities.notices));
}

void write_info_json(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities) {
    JsonWriter json(out);
    json.object([&] {
        write_machine_fields(json, snapshot.machine);
        json.field("cpu", known(capabilities.cpu_name));
        json.field("sources_tried", capabilities.tried);
        write_capability_fields(json, capabilities);
    });
}

}  // namespace numatop::ui
