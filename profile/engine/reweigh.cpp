#include "profile/engine/reweigh.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <ranges>

namespace numatop {
namespace {

constexpr uint64_t kFarthestNeighbour = 4 << 20;

bool missed_its_page(const Access& access) {
    const Doubt doubt = access.key.doubt;
    return access.role == SampleRole::timer &&
           (doubt == Doubt::no_page || doubt == Doubt::page_gone || doubt == Doubt::process_gone ||
            doubt == Doubt::address_reused);
}

auto company_of(const Access& access) {
    return std::tuple(access.process, access.key.thread, access.key.stack, access.key.cpu_node);
}

}  // namespace

void reweigh_for_missed_pages(StableQueue<Access>& accesses, size_t count) {
    const auto all = std::views::iota(size_t{0}, count) |
                     std::views::transform([&](size_t at) -> Access& { return accesses[at]; });
    absl::flat_hash_map<decltype(company_of({})), std::vector<Access*>> placed;
    for (const Access& access : all | std::views::filter(missed_its_page))
        placed[company_of(access)];
    if (placed.empty()) return;
    for (Access& access : all) {
        if (access.key.memory_node == kNoNode) continue;
        if (const auto it = placed.find(company_of(access)); it != placed.end())
            it->second.push_back(&access);
    }
    for (auto& [company, group] : placed) std::ranges::stable_sort(group, {}, &Access::address);
    for (Access& missed : all | std::views::filter(missed_its_page)) {
        const std::vector<Access*>& group = placed[company_of(missed)];
        if (group.empty()) continue;
        const auto distance = [&](const Access* other) {
            return std::max(other->address, missed.address) -
                   std::min(other->address, missed.address);
        };
        const auto above = std::ranges::lower_bound(group, missed.address, {}, &Access::address);
        Access* nearest = std::ranges::min({above == group.end() ? group.back() : *above,
                                            above == group.begin() ? group.front() : above[-1]},
                                           {}, distance);
        if (distance(nearest) <= kFarthestNeighbour)
            nearest->weight += std::exchange(missed.weight, 0);
    }
}

}  // namespace numatop
