#include "profile/engine/first_touches.h"

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace numatop {
namespace {

constexpr uint64_t kSmallestPage = 4096;
constexpr size_t kMaxPagesPerProcess = 16'384;

}  // namespace

bool FirstTouches::keeps(VirtualAddress address) const {
    const uint64_t hash = absl::Hash<uint64_t>{}(raw(address) / kSmallestPage);
    return (hash & ((uint64_t{1} << halvings_) - 1)) == 0;
}

void FirstTouches::add(VirtualAddress address, const Fault& fault) {
    if (!keeps(address)) return;
    const VirtualAddress page = address - raw(address) % kSmallestPage;
    const auto earlier = pages_.lower_bound(page);
    if (earlier != pages_.end() && earlier->first - page < kSmallestPage) pages_.erase(earlier);
    pages_.emplace(address, fault);
    if (pages_.size() > kMaxPagesPerProcess) thin();
}

void FirstTouches::thin() {
    halvings_ = std::min(halvings_ + 1, 40U);
    absl::erase_if(pages_, [this](const auto& page) { return !keeps(page.first); });
}

std::vector<FirstTouch> FirstTouches::within(AddressRange range) const {
    using Toucher = std::tuple<StackId, ThreadId, NodeId, NodeId>;
    absl::flat_hash_map<Toucher, std::pair<double, uint64_t>> sums;
    for (auto it = pages_.lower_bound(range.start); it != pages_.end() && it->first < range.end;
         ++it) {
        const Fault& fault = it->second;
        auto& [faults, samples] = sums[{fault.stack, fault.tid, fault.cpu_node, fault.memory_node}];
        faults += fault.faults;
        ++samples;
    }
    std::vector<FirstTouch> touches;
    touches.reserve(sums.size());
    for (const auto& [toucher, sum] : sums) {
        const auto& [stack, tid, cpu_node, memory_node] = toucher;
        const auto pages = std::llround(std::ldexp(sum.first, static_cast<int>(halvings_)));
        touches.push_back(
            {stack, tid, cpu_node, memory_node, static_cast<uint64_t>(pages), sum.second});
    }
    std::ranges::sort(touches, {}, [](const FirstTouch& touch) {
        return std::tuple(~touch.pages, touch.stack, touch.tid, touch.cpu_node, touch.memory_node);
    });
    return touches;
}

}  // namespace numatop
