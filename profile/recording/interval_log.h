#pragma once

#include "profile/recording/recording.h"

namespace numatop {

// Intervals in memory, packed as in a recording. Past its budget the shortest neighbours are
// summed, so it always covers the whole run, and its distant past more coarsely.
class IntervalLog {
public:
    explicit IntervalLog(size_t budget = SIZE_MAX) : budget_(budget) {}

    Status add(const Snapshot& interval);

    size_t size() const { return packed_.size(); }
    const std::vector<Period>& periods() const { return periods_; }
    // Without findings.
    Result<Snapshot> read(size_t index) const { return unpack_interval(bytes_of(packed_[index])); }
    // All of them in order, each with the names that later ones brought.
    Status read_with_late_names(const std::function<Status(Snapshot)>& use) const;

private:
    Status join_two();

    size_t budget_, bytes_ = 0;
    std::vector<std::string> packed_;
    std::vector<Period> periods_;  // beside packed_
};

}  // namespace numatop
