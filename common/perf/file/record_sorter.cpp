#include "common/perf/file/record_sorter.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace numatop::perf {
namespace {

constexpr size_t kLineBytes = 64, kMostPrefetched = 512;

}  // namespace

RecordSorter::Entry RecordSorter::entry_of(Bytes record) const {
    Entry entry{.record = record, .event = description_.event_of(record)};
    if (!entry.event) return entry;
    // Unless mappings have times too, only the file's order keeps them beside their samples.
    const RecordLayout& layout = description_.events()[*entry.event].layout;
    if (layout.sample_id_all) entry.time = std::max(time_of(record, layout), {});
    return entry;
}

void RecordSorter::finish_growing() {
    if (!growing_.chunk) return;
    if (free_runs_.empty()) {
        free_runs_.push_back(runs_.size());
        runs_.emplace_back();
    }
    heap_.push_back({growing_.first.time, sequence_++, free_runs_.back()});
    std::ranges::push_heap(heap_, std::greater{});
    runs_[free_runs_.back()] = std::exchange(growing_, {});
    free_runs_.pop_back();
}

void RecordSorter::sink_top() {
    const Turn top = heap_.front();
    size_t at = 0;
    for (size_t child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
        if (child + 1 < heap_.size()) child += heap_[child] > heap_[child + 1] ? 1 : 0;
        if (heap_[child] > top) break;
        heap_[at] = heap_[child];
    }
    heap_[at] = top;
}

void RecordSorter::add(Bytes record, const std::shared_ptr<Chunk>& chunk) {
    const Entry entry = entry_of(record);
    if (growing_.chunk != chunk || growing_.end != record.data() || entry.time < last_added_) {
        finish_growing();
        growing_ = {.first = entry, .chunk = chunk};
    }
    growing_.end = record.data() + record.size();
    last_added_ = entry.time;
    newest_ = std::max(newest_, entry.time);
}

void RecordSorter::end_round() {
    settled_until_ = std::exchange(newest_of_last_round_, newest_);
}

std::optional<RecordSorter::Entry> RecordSorter::next(bool forced) {
    finish_growing();
    last_chunk_ = nullptr;
    if (heap_.empty() || (!forced && heap_.front().time > settled_until_)) return std::nullopt;
    Run& run = runs_[heap_.front().run];
    const Entry oldest = run.first;
    const Bytes rest(oldest.record.data() + oldest.record.size(), run.end);
    if (rest.empty()) {
        last_chunk_ = std::move(run.chunk);
        free_runs_.push_back(heap_.front().run);
        std::ranges::pop_heap(heap_, std::greater{});
        heap_.pop_back();
        return oldest;
    }
    run.first = entry_of(rest.first(ByteCursor(rest).read<perf_event_header>().size));
    // The CPU cannot follow so many streams by itself. This reaches into the record after it.
    const size_t ahead =
        std::min({run.first.record.size() + 2 * kLineBytes, kMostPrefetched, rest.size()});
    for (size_t at = kLineBytes; at < ahead; at += kLineBytes) __builtin_prefetch(&rest[at]);
    heap_.front().time = run.first.time;
    sink_top();
    return oldest;
}

}  // namespace numatop::perf
