#include <map>

#include "common/base/text.h"
#include "ui/views/columns.h"
#include "ui/views/phrases.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

using Processes = std::vector<const Process*>;

const os::Cgroup* cgroup_of(const Scene& scene, const Process& process) {
    return process.cgroup ? &scene.snapshot.cgroups[*process.cgroup] : nullptr;
}

bool is_in_subject(const Scene& scene, const Process& process) {
    const Subject& subject = scene.subject;
    const os::Cgroup* cgroup = cgroup_of(scene, process);
    if (subject.cgroup && *subject.cgroup != (cgroup != nullptr ? cgroup->path : "")) return false;
    return !subject.backing || std::ranges::any_of(process.regions, [&](const Region& region) {
        return region.backing == subject.backing;
    });
}

// Where there is neither wait nor remote memory, lists are ranked by CPU time.
void rank_tasks(Table& table, const Scene& scene) {
    table.ranked_by = rank_heading(scene);
    if (table.ranked_by.empty())
        table.ranked_by = scene.measurement().has_cpu_time ? "CPU%" : "SAMPLES";
}

template <typename Item>
std::vector<Item> in_task_order(const Scene& scene, std::vector<Item> ranked, auto cpu_of) {
    if (!rank_heading(scene).empty()) return ranked;
    std::ranges::stable_sort(ranked, std::greater(),
                             [&](const Item& item) { return cpu_of(item).total(); });
    return ranked;
}

// How much each row runs, where, and on which memory.
void add_placement(Table& table, const Scene& scene, const RowSamples& samples,
                   const std::function<const CpuTime&(size_t)>& cpu) {
    add_outcomes(table, scene, samples);
    table.add(
        of_cpu_time(scene, {"RUNS.ON", Format::text, Need::high, scene.snapshot.has_remote()}),
        [cpu](size_t row) { return nodes_cell(cpu(row)); });
    add_memory_on(table, scene, samples, Need::high);
    add_latency(table, scene, samples, 0);
}

void add_cores(Table& table, const Scene& scene, const std::function<const CpuTime&(size_t)>& cpu) {
    table.add(of_cpu_time(scene, {"CORES", Format::hundredths, Need::medium}),
              [&scene, cpu](size_t row) {
                  const double duration = seconds(scene.snapshot.duration);
                  return duration > 0 ? Cell(cpu(row).total() / duration) : Cell();
              });
}

void add_gpu_names(Table& table, const Scene& scene, const Processes& rows) {
    if (scene.snapshot.machine.gpus.empty()) return;
    table.add({"GPUS", Format::name, Need::medium}, [&rows](size_t row) {
        std::vector<std::string> names;
        for (const gpu::AgentUse& use : rows[row]->gpus) names.push_back(agent_name(use.agent));
        if (rows[row]->sampled_agent) names = {agent_name(*rows[row]->sampled_agent)};
        return fmt::format("{}", fmt::join(names, ","));
    });
}

Table process_list(const Scene& scene, Figure remote, Figure local) {
    Table table;
    Processes ranked = ranked_processes(scene.snapshot);
    std::erase_if(ranked, [&](const Process* process) { return !is_in_subject(scene, *process); });
    const auto& rows = table.set_rows(
        in_task_order(scene, std::move(ranked),
                      [](const Process* process) -> const CpuTime& { return process->cpu; }));
    size_t threads = 0;
    bool has_residency = false;
    for (const Process* process : rows) {
        threads += process->thread_count.value_or(process->threads.size());
        has_residency |= process->residency.has_value();
    }
    table.title = scene.titled(
        fmt::format("{} and {}", counted(rows.size(), "process"), counted(threads, "thread")));
    table.intel_title = fmt::format("Monitoring {} processes and {} threads ({})", rows.size(),
                                    threads, scene.interval());
    if (scene.subject.cgroup)
        table.notes.push_back(Line("In cgroup ").add(*scene.subject.cgroup, Tone::strong));
    if (scene.subject.backing) table.notes.emplace_back("Those that map the chosen shared memory");
    table.if_empty = "No process was seen in this interval.";
    table.opens = scene.measurement().source == Source::gpu ? Window::functions : Window::process;
    table.subject_of = [&scene, &rows](size_t row) {
        Subject subject = scene.subject;
        subject.process = rows[row]->key;
        return subject;
    };
    const RowSamples samples{[&rows](size_t row) -> const Counts& { return rows[row]->counts; },
                             [&rows](size_t row) { return tallies_of({&rows[row], 1}); }};
    const auto cpu = [&rows](size_t row) -> const CpuTime& { return rows[row]->cpu; };

    table.add({"PID", Format::id, Need::always, true, 10}, [&scene, &rows](size_t row) {
        const ProcessId pid = rows[row]->key.pid;
        const bool is_untold = raw(pid) == 0 && scene.measurement().source == Source::gpu;
        return pid == kOtherProcesses || is_untold ? Cell() : pid_cell(*rows[row]);
    });
    table.add({"PROC", Format::name, Need::always, true, 15}, [&rows](size_t row) {
        const Process& process = *rows[row];
        const bool is_busy = !process.tallies.empty() || !process.cpu.nodes.empty();
        return Cell(process.comm, process.exited ? Tone::faint
                                  : is_busy      ? Tone::strong
                                                 : Tone::plain);
    });
    add_counters(
        table, scene, samples,
        {{remote, 11, '1'}, {local, 11, '2'}, {Figure::ratio, 11, '3'}, {Figure::cpi, 11, '4'}});
    table.add(cpu_column(scene, 11, '5'), [&scene, cpu, cpus = cpu_count(scene)](size_t row) {
        return cpu_cell(scene, cpu(row).total(), cpus);
    });
    add_placement(table, scene, samples, cpu);
    Column& sample_count = *std::ranges::find(table.columns, "SAMPLES", &Column::heading);
    sample_count.cell = [&scene, &rows, count = std::move(sample_count.cell)](size_t row) {
        return is_out_of_reach(scene, *rows[row]) ? Cell() : count(row);
    };
    table.add(
        {"RESIDENT.ON", Format::text, scene.has_samples() ? Need::low : Need::high, has_residency},
        [&rows](size_t row) { return nodes_cell(rows[row]->residency); });
    add_gpu_names(table, scene, rows);
    add_cores(table, scene, cpu);
    table.add({"THREADS", Format::whole, Need::medium},
              [&rows](size_t row) { return rows[row]->thread_count; });
    table.add({"CGROUP", Format::name, Need::low, !scene.snapshot.cgroups.empty()},
              [&scene, &rows](size_t row) {
                  const os::Cgroup* cgroup = cgroup_of(scene, *rows[row]);
                  return cgroup != nullptr ? Cell(cgroup->name) : Cell();
              });
    add_top_function(table, scene, samples);
    rank_tasks(table, scene);
    return table;
}

void add_task_counters(Table& table, const Scene& scene, const RowSamples& samples) {
    add_counters(table, scene, samples,
                 {{Figure::rpi, 10},
                  {Figure::lpi, 10},
                  {Figure::rma, 11},
                  {Figure::lma, 11},
                  {Figure::ratio, 10},
                  {Figure::cpi, 10}});
}

std::vector<Line> process_notes(const Scene& scene) {
    const Process& process = *scene.process;
    std::vector<Line> notes(1);
    const auto add_fact = [&](std::string_view label, const std::string& value) {
        if (!value.empty()) notes.back().add(label, Tone::label).add(" " + value + "  ");
    };
    add_fact("program", process.executable);
    if (const os::Cgroup* cgroup = cgroup_of(scene, process)) add_fact("cgroup", cgroup->name);
    notes.emplace_back();
    add_fact("may run on CPUs", format_id_list(process.allowed_cpus));
    add_fact("may allocate on nodes", format_id_list(process.allowed_nodes));
    add_fact("policy", process.policy);
    for (const gpu::AgentUse& use : process.gpus) add_fact("uses", agent_name(use.agent));
    std::erase_if(notes, [](const Line& facts) { return facts.width() == 0; });
    if (process.residency && process.residency->probed_pages > 0) {
        const uint32_t probed = process.residency->probed_pages;
        notes.emplace_back(fmt::format("~ estimated from {} pages, within {:.1f}% of the total",
                                       probed, 100 * share_of(probed / 2.0, probed).error),
                           Tone::faint);
    }
    for (const Finding& finding : scene.snapshot.findings) {
        if (finding.process == process.key) notes.emplace_back(finding.text, Tone::warning);
    }
    return notes;
}

// Intel's windows 13 and 14, whose one row is the process or the thread.
Table resctrl_view(
    const Scene& scene, std::string_view title, std::string_view what, int width,
    const std::vector<std::pair<Column, std::optional<uint64_t> CacheUse::*>>& figures) {
    Table table;
    table.title = scene.titled(title);
    table.intel_title =
        fmt::format("Monitoring a {} with {} ({})", scene.noun(), what, scene.interval());
    table.row_count = 1;
    const std::optional<CacheUse>& read = scene.snapshot.machine.cache_use;
    const bool is_ours =
        read && read->process == scene.process->key && read->thread == scene.subject.thread;
    const CacheUse& use =
        table.keep(is_ours ? *read : CacheUse{.problem = "resctrl was not read in this interval."});
    if (!use.problem.empty()) table.notes.emplace_back(use.problem, Tone::warning);
    const Counts& counts = table.keep(sum_tallies(*scene.process, scene.filter));
    const Thread* thread = scene.thread;
    table.add({thread != nullptr ? "LWP" : "PID", Format::id, Need::always, true, 10},
              [&scene, thread](size_t) {
                  return thread != nullptr ? Cell(raw(thread->tid)) : pid_cell(*scene.process);
              });
    table.add({"PROC", Format::name, Need::always, true, 15},
              [&scene](size_t) { return scene.process->comm; });
    add_counters(table, scene, {[&counts](size_t) -> const Counts& { return counts; }},
                 {{Figure::rma, width}, {Figure::lma, width}});
    for (const auto& [column, bytes] : figures) {
        table.add(column, [value = use.*bytes](size_t) {
            return value ? Cell(static_cast<double>(*value) / (1 << 20)) : Cell();
        });
    }
    table.add(cpu_column(scene, width), [&scene, thread](size_t) {
        return cpu_cell(scene, (thread != nullptr ? thread->cpu : scene.process->cpu).total(),
                        cpu_count(scene));
    });
    return table;
}

struct CgroupRow {
    os::Cgroup cgroup;
    Processes members;
    Counts counts;
    CpuTime cpu;
};

std::vector<CgroupRow> cgroup_rows(const Scene& scene) {
    std::map<std::string_view, CgroupRow> groups;
    for (const Process& process : scene.snapshot.processes) {
        const os::Cgroup* cgroup = cgroup_of(scene, process);
        CgroupRow& row = groups[cgroup != nullptr ? std::string_view(cgroup->path) : ""];
        if (row.members.empty() && cgroup != nullptr) row.cgroup = *cgroup;
        row.members.push_back(&process);
        row.counts += process.counts;
        for (const NodeSeconds& entry : process.cpu.nodes) row.cpu.add(entry.node, entry.seconds);
    }
    std::vector<CgroupRow> rows;
    rows.reserve(groups.size());
    for (auto& [path, row] : groups) rows.push_back(std::move(row));
    std::ranges::stable_sort(rows, ranks_before, &CgroupRow::counts);
    return in_task_order(scene, std::move(rows),
                         [](const CgroupRow& row) -> const CpuTime& { return row.cpu; });
}

}  // namespace

Table processes_view(const Scene& scene) {
    return process_list(scene, Figure::rma, Figure::lma);
}

Table per_instruction_view(const Scene& scene) {
    Table table = process_list(scene, Figure::rpi, Figure::lpi);
    if (!scene.measurement().counts(Event::remote_dram)) {
        table.notes.emplace_back("RPI and LPI need memory counters, which this source lacks.",
                                 Tone::warning);
    }
    return table;
}

Table process_view(const Scene& scene) {
    const Process& process = *scene.process;
    Table table;
    table.title = scene.titled("By the node that it ran on");
    table.intel_title = scene.thread != nullptr
                            ? fmt::format("Monitoring the thread {} in \"{}\" ({})",
                                          raw(scene.thread->tid), process.comm, scene.interval())
                            : fmt::format("Monitoring the process \"{}\" ({}) ({})", process.comm,
                                          pid_text(process), scene.interval());
    table.notes = process_notes(scene);
    if (scene.thread == nullptr) table.opens = Window::threads;
    const auto& rows = table.set_rows(on_every_node(scene, by_cpu_node(process, scene.filter)));
    const RowSamples samples =
        samples_of(table, scene, rows, [](const TallyKey& key) { return key.cpu_node; });
    table.add({"NODE", Format::id, Need::always, true, 5},
              [&rows](size_t row) { return raw(rows[row].key); });
    add_task_counters(table, scene, samples);
    table.add(cpu_column(scene, 10), [&scene](size_t row) {
        const os::Node& node = scene.topology().nodes[row];
        const auto& times =
            (scene.thread != nullptr ? scene.thread->cpu : scene.process->cpu).nodes;
        const auto it = std::ranges::find(times, node.id, &NodeSeconds::node);
        return cpu_cell(scene, it == times.end() ? 0 : it->seconds,
                        scene.thread != nullptr ? 1 : node.cpus.size());
    });
    add_outcomes(table, scene, samples);
    add_memory_on(table, scene, samples, Need::high);
    table.add({"RESIDENT", Format::size, Need::high}, [&process, &rows](size_t row) {
        return resident_on(process.residency, rows[row].key);
    });
    add_latency(table, scene, samples, 0);
    add_top_function(table, scene, samples);
    return table;
}

Table threads_view(const Scene& scene) {
    const Process& process = *scene.process;
    Table table;
    table.title = scene.titled("Threads");
    table.intel_title = fmt::format("Monitoring all threads in \"{}\" ({}) ({})", process.comm,
                                    pid_text(process), scene.interval());
    const auto& rows = table.set_rows(in_task_order(
        scene, ranked_threads(process),
        [&](const Group<ThreadIndex>& group) -> const CpuTime& { return process[group.key].cpu; }));
    const auto thread = [&process, &rows](size_t row) -> const Thread& {
        return process[rows[row].key];
    };
    const auto cpu = [thread](size_t row) -> const CpuTime& { return thread(row).cpu; };
    table.opens = Window::process;
    table.subject_of = [&process, thread](size_t row) {
        return Subject{process.key, thread(row).tid};
    };
    const RowSamples samples =
        samples_of(table, scene, rows, [](const TallyKey& key) { return key.thread; });
    table.add({"LWP", Format::id, Need::always, true, 10},
              [thread](size_t row) { return raw(thread(row).tid); });
    table.add({"NAME", Format::name}, [thread](size_t row) { return thread(row).comm; });
    add_task_counters(table, scene, samples);
    table.add(cpu_column(scene, 10),
              [&scene, cpu](size_t row) { return cpu_cell(scene, cpu(row).total(), 1); });
    add_placement(table, scene, samples, cpu);
    table.add({"MOVES", Format::whole, Need::medium, scene.has_shares()},
              [thread](size_t row) { return thread(row).node_changes; });
    add_top_function(table, scene, samples);
    rank_tasks(table, scene);
    return table;
}

Table cache_view(const Scene& scene) {
    return resctrl_view(scene, "Last-level cache in use", "LLC occupancy", 11,
                        {{{"LLC.OCCUPANCY(MB)", Format::tenths, Need::always, true, 21},
                          &CacheUse::occupancy_bytes}});
}

Table bandwidth_view(const Scene& scene) {
    return resctrl_view(
        scene, "Memory bandwidth", "memory bandwidth", 10,
        {{{"MBAND.TOTAL", Format::tenths, Need::always, true, 14, 0, "MB"}, &CacheUse::total_bytes},
         {{"MBAND.LOCAL", Format::tenths, Need::always, true, 14, 0, "MB"},
          &CacheUse::local_bytes}});
}

Table cgroups_view(const Scene& scene) {
    Table table;
    const auto& rows = table.set_rows(cgroup_rows(scene));
    table.title = scene.titled(counted(rows.size(), "cgroup"));
    table.opens = Window::processes;
    table.subject_of = [&rows](size_t row) { return Subject{.cgroup = rows[row].cgroup.path}; };
    const RowSamples samples{[&rows](size_t row) -> const Counts& { return rows[row].counts; },
                             [&rows](size_t row) { return tallies_of(rows[row].members); }};
    const auto cpu = [&rows](size_t row) -> const CpuTime& { return rows[row].cpu; };
    table.add({"CGROUP", Format::name}, [&rows](size_t row) {
        // A program whose processes are in different cgroups has none.
        const bool has_program = std::ranges::any_of(rows[row].members, &Process::grouped);
        return Cell(known(rows[row].cgroup.name)
                        .value_or(has_program ? "[several or unknown]" : "[unknown]"),
                    Tone::strong);
    });
    table.add({"PROCS", Format::whole, Need::medium}, [&rows](size_t row) {
        size_t count = 0;
        for (const Process* member : rows[row].members) count += std::max(member->grouped, 1U);
        return count;
    });
    table.add(cpu_column(scene, 0), [&scene, cpu, cpus = cpu_count(scene)](size_t row) {
        return cpu_cell(scene, cpu(row).total(), cpus);
    });
    add_placement(table, scene, samples, cpu);
    add_cores(table, scene, cpu);
    table.add({"CPUSET", Format::text, Need::medium},
              [&rows](size_t row) { return format_id_list(rows[row].cgroup.cpus); });
    table.add({"MEMS", Format::text, Need::medium},
              [&rows](size_t row) { return format_id_list(rows[row].cgroup.memory_nodes); });
    table.add({"PATH", Format::subject, Need::low},
              [&rows](size_t row) { return rows[row].cgroup.path; });
    table.details = [&rows](size_t row) {
        const os::Cgroup& cgroup = rows[row].cgroup;
        std::vector<Line> lines{Line(cgroup.path, Tone::strong)};
        if (cgroup.cpus.empty()) return lines;
        lines.push_back(
            Line("cpuset ", Tone::label)
                .add(fmt::format("CPUs {}, memory nodes {}", format_id_list(cgroup.cpus),
                                 format_id_list(cgroup.memory_nodes))));
        return lines;
    };
    rank_tasks(table, scene);
    return table;
}

}  // namespace numatop::ui
