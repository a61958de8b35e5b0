#pragma once

#include <absl/container/flat_hash_map.h>

#include "common/base/range_map.h"
#include "sym/hotspot/frame_scan.h"
#include "sym/hotspot/nearest_records.h"
#include "sym/hotspot/unloading.h"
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
    std::vector<Record> record_list;

    Time seen_at{};
    bool is_dropped = false;  // by the JVM, so nothing more of it can be read
    // What was seen in its place before. A sample from before `since` may be of either.
    std::vector<std::shared_ptr<Blob>> replaced;
    Time since{};
    Time earliest{};  // before it, a class that has been unloaded may have had this place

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
    CodeCache(Memory& memory, const Layout& layout, Unloading& unloading)
        : memory_(memory), layout_(layout), unloading_(unloading) {}

    bool holds(VirtualAddress address);
    // `is_exact` is false for a return address.
    std::shared_ptr<Blob> find(VirtualAddress pc, bool is_exact, Time time);

    // Whether the JVM still has it, and so its methods.
    bool is_present(Blob& blob);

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
    bool may_have_lasted(const Blob& blob, Time time) const;
    std::shared_ptr<Blob> latest_at(VirtualAddress address, Time time);

    Memory& memory_;
    const Layout& layout_;
    Unloading& unloading_;
    AddressRange bounds_;
    std::vector<Heap> heaps_;
    RangeMap<std::shared_ptr<Blob>> blobs_;
    size_t bytes_ = 0;
};

}  // namespace numatop::sym::hotspot
