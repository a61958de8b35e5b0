#pragma once

#include <absl/container/btree_map.h>

#include <vector>

#include "profile/snapshot/region.h"

namespace numatop {

// The sampled faults that placed one process's pages, by address, so that they follow the pages
// when regions split or merge. Their stacks are ids in the engine's StackTable.
class FirstTouches {
public:
    struct Fault {
        StackId stack{};
        ThreadId tid{};
        NodeId cpu_node = kNoNode, memory_node = kNoNode;
        float faults = 1;  // how many this sample stands for
    };

    // A later fault on a page replaces the earlier, whose page is gone.
    void add(VirtualAddress address, const Fault& fault);

    // Keeps a random half of the pages, now and from now on, each standing for twice as many.
    void thin();

    // Summed by chain, thread and nodes; the most pages first.
    std::vector<FirstTouch> within(AddressRange range) const;

    template <typename Visit>
    void for_each_stack(Visit visit) {
        for (auto& [address, fault] : pages_) visit(fault.stack);
    }

    size_t size() const { return pages_.size(); }

private:
    bool keeps(VirtualAddress address) const;

    // The address within the page is kept, since a page may hold several variables.
    absl::btree_map<VirtualAddress, Fault> pages_;
    unsigned halvings_ = 0;
};

}  // namespace numatop
