#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "profile/history/episodes.h"

namespace numatop {

// Names a row of some window, the same in every interval.
enum class HistoryRow : uint64_t { machine };
HistoryRow history_row(NodeId cpu_node);
HistoryRow history_row(const os::Cgroup& cgroup);
HistoryRow history_row_of_program(std::string_view name);
HistoryRow history_row(const Process& process);
HistoryRow history_row(const Process& process, const Thread& thread);
HistoryRow history_row(const Process& process, const Region& region);
HistoryRow history_row(const Process& process, const Function& function);

// One figure over time, for the machine and its heaviest rows. However long the run, it has a
// bounded number of steps, and copies share them.
class History {
public:
    // The best that the input measures.
    enum class Figure : uint8_t { remote_wait, remote_weight, weight };

    void add(const Snapshot& interval);

    // The highest rate, per second, in each of `count` equal parts of `period`. Absent where
    // nothing was measured.
    std::vector<std::optional<double>> peaks(HistoryRow row, Period period, size_t count) const;

    Period span() const { return span_; }
    Figure figure() const { return figure_; }
    bool empty() const { return steps_.empty(); }

    std::vector<EpisodeTracker::Episode> episodes;

private:
    struct Step;
    void halve();

    std::vector<std::shared_ptr<const Step>> steps_;
    Period span_;
    Figure figure_ = Figure::weight;
};

// Which of `count` equal parts of `whole` stand for `inner`: at least one. Half-open.
std::pair<size_t, size_t> parts_covered(Period inner, Period whole, size_t count);

}  // namespace numatop
