#include "ui/page/page.h"

#include <ranges>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "ui/page/assets/assets.h"
#include "ui/page/tree_json.h"
#include "ui/page/view_json.h"
#include "ui/views/columns.h"
#include "ui/views/diff_views.h"
#include "ui/views/origin.h"
#include "ui/views/phrases.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

// With what else there is, a page stays under 5 MB.
constexpr size_t kTreeBytes = 3'000'000, kTreeBytesInDiff = 1'100'000;
constexpr size_t kMostFindings = 50, kMostEpisodes = 100, kMostViewRows = 64,
                 kMostChangedProcesses = 10;

void write_page(TextSink& out, const std::function<void(JsonWriter&)>& write_fields) {
    std::string_view rest = page_template();
    const auto write_up_to = [&](std::string_view mark) {
        const size_t at = rest.find(mark);
        out << rest.substr(0, at);
        rest.remove_prefix(at + mark.size());
    };
    write_up_to("@STYLE@");
    out << page_style();
    write_up_to("@DATA@");
    JsonWriter json(out, JsonWriter::Within::html);
    json.object([&] { write_fields(json); });
    write_up_to("@SCRIPT@");
    out << page_script() << rest;
}

std::string_view unit_of(Basis basis) {
    switch (basis) {
    case Basis::cpu_time: return "s";
    case Basis::sampled_loads: return "loads";
    case Basis::sampled_ops: return "ops";
    case Basis::samples:
    case Basis::other: break;
    }
    return "events";
}

struct Zone {
    Time start;   // from the start of the run
    long offset;  // from UTC, in seconds
};

// A run may last through a change of clocks.
std::vector<Zone> zones_of(const PageRun& run) {
    if (!run.whole.unix_start) return {};
    const auto offset_at = [&](Time time) {
        return local_date(*run.whole.unix_start + time).value_or(std::tm{}).tm_gmtoff;
    };
    std::vector<Zone> zones{{Time{}, offset_at(Time{})}};
    Time early{};
    for (const RunOverTime::Bin& bin : run.over_time.bins) {
        if (Time late = bin.end; offset_at(late) != zones.back().offset) {
            while (late - early > Time{1}) {
                const Time middle = Period{early, late}.middle();
                (offset_at(middle) == zones.back().offset ? early : late) = middle;
            }
            zones.push_back({late, offset_at(late)});
        }
        early = bin.end;
    }
    return zones;
}

void write_period(JsonWriter& json, Period period) {
    json.field("start", seconds(period.start));
    json.field("end", seconds(period.end));
}

void write_origin(JsonWriter& json, const PageRun& run) {
    const Snapshot& whole = run.whole;
    const std::optional<std::tm> date = local_date(whole.unix_start);
    json.field("file", base_name(run.file));
    json.field("host", whole.machine.host_name);
    json.field("kernel", whole.machine.kernel_release);
    json.field("date", date_text(whole.unix_start));
    json.field("unixStart", date ? std::optional(seconds(*whole.unix_start)) : std::nullopt);
    json.objects("zones", zones_of(run), [&](const Zone& zone) {
        json.field("start", seconds(zone.start));
        json.field("offset", zone.offset);
    });
    json.objects("gaps", run.over_time.gaps, [&](Period gap) { write_period(json, gap); });
    write_line(json.key("measurement"), measurement_line(whole));
    json.field("caveats", pressing_caveats_of(whole));
}

void write_finding(JsonWriter& json, const PageRun& run, const Finding& finding) {
    json.field("rank", &finding - run.whole.findings.data() + 1);
    json.field("kind", name_of(finding.kind));
    json.field("subject",
               finding.process ? run.over_time.subject_of(*finding.process) : std::nullopt);
    json.field("text", finding.text);
    json.field("evidence", finding.evidence);
    json.field("advice", finding.advice);
    json.field("command", finding.command);
    json.field("needsRestart", finding.needs_restart);
    json.field("whyNoGain", finding.why_no_gain);
    if (finding.gain) {
        json.key("gain").object([&] {
            json.field("value", finding.gain->value);
            json.field("low", finding.gain->low);
            json.field("high", finding.gain->high);
        });
    }
    const Time origin = run.over_time.origin.value_or(Time{});
    json.objects("episodes", finding.episodes | std::views::take(kMostEpisodes),
                 [&](const Period& episode) {
                     write_period(json, {episode.start - origin, episode.end - origin});
                 });
}

void write_node(JsonWriter& json, const Snapshot& whole, const os::Node& node) {
    const NodeState& state = state_of(whole.machine, node.id);
    const std::optional<uint64_t> total =
        state.memory.total ? state.memory.total : node.memory_bytes;
    json.field("id", node.id);
    json.field("distances", node.distances);
    json.field("cpus", format_id_list(node.cpus));
    json.field("cpuDetail", counted(node.cpus.size(), "CPU") +
                                (node.socket ? fmt::format(", socket {}", *node.socket) : ""));
    json.field("memory", !node.has_memory() ? ""
                         : total            ? "Memory " + format_size(*total)
                                            : "Memory");
    json.field("memoryDetail",
               state.memory.free ? format_size(*state.memory.free) + " free at the end" : "");
}

void write_gpu(JsonWriter& json, const gpu::Agent& agent) {
    json.field("id", agent.id);
    json.field("node", agent.numa_node);
    json.field("peers", agent.xgmi_peers);
    json.field("name", agent_name(agent.id) + " " + agent.target);
    json.field("detail",
               agent.busy_share ? fmt::format("{:.0f}% busy", 100 * *agent.busy_share) : "");
    json.field("text", agent_text(agent));
}

// Of the whole run: the source, then the machine.
std::vector<Table> method_views(const Snapshot& whole) {
    std::vector<Table> tables;
    for (const Window window : {Window::status, Window::nodes, Window::gpus, Window::devices}) {
        Table table = make_table(whole, {window});
        if (table.row_count > 0) tables.push_back(std::move(table));
    }
    if (whole.machine.traffic.empty()) return tables;
    for (Scene& scene : scenes_of(whole, Window::node, std::nullopt))
        tables.push_back(make_table(Window::node, std::move(scene)));
    return tables;
}

void write_run(JsonWriter& json, const PageRun& run, size_t tree_bytes) {
    const Snapshot& whole = run.whole;
    const Scene scene{whole};
    run.over_time.finish(whole.findings);
    write_origin(json, run);
    json.field("unit", unit_of(whole.measurement.basis));
    json.field("hasCpuTime", whole.measurement.has_cpu_time);
    json.field("hasSamples", scene.has_samples());
    json.field("hasAddresses", scene.has_addresses());
    json.field("hasRemote", whole.has_remote());
    json.field("hasWait", shows_wait(whole.measurement));
    json.field("whyNoFindings", why_no_findings(whole));
    json.objects("findings", whole.findings | std::views::take(kMostFindings),
                 [&](const Finding& finding) { write_finding(json, run, finding); });
    json.objects("nodes", whole.machine.topology.nodes,
                 [&](const os::Node& node) { write_node(json, whole, node); });
    json.objects("gpus", whole.machine.gpus,
                 [&](const gpu::Agent& agent) { write_gpu(json, agent); });
    write_tables(json, "views", method_views(whole), kMostViewRows);
    write_trees(json, run.over_time, whole, tree_bytes);
}

}  // namespace

void write_html_report(TextSink& out, const PageRun& run) {
    write_page(out, [&](JsonWriter& json) {
        json.objects("runs", std::array{run},
                     [&](const PageRun& only) { write_run(json, only, kTreeBytes); });
    });
}

void write_html_diff(TextSink& out, const PageRun& before, const PageRun& after, const Diff& diff,
                     size_t most_rows) {
    write_page(out, [&](JsonWriter& json) {
        json.objects("runs", std::array{before, after},
                     [&](const PageRun& run) { write_run(json, run, kTreeBytesInDiff); });
        json.key("changes").object([&] {
            json.field("headline", diff_headline(diff, after.whole.measurement.basis));
            json.objects("findings", diff.findings | std::views::take(kMostFindings),
                         [&](const FindingChange& change) {
                             json.field("state", name_of(change.state));
                             json.field("text", change.finding.text + " " + outcome_text(change));
                         });
            write_tables(json, "tables", diff_tables(diff, kMostChangedProcesses), most_rows);
        });
    });
}

}  // namespace numatop::ui
