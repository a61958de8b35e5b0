#include "ui/export/diff_report.h"

#include <span>

#include "common/base/safe_text.h"
#include "ui/export/json_writer.h"
#include "ui/export/table_text.h"
#include "ui/views/names.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

std::string_view name_of_state(FindingChange::State state) {
    switch (state) {
    case FindingChange::State::gone: return "gone";
    case FindingChange::State::remains: return "remains";
    case FindingChange::State::appeared: return "new";
    }
    return {};
}

template <typename Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, size_t most) {
    return std::span(rows).first(std::min(most, rows.size()));
}

std::optional<double> scaled_part(const std::optional<Share>& share, double Share::* part,
                                  double factor = 1) {
    return share ? std::optional(*share.*part * factor) : std::nullopt;
}

std::string_view verdict_on(const ShareChange& share) {
    if (!share.change()) return "-";
    if (!share.exceeds_error()) return "within error";
    return share.change()->value < 0 ? "fell" : "rose";
}

// Where there is a remote share, that is what a table is about; else it is the share of samples.
template <typename Row>
Table change_table(const std::vector<Row>& rows, const std::string& subject, bool has_remote) {
    Table table;
    table.row_count = rows.size();
    const ShareChange DiffRow::* figure = has_remote ? &DiffRow::remote : &DiffRow::samples;
    const auto add_percent = [&](const std::string& heading, auto share_of_row,
                                 double Share::* part) {
        table.add({heading, Format::tenths}, [&rows, figure, share_of_row, part](size_t row) {
            return Cell(scaled_part(std::invoke(share_of_row, rows[row].*figure), part, 100));
        });
    };
    add_percent(has_remote ? "REMOTE%" : "SAMPLES%", &ShareChange::before, &Share::value);
    add_percent("AFTER", &ShareChange::after, &Share::value);
    add_percent("CHANGE", &ShareChange::change, &Share::value);
    add_percent("+-", &ShareChange::change, &Share::error);
    table.add({"VERDICT", Format::text}, [&rows, figure](size_t index) {
        const DiffRow& row = rows[index];
        const bool is_in_both = row.before.samples > 0 && row.after.samples > 0;
        if (is_in_both || (row.*figure).change()) return Cell(verdict_on(row.*figure));
        return Cell(row.before.samples > 0 ? "only before" : "only after");
    });
    table.add({"SAMPLES"}, [&rows](size_t row) { return Cell(rows[row].before.samples); });
    table.add({"AFTER"}, [&rows](size_t row) { return Cell(rows[row].after.samples); });
    table.add({subject, Format::subject}, [&rows](size_t index) {
        const DiffRow& row = rows[index];
        return Cell(row.detail.empty() ? row.name : fmt::format("{} ({})", row.name, row.detail));
    });
    return table;
}

void write_run_line(TextSink& out, std::string_view label, const ComparedRun& run) {
    const Snapshot& snapshot = run.snapshot;
    out << fmt::format("{} {}: {:.1f} s, {} samples from {}, {} lost\n", label, printable(run.file),
                       seconds(snapshot.duration), access_samples(snapshot),
                       name_of(snapshot.measurement.source), snapshot.quality.lost);
    for (const std::string& notice : texts_of(snapshot.measurement.notices)) {
        out << "        " << printable(notice) << "\n";
    }
}

void write_headline(TextSink& out, const ShareChange& remote, Basis basis) {
    const std::optional<Share> change = remote.change();
    if (!change) {
        out << "\nThere are no two remote shares to compare, so these are shares of samples.\n";
        return;
    }
    out << fmt::format("\nRemote share, by {}: {:.1f}% to {:.1f}% ({:+.1f} +-{:.1f} points): {}.\n",
                       name_of(basis), 100 * remote.before->value, 100 * remote.after->value,
                       100 * change->value, 100 * change->error, verdict_on(remote));
}

void write_share_change(JsonWriter& json, std::string_view name, const ShareChange& share) {
    json.key(name).object([&] {
        json.field("before", scaled_part(share.before, &Share::value));
        json.field("before_error", scaled_part(share.before, &Share::error));
        json.field("after", scaled_part(share.after, &Share::value));
        json.field("after_error", scaled_part(share.after, &Share::error));
        json.field("change", scaled_part(share.change(), &Share::value));
        json.field("change_error", scaled_part(share.change(), &Share::error));
        json.field("exceeds_error", share.exceeds_error());
    });
}

void write_row_fields(JsonWriter& json, const DiffRow& row) {
    json.field("samples_before", row.before.samples);
    json.field("samples_after", row.after.samples);
    write_share_change(json, "remote_share", row.remote);
    write_share_change(json, "sample_share", row.samples);
}

void write_run_fields(JsonWriter& json, const ComparedRun& run) {
    json.field("file", run.file);
    json.field("source", name_of(run.snapshot.measurement.source));
    json.field("seconds", seconds(run.snapshot.duration));
    json.field("samples", run.snapshot.quality.samples);
    json.field("lost", run.snapshot.quality.lost);
    json.field("notices", texts_of(run.snapshot.measurement.notices));
}

}  // namespace

void write_text_diff(TextSink& out, const ComparedRun& before, const ComparedRun& after,
                     const Diff& diff, size_t most_rows) {
    write_run_line(out, "Before:", before);
    write_run_line(out, "After: ", after);
    write_headline(out, diff.total.remote, after.snapshot.measurement.basis);
    if (!diff.findings.empty()) out << "\nFindings\n";
    for (const auto& [state, finding] : diff.findings) {
        out << fmt::format("  {:<8} {}\n", name_of_state(state), printable(finding.text));
    }
    const bool has_remote = diff.total.remote.change().has_value();
    const TextStyle style{.most_rows = most_rows, .indent = "  "};
    out << "\nProcesses\n";
    write_rows(out, change_table(diff.processes, "PROCESS", has_remote), style);
    for (const ProcessDiff& process : first_rows(diff.processes, most_rows)) {
        if (process.before.samples == 0 || process.after.samples == 0) continue;
        out << "\n" << printable(process.name) << "\n";
        write_rows(out, change_table(process.functions, "FUNCTION", has_remote), style);
        if (process.regions.empty()) continue;
        out << "\n";
        write_rows(out, change_table(process.regions, "REGION", has_remote), style);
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
        json.objects("functions", first_rows(process.functions, most_rows),
                     [&](const DiffRow& row) {
                         json.field("name", row.name);
                         json.field("module", known(row.detail));
                         write_row_fields(json, row);
                     });
        json.objects("regions", first_rows(process.regions, most_rows), [&](const DiffRow& row) {
            json.field("name", row.name);
            write_row_fields(json, row);
        });
    };
    json.object([&] {
        json.field("version", 1);
        json.field("basis", name_of(after.snapshot.measurement.basis));
        json.key("before").object([&] { write_run_fields(json, before); });
        json.key("after").object([&] { write_run_fields(json, after); });
        write_share_change(json, "remote_share", diff.total.remote);
        json.objects("processes", first_rows(diff.processes, most_rows), write_process);
        json.objects("findings", diff.findings, [&](const FindingChange& change) {
            json.field("state", name_of_state(change.state));
            json.field("kind", name_of(change.finding.kind));
            json.field("text", change.finding.text);
        });
    });
}

}  // namespace numatop::ui
