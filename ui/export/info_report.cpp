#include "ui/export/info_report.h"

#include "common/base/safe_text.h"
#include "common/base/text.h"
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

}  // namespace

void write_info_text(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities) {
    const Machine& machine = snapshot.machine;
    out << "CPU: " << printable(known(capabilities.cpu_name).value_or("-")) << "\n";
    if (const auto balancing = machine.settings.numa_balancing) {
        out << "Automatic NUMA balancing: " << (*balancing != 0 ? "on" : "off") << "\n";
    }
    write_info_section(out, "Nodes", layout_table(machine));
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

void write_info_json(TextSink& out, const Snapshot& snapshot, const Capabilities& capabilities) {
    JsonWriter json(out);
    json.object([&] {
        write_machine_fields(json, snapshot.machine);
        json.field("cpu", known(capabilities.cpu_name));
        json.field("sources_tried", capabilities.tried);
        json.objects("sources", capabilities.sources, [&](const Capability& source) {
            const Error error = source.status ? Error{} : source.status.error();
            json.field("name", source.name);
            json.field("available", source.status.has_value());
            json.field("problem", known(error.message));
            json.field("errno", error.code != 0 ? std::optional(error.code) : std::nullopt);
        });
        json.field("notices", texts_of(capabilities.notices));
    });
}

}  // namespace numatop::ui
