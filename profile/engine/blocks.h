#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "profile/engine/mapping_tracker.h"

namespace numatop {

// Whatever the size of this machine's pages, blocks start at multiples of this.
constexpr uint64_t kSmallestPage = 4096;

// One large allocation, which the kernel may have joined with its neighbours.
struct Block {
    enum class Evidence : uint8_t {
        mapped,   // one call mapped just this, and another will unmap it
        pooled,   // an allocator got it for one request, and will keep it when that is freed
        chunk,    // glibc's header says so
        reached,  // accesses through a static pointer to its start went this far
    };

    AddressRange range;
    Evidence evidence = Evidence::mapped;
    uint64_t object = 0;  // the serial that all blocks of one origin share
    std::optional<StackId> origin;
    Time since{};
    bool predates_attach = false;
    bool has_header = false;
    // tcmalloc starts a block in what was left of the last, and leaves as much at the end.
    uint64_t unsure_bytes = 0;

    // Of a pooled block.
    double faulted_bytes = 0;
    AddressRange faulted;
    Time faulted_at{};
};

// A word of a static variable that holds the start of a block.
struct Holder {
    std::shared_ptr<sym::Module> module;
    LinkAddress address{};
    std::string symbol;
    uint64_t offset = 0, symbol_bytes = 0;

    bool operator<(const Holder& other) const {
        return std::pair(module->serial(), address) <
               std::pair(other.module->serial(), other.address);
    }
};

// What a process's own memory said, somewhere between two moments. It never reaches a snapshot.
struct MemoryReview {
    struct Pointer {
        VirtualAddress slot{}, value{};
        VirtualAddress start{};  // of the chunk, where a header before the value tells it
    };

    Time started{}, ended{};
    Time cost{};  // reckoned from its reads, since the clock also counts other work
    std::vector<AddressRange> chunks;
    std::vector<VirtualAddress> headerless;  // starts of blocks
    std::vector<VirtualAddress> arenas;
    std::vector<Pointer> pointers;
};

// glibc aligns the heaps of its arenas to their largest size.
constexpr uint64_t kArenaBytes = uint64_t{64} << 20;

// The blocks of one process, as of the last record.
//
// Freeing leaves no record. A block ends when something is seen in its place, or when a review
// shows that it is gone.
class Blocks {
public:
    const Block* find(VirtualAddress address) const;
    const std::map<VirtualAddress, Block>& all() const { return blocks_; }

    // It replaces those that it overlaps.
    void add(const Block& block);
    void remove(AddressRange range);

    // For a new anonymous mapping that no allocation explains. The kernel reports it joined with
    // its neighbours. Unless `may_be_large`, it is known to be smaller than any block. Yields a
    // block that must have been freed to make room.
    std::optional<Block> note_mapping(AddressRange joined, bool may_be_large);
    // For a process whose every allocation came after we attached.
    void know_past() { knows_past_ = true; }
    // A pool gives pages back when a block is freed, so its next user faults on them again.
    void note_fault(VirtualAddress address, Time time, double bytes);

    // `maps_are_from` is when the last reading of the mappings began.
    void apply(const MemoryReview& review, MappingTracker& mappings, Time maps_are_from);

    bool is_in_arena(VirtualAddress address) const {
        return arenas_.contains(address - raw(address) % kArenaBytes);
    }
    bool is_static_pointer(VirtualAddress value) const { return pointers_.contains(value); }
    bool has_static_pointers() const { return !pointers_.empty(); }
    // For an access at a distance from such a pointer.
    void reach(VirtualAddress pointer, VirtualAddress address, MappingTracker& mappings);

    // Those that held the object at every review or, where pointers are swapped, at any.
    std::set<Holder> holders_of(uint64_t object) const;

    template <typename Visit>
    void for_each_stack(Visit visit) {
        for (auto& [start, block] : blocks_) {
            if (block.origin) visit(*block.origin);
        }
    }

private:
    struct Holders {
        std::set<Holder> always, ever;
        bool hold_a_part = false;  // of its blocks, at some review
    };

    Block* at(VirtualAddress address) { return const_cast<Block*>(find(address)); }
    void adopt_chunk(AddressRange chunk, const MemoryReview& review, MappingTracker& mappings);
    const Block* block_held_by(const MemoryReview::Pointer& pointer, Time seen_at);
    void note_start(VirtualAddress start, uint64_t object);
    bool may_have_stale_pointers(const Block& block) const;
    void note_holders(const MemoryReview& review, MappingTracker& mappings);
    void note_holders(uint64_t object, const std::set<Holder>& holders);

    std::map<VirtualAddress, Block> blocks_;  // by start
    absl::flat_hash_map<uint64_t, Holders> holders_;
    // The object that has been allocated at each address, or 0 where several have.
    absl::flat_hash_map<VirtualAddress, uint64_t> starters_;
    uint64_t unexplained_mappings_ = 0;
    bool knows_past_ = false;
    std::set<VirtualAddress> arenas_;
    absl::flat_hash_map<VirtualAddress, std::vector<VirtualAddress>> pointers_;  // slots by value
};

}  // namespace numatop
