#include "profile/source/live/record_batch.h"

namespace numatop::live {

template <typename T>
std::span<const T> RecordBatch::keep(std::span<const T> items) {
    if (items.empty()) return {};
    const size_t padded = (items.size_bytes() + 7) & ~size_t{7};
    if (padded > room_.size()) {
        if (blocks_used_ == blocks_.size()) {
            blocks_.push_back(std::make_unique_for_overwrite<std::byte[]>(kBlockBytes));
        }
        room_ = {blocks_[blocks_used_++].get(), kBlockBytes};
    }
    const void* copy = std::memcpy(room_.data(), items.data(), items.size_bytes());
    room_ = room_.subspan(padded);
    return {static_cast<const T*>(copy), items.size()};
}

void RecordBatch::add(Time time, QueuedRecord&& queued) {
    if (auto* sample = std::get_if<perf::Sample>(&queued.record)) {
        sample->callchain = keep(sample->callchain);
        sample->registers.values = keep(sample->registers.values);
        sample->interrupt_registers.values = keep(sample->interrupt_registers.values);
        sample->stack = keep(sample->stack);
    } else if (auto* comm = std::get_if<perf::Comm>(&queued.record)) {
        comm->name = text_of(keep(bytes_of(comm->name)));
    }
    records_.push_back(std::move(queued));
    order_.push_back({time, records_.size() - 1});
}

void RecordBatch::clear() {
    records_.clear();
    order_.clear();
    blocks_used_ = 0;
    room_ = {};
}

}  // namespace numatop::live
