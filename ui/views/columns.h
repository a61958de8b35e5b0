#pragma once

#include <functional>
#include <vector>

#include "ui/views/scene.h"

// Columns that many views have. Each figure is defined here, once.
namespace numatop::ui {

using Tallies = std::vector<const Tally*>;

// The samples behind each row of a table. Some tables have only their sums.
struct RowSamples {
    std::function<const Counts&(size_t row)> counts;
    std::function<Tallies(size_t row)> tallies;
};

// For rows that group the scene's tallies by `key_of`.
template <typename Key>
RowSamples samples_of(Table& table, const Scene& scene, const std::vector<Group<Key>>& rows,
                      auto key_of) {
    auto index = tallies_by(*scene.process, key_of, scene.filter);
    return {[&rows](size_t row) -> const Counts& { return rows[row].counts; },
            [&rows, &index = table.keep(std::move(index))](size_t row) {
                const auto it = index.find(rows[row].key);
                return it == index.end() ? Tallies() : it->second;
            }};
}

// Of the given processes, whole.
Tallies tallies_of(std::span<const Process* const> processes);

// Of its process, as far as its filter admits them.
Tallies tallies_of(const Scene& scene);

// One group for each of the machine's nodes, in their order.
std::vector<Group<NodeId>> on_every_node(const Scene& scene,
                                         const std::vector<Group<NodeId>>& groups);

// Absent where the whole is zero.
Cell percent(double part, double whole);
Cell node_cell(NodeId node);
Cell address_cell(VirtualAddress address);

// "0:60%,1:38%,+3": the two nodes that have most, and how many others have some.
using NodeAmounts = std::vector<std::pair<NodeId, double>>;
Cell nodes_cell(NodeAmounts amounts);
Cell nodes_cell(const CpuTime& cpu);
Cell nodes_cell(const std::optional<Residency>& residency);
Cell resident_on(const std::optional<Residency>& residency, NodeId node);

// Intel's figures from hardware counters.
enum class Figure : uint8_t { rma, lma, rpi, lpi, ratio, cpi };
struct CounterColumn {
    Figure figure;
    int intel_width;
    char sort_key = 0;
};
void add_counters(Table& table, const Scene& scene, const RowSamples& samples,
                  const std::vector<CounterColumn>& columns);

// For a column that needs CPU time, which lost samples withhold.
Column of_cpu_time(const Scene& scene, Column column);

// CPU%, of `cpus` processors.
Cell cpu_cell(const Scene& scene, double cpu_seconds, size_t cpus);
Column cpu_column(const Scene& scene, int intel_width, char sort_key = 0);
size_t cpu_count(const Scene& scene);

// The remote share with its error, then whatever else became of the samples.
void add_remote_share(Table& table, const Scene& scene, const RowSamples& samples, Need need);
void add_outcomes(Table& table, const Scene& scene, const RowSamples& samples);
std::string remote_weight_heading(const Scene& scene);

std::optional<double> mean_latency_ns(const Scene& scene, const Counts& counts);
void add_latency(Table& table, const Scene& scene, const RowSamples& samples, int intel_width);

// Where the samples were taken, and where the pages that they touched are.
void add_used_from(Table& table, const Scene& scene, const RowSamples& samples);
void add_memory_on(Table& table, const Scene& scene, const RowSamples& samples, Need need);

// The function with most weight by the scene's ranking.
void add_top_function(Table& table, const Scene& scene, const RowSamples& samples);

// The key with most weight among the tallies, by the scene's ranking and then by all samples.
std::optional<uint32_t> heaviest(
    const Scene& scene, const Tallies& tallies,
    const std::function<std::optional<uint32_t>(const TallyKey&)>& key_of);

}  // namespace numatop::ui
