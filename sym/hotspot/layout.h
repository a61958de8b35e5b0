#pragma once

#include "common/base/result.h"
#include "sym/hotspot/memory.h"

namespace numatop::sym::hotspot {

// Where a symbol that libjvm.so exports lies in the process.
using FindExport = std::function<std::optional<VirtualAddress>(std::string_view name)>;

// The places of the JVM's variables, and the offsets and sizes of its objects, as the "vmStructs"
// tables state them for debuggers. What a field means is not stated, and differs by version.
struct Layout {
    int version = 0;

    // From JDK 25 on, a method's records lie outside the code cache, and its header has offsets.
    bool has_slim_blobs() const { return version >= 25; }
    // From JDK 21 on, compressed numbers avoid the zero byte.
    uint8_t excluded_bytes() const { return version >= 21 ? 1 : 0; }

    struct {
        VirtualAddress heaps, low_bound, high_bound;
        uint32_t array_length, array_data;
        uint32_t memory, segment_map, log2_segment_size, space_low, space_high_boundary;
        uint32_t block_size, block_used;
    } code_cache{};
    struct {
        uint32_t name, size, frame_size, frame_complete, code_begin, code_end;
        uint32_t mutable_data, mutable_data_size, relocation_size;  // of slim blobs
    } blob{};
    struct {
        uint32_t size, method, compile_id, deopt_handler, deopt_mh_handler, original_pc;
        uint32_t records, scopes;
        uint32_t metadata, dependencies;               // but for slim blobs
        uint32_t immutable_data, immutable_data_size;  // of slim blobs
    } nmethod{};
    struct {
        uint32_t size, pc_offset, scope, flags, reexecute_flag;
    } record{};
    struct {
        uint32_t const_method, size, words, pool, flags, has_lines_flag, code_size, name, signature;
    } method{};
    struct {
        uint32_t size, holder, source_file, length, class_name, symbol_length, symbol_body;
    } pool{};
    struct {
        VirtualAddress queue;
        uint32_t buffer, end, codelet_size, codelet_description;
    } interpreter{};
    struct {
        VirtualAddress instance;
        uint32_t reserved, start, words, collections;
    } heap{};
    struct {
        VirtualAddress start, top;
        uint32_t first_entry, length, name, data;
    } counters{};
};

// Fails for a version that is not known, rather than take it for its neighbour.
Result<Layout> read_layout(Memory& memory, const FindExport& find_export);

}  // namespace numatop::sym::hotspot
