#include "profile/engine/access_queue.h"

#include "common/os/process_pages.h"
#include "profile/snapshot/latency.h"

namespace numatop {
namespace {

constexpr size_t kSettleAt = 65'536;
constexpr uint64_t kLineBytes = 64;

TallySums sums_of(const AccessQueue::Access& access) {
    return {1, access.weight, access.weight * access.weight, access.latency};
}

void add_to_strip(const AccessQueue::Access& access) {
    if (access.key.region == kNoRegion || access.key.cpu_node == kNoNode) return;
    Activity& activity = *access.process->activity;
    const AddressRange range = activity.regions[raw(access.key.region)].range;
    if (range.size() < kMinStripBytes || !range.contains(access.address)) return;
    ++activity
          .slice_samples[{access.key.region, access.key.cpu_node}][slice_of(range, access.address)];
}

void add_to_shared_line(const AccessQueue::Access& access) {
    const TallyKey& key = access.key;
    const VirtualAddress line = access.address - raw(access.address) % kLineBytes;
    access.process->activity
        ->shared_line_writes[{line, key.region, key.thread, key.cpu_node, key.stack}] +=
        sums_of(access);
}

}  // namespace

AccessQueue::AccessQueue(const os::Topology& topology, bool live)
    : nodes_(topology), working_sets_(topology), live_(live) {}

void AccessQueue::add(const Access& access, const MemoryUse& touch) {
    accesses_.push_back(access);
    touches_.push_back(touch);
    needs_cache_model_ |= access.role == SampleRole::timer || touch.is_store;
    if (accesses_.size() >= kSettleAt) settle();
}

void AccessQueue::look_up_pages() {
    look_up(std::span(accesses_).subspan(looked_up_));
    looked_up_ = accesses_.size();
    look_up(faults_);
    for (const Access& fault : faults_) {
        // Mapping a page that is already there faults too. A new one would have been local.
        if (fault.may_map_old_page &&
            is_remote(nodes_.outcome(fault.key.cpu_node, fault.key.memory_node))) {
            continue;
        }
        fault.process->first_touches.add(
            fault.address, {fault.key.stack, fault.tid, fault.key.cpu_node, fault.key.memory_node,
                            static_cast<float>(fault.weight)});
    }
    faults_.clear();
}

void AccessQueue::look_up(std::span<Access> accesses) {
    if (live_) {
        absl::flat_hash_map<TrackedProcess*, std::vector<Access*>> by_process;
        for (Access& access : accesses) {
            // With one node, a lookup can only show that a page lies outside the known regions.
            if (nodes_.only_node() != kNoNode && access.key.region != kNoRegion) continue;
            // After an exec or exit, the pid leads to another program's pages or to none.
            if (access.key.memory_node == kNoNode && !access.process->ended_at) {
                by_process[access.process].push_back(&access);
            }
        }
        for (const auto& [process, group] : by_process) look_up_in(*process, group);
    }
    if (nodes_.only_node() == kNoNode) return;
    for (Access& access : accesses) {
        if (access.key.region != kNoRegion) access.key.memory_node = nodes_.only_node();
    }
}

void AccessQueue::look_up_in(TrackedProcess& process, std::span<Access* const> accesses) {
    std::vector<VirtualAddress> addresses;
    addresses.reserve(accesses.size());
    for (const Access* access : accesses) addresses.push_back(access->address);
    const ThreadId task =
        process.leader_exited ? accesses.back()->tid : ThreadId{raw(process.key.pid)};
    const auto nodes = os::query_page_nodes(task, addresses);
    if (!nodes) {
        if (nodes.error().code == EPERM && nodes_.only_node() == kNoNode) {
            is_refused_ = true;
        }
        return;
    }
    for (size_t i = 0; i < accesses.size(); ++i) {
        accesses[i]->key.memory_node = (*nodes)[i];
        // A page outside every known region was put there by mremap, which leaves no record.
        if ((*nodes)[i] != kNoNode && accesses[i]->key.region == kNoRegion && process.memory) {
            process.memory->samples_between_listings = 0;
        }
    }
}

// The hardware knows where the data came from at that instant, but only to the socket. The page's
// node adds the finer distance where the two agree; where they do not, the page has since moved.
void AccessQueue::judge_by_hardware(TallyKey& key) const {
    using Level = perf::MemoryLevel;
    const Outcome by_page = nodes_.outcome(key.cpu_node, key.memory_node);
    const auto settle_on = [&](Outcome outcome, bool page_agrees) {
        key.outcome = page_agrees ? by_page : outcome;
        if (!page_agrees) key.memory_node = kNoNode;
    };
    switch (key.level) {
    case Level::l1:
    case Level::l2:
    case Level::l3:
    case Level::nearby_cache: key.outcome = Outcome::cached; break;
    case Level::local_dram:
        settle_on(Outcome::local,
                  by_page != Outcome::unknown && by_page != Outcome::remote_other_socket);
        break;
    case Level::remote_dram: settle_on(Outcome::remote_other_socket, is_remote(by_page)); break;
    case Level::remote_cache:
        key.outcome = is_remote(by_page) ? by_page : Outcome::remote_other_socket;
        break;
    case Level::local_far_memory:
    case Level::remote_far_memory: settle_on(Outcome::remote_cpuless, is_remote(by_page)); break;
    case Level::fill_buffer:  // it hides the true source
    case Level::io:
    case Level::unknown: key.outcome = Outcome::unknown; break;
    }
}

void AccessQueue::tally(Access& access) {
    access.key.latency_bucket = latency_bucket(access.latency);
    Activity& activity = *access.process->activity;
    adder_.add(activity.tallies, activity.tally_index, access.key, sums_of(access));
}

void AccessQueue::tally_without_address(Access access) {
    if (access.key.mode != Mode::kernel) {
        if (access.role == SampleRole::memory) {
            judge_by_hardware(access.key);
        } else {
            access.key.outcome = nodes_.outcome(access.key.cpu_node, access.key.memory_node);
        }
    }
    tally(access);
}

void AccessQueue::settle() {
    look_up_pages();
    if (needs_cache_model_) working_sets_.classify(touches_);
    for (size_t i = 0; i < accesses_.size(); ++i) {
        Access& access = accesses_[i];
        const MemoryUse& touch = touches_[i];
        if (access.role == SampleRole::memory) {
            judge_by_hardware(access.key);
        } else if (access.role == SampleRole::timer && touch.served == MemoryUse::Served::cache) {
            access.key.outcome = Outcome::cached;
        } else {
            access.key.outcome = nodes_.outcome(access.key.cpu_node, access.key.memory_node);
        }
        tally(access);
        add_to_strip(access);
        if (touch.served == MemoryUse::Served::bouncing && touch.is_store)
            add_to_shared_line(access);
    }
    adder_.flush();
    accesses_.clear();
    touches_.clear();
    looked_up_ = 0;
}

}  // namespace numatop
