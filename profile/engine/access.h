#pragma once

#include "profile/engine/mapped_region.h"
#include "profile/source/record_source.h"

namespace numatop {

struct TrackedProcess;

// A sample on its way to a tally.
struct Access {
    // What it takes to believe that its region was there.
    enum class Proof : uint8_t {
        none,
        if_gone,  // a file of data, which may have been unmapped and mremap put memory in its place
        always,   // records have been lost
    };

    TrackedProcess* process = nullptr;
    VirtualAddress address{};
    Time time{};
    double weight = 0;
    Contents contents = kNothingMapped;  // of its region
    TallyKey key;
    uint32_t latency = 0;
    CpuId cpu{};
    SampleRole role{};
    std::optional<uint8_t> slice;  // as in TallySums
    bool is_store = false;
    bool lacks_origin = false;     // see SampleMeaning
    bool held_up = false;          // see RecoveredAccess
    bool is_offset = false;        // the address is only an offset into some array
    bool pairs_with_next = false;  // they are the sides of a copy, and one gets the sample
    bool awaits_page = false;
    bool has_own_node = false;  // from the hardware, or the only one: no later look can spoil it
    Proof proof = Proof::none;

    bool is_timed() const { return role == SampleRole::timer || role == SampleRole::clock; }
    // Its address must reach no snapshot.
    bool is_in_kernel_memory() const {
        return held_up && key.mode == Mode::kernel && raw(address) >> 63 != 0;
    }
};

// A question for the node of a page, from an access or else a fault.
struct PageQuery {
    Access* access = nullptr;
    ThreadId tid{};
    VirtualAddress address{};
    Time time{}, answered_at{};
    NodeId answer = kNoNode;
    NodeId remembered = kNoNode;   // from a moment before the sample
    Doubt doubt = Doubt::no_page;  // why there is no answer
    bool had_region = false;
};

}  // namespace numatop
