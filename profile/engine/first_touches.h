#pragma once

#include <absl/container/btree_map.h>

#include <vector>

#include "profile/engine/node_table.h"
#include "profile/snapshot/region.h"

namespace numatop {

// The sampled faults that placed one process's pages, by address, so that they follow the pages
// when regions split or merge. Their stacks are ids in the engine's StackTable.
class FirstTouches {
public:
    enum class Kind : uint8_t {
        places,
        may_map_old_page,  // in an object that others may have filled
        only_reads,        // private memory, which gets its own page when it is first written
    };
    struct Fault {
        Time time{};
        StackId stack{};
        ThreadId tid{};
        NodeId cpu_node = kNoNode, memory_node = kNoNode;
        float faults = 1;  // how many this sample stands for
        Kind kind = Kind::places;
    };

    // Before the first fault is added.
    void set_units(const os::MemoryUnits& units) { units_ = units; }

    // It replaces the fault on its page, and among the pages that it stands for those from before
    // the mapping was last made.
    void add(VirtualAddress address, const Fault& fault, Time mapped_at = {});
    // Gives the fault of that time its page's node.
    void place(VirtualAddress address, Time time, NodeId node, const NodeTable& nodes);
    // Whether the pages around it have been read and not yet written.
    bool was_only_read(VirtualAddress address) const;

    void forget(AddressRange range) {
        pages_.erase(pages_.lower_bound(range.start), pages_.lower_bound(range.end));
    }
    void forget_if(auto is_gone) {
        absl::erase_if(pages_, [&](const auto& page) { return is_gone(page.first); });
    }

    // Keeps half of the pages, now and from now on, each standing for twice as many.
    void thin();

    // Summed by chain, thread and nodes; the most pages first.
    std::vector<FirstTouch> within(AddressRange range, Time since = {}) const;
    // The chain that placed this page before then: its own fault's, or that of those on both sides.
    std::optional<StackId> toucher_of(VirtualAddress address, Time before) const;

    template <typename Visit>
    void for_each_stack(Visit visit) {
        for (auto& [address, fault] : pages_) visit(fault.stack);
    }

    size_t size() const { return pages_.size(); }

private:
    using Pages = absl::btree_map<VirtualAddress, Fault>;

    bool looks_huge(Pages::const_iterator fault, AddressRange range) const;
    bool keeps(VirtualAddress address) const;
    uint64_t reach_of(const Fault& fault) const;

    // The address within the page is kept, since a page may hold several variables.
    Pages pages_;
    unsigned halvings_ = 0;
    os::MemoryUnits units_;
};

}  // namespace numatop
