#include "ui/export/text_report.h"

#include "common/base/safe_text.h"
#include "profile/findings/shared_memory.h"
#include "ui/export/table_text.h"
#include "ui/views/columns.h"
#include "ui/views/origin.h"
#include "ui/views/phrases.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

// A process or shared object is told of where it has this share of all samples or of all remote
// weight.
constexpr double kSectionShare = 0.01;

// How much the report tells of each thing.
struct Extent {
    size_t findings, processes;  // those told in full
    size_t machine_rows, process_rows, detailed_rows;
};
constexpr Extent kBriefExtent{
    .findings = 3, .processes = 2, .machine_rows = 8, .process_rows = 3, .detailed_rows = 1};
constexpr Extent kFullExtent{.findings = SIZE_MAX,
                             .processes = 5,
                             .machine_rows = 10,
                             .process_rows = 10,
                             .detailed_rows = 3};

const Extent& extent_of(const ReportStyle& style) {
    return style.is_full ? kFullExtent : kBriefExtent;
}

void write_origin_line(TextSink& out, const Snapshot& snapshot, size_t width) {
    const std::string origin = origin_text(snapshot);
    if (!origin.empty()) write_wrapped(out, "Measured: ", Line(origin), width);
}

void write_findings(TextSink& out, const Snapshot& snapshot, const ReportStyle& style) {
    constexpr size_t kMostHeadlines = 10;
    constexpr std::string_view kIndent = "     ";
    out << "\nFindings\n";
    if (snapshot.findings.empty())
        write_wrapped(out, "  ", Line(why_no_findings(snapshot)), style.width);
    size_t rank = 0;
    for (const Finding& finding : snapshot.findings) {
        if (!style.is_full && rank == kMostHeadlines) {
            out << fmt::format("  and {} more\n", snapshot.findings.size() - rank);
            break;
        }
        out << fmt::format("  {}. {}{}\n", ++rank, name_of(finding.kind),
                           finding.gain ? ": " + gain_phrase(*finding.gain) : "");
        std::vector<Line> lines = finding_lines(finding);
        if (rank > extent_of(style).findings) lines.resize(1);
        for (const Line& line : lines) write_wrapped(out, kIndent, line, style.width);
    }
}

class Sections {
public:
    Sections(TextSink& out, const Snapshot& snapshot, const ReportStyle& style)
        : out_(out), snapshot_(snapshot), style_(style), extent_(extent_of(style)) {}

    // Left out with fewer rows than `least_rows`.
    void write(std::string_view heading, Window window, size_t least_rows,
               const Subject& subject = {}, size_t detailed_rows = 0) {
        const Table table = make_table(snapshot_, {window, subject, style_.ranking});
        if (table.row_count < least_rows) return;
        const bool is_by_node =
            window == Window::nodes || window == Window::matrix || window == Window::gpus;
        // A program's few large arrays should all be in sight.
        const size_t process_rows = window == Window::objects
                                        ? std::max<size_t>(extent_.process_rows, 6)
                                        : extent_.process_rows;
        const size_t most_rows =
            style_.most_rows.value_or(subject.process ? process_rows : extent_.machine_rows);
        out_ << "\n" << (subject.process ? "  " : "") << heading << "\n";
        write_rows(out_, table,
                   {.most_rows = is_by_node ? SIZE_MAX : most_rows,
                    .least = Need::medium,
                    .detailed_rows = detailed_rows,
                    .indent = subject.process ? "    " : "  ",
                    .is_brief = !style_.is_full,
                    .width = style_.width});
    }

    void write_process(const Process& process) {
        const Subject subject{process.key};
        out_ << "\n";
        write_wrapped(out_, "Process ", summary_of(*find_scene(snapshot_, {.subject = subject})),
                      style_.width);
        if (style_.is_full) {
            if (snapshot_.has_remote())
                write("CPU node by memory node, in percent", Window::matrix, 1, subject);
            write("Threads", Window::threads, 2, subject);
        }
        const bool has_objects = !process.objects.empty();
        if (!has_objects || style_.is_full)
            write("Memory areas", Window::regions, 1, subject, extent_.detailed_rows);
        if (has_objects) write("Objects", Window::objects, 1, subject, extent_.detailed_rows);
        write("Fields", Window::fields, 1, subject);
        write("Memory levels", Window::levels, 1, subject);
        write("Functions", Window::functions, 1, subject);
        write("Stall reasons", Window::stalls, 1, subject);
        if (snapshot_.quality.whole_stacks + snapshot_.quality.cut_stacks > 0) {
            write("Call chains", Window::chains, 1, subject, extent_.detailed_rows);
        }
    }

private:
    TextSink& out_;
    const Snapshot& snapshot_;
    const ReportStyle& style_;
    const Extent& extent_;
};

bool is_notable(const Counts& counts, const Counts& total) {
    return counts.weight > kSectionShare * total.weight ||
           counts.remote_weight > kSectionShare * total.remote_weight;
}

std::vector<const Process*> notable_processes(const Snapshot& snapshot, const Counts& total,
                                              size_t most) {
    std::vector<const Process*> notable = ranked_processes(snapshot);
    std::erase_if(notable,
                  [&](const Process* process) { return !is_notable(process->counts, total); });
    notable.resize(std::min(notable.size(), most));
    return notable;
}

LeadingCells leading_cells(Window window, const Scene& scene) {
    const Subject& subject = scene.subject;
    LeadingCells cells;
    // Windows 13 and 14 have these already.
    if (scene.process != nullptr && window != Window::cache && window != Window::bandwidth) {
        cells = {{"PID", pid_cell(*scene.process)}, {"PROC", scene.process->comm}};
    }
    if (scene.region != nullptr) {
        cells.emplace_back("AREA", address_cell(scene.region->range.start).text);
        cells.emplace_back("DESC", scene.region->name);
    }
    if (subject.function) cells.emplace_back("FUNCTION", subject.function->name);
    if (subject.type) cells.emplace_back("OF", subject.type->name);
    if (subject.chain) cells.emplace_back("CHAIN", fmt::format("{:016x}", *subject.chain));
    if (subject.node) cells.emplace_back("NODE", raw(*subject.node));
    if (subject.agent) cells.emplace_back("GPU", agent_name(*subject.agent));
    if (subject.code_object) cells.emplace_back("URI", *subject.code_object);
    return cells;
}

}  // namespace

void write_text_report(TextSink& out, const Snapshot& snapshot, const ReportStyle& style) {
    write_wrapped(out, "",
                  Line(fmt::format("numatop: {:.1f} s, ", seconds(snapshot.duration)))
                      .add(measurement_line(snapshot)),
                  style.width);
    write_origin_line(out, snapshot, style.width);
    for (const std::string& caveat : pressing_caveats_of(snapshot))
        write_wrapped(out, "", Line(caveat), style.width);
    write_findings(out, snapshot, style);
    Sections sections(out, snapshot, style);
    if (snapshot.measurement.source != Source::gpu) sections.write("Nodes", Window::nodes, 1);
    sections.write("GPUs", Window::gpus, 1);
    sections.write("Processes", Window::processes, 0);
    if (snapshot.cgroups.size() > 1) sections.write("Cgroups", Window::cgroups, 2);
    Counts total;
    for (const Process& process : snapshot.processes) total += process.counts;
    if (std::ranges::any_of(shared_objects(snapshot), [&](const SharedObject& object) {
            return object.users.size() > 1 && is_notable(object.counts, total);
        })) {
        sections.write("Shared memory", Window::shared, 1);
    }
    for (const Process* process : notable_processes(snapshot, total, extent_of(style).processes))
        sections.write_process(*process);
    if (style.is_full) return;
    out << "\n";
    write_wrapped(
        out, "",
        Line("For more: --full, --view NAME (status says how it was measured), --format html."),
        style.width);
}

void write_view_text(TextSink& out, const Snapshot& snapshot, Window window,
                     const ReportStyle& style) {
    const std::vector<Scene> scenes = scenes_of(snapshot, window, style.ranking);
    std::string_view separator;
    for (const Scene& scene : scenes) {
        const Table table = make_table(window, scene);
        if (table.row_count == 0 && scenes.size() > 1) continue;
        out << std::exchange(separator, "\n") << printable(table.title) << "\n";
        if (table.about) out << table.about().text() << "\n";
        for (const Line& note : table.notes) out << note.text() << "\n";
        write_rows(out, table,
                   {.most_rows = style.most_rows.value_or(SIZE_MAX), .detailed_rows = SIZE_MAX});
    }
    if (separator.empty())
        out << "This input has nothing for the view " << kind_of(window).name << ".\n";
    write_origin_line(out, snapshot, SIZE_MAX);
}

void write_view_csv(TextSink& out, const Snapshot& snapshot, Window window,
                    const ReportStyle& style) {
    bool has_headings = false;
    for (const Scene& scene : scenes_of(snapshot, window, style.ranking)) {
        const Table table = make_table(window, scene);
        const LeadingCells leading = leading_cells(window, scene);
        if (!std::exchange(has_headings, true)) write_csv_headings(out, table, leading);
        write_csv_rows(out, table, leading, style.most_rows.value_or(SIZE_MAX));
    }
}

}  // namespace numatop::ui
