#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/findings/shared_memory.h"
#include "profile/snapshot/objects.h"
#include "ui/views/phrases.h"
#include "ui/views/region_story.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

constexpr std::string_view kNoAddresses = "No sample had a data address in this interval.";

template <typename Key>
Counts sum_of(const std::vector<Group<Key>>& groups) {
    Counts sum;
    for (const Group<Key>& group : groups) sum += group.counts;
    return sum;
}

void add_access_share(Table& table, const Scene& scene, const RowSamples& samples,
                      const Counts& total, int intel_width) {
    table.add({"ACCESS%", Format::tenths, Need::always, scene.has_addresses(), intel_width},
              [counts = samples.counts, whole = total.weight](size_t row) {
                  return percent(counts(row).weight, whole);
              });
}

// Rows by the node that the sampled pages are on: the part that windows 7 and 8 have in common.
void add_memory_nodes(Table& table, const Scene& scene, const std::optional<Residency>& residency,
                      int node_width, int width) {
    const auto& rows =
        table.set_rows(on_every_node(scene, by_memory_node(*scene.process, scene.filter)));
    const RowSamples samples =
        samples_of(table, scene, rows, [](const TallyKey& key) { return key.memory_node; });
    table.add({"NODE", Format::id, Need::always, true, node_width},
              [&rows](size_t row) { return raw(rows[row].key); });
    add_access_share(table, scene, samples, sum_of(rows), width);
    add_latency(table, scene, samples, width);
    table.add({"RESIDENT", Format::size, Need::high},
              [&residency, &rows](size_t row) { return resident_on(residency, rows[row].key); });
    add_used_from(table, scene, samples);
    add_outcomes(table, scene, samples);
    add_top_function(table, scene, samples);
}

// Where the first of the region's pages on a node was seen.
Cell first_address_on(const Region& region, NodeId node) {
    std::optional<unsigned> first;
    for (const SliceUse& use : region.strip) {
        if (use.node == node && use.probed_pages > 0)
            first = std::min<unsigned>(first.value_or(use.slice), use.slice);
    }
    if ((!first && !region.strip.empty()) || (region.object && !has_blocks(region))) return {};
    return address_cell(region.range.start +
                        region.range.size() / kStripSlices * first.value_or(0));
}

Tallies tallies_in(const SharedObject& object) {
    Tallies tallies;
    for (const SharedObject::User& user : object.users) {
        const Process& process = *user.process;
        for (const Tally& tally : process.tallies) {
            const RegionIndex region = tally.key.region;
            if (region != kNoRegion && shared_backing(&process[region]) == object.backing)
                tallies.push_back(&tally);
        }
    }
    return tallies;
}

struct PlacementRow {
    const Region* region;
    Placement placed;
};

}  // namespace

Table regions_view(const Scene& scene) {
    const Process& process = *scene.process;
    std::vector<Group<RegionIndex>> regions = ranked_regions(process, {scene.filter.thread});
    const uint64_t all_samples = sum_of(regions).samples;
    std::erase_if(regions, [](const auto& group) { return group.key == kNoRegion; });
    const Counts total = sum_of(regions);
    std::erase_if(regions, [&](const auto& group) {
        return scene.filter.region.value_or(group.key) != group.key;
    });

    if (rank_heading(scene).empty()) {
        std::ranges::stable_sort(regions, std::greater(),
                                 [](const auto& group) { return group.counts.weight; });
    }

    Table table;
    const std::optional<double> latency = mean_latency_ns(scene, total);
    table.title = scene.titled("Memory areas");
    table.intel_title =
        fmt::format("Monitoring memory areas ({}, AVG.LAT: {}, {})", scene.task_id(),
                    latency ? fmt::format("{:.0f}ns", *latency) : "-", scene.interval());
    if (total.samples < all_samples) {
        table.notes.emplace_back(
            fmt::format("{} of {} samples have no data address in a known area.",
                        all_samples - total.samples, all_samples),
            Tone::faint);
    }
    table.if_empty = kNoAddresses;
    if (total.samples > 0 && scene.region == nullptr) {
        table.idle_rows =
            std::ranges::count(regions, 0U, [](const auto& group) { return group.counts.samples; });
    }
    const auto& rows = table.set_rows(std::move(regions));
    const auto region = [&process, &rows](size_t row) -> const Region& {
        return process[rows[row].key];
    };
    const RowSamples samples =
        samples_of(table, scene, rows, [](const TallyKey& key) { return key.region; });
    table.add({"ADDR", Format::code, Need::medium, true, 16}, [region](size_t row) {
        return region(row).range.size() > 0 ? address_cell(region(row).range.start) : Cell();
    });
    table.add({"SIZE", Format::size, Need::always, true, 8}, [region](size_t row) {
        return region(row).range.size() > 0 ? Cell(region(row).range.size()) : Cell();
    });
    add_access_share(table, scene, samples, total, 11);
    add_latency(table, scene, samples, 11);
    table.add({"DESC", Format::subject, Need::always, true, 34},
              [region](size_t row) { return region(row).name; });
    add_memory_on(table, scene, samples, Need::high);
    add_outcomes(table, scene, samples);
    add_used_from(table, scene, samples);
    table.add({"RESIDENT.ON", Format::text, scene.has_addresses() ? Need::medium : Need::high,
               scene.snapshot.has_remote()},
              [region](size_t row) { return nodes_cell(region(row).residency); });
    table.add({"POLICY", Format::name, Need::medium},
              [region](size_t row) { return region(row).policy; });
    table.add({"PAGE", Format::size, Need::low},
              [region](size_t row) { return region(row).page_bytes; });
    table.add({"KIND", Format::name, Need::low},
              [region](size_t row) { return name_of(region(row).kind); });
    table.ranked_by = rank_heading(scene).empty() ? "ACCESS%" : rank_heading(scene);
    table.opens = Window::region;
    table.subject_of = [&scene, region](size_t row) {
        Subject subject = scene.subject;
        subject.region = region(row).serial;
        subject.is_rest_of_region = false;
        return subject;
    };
    table.details = [&scene, region, tallies = samples.tallies](size_t row) {
        return region_story(scene, region(row), tallies(row));
    };
    return table;
}

Table region_view(const Scene& scene) {
    const Region& region = *scene.region;
    Table table;
    table.title = scene.titled(region.object ? "One object, by the node of its pages"
                                             : "One memory area, by the node of its pages");
    table.intel_title =
        fmt::format("Break down of memory area for physical memory on node ({})", scene.interval());
    table.subtitle = fmt::format("Memory area({:X}, {}), {}({})", raw(region.range.start),
                                 format_size(region.range.size()), scene.noun(),
                                 scene.thread != nullptr ? std::to_string(raw(scene.thread->tid))
                                                         : pid_text(*scene.process));
    table.notes = region_story(scene, region, tallies_of(scene));
    table.opens = Window::chains;
    const std::vector<os::Node>& nodes = scene.topology().nodes;
    table.add({"ADDR", Format::code, Need::low, true, 16},
              [&region, &nodes](size_t row) { return first_address_on(region, nodes[row].id); });
    // Intel's SIZE is our RESIDENT, so only the dump shows it.
    table.columns.push_back(
        {"SIZE", Format::size, Need::low, false, 8, 0, "",
         [&region, &nodes](size_t row) { return resident_on(region.residency, nodes[row].id); }});
    add_memory_nodes(table, scene, region.residency, 8, 11);
    return table;
}

Table memory_nodes_view(const Scene& scene) {
    Table table;
    table.title = scene.titled("Accesses, by the node of their pages");
    table.intel_title = fmt::format("Memory access node distribution overview ({}, {})",
                                    scene.task_id(), scene.interval());
    add_memory_nodes(table, scene, scene.process->residency, 5, 15);
    return table;
}

Table levels_view(const Scene& scene) {
    Table table;
    table.title = scene.titled("Loads by the level that served them");
    table.if_empty = "Only hardware sampling (PEBS, IBS) knows which level served a load.";
    const auto level_of = [](const TallyKey& key) { return key.level; };
    auto levels = group_tallies(*scene.process, scene.filter, level_of);
    std::erase_if(levels, [](const auto& group) { return group.counts.samples == 0; });
    if (levels.size() == 1 && levels[0].key == perf::MemoryLevel::unknown) levels.clear();
    std::ranges::sort(levels, {}, &Group<perf::MemoryLevel>::key);
    const auto& rows = table.set_rows(std::move(levels));
    const RowSamples samples = samples_of(table, scene, rows, level_of);
    table.add({"LEVEL", Format::name}, [&rows](size_t row) { return name_of(rows[row].key); });
    add_access_share(table, scene, samples, sum_of(rows), 0);
    table.add({"SAMPLES"}, [&rows](size_t row) { return rows[row].counts.samples; });
    add_latency(table, scene, samples, 0);
    add_memory_on(table, scene, samples, Need::medium);
    add_top_function(table, scene, samples);
    return table;
}

Table first_touch_view(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    std::vector<PlacementRow> placements;
    bool misses_some = false;
    const auto add = [&](const Region& region, const Region& touched) {
        misses_some |= touched.predates_attach;
        for (const Placement& placed : placements_of(code, touched))
            placements.push_back({&region, placed});
    };
    if (scene.region != nullptr) {
        add(*scene.region, with_footprint(*scene.process, *scene.region, tallies_of(scene)));
    } else {
        for (const Region& region : scene.process->regions) add(region, region);
    }
    std::ranges::stable_sort(placements, std::greater(), [](const PlacementRow& row) {
        return std::pair(row.placed.bytes, row.placed.pages);
    });

    Table table;
    table.title =
        fmt::format("Chains that first touched the pages (pid {}, since numatop attached)",
                    pid_text(*scene.process));
    if (misses_some)
        table.notes.emplace_back("Pages placed before numatop attached are not listed.",
                                 Tone::faint);
    table.if_empty = scene.measurement().has_first_touch ? "No page fault was sampled."
                                                         : "This input has no page faults.";
    const auto& rows = table.set_rows(std::move(placements));
    const bool has_bytes = !rows.empty() && rows.front().placed.bytes;
    table.ranked_by = has_bytes ? "~BYTES" : "~PAGES";
    table.add({"~PAGES", Format::whole, has_bytes ? Need::low : Need::always},
              [&rows](size_t row) { return rows[row].placed.pages; });
    table.add({"FAULTS", Format::whole, Need::medium},
              [&rows](size_t row) { return rows[row].placed.samples; });
    table.add({"ON.NODE", Format::id},
              [&rows](size_t row) { return node_cell(rows[row].placed.memory_node); });
    table.add({"FROM.NODE", Format::id},
              [&rows](size_t row) { return node_cell(rows[row].placed.cpu_node); });
    table.add({"~BYTES", Format::size, Need::always, has_bytes},
              [&rows](size_t row) { return rows[row].placed.bytes; });
    table.add({"ADDR", Format::code, Need::low},
              [&rows](size_t row) { return address_cell(rows[row].region->range.start); });
    table.add({"DATA", Format::name, Need::high},
              [&rows](size_t row) { return base_name(rows[row].region->name); });
    table.add_names({"CHAIN", Format::subject}, [&code, &rows](size_t row, Parameters parameters) {
        return chain_text(code, rows[row].placed.stack, parameters);
    });
    table.opens = Window::chain;
    table.subject_of = [&scene, &code, &rows](size_t row) {
        const auto& [region, placed] = rows[row];
        return Subject{.process = scene.process->key,
                       .region = region->serial,
                       .function = function_name(code, code.leaf_function(placed.stack)),
                       .chain = chain_identity(code, placed.stack),
                       .node = placed.memory_node};
    };
    table.details = [&code, &rows](size_t row) {
        return chain_lines(code, rows[row].placed.stack);
    };
    return table;
}

Table shared_view(const Scene& scene) {
    Table table;
    table.title = scene.titled("Shared memory and files, summed over processes");
    table.if_empty = "No sample fell in shared memory or a mapped file in this interval.";
    const auto& rows = table.set_rows(shared_objects(scene.snapshot));
    const RowSamples samples{[&rows](size_t row) -> const Counts& { return rows[row].counts; },
                             [&rows](size_t row) { return tallies_in(rows[row]); }};
    table.add({"PROCS"}, [&rows](size_t row) { return rows[row].users.size(); });
    table.add({"SIZE", Format::size},
              [&rows](size_t row) { return rows[row].bytes > 0 ? Cell(rows[row].bytes) : Cell(); });
    table.add({"KIND", Format::name, Need::medium},
              [&rows](size_t row) { return name_of(rows[row].kind); });
    add_memory_on(table, scene, samples, Need::high);
    add_used_from(table, scene, samples);
    add_outcomes(table, scene, samples);
    add_latency(table, scene, samples, 0);
    table.add({"NAME", Format::subject}, [&rows](size_t row) { return rows[row].name; });
    table.ranked_by = rank_heading(scene).empty() ? "SAMPLES" : rank_heading(scene);
    table.opens = Window::processes;
    table.subject_of = [&rows](size_t row) { return Subject{.backing = rows[row].backing}; };
    return table;
}

}  // namespace numatop::ui
