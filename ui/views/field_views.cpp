#include "ui/views/field_views.h"

#include <absl/container/flat_hash_set.h>

#include "profile/snapshot/fields.h"
#include "ui/views/object_views.h"
#include "ui/views/region_story.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

constexpr std::string_view kNoFields =
    "No sampled access has a known type. Types come from DWARF: build with -g, or install the "
    "program's debug symbols.";

TypeName type_name(const sym::TypeLayout& type) {
    return {type.name, type.size};
}

// Brief, it lacks the arguments of a long template.
std::string field_text(const Code& code, FieldId field, Parameters parameters) {
    constexpr size_t kLongestArguments = 16;
    std::string name = name_of(code, field);
    const std::string& type = code[code[field].type].name;
    const size_t open = type.find('<'), close = type.rfind('>');
    if (parameters == Parameters::left_out && close != std::string::npos &&
        open + kLongestArguments < close && open < close) {
        name.replace(open + 1, close - open - 1, "...");
    }
    return name;
}

// Of the wait where that is measured, else of the samples that went to an address.
Line coverage_note(const Scene& scene) {
    Counts all, named;
    const bool has_wait = scene.measurement().has_wait;
    for (const Tally& tally : scene.process->tallies) {
        const TallyKey& key = tally.key;
        if (!scene.filter.admits(key) || key.mode != Mode::user ||
            (has_wait ? key.wait != Wait::waiting : !blames_instruction(key))) {
            continue;
        }
        all.add(tally);
        if (field_of(scene.snapshot.code, key) != kNoField) named.add(tally);
    }
    if (all.weight == 0) return {};
    return Line(
        fmt::format("The type is known for {:.0f}% of the {} outside the kernel.",
                    100 * named.weight / all.weight, has_wait ? "wait" : "sampled accesses"),
        Tone::faint);
}

void add_field_figures(Table& table, const Scene& scene, const RowSamples& samples) {
    table.add({"ACCESS%", Format::tenths},
              [counts = samples.counts, whole = sum_tallies(*scene.process, scene.filter).weight](
                  size_t row) { return percent(counts(row).weight, whole); });
    add_outcomes(table, scene, samples);
    add_latency(table, scene, samples, 0);
    add_used_from(table, scene, samples);
    add_top_function(table, scene, samples);
    add_top_data(table, scene, samples.tallies);
    // A named access is in user code, and most have an address.
    std::erase_if(table.columns, [](const Column& column) {
        return column.heading == "KERNEL%" || column.heading == "COVER%";
    });
}

// A member, a sampled part of the member above it, or a hole.
struct LayoutRow {
    uint64_t offset = 0, size = 0;
    std::string name, type;
    Tone tone = Tone::plain;
    bool is_part = false;
    Counts counts;
    Tallies tallies;
};

std::vector<LayoutRow> member_rows(const sym::TypeLayout& type) {
    std::vector<LayoutRow> rows;
    uint64_t end = 0;
    const auto add_hole_before = [&](uint64_t offset) {
        if (offset > end) rows.push_back({end, offset - end, "[padding]", "", Tone::faint});
    };
    for (const sym::TypeLayout::Member& member : type.members) {
        add_hole_before(member.offset);
        rows.push_back({member.offset, member.size, member.name, member.type});
        end = std::max(end, member.offset + member.size);
    }
    if (!rows.empty()) add_hole_before(type.size);
    return rows;
}

std::vector<LayoutRow> layout_rows(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    std::map<FieldId, Tallies> sampled;
    for (const Tally& tally : scene.process->tallies) {
        const FieldId field = scene.filter.admits(tally.key) ? field_of(code, tally.key) : kNoField;
        if (field != kNoField && code[field].type == scene.type) sampled[field].push_back(&tally);
    }
    std::vector<LayoutRow> rows = member_rows(code[*scene.type]);
    const size_t members = rows.size();
    for (const auto& [id, tallies] : sampled) {
        const DataField& field = code[id];
        const auto charge = [&, &tallies = tallies](LayoutRow& row) {
            for (const Tally* tally : tallies) row.counts.add(*tally);
            row.tallies.insert(row.tallies.end(), tallies.begin(), tallies.end());
        };
        const bool is_shared = field.path.find('|') != std::string::npos;
        const std::string first = field.path.substr(0, field.path.find_first_of(".[", 1));
        const auto own = std::span(rows).first(members);
        const auto member = std::ranges::find_if(own, [&](const LayoutRow& row) {
            // An array that runs on has no size.
            return (row.name == first || row.name == field.path) && row.offset <= field.offset &&
                   (row.size == 0 || field.offset - row.offset < row.size);
        });
        if (member != own.end()) charge(*member);
        if (member != own.end() && (field.path == member->name || field.path == first + "[]"))
            continue;
        const std::string& name = field.path.empty() ? code[field.type].name : field.path;
        charge(rows.emplace_back(LayoutRow{field.offset, field.size, name, "", Tone::plain,
                                           member != own.end() || is_shared}));
    }
    std::ranges::stable_sort(rows, {}, &LayoutRow::offset);
    return rows;
}

}  // namespace

void add_top_field(Table& table, const Scene& scene, std::function<Tallies(size_t row)> tallies) {
    const Code& code = scene.snapshot.code;
    table.add_names(
        {"FIELD", Format::name, Need::high, !code.fields.empty()},
        [&scene, &code, tallies = std::move(tallies)](size_t row, Parameters parameters) {
            const auto top = heaviest(scene, tallies(row), [&](const TallyKey& key) {
                const FieldId field = field_of(code, key);
                return field == kNoField ? std::nullopt : std::optional(raw(field));
            });
            return top ? field_text(code, FieldId{*top}, parameters) : " ";
        });
}

std::vector<TypeName> sampled_types(const Code& code, const Process& process) {
    std::vector<TypeName> types;
    absl::flat_hash_set<TypeId> seen;
    for (const auto& [field, counts] : by_field(code, process)) {
        const TypeId type = code[field].type;
        if (!code[type].members.empty() && seen.insert(type).second)
            types.push_back(type_name(code[type]));
    }
    return types;
}

Table fields_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = scene.titled("Types and fields");
    table.if_empty = kNoFields;
    const auto& rows = table.set_rows(by_field(code, *scene.process, scene.filter));
    if (!rows.empty()) table.notes.push_back(coverage_note(scene));
    const RowSamples samples =
        samples_of(table, scene, rows, [&](const TallyKey& key) { return field_of(code, key); });
    table.add({"OFFSET", Format::id, Need::medium},
              [&code, &rows](size_t row) { return code[rows[row].key].offset; });
    table.add({"BYTES", Format::whole, Need::low},
              [&code, &rows](size_t row) { return code[rows[row].key].size; });
    add_field_figures(table, scene, samples);
    table.add_names({"FIELD", Format::subject}, [&code, &rows](size_t row, Parameters parameters) {
        return field_text(code, rows[row].key, parameters);
    });
    table.ranked_by = rank_heading(scene).empty() ? "ACCESS%" : rank_heading(scene);
    table.details = [&scene, tallies = samples.tallies](size_t row) {
        return footprint_story(scene, tallies(row));
    };
    table.opens = Window::layout;
    table.subject_of = [&scene, &code, &rows](size_t row) {
        Subject subject = scene.subject;
        subject.type = type_name(code[code[rows[row].key].type]);
        return subject;
    };
    return table;
}

Table layout_view(const Scene& scene) {
    const sym::TypeLayout& type = scene.snapshot.code[*scene.type];
    Table table;
    table.title = scene.titled("Layout of a type, by cache line");
    table.keeps_order = true;
    table.notes.push_back(Line(type.name, Tone::strong).add(fmt::format(", {} bytes", type.size)));
    table.notes.emplace_back("LINE is right for an object that starts a cache line.", Tone::faint);
    const auto& rows = table.set_rows(layout_rows(scene));
    add_field_figures(table, scene,
                      {[&rows](size_t row) -> const Counts& { return rows[row].counts; },
                       [&rows](size_t row) { return rows[row].tallies; }});
    for (Column& column : table.columns) {
        for (auto* cell : {&column.cell, &column.brief_cell}) {
            if (!*cell) continue;
            *cell = [&rows, sampled = std::move(*cell)](size_t row) {
                return rows[row].tallies.empty() ? Cell(" ") : sampled(row);
            };
        }
    }
    const auto figures = static_cast<std::ptrdiff_t>(table.columns.size());
    const uint64_t line_bytes = scene.snapshot.machine.topology.units.line_bytes;
    table.add({"LINE", Format::id}, [&rows, line_bytes](size_t row) {
        const uint64_t line = rows[row].offset / line_bytes;
        const bool is_new = row == 0 || rows[row - 1].offset / line_bytes != line;
        return Cell(line, is_new ? Tone::label : Tone::faint);
    });
    table.add({"OFFSET", Format::id}, [&rows](size_t row) { return rows[row].offset; });
    table.add({"BYTES", Format::whole, Need::high}, [&rows](size_t row) { return rows[row].size; });
    std::rotate(table.columns.begin(), table.columns.begin() + figures, table.columns.end());
    table.add({"TYPE", Format::name, Need::medium}, [&rows](size_t row) {
        return Cell(rows[row].type.empty() ? " " : rows[row].type, Tone::label);
    });
    table.add({"MEMBER", Format::subject}, [&rows](size_t row) {
        const LayoutRow& it = rows[row];
        return Cell((it.is_part ? "  " : "") + it.name,
                    it.tallies.empty() ? it.tone : Tone::strong);
    });
    table.first_selected =
        std::ranges::max_element(rows, {}, [](const LayoutRow& row) { return row.counts.weight; }) -
        rows.begin();
    return table;
}

}  // namespace numatop::ui
