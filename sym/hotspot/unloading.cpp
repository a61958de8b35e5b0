#include "sym/hotspot/unloading.h"

#include <algorithm>

namespace numatop::sym::hotspot {
namespace {

constexpr uint64_t kMaxCounterBytes = 256 << 10;

// Among those that jstat shows.
std::optional<VirtualAddress> find_counter(Memory& memory, const Layout& layout,
                                           std::string_view name) {
    const auto& fields = layout.counters;
    const VirtualAddress start = memory.get(fields.start);
    const Object all{
        memory.some_bytes(start, std::min(memory.get(fields.top) - start, kMaxCounterBytes))};
    for (uint64_t at = all.get<uint32_t>(fields.first_entry); at < all.bytes.size();) {
        ByteCursor text(all.bytes);
        text.seek(at + all.get<uint32_t>(at + fields.name));
        if (text.read_c_string() == name) return start + at + all.get<uint32_t>(at + fields.data);
        const auto length = all.get<uint32_t>(at + fields.length);
        if (length < sizeof(uint64_t)) break;
        at += length;
    }
    return std::nullopt;
}

}  // namespace

void Unloading::look() {
    const Time before = monotonic_now();
    if (!counter_) {
        // The counter is made before the heap. With -XX:-UsePerfData there is none, and any
        // collection may have unloaded a class.
        const VirtualAddress heap = memory_.get(layout_.heap.instance);
        if (raw(heap) == 0) return;
        counter_ = find_counter(memory_, layout_, "java.cls.unloadedClasses")
                       .value_or(heap + layout_.heap.collections);
    }
    const auto counter = memory_.object(*counter_, sizeof count_);
    if (!counter) return;
    looked_at_ = before;
    const auto count = counter->get<uint32_t>(0);
    if (count != count_) quiet_since_ = monotonic_now();
    count_ = count;
}

}  // namespace numatop::sym::hotspot
