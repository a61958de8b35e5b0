#include "ui/views/columns.h"

#include <limits>
#include <map>

#include "common/base/text.h"
#include "profile/snapshot/latency.h"
#include "profile/snapshot/losses.h"
#include "ui/views/phrases.h"
#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

Cell ratio_of(double dividend, double divisor) {
    if (divisor > 0) return dividend / divisor;
    return dividend > 0 ? Cell(std::numeric_limits<double>::infinity()) : Cell();
}

Cell per_instruction(double count, const Counts& counts) {
    return counts.instructions > 0 ? Cell(count / counts.instructions) : Cell();
}

struct CounterFigure {
    const char* heading;
    Format format;
    Event first, second;
    Cell (*of)(const Counts&);
};

// In the order of Figure.
constexpr CounterFigure kCounterFigures[] = {
    {"RMA(K)", Format::tenths, Event::remote_dram, Event::remote_dram,
     [](const Counts& sum) { return Cell(sum.remote_dram / 1000); }},
    {"LMA(K)", Format::tenths, Event::local_dram, Event::local_dram,
     [](const Counts& sum) { return Cell(sum.local_dram / 1000); }},
    {"RPI(K)", Format::tenths, Event::remote_dram, Event::instructions,
     [](const Counts& sum) { return per_instruction(sum.remote_dram * 1000, sum); }},
    {"LPI(K)", Format::tenths, Event::local_dram, Event::instructions,
     [](const Counts& sum) { return per_instruction(sum.local_dram * 1000, sum); }},
    {"RMA/LMA", Format::tenths, Event::remote_dram, Event::local_dram,
     [](const Counts& sum) { return ratio_of(sum.remote_dram, sum.local_dram); }},
    {"CPI", Format::hundredths, Event::cycles, Event::instructions,
     [](const Counts& sum) { return per_instruction(sum.cycles, sum); }},
};

Cell remote_cell(const Scene& scene, const Counts& counts, double Share::* part) {
    const std::optional<Share> share = scene.snapshot.remote_share(counts);
    if (!share) return {};
    return {100 * (*share).*part, part == &Share::value ? tone_of(*share) : Tone::faint};
}

// Remote weight by distance, on a machine that has more than one kind of it.
void add_distances(Table& table, const Scene& scene, const RowSamples& samples) {
    bool has_cpuless = false, has_shared_socket = false;
    absl::flat_hash_map<int, int> nodes_of_socket;
    for (const os::Node& node : scene.topology().nodes) {
        has_cpuless |= node.cpus.empty();
        if (!node.cpus.empty() && node.socket)
            has_shared_socket |= ++nodes_of_socket[*node.socket] > 1;
    }
    const auto add = [&](const char* heading, bool exists, double Counts::* part) {
        table.add({heading, Format::tenths, Need::medium, exists && scene.has_shares()},
                  [counts = samples.counts, part](size_t row) {
                      const Counts& sum = counts(row);
                      return percent(sum.*part, sum.local_weight + sum.remote_weight);
                  });
    };
    add("SAME.SKT%", has_shared_socket, &Counts::same_socket_weight);
    add("OTHER.SKT%", has_shared_socket || has_cpuless, &Counts::other_socket_weight);
    add("CPULESS%", has_cpuless, &Counts::cpuless_weight);
}

Cell weight_by_node(const Tallies& tallies, NodeId TallyKey::* node) {
    std::map<NodeId, double> weights;
    for (const Tally* tally : tallies) {
        const Outcome outcome = tally->key.outcome;
        if (tally->key.event != Event::access) continue;
        if (outcome == Outcome::local || is_remote(outcome)) {
            weights[tally->key.*node] += tally->sums.weight;
        }
    }
    return nodes_cell(NodeAmounts(weights.begin(), weights.end()));
}

std::optional<double> mean_cycles(const Counts& counts) {
    if (counts.latency_samples == 0) return std::nullopt;
    return static_cast<double>(counts.latency_cycles) / static_cast<double>(counts.latency_samples);
}

// Nothing where addresses were wanted, and none could be judged.
std::optional<uint64_t> if_judged(const Counts& sum, uint64_t samples) {
    return sum.unknown == 0 || sum.coverage() > 0 ? std::optional(samples) : std::nullopt;
}

}  // namespace

Tallies tallies_of(std::span<const Process* const> processes) {
    Tallies tallies;
    for (const Process* process : processes) {
        for (const Tally& tally : process->tallies) tallies.push_back(&tally);
    }
    return tallies;
}

Tallies tallies_of(const Scene& scene) {
    Tallies tallies;
    for (const Tally& tally : scene.process->tallies) {
        if (scene.filter.admits(tally.key)) tallies.push_back(&tally);
    }
    return tallies;
}

std::vector<Group<NodeId>> on_every_node(const Scene& scene,
                                         const std::vector<Group<NodeId>>& groups) {
    std::vector<Group<NodeId>> rows;
    for (const os::Node& node : scene.topology().nodes) {
        const auto it = std::ranges::find(groups, node.id, &Group<NodeId>::key);
        rows.push_back({node.id, it == groups.end() ? Counts() : it->counts});
    }
    return rows;
}

Cell percent(double part, double whole) {
    return whole > 0 ? Cell(100 * part / whole) : Cell();
}

Cell node_cell(NodeId node) {
    return node == kNoNode ? Cell() : Cell(raw(node));
}

Cell address_cell(VirtualAddress address) {
    Cell cell(raw(address));
    cell.text = fmt::format("{:X}", raw(address));
    return cell;
}

Cell nodes_cell(NodeAmounts amounts) {
    constexpr size_t kListed = 2;
    double total = 0;
    for (const auto& [node, amount] : amounts) total += amount;
    std::erase_if(amounts, [&](const auto& entry) {
        return entry.first == kNoNode || entry.second <= total / 200;
    });
    std::ranges::sort(amounts, {},
                      [](const auto& entry) { return std::pair(-entry.second, entry.first); });
    std::vector<std::string> parts;
    for (const auto& [node, amount] : std::span(amounts).first(std::min(amounts.size(), kListed))) {
        parts.push_back(fmt::format("{}:{:.0f}%", raw(node), 100 * amount / total));
    }
    if (amounts.size() > kListed) parts.push_back(fmt::format("+{}", amounts.size() - kListed));
    return fmt::format("{}", fmt::join(parts, ","));
}

Cell nodes_cell(const CpuTime& cpu) {
    NodeAmounts amounts;
    for (const NodeSeconds& entry : cpu.nodes) amounts.emplace_back(entry.node, entry.seconds);
    return nodes_cell(std::move(amounts));
}

Cell nodes_cell(const std::optional<Residency>& residency) {
    if (!residency) return {};
    NodeAmounts amounts;
    for (const NodeBytes& entry : residency->nodes) amounts.emplace_back(entry.node, entry.bytes);
    Cell cell = nodes_cell(std::move(amounts));
    if (residency->probed_pages > 0 && !cell.text.empty()) cell.text.insert(0, "~");
    return cell;
}

Cell resident_on(const std::optional<Residency>& residency, NodeId node) {
    if (!residency) return {};
    const auto it = std::ranges::find(residency->nodes, node, &NodeBytes::node);
    const uint64_t bytes = it == residency->nodes.end() ? 0 : it->bytes;
    Cell cell(bytes);
    if (residency->probed_pages > 0) cell.text = "~" + format_size(bytes);
    return cell;
}

void add_counters(Table& table, const Scene& scene, const RowSamples& samples,
                  const std::vector<CounterColumn>& columns) {
    for (const auto& [which, intel_width, sort_key] : columns) {
        const CounterFigure& figure = kCounterFigures[raw(which)];
        const bool measured =
            scene.measurement().counts(figure.first) && scene.measurement().counts(figure.second);
        const bool is_main = sort_key != 0 || which == Figure::rma || which == Figure::lma;
        table.add(
            {figure.heading, figure.format,
             is_main                 ? Need::high
             : which < Figure::ratio ? Need::low
                                     : Need::medium,
             measured, intel_width, sort_key},
            [&figure, counts = samples.counts](size_t row) { return figure.of(counts(row)); });
    }
}

Cell cpu_cell(const Scene& scene, double cpu_seconds, size_t cpus) {
    return percent(cpu_seconds, seconds(scene.snapshot.duration) * static_cast<double>(cpus));
}

Column of_cpu_time(const Scene& scene, Column column) {
    column.keeps_place = column.measured && has_lost_many(scene.snapshot.quality);
    column.measured &= scene.measurement().has_cpu_time;
    return column;
}

Column cpu_column(const Scene& scene, int intel_width, char sort_key) {
    return of_cpu_time(scene, {"CPU%", Format::tenths, Need::always, true, intel_width, sort_key});
}

size_t cpu_count(const Scene& scene) {
    size_t count = 0;
    for (const os::Node& node : scene.topology().nodes) count += node.cpus.size();
    return count;
}

void add_remote_share(Table& table, const Scene& scene, const RowSamples& samples, Need need) {
    const auto add = [&](const char* heading, Format format, Need how_much, double Share::* part) {
        table.add({heading, format, how_much, scene.has_shares()},
                  [&scene, counts = samples.counts, part](size_t row) {
                      return remote_cell(scene, counts(row), part);
                  });
    };
    add("REMOTE%", Format::tenths, need, &Share::value);
    add("ERR", Format::tenths, need, &Share::error);
    if (need == Need::always) add("", Format::bar, Need::medium, &Share::value);
}

std::string remote_weight_heading(const Scene& scene) {
    constexpr const char* kHeadings[] = {"REM.TIME", "REM.LOADS", "REM.OPS", "REM.SAMPLES"};
    return kHeadings[raw(scene.measurement().basis)];
}

void add_outcomes(Table& table, const Scene& scene, const RowSamples& samples) {
    const auto& counts = samples.counts;
    const bool is_time = scene.measurement().basis == Basis::cpu_time;
    const bool has_wait = scene.measurement().has_wait;
    add_wait_share(table, scene, samples, Need::always);
    add_wait_times(table, scene, samples, Need::high);
    add_remote_share(table, scene, samples, Need::always);
    table.add({remote_weight_heading(scene), is_time ? Format::hundredths : Format::whole,
               has_wait ? Need::low : Need::medium, scene.has_shares(), 0, has_wait ? '\0' : '6',
               is_time ? "s" : ""},
              [counts](size_t row) {
                  return counts(row).coverage() > 0.0 ? Cell(counts(row).remote_weight) : Cell();
              });
    const auto add_part = [&](const char* heading, Need need, auto part) {
        table.add({heading, Format::whole, need, scene.has_addresses()}, [counts,
                                                                          part](size_t row) {
            const Counts& sum = counts(row);
            const std::optional<uint64_t> samples = part(sum);
            return samples
                       ? percent(static_cast<double>(*samples), static_cast<double>(sum.samples))
                       : std::nullopt;
        });
    };
    // With one node, how much goes to memory at all is what there is to see.
    const Need first = scene.has_shares() ? Need::high : Need::low;
    const Need rest = scene.has_shares() ? Need::low : has_wait ? Need::medium : Need::high;
    add_part("COVER%", first,
             [](const Counts& sum) { return sum.local + sum.remote + sum.cached; });
    table.add({"SAMPLES", Format::whole, Need::medium, scene.has_samples()},
              [counts](size_t row) { return counts(row).samples; });
    add_distances(table, scene, samples);
    add_part("MEMORY%", rest,
             [](const Counts& sum) { return if_judged(sum, sum.local + sum.remote); });
    add_part("CACHED%", rest, [](const Counts& sum) { return if_judged(sum, sum.cached); });
    add_part("KERNEL%", rest, [](const Counts& sum) { return sum.kernel; });
    add_part("UNKNOWN%", Need::low, [](const Counts& sum) { return sum.unknown; });
}

std::optional<double> mean_latency_ns(const Scene& scene, const Counts& counts) {
    const std::optional<double> cycles = mean_cycles(counts), hz = scene.measurement().cpu_hz;
    if (!cycles || !hz) return std::nullopt;
    return *cycles / *hz * 1e9;
}

void add_latency(Table& table, const Scene& scene, const RowSamples& samples, int intel_width) {
    const bool measured = scene.measurement().has_latency;
    const std::optional<double> hz = scene.measurement().cpu_hz;
    const Need need = intel_width > 0 ? Need::high : Need::medium;
    table.add({"LAT(ns)", Format::whole, need, measured && hz, intel_width},
              [&scene, counts = samples.counts](size_t row) {
                  return mean_latency_ns(scene, counts(row));
              });
    if (!measured) return;
    // Without the clock rate, latency stays in cycles.
    if (!hz) {
        table.add({"LAT(cyc)", Format::whole, need},
                  [counts = samples.counts](size_t row) { return mean_cycles(counts(row)); });
    }
    for (const int rank : {50, 90, 99}) {
        table.add({fmt::format("P{}({})", rank, hz ? "ns" : "cyc"), Format::whole,
                   rank == 90 || intel_width == 0 ? Need::low : Need::medium},
                  [tallies = samples.tallies, rank, hz](size_t row) {
                      LatencyHistogram histogram;
                      for (const Tally* tally : tallies(row)) histogram.add(*tally);
                      const std::optional<double> cycles = histogram.percentile(rank / 100.0);
                      return cycles && hz ? Cell(*cycles / *hz * 1e9) : Cell(cycles);
                  });
    }
}

void add_used_from(Table& table, const Scene& scene, const RowSamples& samples) {
    table.add({"USED.FROM", Format::text, Need::medium, scene.has_shares()},
              [tallies = samples.tallies](size_t row) {
                  return weight_by_node(tallies(row), &TallyKey::cpu_node);
              });
}

void add_memory_on(Table& table, const Scene& scene, const RowSamples& samples, Need need) {
    table.add({"MEMORY.ON", Format::text, need, scene.has_shares()},
              [tallies = samples.tallies](size_t row) {
                  return weight_by_node(tallies(row), &TallyKey::memory_node);
              });
}

std::optional<uint32_t> heaviest(
    const Scene& scene, const Tallies& tallies,
    const std::function<std::optional<uint32_t>(const TallyKey&)>& key_of) {
    Counts total;
    for (const Tally* tally : tallies) total.add(*tally);
    const Ranking ranking = telling_ranking(scene.ranking, total);
    absl::flat_hash_map<uint32_t, std::pair<double, double>> weights;
    for (const Tally* tally : tallies) {
        const std::optional<uint32_t> key = key_of(tally->key);
        if (!key) continue;
        Counts counts;
        counts.add(*tally);
        weights[*key].first += measure_of(counts, ranking);
        weights[*key].second += counts.weight;
    }
    if (weights.empty()) return std::nullopt;
    return std::ranges::max_element(
               weights, {}, [](const auto& entry) { return std::pair(entry.second, ~entry.first); })
        ->first;
}

// Where the kernel counts as one function, it would outweigh each of a program's many.
static std::optional<uint32_t> top_function(const Scene& scene, const Tallies& tallies) {
    const Code& code = scene.snapshot.code;
    Counts sum;
    for (const Tally* tally : tallies) sum.add(*tally);
    return heaviest(scene, tallies, [&](const TallyKey& key) -> std::optional<uint32_t> {
        const FunctionId function = code.leaf_function(key.stack);
        const bool is_passed_over = key.is_unplaced_kernel() && 2 * sum.kernel < sum.samples &&
                                    code[function].name == code[code[function].module].path;
        return is_passed_over ? std::nullopt : std::optional(raw(function));
    });
}

void add_top_function(Table& table, const Scene& scene, const RowSamples& samples) {
    table.add_names({"TOP.FUNCTION", Format::subject,
                     scene.has_shares() ? Need::medium : Need::high, scene.has_samples()},
                    [&scene, tallies = samples.tallies](size_t row, Parameters parameters) {
                        const Code& code = scene.snapshot.code;
                        const auto top = top_function(scene, tallies(row));
                        return top ? Cell(function_text(code[FunctionId{*top}].name, parameters))
                                   : Cell();
                    });
}

}  // namespace numatop::ui
