#include "profile/history/history.h"

#include <absl/container/flat_hash_map.h>

#include <cmath>

#include "common/base/hash.h"

namespace numatop {
namespace {

// More than a screen has columns. A row that is left out of a step is too light to be seen.
constexpr size_t kMostSteps = 1024, kMostRowsInStep = 128;

enum class RowKind : uint8_t { node, cgroup, program, process, thread, region, function, object };

HistoryRow row_named(RowKind kind, std::string_view name, HistoryRow within = {}) {
    return HistoryRow{stable_hash(bytes_of(name), raw(within) + raw(kind))};
}

HistoryRow row_numbered(RowKind kind, uint64_t number, HistoryRow within = {}) {
    return row_named(kind, text_of(std::as_bytes(std::span(&number, 1))), within);
}

using RowAmounts = absl::flat_hash_map<HistoryRow, double>;

double amount_of(const Counts& counts, History::Figure figure) {
    switch (figure) {
    case History::Figure::remote_wait: return counts.remote_wait_seconds;
    case History::Figure::remote_weight: return counts.remote_weight;
    case History::Figure::weight: break;
    }
    return counts.weight;
}

void add_rows(const Snapshot& interval, const Process& process, History::Figure figure,
              RowAmounts& amounts) {
    const double whole = amount_of(process.counts, figure);
    if (whole <= 0) return;
    amounts[history_row(process)] += whole;
    amounts[history_row_of_program(process.comm)] += whole;
    amounts[HistoryRow::machine] += whole;
    if (process.cgroup) amounts[history_row(interval.cgroups[*process.cgroup])] += whole;
    for (const Tally& tally : process.tallies) {
        Counts counts;
        counts.add(tally);
        const double amount = amount_of(counts, figure);
        if (amount <= 0) continue;
        const TallyKey& key = tally.key;
        amounts[history_row(key.cpu_node)] += amount;
        amounts[history_row(process, process[key.thread])] += amount;
        amounts[history_row(process, interval.code[interval.code.leaf_function(key.stack)])] +=
            amount;
        if (key.region != kNoRegion) amounts[history_row(process, process[key.region])] += amount;
        if (key.object != kNoObject) amounts[history_row(process, process[key.object])] += amount;
    }
}

}  // namespace

HistoryRow history_row(NodeId cpu_node) {
    return row_numbered(RowKind::node, raw(cpu_node));
}

HistoryRow history_row(const os::Cgroup& cgroup) {
    return row_named(RowKind::cgroup, cgroup.path);
}

HistoryRow history_row_of_program(std::string_view name) {
    return row_named(RowKind::program, name);
}

HistoryRow history_row(const Process& process) {
    return row_numbered(RowKind::process, uint64_t{process.key.generation} << 32 |
                                              static_cast<uint32_t>(process.key.pid));
}

HistoryRow history_row(const Process& process, const Thread& thread) {
    return row_numbered(RowKind::thread, raw(thread.tid), history_row(process));
}

// By its place, since a sum makes one row of the buffers that were mapped there in turn.
HistoryRow history_row(const Process& process, const Region& region) {
    if (region.object) return row_numbered(RowKind::object, region.serial, history_row(process));
    return row_numbered(RowKind::region, raw(region.range.start), history_row(process));
}

HistoryRow history_row(const Process& process, const Function& function) {
    return row_named(RowKind::function, function.name, history_row(process));
}

struct History::Step {
    Step(Period covered, Time time_measured, const RowAmounts& amounts)
        : period(covered), measured(time_measured), rows(amounts.begin(), amounts.end()) {
        std::ranges::sort(rows, {},
                          [](const auto& row) { return std::pair(-row.second, row.first); });
        rows.resize(std::min(rows.size(), kMostRowsInStep));
        rows.shrink_to_fit();
    }

    double rate_of(HistoryRow row) const {
        const auto it = std::ranges::find(rows, row, &std::pair<HistoryRow, double>::first);
        return it == rows.end() ? 0 : it->second / seconds(measured);
    }

    Period period;
    Time measured;
    std::vector<std::pair<HistoryRow, double>> rows;
};

void History::add(const Snapshot& interval) {
    if (interval.duration <= Time{}) return;
    const Period period = period_of(interval);
    if (span_ == Period{}) span_ = period;
    span_ = {std::min(span_.start, period.start), std::max(span_.end, period.end)};
    if (interval.measurement.source == Source::none) return;
    const Figure figure = !interval.has_remote()          ? Figure::weight
                          : interval.measurement.has_wait ? Figure::remote_wait
                                                          : Figure::remote_weight;
    // Figures of two kinds cannot share a strip.
    if (std::exchange(figure_, figure) != figure) steps_.clear();
    RowAmounts amounts;
    for (const Process& process : interval.processes) add_rows(interval, process, figure_, amounts);
    steps_.push_back(std::make_shared<Step>(period, interval.duration, amounts));
    if (steps_.size() > kMostSteps) halve();
}

// Joins neighbours that are short for a run of this length, so that all end up alike.
void History::halve() {
    Time measured{};
    for (const auto& step : steps_) measured += step->measured / kMostSteps;
    const Time longest = 3 * measured;
    std::vector<std::shared_ptr<const Step>> joined;
    for (auto& step : steps_) {
        if (joined.empty() || joined.back()->measured + step->measured > longest) {
            joined.push_back(std::move(step));
            continue;
        }
        const Step& earlier = *joined.back();
        RowAmounts amounts(earlier.rows.begin(), earlier.rows.end());
        for (const auto& [row, amount] : step->rows) amounts[row] += amount;
        joined.back() = std::make_shared<Step>(Period{earlier.period.start, step->period.end},
                                               earlier.measured + step->measured, amounts);
    }
    steps_ = std::move(joined);
}

std::vector<std::optional<double>> History::peaks(HistoryRow row, Period period,
                                                  size_t count) const {
    std::vector<std::optional<double>> peaks(count);
    for (const auto& step : steps_) {
        const auto [first, end] = parts_covered(step->period, period, count);
        const double rate = step->rate_of(row);
        for (size_t part = first; part < end; ++part)
            peaks[part] = std::max(peaks[part].value_or(0), rate);
    }
    return peaks;
}

std::pair<size_t, size_t> parts_covered(Period inner, Period whole, size_t count) {
    if (count == 0 || whole.length() <= Time{}) return {};
    const auto parts = static_cast<double>(count);
    const auto place = [&](Time time) {
        return parts * seconds(time - whole.start) / seconds(whole.length());
    };
    const double first = std::clamp(std::round(place(inner.start)), 0.0, parts - 1);
    const double end = std::clamp(std::round(place(inner.end)), first + 1, parts);
    return {static_cast<size_t>(first), static_cast<size_t>(end)};
}

}  // namespace numatop
