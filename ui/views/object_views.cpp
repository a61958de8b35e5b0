#include "ui/views/object_views.h"

#include "common/base/path_name.h"
#include "profile/snapshot/objects.h"
#include "ui/views/region_story.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {

void add_top_data(Table& table, const Scene& scene, std::function<Tallies(size_t row)> tallies) {
    const bool is_one_object = scene.region != nullptr && !is_nameless(*scene.region);
    table.add({"DATA", Format::name, Need::medium, scene.has_addresses() && !is_one_object},
              [&scene, tallies = std::move(tallies)](size_t row) {
                  const auto top = heaviest(scene, tallies(row), [&](const TallyKey& key) {
                      const DataIndex index = data_index(*scene.process, key);
                      return index == kNoData ? std::nullopt : std::optional(raw(index));
                  });
                  if (!top) return Cell();
                  const Region& data = data_at(*scene.process, DataIndex{*top});
                  return data.object ? Cell(data.name) : Cell(base_name(data.name));
              });
}

Table objects_view(const Scene& scene) {
    const Process& process = *scene.process;
    Table table;
    table.title = scene.titled("Objects");
    table.if_empty = "No sample had a data address in this interval.";
    std::vector<Group<DataIndex>> groups = by_data(process, scene.filter);
    if (rank_heading(scene).empty()) {
        std::ranges::stable_sort(groups, std::greater(),
                                 [](const auto& group) { return group.counts.weight; });
    }
    double weight = 0;
    for (const auto& group : groups) weight += group.counts.weight;
    const auto& rows = table.set_rows(std::move(groups));
    const auto data = [&process, &rows](size_t row) -> const Region& {
        return data_at(process, rows[row].key);
    };
    const RowSamples samples = samples_of(
        table, scene, rows, [&](const TallyKey& key) { return data_index(process, key); });
    table.add({"SIZE", Format::size}, [data](size_t row) { return bytes_of(data(row)); });
    table.add({"ACCESS%", Format::tenths},
              [&rows, weight](size_t row) { return percent(rows[row].counts.weight, weight); });
    add_latency(table, scene, samples, 0);
    table.add({"OBJECT", Format::subject}, [data](size_t row) { return data(row).name; });
    add_memory_on(table, scene, samples, Need::high);
    add_outcomes(table, scene, samples);
    add_used_from(table, scene, samples);
    table.add({"NAMED.BY", Format::name, Need::medium},
              [data](size_t row) { return naming_of(data(row)); });
    table.add({"ALLOCATED.AT", Format::name, Need::high}, [data](size_t row) {
        return has_blocks(data(row)) && !data(row).object->site.empty()
                   ? Cell(data(row).object->site)
                   : Cell();
    });
    table.add({"RESIDENT.ON", Format::text, Need::low, scene.snapshot.has_remote()},
              [data](size_t row) { return nodes_cell(data(row).residency); });
    table.ranked_by = rank_heading(scene).empty() ? "ACCESS%" : rank_heading(scene);
    table.opens = Window::region;
    table.subject_of = [&scene, data](size_t row) {
        Subject subject = scene.subject;
        subject.region = data(row).serial;
        subject.is_rest_of_region = !data(row).object;
        return subject;
    };
    table.details = [&scene, data, tallies = samples.tallies](size_t row) {
        return region_story(scene, data(row), tallies(row));
    };
    return table;
}

}  // namespace numatop::ui
