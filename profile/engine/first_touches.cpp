#include "profile/engine/first_touches.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/base/mix.h"

namespace numatop {
namespace {

constexpr size_t kMaxPagesPerProcess = 16'384;

}  // namespace

bool FirstTouches::keeps(VirtualAddress address) const {
    const uint64_t hash = mix(raw(address) / units_.page_bytes);
    return (hash & ((uint64_t{1} << halvings_) - 1)) == 0;
}

uint64_t FirstTouches::reach_of(const Fault& fault) const {
    const double pages =
        std::clamp(std::ldexp(fault.faults, static_cast<int>(halvings_)), 1.0F, 1e9F);
    return static_cast<uint64_t>(pages) * units_.page_bytes;
}

void FirstTouches::add(VirtualAddress address, const Fault& fault, Time mapped_at) {
    if (!keeps(address)) return;
    const VirtualAddress page = address - raw(address) % units_.page_bytes;
    forget({page, page + units_.page_bytes});
    // Only the nearest few: a sample that stands for many would otherwise pass over all the others.
    constexpr int kMostReplaced = 8;
    const uint64_t reach = reach_of(fault) - units_.page_bytes;
    const auto is_replaced = [&](const Fault& old, bool is_behind) {
        const bool is_written = is_behind && old.kind == Kind::only_reads && fault.kind != old.kind;
        return old.time < mapped_at || is_written;
    };
    for (int count = 0; count < kMostReplaced; ++count) {
        const auto next = pages_.lower_bound(page);
        if (next != pages_.end() && next->first - page <= reach &&
            is_replaced(next->second, false)) {
            pages_.erase(next);
        } else if (const auto last = next == pages_.begin() ? pages_.end() : std::prev(next);
                   last != pages_.end() && page - last->first <= reach &&
                   is_replaced(last->second, true)) {
            pages_.erase(last);
        } else {
            break;
        }
    }
    pages_.emplace(address, fault);
    if (pages_.size() > kMaxPagesPerProcess) thin();
}

void FirstTouches::place(VirtualAddress address, Time time, NodeId node, const NodeTable& nodes) {
    const auto it = pages_.find(address);
    if (it == pages_.end() || it->second.time != time) return;
    Fault& fault = it->second;
    fault.memory_node = node;
    // Mapping a page that is already there faults too. A new one would have been local.
    if (fault.kind == Kind::may_map_old_page && is_remote(nodes.outcome(fault.cpu_node, node))) {
        pages_.erase(it);
    }
}

bool FirstTouches::was_only_read(VirtualAddress address) const {
    const VirtualAddress page = address - raw(address) % units_.page_bytes;
    const auto covers = [&](auto it) {
        const uint64_t distance = std::max(it->first, page) - std::min(it->first, page);
        return it->second.kind == Kind::only_reads && distance < reach_of(it->second);
    };
    const auto next = pages_.lower_bound(page);
    return (next != pages_.end() && covers(next)) ||
           (next != pages_.begin() && covers(std::prev(next)));
}

void FirstTouches::thin() {
    halvings_ = std::min(halvings_ + 1, 40U);
    absl::erase_if(pages_, [this](const auto& page) { return !keeps(page.first); });
}

// A fault is sampled before its page exists, so the page's size is not known. A huge page takes one
// fault, which leaves the sampled faults far apart for the number that they stand for.
bool FirstTouches::looks_huge(Pages::const_iterator fault, AddressRange range) const {
    const VirtualAddress block = fault->first - raw(fault->first) % units_.huge_page_bytes;
    if (block < range.start || block + units_.huge_page_bytes > range.end) return false;
    const uint64_t least_gap = 16 * reach_of(fault->second);
    int neighbours = 0;
    for (const auto other :
         {fault == pages_.begin() ? pages_.end() : std::prev(fault), std::next(fault)}) {
        if (other == pages_.end() || other->first < range.start || other->first >= range.end)
            continue;
        const uint64_t gap =
            std::max(other->first, fault->first) - std::min(other->first, fault->first);
        const bool shares_block =
            other->first >= block && other->first < block + units_.huge_page_bytes;
        // Small pages may end where a huge one starts.
        if (shares_block || (gap < least_gap && fault->first != block)) return false;
        neighbours += gap >= least_gap ? 1 : 0;
    }
    return neighbours > 0;
}

std::optional<StackId> FirstTouches::toucher_of(VirtualAddress address, Time before) const {
    const VirtualAddress page = address - raw(address) % units_.page_bytes;
    const auto next = pages_.lower_bound(page);
    const auto placed = [&](const Fault& fault) {
        return fault.kind == Kind::places && fault.time <= before;
    };
    if (next == pages_.end() || !placed(next->second)) return std::nullopt;
    if (next->first - page < units_.page_bytes) return next->second.stack;
    if (next == pages_.begin()) return std::nullopt;
    const auto last = std::prev(next);
    const uint64_t reach = std::max(reach_of(last->second), reach_of(next->second));
    const bool agree = placed(last->second) && last->second.stack == next->second.stack;
    return agree && next->first - last->first <= 4 * reach ? std::optional(next->second.stack)
                                                           : std::nullopt;
}

std::vector<FirstTouch> FirstTouches::within(AddressRange range, Time since) const {
    struct Sum {
        double faults = 0, bytes = 0;
        uint64_t samples = 0, slices = 0;
    };
    using Toucher = std::tuple<StackId, ThreadId, NodeId, NodeId>;
    absl::flat_hash_map<Toucher, Sum> sums;
    Sum total;
    for (auto it = pages_.lower_bound(range.start); it != pages_.end() && it->first < range.end;
         ++it) {
        const Fault& fault = it->second;
        if (fault.kind == Kind::only_reads || fault.time < since) continue;
        const double page_bytes =
            static_cast<double>(looks_huge(it, range) ? units_.huge_page_bytes : units_.page_bytes);
        for (Sum* sum :
             {&total, &sums[{fault.stack, fault.tid, fault.cpu_node, fault.memory_node}]}) {
            sum->faults += fault.faults;
            sum->bytes += fault.faults * page_bytes;
            ++sum->samples;
            // Its pages reach back towards the sampled fault before it.
            const uint64_t behind = std::min(reach_of(fault), it->first - range.start);
            if (const auto last = slice_within(range, it->first))
                sum->slices |=
                    (uint64_t{2} << *last) - (uint64_t{1} << slice_of(range, it->first - behind));
        }
    }
    // Pages that madvise gave back fault again, but there are no more pages than fit.
    const uint64_t most = (range.size() + units_.page_bytes - 1) / units_.page_bytes;
    const auto scaled = [&](double part, double whole, uint64_t limit) -> uint64_t {
        return std::llround(part *
                            std::min(std::ldexp(1, static_cast<int>(halvings_)), limit / whole));
    };
    std::vector<FirstTouch> touches;
    touches.reserve(sums.size());
    for (const auto& [toucher, sum] : sums) {
        const auto& [stack, tid, cpu_node, memory_node] = toucher;
        touches.push_back({stack, tid, cpu_node, memory_node,
                           scaled(sum.faults, total.faults, most), sum.samples,
                           scaled(sum.bytes, total.bytes, most * units_.page_bytes), sum.slices});
    }
    std::ranges::sort(touches, {}, [](const FirstTouch& touch) {
        return std::tuple(~touch.pages, touch.stack, touch.tid, touch.cpu_node, touch.memory_node);
    });
    return touches;
}

}  // namespace numatop
