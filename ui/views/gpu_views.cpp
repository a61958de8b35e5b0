#include "common/base/text.h"
#include "ui/views/columns.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

struct AgentUser {
    const Process* process;
    gpu::AgentUse use;
};

// Those that hold the agent open, and those whose samples were taken on it.
std::vector<AgentUser> users_of(const Snapshot& snapshot, gpu::AgentId agent) {
    std::vector<AgentUser> users;
    for (const Process& process : snapshot.processes) {
        const auto use = std::ranges::find(process.gpus, agent, &gpu::AgentUse::agent);
        if (use != process.gpus.end()) {
            users.push_back({&process, *use});
        } else if (process.sampled_agent == agent) {
            users.push_back({&process, {agent}});
        }
    }
    std::ranges::stable_sort(users, std::greater(), [](const AgentUser& user) {
        return std::pair(user.use.vram_bytes, user.process->counts.samples);
    });
    return users;
}

// A column that shows one member of each row.
template <typename Row, typename Member>
void add_member(Table& table, Column column, const std::vector<Row>& rows, Member Row::* member) {
    table.add(std::move(column), [&rows, member](size_t row) { return Cell(rows[row].*member); });
}

}  // namespace

Table gpus_view(const Scene& scene) {
    using gpu::Agent;
    const Snapshot& snapshot = scene.snapshot;
    const std::vector<Agent>& rows = snapshot.machine.gpus;
    Table table;
    table.title = scene.titled(counted(rows.size(), "GPU agent"));
    table.if_empty = "No AMD GPU was found.";
    table.row_count = rows.size();
    table.add({"GPU", Format::name},
              [&rows](size_t row) { return Cell(agent_name(rows[row].id), Tone::strong); });
    table.add({"NODE", Format::id}, [&rows](size_t row) { return node_cell(rows[row].numa_node); });
    add_member(table, {"TARGET", Format::name}, rows, &Agent::target);
    add_member(table, {"CUS", Format::whole, Need::high}, rows, &Agent::compute_units);
    table.add({"BUSY%"}, [&rows](size_t row) {
        if (rows[row].suspended) return Cell("asleep", Tone::faint);
        return rows[row].busy_share ? Cell(100 * *rows[row].busy_share) : Cell();
    });
    add_member(table, {"VRAM.USED", Format::size, Need::high}, rows, &Agent::vram_used_bytes);
    add_member(table, {"VRAM", Format::size, Need::high}, rows, &Agent::vram_bytes);
    table.add({"PROCS", Format::whole, Need::high},
              [&snapshot, &rows](size_t row) { return users_of(snapshot, rows[row].id).size(); });
    table.add({"PARTITION", Format::code, Need::medium}, [&rows](size_t row) {
        return fmt::format("{}/{}", rows[row].partition + 1, rows[row].partition_count);
    });
    table.add({"XGMI", Format::text, Need::medium},
              [&rows](size_t row) { return format_id_list(rows[row].xgmi_peers); });
    add_member(table, {"PCI", Format::name, Need::medium}, rows, &Agent::pci_address);
    add_member(table, {"NAME", Format::subject, Need::medium}, rows, &Agent::name);
    table.opens = Window::gpu_processes;
    table.subject_of = [&rows](size_t row) { return Subject{.agent = rows[row].id}; };
    return table;
}

Table gpu_processes_view(const Scene& scene) {
    Table table;
    table.title = scene.titled("Processes on " + agent_name(*scene.subject.agent));
    table.if_empty = "No process uses this GPU.";
    for (const gpu::Agent& agent : scene.snapshot.machine.gpus) {
        if (agent.id != scene.subject.agent) continue;
        Line& note = table.notes.emplace_back(agent_text(agent));
        if (agent.numa_node != kNoNode)
            note.add(fmt::format(", on node {}", raw(agent.numa_node)), Tone::strong);
    }
    const auto& rows = table.set_rows(users_of(scene.snapshot, *scene.subject.agent));
    const auto add_use = [&](Column column, auto member) {
        table.add(std::move(column),
                  [&rows, member](size_t row) { return Cell(rows[row].use.*member); });
    };
    table.add({"PID", Format::id}, [&rows](size_t row) { return raw(rows[row].process->key.pid); });
    table.add({"PROC", Format::name},
              [&rows](size_t row) { return Cell(rows[row].process->comm, Tone::strong); });
    table.add({"SAMPLES", Format::whole, Need::always, scene.measurement().source == Source::gpu},
              [&rows](size_t row) { return rows[row].process->counts.samples; });
    add_use({"VRAM", Format::size}, &gpu::AgentUse::vram_bytes);
    add_use({"QUEUES", Format::whole, Need::high}, &gpu::AgentUse::queues);
    add_use({"EVICTED(ms)", Format::whole, Need::high}, &gpu::AgentUse::evicted_ms);
    add_use({"FAULTS", Format::whole, Need::medium}, &gpu::AgentUse::page_faults);
    add_use({"PAGES.IN", Format::whole, Need::medium}, &gpu::AgentUse::pages_in);
    add_use({"PAGES.OUT", Format::whole, Need::medium}, &gpu::AgentUse::pages_out);
    table.add({"RUNS.ON", Format::text, Need::high},
              [&rows](size_t row) { return nodes_cell(rows[row].process->cpu); });
    table.add({"RESIDENT.ON", Format::text, Need::high},
              [&rows](size_t row) { return nodes_cell(rows[row].process->residency); });
    table.opens = Window::code_objects;
    table.subject_of = [&rows](size_t row) { return Subject{rows[row].process->key}; };
    return table;
}

Table code_objects_view(const Scene& scene) {
    using gpu::LoadedCodeObject;
    const std::vector<LoadedCodeObject>& rows = scene.process->code_objects;
    Table table;
    table.title = scene.titled("GPU code objects");
    table.if_empty = "No GPU code object is known to be loaded.";
    table.row_count = rows.size();
    table.add({"ADDR", Format::code, Need::high},
              [&rows](size_t row) { return address_cell(rows[row].load_address); });
    add_member(table, {"TARGET", Format::name}, rows, &LoadedCodeObject::target);
    table.add({"KERNELS"}, [&rows](size_t row) {
        const size_t count = rows[row].kernels.size();
        return count > 0 || rows[row].problem.empty() ? Cell(count) : Cell();
    });
    add_member(table, {"URI", Format::subject}, rows, &LoadedCodeObject::uri);
    table.opens = Window::kernels;
    table.subject_of = [&scene, &rows](size_t row) {
        return Subject{.process = scene.process->key, .code_object = rows[row].uri};
    };
    table.details = [&rows](size_t row) {
        return std::vector{Line(rows[row].uri), Line(rows[row].problem, Tone::warning)};
    };
    return table;
}

Table kernels_view(const Scene& scene) {
    using gpu::KernelSummary;
    const auto& loaded = scene.process->code_objects;
    const auto object =
        std::ranges::find(loaded, *scene.subject.code_object, &gpu::LoadedCodeObject::uri);
    Table table;
    table.title = scene.titled("GPU kernels");
    table.notes.emplace_back(*scene.subject.code_object, Tone::label);
    table.if_empty = "This code object is no longer loaded.";
    if (object == loaded.end()) return table;
    table.if_empty = known(object->problem).value_or("This code object has no kernels.");
    const std::vector<KernelSummary>& rows = object->kernels;
    table.row_count = rows.size();
    add_member(table, {"VGPRS"}, rows, &KernelSummary::vgprs);
    add_member(table, {"AGPRS", Format::whole, Need::medium}, rows, &KernelSummary::agprs);
    add_member(table, {"SGPRS", Format::whole, Need::high}, rows, &KernelSummary::sgprs);
    add_member(table, {"SPILLS", Format::whole, Need::high}, rows, &KernelSummary::spills);
    add_member(table, {"LDS", Format::size, Need::high}, rows, &KernelSummary::lds_bytes);
    add_member(table, {"SCRATCH", Format::size, Need::medium}, rows, &KernelSummary::scratch_bytes);
    add_member(table, {"WAVE", Format::whole, Need::medium}, rows, &KernelSummary::wavefront_size);
    add_member(table, {"OCCUPANCY"}, rows, &KernelSummary::occupancy);
    add_member(table, {"LIMIT", Format::name, Need::high}, rows, &KernelSummary::limited_by);
    add_member(table, {"KERNEL", Format::subject}, rows, &KernelSummary::name);
    table.details = [&rows](size_t row) { return std::vector{Line(rows[row].name, Tone::strong)}; };
    return table;
}

Table stalls_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = scene.titled("Why waves stalled");
    table.if_empty = "Only stochastic GPU samples from rocprofv3 have stall reasons.";
    if (scene.function)
        table.notes.push_back(Line("In ", Tone::faint).add(code[*scene.function].name));
    const auto stall_of = [&](const TallyKey& key) {
        return !scene.function || code.leaf_function(key.stack) == scene.function ? key.stall : 0;
    };
    auto stalls = group_tallies(*scene.process, {}, stall_of);
    std::erase_if(stalls, [](const Group<uint32_t>& group) { return group.key == 0; });
    const auto& rows = table.set_rows(std::move(stalls));
    double total = 0;
    for (const Group<uint32_t>& group : rows) total += group.counts.weight;
    const auto share = [&rows, total](size_t row) {
        return percent(rows[row].counts.weight, total);
    };
    table.ranked_by = "SHARE%";
    table.add({"REASON", Format::name}, [&scene, &rows](size_t row) {
        return scene.snapshot.stall_reasons[rows[row].key - 1];
    });
    table.add({"SHARE%", Format::tenths}, share);
    table.add({"", Format::bar, Need::medium}, share);
    table.add({"SAMPLES"}, [&rows](size_t row) { return rows[row].counts.samples; });
    add_top_function(table, scene, samples_of(table, scene, rows, stall_of));
    return table;
}

}  // namespace numatop::ui
