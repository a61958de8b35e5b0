#include "common/perf/file/record_sorter.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <utility>

namespace numatop::perf {

void RecordSorter::add(Bytes record, Time time, const std::shared_ptr<Chunk>& chunk) {
    (time <= settled_until_ ? settled_ : waiting_).push_back({time, record.data()});
    if (held_.empty() || held_.back().chunk != chunk) held_.push_back({chunk});
    held_.back().newest = std::max(held_.back().newest, time);
    newest_ = std::max(newest_, time);
}

void RecordSorter::end_round() {
    settle(std::exchange(newest_of_last_round_, newest_));
}

void RecordSorter::settle_oldest_quarter() {
    if (waiting_.empty()) return;
    std::vector<Place> places = waiting_;
    const auto quartile = places.begin() + std::ssize(places) / 4;
    std::ranges::nth_element(places, quartile, {}, &Place::time);
    settle(quartile->time);
}

void RecordSorter::settle(Time until) {
    if (until <= settled_until_) return;
    settled_until_ = until;
    std::erase_if(waiting_, [&](const Place& place) {
        if (place.time <= until) settled_.push_back(place);
        return place.time <= until;
    });
}

Bytes RecordSorter::next() {
    if (given_out_ == sorted_.size()) {
        sorted_.clear();
        given_out_ = 0;
        if (settled_.empty()) {
            set_spent_chunks_aside();
            return {};
        }
        sorted_.swap(settled_);
        std::ranges::stable_sort(sorted_, {}, &Place::time);
    }
    const std::byte* record = sorted_[given_out_++].record;
    return {record, ByteCursor({record, sizeof(perf_event_header)}).read<perf_event_header>().size};
}

void RecordSorter::set_spent_chunks_aside() {
    if (!settled_.empty()) return;
    const bool is_drained = given_out_ == sorted_.size();
    std::erase_if(held_, [&](HeldChunk& held) {
        const bool is_spent =
            is_drained ? held.newest <= settled_until_ : held.newest < sorted_[given_out_].time;
        if (is_spent) spent_.push_back(std::move(held.chunk));
        return is_spent;
    });
}

std::vector<std::shared_ptr<Chunk>> RecordSorter::take_spent_chunks() {
    set_spent_chunks_aside();
    return std::exchange(spent_, {});
}

}  // namespace numatop::perf
