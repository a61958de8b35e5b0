#pragma once

#include <absl/container/flat_hash_map.h>

#include "common/base/range_map.h"
#include "sym/hotspot/frame_scan.h"
#include "sym/hotspot/layout.h"
#include "sym/hotspot/nearest_records.h"
#include "sym/location.h"

namespace numatop::sym::hotspot {

// All that tells one blob from another that later lies at its address.
struct BlobHeader {
    AddressRange range, code;
    VirtualAddress name{};
    uint32_t frame_bytes = 0;
    int32_t frame_complete = 0;  // the offset at which the prologue ends; negative if unknown

    // Of a compiled method.
    VirtualAddress method{};
    int32_t compile_id = 0;
    AddressRange records, scopes, metadata;
    std::array<VirtualAddress, 2> deopt_handlers{};
    uint32_t original_pc_slot = 0;  // in bytes above the stack pointer

    bool operator==(const BlobHeader&) const = default;
};

// One method among those that are inlined into each other at a point.
struct Scope {
    VirtualAddress method{};
    uint32_t bytecode_index = 0;
    Location location;
};

// One piece of the code cache: a compiled method, the interpreter, or stubs.
struct Blob : BlobHeader {
    std::string kind;
    Time since{}, seen_at{};
    std::vector<Record> record_list;

    // Worked out as they are needed.
    std::optional<NearestRecords> nearest;
    absl::flat_hash_map<uint32_t, std::vector<Scope>> scope_chains;  // outermost first
    absl::flat_hash_map<VirtualAddress, std::optional<FrameExit>> exits;
    absl::flat_hash_map<VirtualAddress, bool> follows_call;

    bool is_method() const { return kind == "nmethod" || kind == "native nmethod"; }
    const Record* record_at(VirtualAddress pc) const;
};

// Finds the blob that held an address. Samples are late, and the JVM reuses the room of the code
// that it drops, so a blob is read again for a sample that is newer than the last look at it.
class CodeCache {
public:
    CodeCache(Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

    bool holds(VirtualAddress address);
    std::shared_ptr<Blob> find(VirtualAddress address, Time time);

    // For what is added to a blob. Past a limit, all blobs are forgotten.
    void charge(size_t bytes);

private:
    struct Heap {
        AddressRange range;
        VirtualAddress segment_map{};
        uint32_t log2_segment_size = 0;
    };

    void read_heaps();
    std::optional<VirtualAddress> start_of_blob(VirtualAddress address);
    std::optional<BlobHeader> read_header(VirtualAddress start, bool is_method);
    void add_method_fields(const Object& object, BlobHeader& header) const;
    std::shared_ptr<Blob> read_blob(VirtualAddress address);

    Memory& memory_;
    const Layout& layout_;
    AddressRange bounds_;
    std::vector<Heap> heaps_;
    RangeMap<std::shared_ptr<Blob>> blobs_;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::hotspot
