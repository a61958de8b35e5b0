#include "profile/engine/page_finder.h"

#include <algorithm>

namespace numatop {
namespace {

// Of young memory, which may be gone before we can ask, pages are remembered for a moment.
constexpr Time kYoungAge = std::chrono::milliseconds(250), kPageMemory = 2 * kYoungAge;
constexpr size_t kMostRecentPages = 8192;

VirtualAddress page_of(VirtualAddress address, const NodeTable& nodes) {
    return VirtualAddress{raw(address) & -nodes.units().page_bytes};
}

void remember(TrackedProcess& process, VirtualAddress start, RecentPage seen) {
    auto& pages = process.recent_pages;
    if (pages.size() >= kMostRecentPages) {
        absl::erase_if(pages, [&](const auto& page) {
            return page.second.node != kNoNode || page.second.time < seen.time - kPageMemory;
        });
        if (pages.size() >= kMostRecentPages / 2) pages.clear();
    }
    RecentPage& page = pages[start];
    if (page.time <= seen.time) page = seen;
}

}  // namespace

void PageFinder::ask(TrackedProcess& process, const PageQuery& query) {
    Activity& activity = *process.activity;
    if (!std::exchange(activity.is_asking, true)) asking_.push_back(&process);
    activity.queries.push_back(query);
}

void PageFinder::find(Access& access, ThreadId tid, const MappedRegion* region) {
    NodeId& node = access.key.memory_node;  // the hardware may have told it
    if (node == kNoNode && region != nullptr) node = nodes_.only_node();
    access.has_own_node = node != kNoNode;
    if (access.has_own_node || probe_ == nullptr) return;
    TrackedProcess& process = *access.process;
    PageQuery query{&access, tid, access.address, access.time};
    query.had_region = region != nullptr;
    if (const auto page = process.recent_pages.find(page_of(access.address, nodes_));
        region != nullptr && page != process.recent_pages.end()) {
        const auto [time, node] = page->second;
        const bool is_fresh =
            time >= std::max({region->since, lost_until_, access.time - kPageMemory});
        if (is_fresh && time <= access.time) query.remembered = node;
    }
    access.awaits_page = true;
    ask(process, query);
}

void PageFinder::note_fault(TrackedProcess& process, const perf::Sample& fault,
                            bool is_first_touch) {
    if (probe_ == nullptr || nodes_.only_node() != kNoNode) return;
    // Any fault may put another page there: a new one, a copy, or one that AutoNUMA has moved.
    remember(process, page_of(*fault.data_address, nodes_), {fault.time, kNoNode});
    if (is_first_touch) {
        ask(process, {.tid = fault.tid,
                      .address = *fault.data_address,
                      .time = fault.time,
                      .had_region = true});
    }
}

void PageFinder::look_up() {
    std::vector<VirtualAddress> addresses;
    for (TrackedProcess* process : asking_) {
        std::deque<PageQuery>& queries = process->activity->queries;
        const auto unasked = std::ranges::subrange(
            std::ranges::partition_point(queries,
                                         [](auto& query) { return query.answered_at != Time{}; }),
            queries.end());
        if (unasked.empty()) continue;
        addresses.clear();
        for (const PageQuery& query : unasked) addresses.push_back(query.address);
        // After an exec or exit, the pid leads to another program's pages or to none.
        const ThreadId task =
            process->leader_exited ? queries.back().tid : ThreadId{raw(process->key.pid)};
        const auto nodes =
            process->ended_at ? fail("it has ended") : probe_->page_nodes(task, addresses);
        const bool is_refused = !nodes && nodes.error().code == EPERM;
        is_refused_ |= is_refused && nodes_.only_node() == kNoNode;
        const Time now = probe_->now();
        for (size_t at = 0; PageQuery & query : unasked) {
            query.answered_at = now;
            query.answer = nodes ? (*nodes)[at++] : kNoNode;
            if (!nodes) query.doubt = is_refused ? Doubt::no_node : Doubt::process_gone;
        }
    }
}

void PageFinder::catch_up(TrackedProcess& process, Time time) {
    if (!process.activity || !process.activity->is_asking) return;
    for (auto& queries = process.activity->queries; !queries.empty(); queries.pop_front()) {
        PageQuery& query = queries.front();
        if (query.answered_at == Time{} || query.answered_at > time) return;
        const auto* now = process.mappings ? process.mappings->find(query.address) : nullptr;
        const auto page = process.recent_pages.find(page_of(query.address, nodes_));
        const bool has_faulted = page != process.recent_pages.end() &&
                                 page->second.node == kNoNode && page->second.time > query.time;
        const bool is_another =
            has_faulted || (now != nullptr ? now->value->since > query.time : query.had_region);
        if (is_another && std::exchange(query.answer, kNoNode) != kNoNode) {
            query.doubt = Doubt::address_reused;
        }
        if (query.answer != kNoNode && now == nullptr) {
            process.maps_are_urgent = true;  // mremap has put it there
        } else if (query.answer != kNoNode && process.age_of(*now->value, query.time) < kYoungAge) {
            remember(process, page_of(query.address, nodes_), {query.time, query.answer});
        }
        conclude(process, query, query.doubt);
    }
}

void PageFinder::catch_up(Time time) {
    std::erase_if(asking_, [&](TrackedProcess* process) {
        catch_up(*process, time);
        return !(process->activity->is_asking = !process->activity->queries.empty());
    });
}

void PageFinder::conclude(TrackedProcess& process, const PageQuery& query, Doubt doubt) {
    const NodeId node = query.answer != kNoNode ? query.answer : query.remembered;
    if (query.access == nullptr)
        return process.first_touches.place(query.address, query.time, node, nodes_);
    query.access->awaits_page = false;
    if (query.access->key.doubt != Doubt::none) return;  // a reading of the maps has ruled it out
    query.access->key.memory_node = node;
    if (node == kNoNode) query.access->key.doubt = doubt;
}

void PageFinder::abandon(TrackedProcess& process, Doubt why) {
    if (!process.activity) return;
    for (PageQuery& query : std::exchange(process.activity->queries, {})) {
        query.answer = kNoNode;
        conclude(process, query, why);
    }
}

void PageFinder::abandon_all(Doubt why) {
    for (TrackedProcess* process : std::exchange(asking_, {})) {
        abandon(*process, why);
        process->activity->is_asking = false;
    }
}

}  // namespace numatop
