#include "ui/export/diff_report.h"

#include <span>

#include "ui/export/json_writer.h"
#include "ui/views/diff_views.h"
#include "ui/views/names.h"
#include "ui/views/origin.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

template <typename Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, size_t most) {
    return std::span(rows).first(std::min(most, rows.size()));
}

void write_run_line(TextSink& out, std::string_view label, const ComparedRun& run, size_t width) {
    const Snapshot& snapshot = run.snapshot;
    const Line line(fmt::format("{}: {:.1f} s, {} from {}, {} lost", run.file,
                                seconds(snapshot.duration),
                                counted(access_samples(snapshot), "sample"),
                                name_of(snapshot.measurement.source), snapshot.quality.lost));
    write_wrapped(out, label, line, width);
    if (const std::string origin = origin_text(snapshot); !origin.empty())
        write_wrapped(out, std::string(label.size(), ' '), Line(origin), width);
}

std::optional<double> part_of(const std::optional<Share>& share, double Share::* part) {
    return share ? std::optional(*share.*part) : std::nullopt;
}

void write_share_change(JsonWriter& json, std::string_view name, const ShareChange& share) {
    json.key(name).object([&] {
        json.field("before", part_of(share.before, &Share::value));
        json.field("before_error", part_of(share.before, &Share::error));
        json.field("after", part_of(share.after, &Share::value));
        json.field("after_error", part_of(share.after, &Share::error));
        json.field("change", part_of(share.change(), &Share::value));
        json.field("change_error", part_of(share.change(), &Share::error));
        json.field("exceeds_error", share.exceeds_error());
    });
}

void write_usage_change(JsonWriter& json, const UsageChange& usage) {
    const auto write = [&](std::string_view name, auto figure_of) {
        json.key(name).object([&] {
            json.field("before", figure_of(usage.before));
            json.field("after", figure_of(usage.after));
        });
    };
    write("wait_share", [](const Usage& run) { return part_of(run.wait, &Share::value); });
    write("cpu_seconds", [](const Usage& run) { return run.cpu_seconds; });
    write("cores", [](const Usage& run) { return run.cores; });
}

void write_row_fields(JsonWriter& json, const DiffRow& row) {
    json.field("samples_before", row.before.samples);
    json.field("samples_after", row.after.samples);
    write_share_change(json, "remote_share", row.remote);
    write_share_change(json, "sample_share", row.samples);
}

void write_run_fields(JsonWriter& json, const ComparedRun& run) {
    const std::optional<Time> start = run.snapshot.unix_start;
    json.field("file", run.file);
    json.field("host", known(run.snapshot.machine.host_name));
    json.field("kernel", known(run.snapshot.machine.kernel_release));
    json.field("unix_start", start ? std::optional(seconds(*start)) : std::nullopt);
    json.field("source", name_of(run.snapshot.measurement.source));
    json.field("seconds", seconds(run.snapshot.duration));
    json.field("samples", run.snapshot.quality.samples);
    json.field("lost", run.snapshot.quality.lost);
    json.field("notices", texts_of(run.snapshot.measurement.notices));
}

}  // namespace

void write_text_diff(TextSink& out, const ComparedRun& before, const ComparedRun& after,
                     const Diff& diff, size_t most_rows, size_t width) {
    write_run_line(out, "Before: ", before, width);
    write_run_line(out, "After:  ", after, width);
    for (const std::string& caveat : pressing_caveats_of(before.snapshot, after.snapshot))
        write_wrapped(out, "", Line(caveat), width);
    out << "\n";
    write_wrapped(out, "", Line(diff_headline(diff, after.snapshot.measurement.basis)), width);
    if (const std::string usage = usage_text(diff.usage); !usage.empty())
        write_wrapped(out, "In all: ", Line(usage + "."), width);
    if (!diff.findings.empty()) out << "\nFindings\n";
    for (const FindingChange& change : diff.findings) {
        const std::string label = fmt::format("  {:<8} ", name_of(change.state));
        write_wrapped(out, label, Line(change.finding.text), width);
        if (const std::string outcome = outcome_text(change); !outcome.empty())
            write_wrapped(out, std::string(label.size(), ' '), Line(outcome), width);
    }
    for (const Table& table : diff_tables(diff, most_rows)) {
        out << "\n";
        write_wrapped(out, "", Line(table.title), width);
        write_rows(out, table,
                   {.most_rows = most_rows,
                    .indent = "  ",
                    .is_brief = most_rows != SIZE_MAX,
                    .width = width});
    }
}

void write_json_diff(TextSink& out, const ComparedRun& before, const ComparedRun& after,
                     const Diff& diff, size_t most_rows) {
    JsonWriter json(out);
    const auto write_process = [&](const ProcessDiff& process) {
        json.field("comm", process.name);
        json.field("pids_before", process.pids_before);
        json.field("pids_after", process.pids_after);
        write_row_fields(json, process);
        write_usage_change(json, process.usage);
        json.objects("functions", first_rows(process.functions, most_rows),
                     [&](const DiffRow& row) {
                         json.field("name", row.name);
                         json.field("module", known(row.detail));
                         write_row_fields(json, row);
                     });
        json.objects("fields", first_rows(process.fields, most_rows), [&](const DiffRow& row) {
            json.field("type", row.name);
            json.field("field", known(row.detail));
            write_row_fields(json, row);
        });
        const auto write_named = [&](const DiffRow& row) {
            json.field("name", row.name);
            write_row_fields(json, row);
        };
        json.objects("regions", first_rows(process.regions, most_rows), write_named);
        json.objects("objects", first_rows(process.objects, most_rows), write_named);
    };
    json.object([&] {
        json.field("version", 1);
        json.field("basis", name_of(after.snapshot.measurement.basis));
        json.key("before").object([&] { write_run_fields(json, before); });
        json.key("after").object([&] { write_run_fields(json, after); });
        write_share_change(json, "remote_share", diff.total.remote);
        write_usage_change(json, diff.usage);
        json.objects("processes", first_rows(diff.processes, most_rows), write_process);
        json.objects("findings", diff.findings, [&](const FindingChange& change) {
            json.field("state", name_of(change.state));
            json.field("kind", name_of(change.finding.kind));
            json.field("text", change.finding.text);
            for (const auto& [name, part] : {std::pair("gain", &Gain::value),
                                             {"gain_low", &Gain::low},
                                             {"gain_high", &Gain::high}}) {
                json.field(
                    name, change.predicted ? std::optional(*change.predicted.*part) : std::nullopt);
            }
            write_usage_change(json, change.usage);
        });
    });
}

}  // namespace numatop::ui
