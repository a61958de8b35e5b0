#include "common/perf/file/record_sorter.h"

#include <algorithm>
#include <utility>

namespace numatop::perf {

RecordSorter::Entry RecordSorter::entry_of(Bytes record) const {
    Entry entry{.record = record, .event = description_.event_of(record)};
    if (!entry.event) return entry;
    // Unless mappings have times too, only the file's order keeps them beside their samples.
    const RecordLayout& layout = description_.events()[*entry.event].layout;
    if (layout.sample_id_all) entry.time = std::max(time_of(record, layout).value_or(Time{}), {});
    return entry;
}

void RecordSorter::push(Run& run) {
    if (!run.chunk) return;
    runs_.push_back(std::exchange(run, {}));
    std::push_heap(runs_.begin(), runs_.end());
}

void RecordSorter::add(Bytes record, const std::shared_ptr<Chunk>& chunk) {
    const Entry entry = entry_of(record);
    if (growing_.chunk != chunk || growing_.end != record.data() || entry.time < last_added_) {
        push(growing_);
        growing_ = {.first = entry, .sequence = sequence_++, .chunk = chunk};
    }
    growing_.end = record.data() + record.size();
    last_added_ = entry.time;
    newest_ = std::max(newest_, entry.time);
}

void RecordSorter::end_round() {
    settled_until_ = std::exchange(newest_of_last_round_, newest_);
}

std::optional<RecordSorter::Entry> RecordSorter::next(bool forced) {
    push(growing_);
    if (draining_.first.record.empty()) draining_.chunk = nullptr;
    if (!runs_.empty() && (!draining_.chunk || draining_ < runs_.front())) {
        std::pop_heap(runs_.begin(), runs_.end());
        std::swap(draining_, runs_.back());
        if (runs_.back().chunk) {
            std::push_heap(runs_.begin(), runs_.end());
        } else {
            runs_.pop_back();
        }
    }
    if (!draining_.chunk || (!forced && draining_.first.time > settled_until_)) return std::nullopt;
    const Entry oldest = draining_.first;
    const Bytes rest(oldest.record.data() + oldest.record.size(), draining_.end);
    draining_.first = rest.empty()
                          ? Entry{}
                          : entry_of(rest.first(ByteCursor(rest).read<perf_event_header>().size));
    return oldest;
}

}  // namespace numatop::perf
