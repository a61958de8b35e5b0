#pragma once

#include <linux/perf_event.h>

#include <atomic>
#include <cstring>
#include <span>
#include <vector>

#include "common/base/prefetch.h"

namespace numatop::perf {

// The reading end of a ring that OpenEvent::map_ring() has mapped.
class Ring {
public:
    explicit Ring(std::span<std::byte> mapping)
        : control_(reinterpret_cast<perf_event_mmap_page*>(mapping.data())),
          data_(mapping.subspan(control_->data_offset, control_->data_size)) {}

    size_t free_bytes() const {
        return data_.size() - (std::atomic_ref(control_->data_head).load() -
                               std::atomic_ref(control_->data_tail).load());
    }

    // Passes each waiting record to `use` and gives its room back to the kernel, until `use`
    // declines one. A record that wraps around the end is first put together in `scratch`.
    template <typename Use>
    void drain(std::vector<uint64_t>& scratch, Use use) {
        const uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_acquire);
        const std::atomic_ref shared_tail(control_->data_tail);
        for (uint64_t tail = shared_tail.load(std::memory_order_relaxed); tail != head;) {
            const Bytes rest = data_.subspan(tail & (data_.size() - 1));
            const size_t size = ByteCursor(rest).read<perf_event_header>().size;
            if (size < sizeof(perf_event_header) || size > head - tail) {
                shared_tail.store(head, std::memory_order_release);
                return;
            }
            prefetch_record(tail + size, size);
            if (!use(size <= rest.size() ? rest.first(size) : joined(rest, size, scratch))) return;
            tail += size;
            shared_tail.store(tail, std::memory_order_release);
        }
    }

private:
    // Records are mostly of one size. One with a stack has fields at both ends.
    void prefetch_record(uint64_t position, size_t size) const {
        constexpr size_t kFirstBytes = 512;
        const Bytes rest = data_.subspan(position & (data_.size() - 1));
        prefetch(rest.first(std::min(rest.size(), kFirstBytes)));
        __builtin_prefetch(&data_[(position + size - 1) & (data_.size() - 1)]);
    }

    Bytes joined(Bytes start, size_t size, std::vector<uint64_t>& scratch) const {
        if (scratch.size() * sizeof(uint64_t) < size) scratch.resize(size / sizeof(uint64_t) + 1);
        auto* whole = reinterpret_cast<std::byte*>(scratch.data());
        std::memcpy(whole, start.data(), start.size());
        std::memcpy(whole + start.size(), data_.data(), size - start.size());
        return {whole, size};
    }

    perf_event_mmap_page* control_;
    Bytes data_;
};

}  // namespace numatop::perf
