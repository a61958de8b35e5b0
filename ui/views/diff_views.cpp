#include "ui/views/diff_views.h"

#include <fmt/ranges.h>

#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

std::string_view verdict_on(const ShareChange& share) {
    if (!share.change()) return "-";
    if (!share.exceeds_error()) return "within error";
    return share.change()->value < 0 ? "fell" : "rose";
}

Cell verdict_cell(const DiffRow& row, const ShareChange& share, bool is_remote_share) {
    const bool is_in_both = row.before.samples > 0 && row.after.samples > 0;
    if (!is_in_both && !share.change())
        return row.before.samples > 0 ? "only before" : "only after";
    if (!is_remote_share || !share.exceeds_error()) return verdict_on(share);
    return {verdict_on(share), share.change()->value < 0 ? Tone::good : Tone::bad};
}

// Where there is a remote share, that is what a table is about; else it is the share of samples.
template <typename Row>
Table change_table(const std::vector<Row>& rows, std::string_view what, const std::string& subject,
                   bool has_remote) {
    Table table;
    table.title = fmt::format("{}, by {}", what, has_remote ? "remote share" : "share of samples");
    table.row_count = rows.size();
    const ShareChange DiffRow::* figure = has_remote ? &DiffRow::remote : &DiffRow::samples;
    const auto add_percent = [&](const char* heading, auto share_of_row, double Share::* part) {
        table.add({heading, Format::tenths}, [&rows, figure, share_of_row, part](size_t row) {
            const std::optional<Share> share = std::invoke(share_of_row, rows[row].*figure);
            return share ? Cell(100 * (*share).*part) : Cell();
        });
    };
    add_percent("BEFORE%", &ShareChange::before, &Share::value);
    add_percent("AFTER%", &ShareChange::after, &Share::value);
    add_percent("CHANGE", &ShareChange::change, &Share::value);
    add_percent("ERR", &ShareChange::change, &Share::error);
    table.add({"VERDICT", Format::text}, [&rows, figure, has_remote](size_t row) {
        return verdict_cell(rows[row], rows[row].*figure, has_remote);
    });
    table.add({"SAMPLES", Format::code}, [&rows](size_t row) {
        return fmt::format("{} to {}", rows[row].before.samples, rows[row].after.samples);
    });
    table.add_names({subject, Format::subject}, [&rows, is_field = subject == "FIELD"](
                                                    size_t index, Parameters parameters) {
        const DiffRow& row = rows[index];
        if (row.detail.empty()) return row.name;
        if (is_field) return fmt::format("{}.{}", row.name, row.detail);
        return fmt::format("{} ({})", function_text(row.name, parameters), row.detail);
    });
    return table;
}

}  // namespace

std::string_view name_of(FindingChange::State state) {
    switch (state) {
    case FindingChange::State::gone: return "gone";
    case FindingChange::State::remains: return "remains";
    case FindingChange::State::appeared: return "new";
    case FindingChange::State::squeezed: return "squeezed";
    case FindingChange::State::unjudged: return "unjudged";
    }
    return {};
}

std::string usage_text(const UsageChange& usage) {
    const auto& [before, after] = usage;
    std::vector<std::string> parts;
    if (before.wait && after.wait)
        parts.push_back(fmt::format("wait {:.0f}% to {:.0f}%", 100 * before.wait->value,
                                    100 * after.wait->value));
    if (before.cpu_seconds && after.cpu_seconds)
        parts.push_back(
            fmt::format("CPU time {:.2f} s to {:.2f} s", *before.cpu_seconds, *after.cpu_seconds));
    if (before.cores && after.cores)
        parts.push_back(fmt::format("cores used {:.2f} to {:.2f}", *before.cores, *after.cores));
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string outcome_text(const FindingChange& change) {
    std::vector<std::string> sentences;
    if (change.predicted)
        sentences.push_back(
            fmt::format("Predicted: {} for the same work.", gain_phrase(*change.predicted)));
    if (const std::string usage = usage_text(change.usage); !usage.empty())
        sentences.push_back(fmt::format("Measured: {}.", usage));
    if (change.state == FindingChange::State::squeezed)
        sentences.emplace_back(
            "This is no cure: it now has fewer CPUs than it used before, and fills them.");
    if (change.state == FindingChange::State::unjudged)
        sentences.emplace_back(
            "No cure is shown: the second run judged too few of its samples, or it has fewer CPUs "
            "and its CPU time is unknown.");
    return fmt::to_string(fmt::join(sentences, " "));
}

std::string diff_headline(const Diff& diff, Basis basis) {
    const ShareChange& remote = diff.total.remote;
    const std::optional<Share> change = remote.change();
    if (!change)
        return "There are no two remote shares to compare, so these are shares of samples.";
    return fmt::format("Remote share, by {}: {:.1f}% to {:.1f}% ({:+.1f} +-{:.1f} points): {}.",
                       name_of(basis), 100 * remote.before->value, 100 * remote.after->value,
                       100 * change->value, 100 * change->error, verdict_on(remote));
}

std::vector<Table> diff_tables(const Diff& diff, size_t most_processes) {
    const bool has_remote = diff.total.remote.change().has_value();
    std::vector<Table> tables{change_table(diff.processes, "Processes", "PROCESS", has_remote)};
    for (const ProcessDiff& process :
         std::span(diff.processes).first(std::min(most_processes, diff.processes.size()))) {
        if (process.before.samples == 0 || process.after.samples == 0) continue;
        tables.push_back(change_table(process.functions, "Functions of " + process.name, "FUNCTION",
                                      has_remote));
        if (process.regions.empty()) continue;
        tables.push_back(
            change_table(process.regions, "Memory areas of " + process.name, "REGION", has_remote));
        if (!std::ranges::is_permutation(process.objects, process.regions, {}, &DiffRow::name,
                                         &DiffRow::name)) {
            tables.push_back(
                change_table(process.objects, "Objects of " + process.name, "OBJECT", has_remote));
        }
        if (process.fields.empty()) continue;
        tables.push_back(
            change_table(process.fields, "Fields of " + process.name, "FIELD", has_remote));
    }
    return tables;
}

std::vector<std::string> pressing_caveats_of(const Snapshot& before, const Snapshot& after) {
    const std::vector<std::string> earlier = pressing_caveats_of(before),
                                   later = pressing_caveats_of(after);
    std::vector<std::string> caveats;
    caveats.reserve(earlier.size() + later.size());
    for (const std::string& caveat : earlier)
        caveats.push_back(std::ranges::count(later, caveat) > 0 ? caveat : "Before: " + caveat);
    for (const std::string& caveat : later) {
        if (std::ranges::count(earlier, caveat) == 0) caveats.push_back("After: " + caveat);
    }
    return caveats;
}

}  // namespace numatop::ui
