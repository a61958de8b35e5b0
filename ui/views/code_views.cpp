#include <absl/container/btree_map.h>

#include "common/base/path_name.h"
#include "ui/views/call_tree.h"
#include "ui/views/columns.h"
#include "ui/views/field_views.h"
#include "ui/views/object_views.h"
#include "ui/views/phrases.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

constexpr std::string_view kNoCallers = "[callers not collected]";

// As in the titles of Intel's windows.
std::string_view event_word(Ranking ranking) {
    constexpr std::string_view kWords[] = {"RMA", "Wait", "RMA",   "LMA", "Samples",
                                           "RMA", "LMA",  "Cycle", "IR"};
    return kWords[raw(ranking)];
}

std::string_view ranking_phrase(Ranking ranking) {
    constexpr std::string_view kPhrases[] = {"remote wait",
                                             "wait",
                                             "remote samples",
                                             "local samples",
                                             "all samples",
                                             "the remote DRAM counter",
                                             "the local DRAM counter",
                                             "cycles",
                                             "instructions"};
    return kPhrases[raw(ranking)];
}

std::string code_title(const Scene& scene, std::string_view what) {
    return scene.titled(fmt::format("{}, by {}", what, ranking_phrase(scene.ranking)));
}

bool is_listed(const Scene& scene, const Counts& counts) {
    return counts.samples > 0 || measure_of(counts, scene.ranking) > 0;
}

template <typename Key>
std::vector<Group<Key>> by_measure(const Scene& scene, std::vector<Group<Key>> groups) {
    std::erase_if(groups, [&](const Group<Key>& group) { return !is_listed(scene, group.counts); });
    const auto measure = [&](const Group<Key>& group) {
        return measure_of(group.counts, scene.ranking);
    };
    std::ranges::stable_sort(groups, std::greater(), measure);
    return groups;
}

Cell share_cell(const Scene& scene, const Counts& counts, double total) {
    Cell share = percent(measure_of(counts, scene.ranking), total);
    if (share.number >= 10.0)
        share.tone = scene.ranking == Ranking::remote || scene.ranking == Ranking::remote_wait
                         ? Tone::bad
                         : Tone::strong;
    return share;
}

// Figures that need each row's own tallies.
void add_code_details(Table& table, const Scene& scene, const RowSamples& samples) {
    add_latency(table, scene, samples, 0);
    add_memory_on(table, scene, samples, Need::low);
    add_top_data(table, scene, samples.tallies);
    if (scene.snapshot.stall_reasons.empty()) return;
    table.add({"STALL", Format::name, Need::high}, [&scene, tallies = samples.tallies](size_t row) {
        const auto top = heaviest(scene, tallies(row), [](const TallyKey& key) {
            return key.stall == 0 ? std::nullopt : std::optional(key.stall - 1);
        });
        return top ? Cell(scene.snapshot.stall_reasons[*top]) : Cell();
    });
}

// Each row's count and its share of `total`. A row without samples stays blank.
void add_code_counts(Table& table, const Scene& scene, const RowSamples& samples,
                     const Counts& total) {
    const auto& counts = samples.counts;
    table.ranked_by = "SHARE%";
    table.add({"SHARE%", Format::tenths},
              [&scene, counts, whole = measure_of(total, scene.ranking)](size_t row) {
                  return share_cell(scene, counts(row), whole);
              });
    if (scene.ranking >= Ranking::remote_dram) {
        table.add(
            {fmt::format("{}(K)", event_word(scene.ranking)), Format::tenths},
            [&scene, counts](size_t row) { return measure_of(counts(row), scene.ranking) / 1000; });
    }
    add_wait_share(table, scene, samples, Need::high);
    add_wait_times(table, scene, samples, Need::medium);
    const auto add = [&](const char* heading, bool measured, uint64_t Counts::* part) {
        table.add(
            {heading, Format::whole,
             scene.measurement().has_wait && part != &Counts::samples ? Need::medium : Need::high,
             measured},
            [counts, part](size_t row) { return counts(row).*part; });
    };
    add("REMOTE", scene.has_shares(), &Counts::remote);
    add(scene.has_shares() ? "LOCAL" : "MEMORY", scene.has_addresses(), &Counts::local);
    add("SAMPLES", true, &Counts::samples);
    add_remote_share(table, scene, samples, Need::medium);
    if (samples.tallies) add_code_details(table, scene, samples);
    for (Column& column : table.columns) {
        column.cell = [&scene, counts, cell = std::move(column.cell)](size_t row) {
            return is_listed(scene, counts(row)) ? cell(row) : Cell(" ");
        };
    }
    if (!scene.has_samples()) table.if_empty = "Nothing is being sampled; Y says why.";
}

Subject with_function(const Scene& scene, FunctionId function) {
    Subject subject = scene.subject;
    subject.function = function_name(scene.snapshot.code, function);
    return subject;
}

void add_module(Table& table, const Code& code, Need need,
                const std::function<FunctionId(size_t)>& function) {
    table.add({"MODULE", Format::name, need}, [&code, function](size_t row) {
        return Cell(base_name(code[code[function(row)].module].path), Tone::label);
    });
}

StackId top_stack(const Scene& scene, const Tallies& tallies) {
    return StackId{*heaviest(scene, tallies, [](const TallyKey& key) { return raw(key.stack); })};
}

bool passes_through(const Code& code, StackId stack, FunctionId function) {
    return std::ranges::any_of(code.frames_of(stack),
                               [&](FrameId frame) { return code[frame].function == function; });
}

// The chain's stack with most samples or, for a chain that only placed pages, its first.
std::optional<StackId> find_chain(const Scene& scene) {
    if (!scene.subject.chain) return std::nullopt;
    ChainIdentities identities(scene.snapshot.code);
    const auto is_wanted = [&](StackId stack) {
        return identities.matches(stack, *scene.subject.chain);
    };
    Tallies tallies;
    for (const Tally& tally : scene.process->tallies) {
        if (scene.filter.admits(tally.key) && is_wanted(tally.key.stack)) {
            tallies.push_back(&tally);
        }
    }
    if (!tallies.empty()) return top_stack(scene, tallies);
    for (const auto* data : {&scene.process->regions, &scene.process->objects}) {
        for (const Region& region : *data) {
            for (const FirstTouch& touch : region.first_touches) {
                if (is_wanted(touch.stack)) return touch.stack;
            }
        }
    }
    return std::nullopt;
}

struct ListingRow {
    sym::ListingLine line;
    Counts counts;  // a source line has the sum of the instructions under it
    Tallies tallies;

    bool is_source() const { return line.kind == sym::ListingLine::Kind::source; }
};

// The listing's lines with the samples taken on each. Samples that fall on none of them, or all
// where there is no listing, get a row for each place, named by its source line.
std::vector<ListingRow> listing_rows(const Scene& scene, const Listing* listing) {
    const Code& code = scene.snapshot.code;
    std::vector<ListingRow> rows;
    absl::btree_map<FileOffset, size_t, std::greater<>> instructions;
    for (const sym::ListingLine& line :
         listing != nullptr ? std::span(listing->lines) : std::span<const sym::ListingLine>()) {
        if (line.kind == sym::ListingLine::Kind::instruction)
            instructions[line.offset] = rows.size();
        rows.push_back({line});
    }
    absl::btree_map<FileOffset, ListingRow> strays;
    for (const Tally& tally : scene.process->tallies) {
        const Frame& frame = code[code.frames_of(tally.key.stack).front()];
        if (frame.function != scene.function || !scene.filter.admits(tally.key)) continue;
        const auto it = instructions.lower_bound(frame.offset);
        const bool is_inside =
            it != instructions.end() &&
            frame.offset - it->first < std::max<uint64_t>(rows[it->second].line.size, 1);
        ListingRow& row = is_inside ? rows[it->second] : strays[frame.offset];
        if (!is_inside && row.tallies.empty()) {
            row.line.text =
                fmt::format("file offset {:#x}  {}", raw(frame.offset),
                            source_line(frame.source.empty() ? nullptr : frame.source.data()));
        }
        row.counts.add(tally);
        row.tallies.push_back(&tally);
    }
    ListingRow* source = nullptr;
    for (ListingRow& row : rows) {
        if (row.is_source()) {
            source = &row;
        } else if (source != nullptr) {
            source->counts += row.counts;
            source->tallies.insert(source->tallies.end(), row.tallies.begin(), row.tallies.end());
        }
    }
    for (auto& [offset, row] : strays) rows.push_back(std::move(row));
    return rows;
}

}  // namespace

Table chains_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.layout = Table::Layout::chains;
    table.title = code_title(scene, "Call chains");
    table.intel_title = fmt::format("Call-chain when {} generates \"{}\" ({}, {})", scene.noun(),
                                    event_word(scene.ranking), scene.task_id(), scene.interval());
    if (scene.region != nullptr) {
        table.intel_title = fmt::format("Call-chain when {} accesses the memory area ({}) ({})",
                                        scene.noun(), scene.task_id(), scene.interval());
        table.dump_prelude = std::make_shared<Table>(regions_view(scene));
    }
    if (scene.function)
        table.notes.push_back(Line("Through ", Tone::faint).add(code[*scene.function].name));

    // Chains that do not pass through the chosen function share one identity, and are dropped.
    constexpr uint64_t kElsewhere = 0;
    ChainIdentities identities(code);
    const auto identity = [&](const TallyKey& key) {
        const bool is_wanted = !scene.function || passes_through(code, key.stack, *scene.function);
        return is_wanted ? identities(key.stack) : kElsewhere;
    };
    auto chains = by_measure(scene, group_tallies(*scene.process, scene.filter, identity));
    std::erase_if(chains, [](const Group<uint64_t>& chain) { return chain.key == kElsewhere; });
    const auto& rows = table.set_rows(std::move(chains));
    const RowSamples samples = samples_of(table, scene, rows, identity);
    const auto stack = [&scene, tallies = samples.tallies](size_t row) {
        return top_stack(scene, tallies(row));
    };
    add_code_counts(table, scene, samples, sum_tallies(*scene.process, scene.filter));
    // Among whole chains, a lone function would pass for one that has no callers.
    const auto lacks_callers = [&scene, &code](StackId chain) {
        return code[chain].end == StackEnd::leaf_only && scene.snapshot.quality.whole_stacks > 0;
    };
    table.add_names({"CHAIN", Format::subject},
                    [&code, stack, lacks_callers](size_t row, Parameters parameters) {
                        const StackId chain = stack(row);
                        std::string text = chain_text(code, chain, parameters);
                        if (lacks_callers(chain)) text += fmt::format(" < {}", kNoCallers);
                        return text;
                    });
    if (!rows.empty() && code[stack(0)].end == StackEnd::leaf_only && scene.has_addresses()) {
        table.notes.emplace_back("Callers were not collected for these samples.", Tone::warning);
    }
    table.opens = Window::chain;
    table.subject_of = [&scene, &code, &rows, tallies = samples.tallies](size_t row) {
        Subject subject = with_function(scene, code.leaf_function(tallies(row).front()->key.stack));
        subject.chain = rows[row].key;
        return subject;
    };
    table.details = [&code, stack, lacks_callers](size_t row) {
        const StackId chain = stack(row);
        std::vector<Line> lines = chain_lines(code, chain);
        if (lacks_callers(chain)) lines.emplace_back(kNoCallers, Tone::warning);
        return lines;
    };
    return table;
}

Table chain_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = scene.titled("Frames of one call chain, innermost first");
    table.if_empty = "This chain was not sampled in this interval.";
    table.keeps_order = true;
    const std::optional<StackId> stack = find_chain(scene);
    const auto& rows = table.set_rows(stack ? calls_of(code, *stack) : std::vector<Call>());
    if (stack && code[*stack].end == StackEnd::cut) {
        table.notes.emplace_back("This chain is cut: its outer frames were not reached.",
                                 Tone::warning);
    }
    const auto function = [&code, &rows](size_t row) { return code[rows[row].frame].function; };
    table.add({"#", Format::id}, [](size_t row) { return row; });
    add_module(table, code, Need::high, function);
    table.add({"OFFSET", Format::code, Need::low}, [&code, &rows](size_t row) {
        return fmt::format("{:#x}", raw(code[rows[row].frame].offset));
    });
    table.add({"SOURCE", Format::name, Need::high}, [&rows](size_t row) {
        return Cell(base_name(source_line(rows[row].source)), Tone::good);
    });
    table.add({"FUNCTION", Format::subject}, [&rows](size_t row) {
        return fmt::format("{}{}", rows[row].name, rows[row].inlined ? " (inlined)" : "");
    });
    table.opens = Window::tree;
    table.subject_of = [&scene, function](size_t row) {
        return with_function(scene, function(row));
    };
    table.details = [&code, &rows, function](size_t row) {
        return std::vector{Line(rows[row].name, Tone::strong),
                           Line(code[code[function(row)].module].path, Tone::label),
                           Line(source_line(rows[row].source), Tone::good)};
    };
    return table;
}

Table functions_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = code_title(scene, "Functions");
    const auto& rows =
        table.set_rows(by_measure(scene, by_function(code, *scene.process, scene.filter)));
    const RowSamples samples = samples_of(
        table, scene, rows, [&](const TallyKey& key) { return code.leaf_function(key.stack); });
    add_code_counts(table, scene, samples, sum_tallies(*scene.process, scene.filter));
    add_module(table, code, Need::high, [&rows](size_t row) { return rows[row].key; });
    table.add({"FUNCTION", Format::subject},
              [&code, &rows](size_t row) { return code[rows[row].key].name; });
    table.opens = Window::tree;
    table.subject_of = [&scene, &rows](size_t row) { return with_function(scene, rows[row].key); };
    return table;
}

Table tree_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = code_title(scene, scene.function ? "Callers and callees" : "Call tree");
    table.keeps_order = true;
    const auto& rows = table.set_rows(call_tree(scene));
    add_code_counts(table, scene,
                    {[&rows](size_t row) -> const Counts& { return rows[row].counts; }},
                    sum_tallies(*scene.process, scene.filter));
    add_module(table, code, Need::medium, [&rows](size_t row) { return rows[row].function; });
    table.add({"FUNCTION", Format::subject}, [&code, &rows](size_t row) {
        const TreeRow& entry = rows[row];
        return Cell(entry.prefix + code[entry.function].name,
                    entry.is_root ? Tone::strong : Tone::plain);
    });
    table.opens = Window::tree;
    table.subject_of = [&scene, &rows](size_t row) {
        return with_function(scene, rows[row].function);
    };
    return table;
}

Table listing_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    Table table;
    table.title = code_title(scene, "Instructions");
    const Function& function = code[*scene.function];
    table.notes.push_back(
        Line(function.name, Tone::strong).add("  ").add(code[function.module].path, Tone::label));
    const Listing* listing = scene.listing();
    if (listing == nullptr)
        table.notes.emplace_back("Its disassembly has not been read.", Tone::faint);
    if (listing != nullptr && !listing->problem.empty())
        table.notes.emplace_back(listing->problem, Tone::warning);
    const auto& rows = table.set_rows(listing_rows(scene, listing));
    Counts total;
    for (const ListingRow& row : rows) {
        if (!row.is_source()) total += row.counts;
    }
    add_code_counts(table, scene,
                    {[&rows](size_t row) -> const Counts& { return rows[row].counts; },
                     [&rows](size_t row) { return rows[row].tallies; }},
                    total);
    table.ranked_by.clear();
    table.add({"ADDRESS", Format::code, Need::high}, [&rows](size_t row) {
        const sym::ListingLine& line = rows[row].line;
        return line.size == 0 ? Cell(" ")
                              : Cell(fmt::format("{:x}", raw(line.address)), Tone::faint);
    });
    table.add({"CODE", Format::subject}, [&rows](size_t row) {
        const sym::ListingLine& line = rows[row].line;
        if (rows[row].is_source()) return Cell(line.text, Tone::good);
        return Cell("  " + line.text, rows[row].tallies.empty() ? Tone::plain : Tone::strong);
    });
    add_top_field(table, scene, [&rows](size_t row) {
        return rows[row].is_source() ? Tallies() : rows[row].tallies;
    });
    table.first_selected =
        std::ranges::max_element(rows, {},
                                 [&](const ListingRow& row) {
                                     return std::tuple(!row.is_source(),
                                                       measure_of(row.counts, scene.ranking),
                                                       row.counts.weight);
                                 }) -
        rows.begin();
    return table;
}

}  // namespace numatop::ui
