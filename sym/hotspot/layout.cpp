#include "sym/hotspot/layout.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace numatop::sym::hotspot {
namespace {

constexpr std::array kKnownVersions{17, 21, 25};
constexpr uint64_t kMaxTableRows = 4096, kMaxRowBytes = 128, kMaxObjectBytes = 4096;

// Fields as "Type::field", the sizes of types, and constants, by name.
class VmTables {
public:
    VmTables(Memory& memory, const FindExport& find_export)
        : memory_(memory), find_export_(find_export) {
        const uint64_t type = exported("StructEntryTypeNameOffset"),
                       field = exported("StructEntryFieldNameOffset"),
                       is_static = exported("StructEntryIsStaticOffset"),
                       offset = exported("StructEntryOffsetOffset"),
                       address = exported("StructEntryAddressOffset");
        for_each_row("Struct", type, [&](const std::string& name, const Object& row) {
            values_[name + "::" + memory_.c_string(row.get<VirtualAddress>(field))] =
                row.get<uint64_t>(row.get<int32_t>(is_static) != 0 ? address : offset);
        });
        const uint64_t size = exported("TypeEntrySizeOffset");
        for_each_row("Type", exported("TypeEntryTypeNameOffset"),
                     [&](const std::string& name, const Object& row) {
                         values_[name] = row.get<uint64_t>(size);
                     });
        const uint64_t value = exported("IntConstantEntryValueOffset");
        for_each_row("IntConstant", exported("IntConstantEntryNameOffset"),
                     [&](const std::string& name, const Object& row) {
                         values_[name] = row.get<uint32_t>(value);
                     });
    }

    VirtualAddress variable(const std::string& name) {
        return VirtualAddress{find(name, UINT64_MAX)};
    }
    // An offset, a size or a flag.
    uint32_t operator[](const std::string& name) { return find(name, kMaxObjectBytes); }

    // The first name that was asked for in vain; else empty.
    const std::string& missing() const { return missing_; }

private:
    uint64_t exported(const std::string& name) {
        const auto address = find_export_("gHotSpotVM" + name);
        return address ? memory_.get<uint64_t>(*address) : 0;
    }

    // A row without a name ends its table.
    void for_each_row(const std::string& table, uint64_t name_offset, auto visit) {
        const VirtualAddress first{exported(table + "s")};
        const uint64_t stride = exported(table + "EntryArrayStride");
        for (uint64_t index = 0; index < kMaxTableRows && stride <= kMaxRowBytes; ++index) {
            const auto row = memory_.object(first + index * stride, stride);
            const auto name = row ? row->get<VirtualAddress>(name_offset) : VirtualAddress{};
            if (raw(name) == 0) return;
            visit(memory_.c_string(name), *row);
        }
    }

    uint64_t find(const std::string& name, uint64_t most) {
        const auto it = values_.find(name);
        if (it != values_.end() && it->second <= most) return it->second;
        if (missing_.empty()) missing_ = name;
        return 0;
    }

    Memory& memory_;
    const FindExport& find_export_;
    absl::flat_hash_map<std::string, uint64_t> values_;
    std::string missing_;
};

void read_code_layout(VmTables& tables, Layout& layout) {
    layout.code_cache = {
        .heaps = tables.variable("CodeCache::_heaps"),
        .low_bound = tables.variable("CodeCache::_low_bound"),
        .high_bound = tables.variable("CodeCache::_high_bound"),
        .array_length = tables["GrowableArrayBase::_len"],
        .array_data = tables["GrowableArray<int>::_data"],
        .memory = tables["CodeHeap::_memory"],
        .segment_map = tables["CodeHeap::_segmap"],
        .log2_segment_size = tables["CodeHeap::_log2_segment_size"],
        .space_low = tables["VirtualSpace::_low"],
        .space_high_boundary = tables["VirtualSpace::_high_boundary"],
        .block_size = tables["HeapBlock"],
        .block_used = tables["HeapBlock::_header"] + tables["HeapBlock::Header::_used"]};
    auto& blob = layout.blob;
    auto& nmethod = layout.nmethod;
    blob = {.name = tables["CodeBlob::_name"],
            .size = tables["CodeBlob::_size"],
            .frame_size = tables["CodeBlob::_frame_size"],
            .frame_complete = tables["CodeBlob::_frame_complete_offset"]};
    nmethod = {.size = tables["nmethod"],
               .compile_id = tables["nmethod::_compile_id"],
               .original_pc = tables["nmethod::_orig_pc_offset"],
               .records = tables["nmethod::_scopes_pcs_offset"]};
    if (layout.has_slim_blobs()) {
        blob.code_begin = tables["CodeBlob::_code_offset"];
        blob.code_end = tables["CodeBlob::_data_offset"];
        blob.mutable_data = tables["CodeBlob::_mutable_data"];
        blob.mutable_data_size = tables["CodeBlob::_mutable_data_size"];
        blob.relocation_size = tables["CodeBlob::_relocation_size"];
        nmethod.method = tables["nmethod::_method"];
        nmethod.deopt_handler = tables["nmethod::_deopt_handler_offset"];
        nmethod.deopt_mh_handler = tables["nmethod::_deopt_mh_handler_offset"];
        nmethod.scopes = tables["nmethod::_scopes_data_offset"];
        nmethod.immutable_data = tables["nmethod::_immutable_data"];
        nmethod.immutable_data_size = tables["nmethod::_immutable_data_size"];
    } else {
        blob.code_begin = tables["CodeBlob::_code_begin"];
        blob.code_end = tables["CodeBlob::_code_end"];
        nmethod.method = tables["CompiledMethod::_method"];
        nmethod.deopt_handler = tables["CompiledMethod::_deopt_handler_begin"];
        nmethod.deopt_mh_handler = tables["CompiledMethod::_deopt_mh_handler_begin"];
        nmethod.scopes = tables["CompiledMethod::_scopes_data_begin"];
        nmethod.metadata = tables["nmethod::_metadata_offset"];
        nmethod.dependencies = tables["nmethod::_dependencies_offset"];
    }
    layout.record = {.size = tables["PcDesc"],
                     .pc_offset = tables["PcDesc::_pc_offset"],
                     .scope = tables["PcDesc::_scope_decode_offset"],
                     .flags = tables["PcDesc::_flags"],
                     .reexecute_flag = tables["PcDesc::PCDESC_reexecute"]};
    layout.interpreter = {.queue = tables.variable("AbstractInterpreter::_code"),
                          .buffer = tables["StubQueue::_stub_buffer"],
                          .end = tables["StubQueue::_queue_end"],
                          .codelet_size = tables["InterpreterCodelet::_size"],
                          .codelet_description = tables["InterpreterCodelet::_description"]};
}

void read_class_layout(VmTables& tables, Layout& layout) {
    const bool has_flag_class = layout.version >= 21;
    layout.method = {
        .const_method = tables["Method::_constMethod"],
        .size = tables["ConstMethod"],
        .words = tables["ConstMethod::_constMethod_size"],
        .pool = tables["ConstMethod::_constants"],
        .flags = tables[has_flag_class ? "ConstMethod::_flags._flags" : "ConstMethod::_flags"],
        .has_lines_flag = tables[has_flag_class ? "ConstMethodFlags::_misc_has_linenumber_table"
                                                : "ConstMethod::_has_linenumber_table"],
        .code_size = tables["ConstMethod::_code_size"],
        .name = tables["ConstMethod::_name_index"],
        .signature = tables["ConstMethod::_signature_index"]};
    layout.pool = {.size = tables["ConstantPool"],
                   .holder = tables["ConstantPool::_pool_holder"],
                   .source_file = tables["ConstantPool::_source_file_name_index"],
                   .length = tables["ConstantPool::_length"],
                   .class_name = tables["Klass::_name"],
                   .symbol_length = tables["Symbol::_length"],
                   .symbol_body = tables["Symbol::_body"]};
    layout.heap = {.instance = tables.variable("Universe::_collectedHeap"),
                   .reserved = tables["CollectedHeap::_reserved"],
                   .start = tables["MemRegion::_start"],
                   .words = tables["MemRegion::_word_size"],
                   .collections = tables["CollectedHeap::_total_collections"]};
    layout.counters = {.start = tables.variable("PerfMemory::_start"),
                       .top = tables.variable("PerfMemory::_top"),
                       .first_entry = tables["PerfDataPrologue::entry_offset"],
                       .length = tables["PerfDataEntry::entry_length"],
                       .name = tables["PerfDataEntry::name_offset"],
                       .data = tables["PerfDataEntry::data_offset"]};
}

}  // namespace

Result<Layout> read_layout(Memory& memory, const FindExport& find_export) {
    VmTables tables(memory, find_export);
    const VirtualAddress version = tables.variable("Abstract_VM_Version::_vm_major_version");
    if (!tables.missing().empty()) return fail("its JVM has none of HotSpot's tables");
    Layout layout{.version = memory.get<int32_t>(version)};
    if (std::ranges::count(kKnownVersions, layout.version) == 0) {
        return fail("its JVM is HotSpot {}, and numatop reads only those of JDK {}, {} and {}",
                    layout.version, kKnownVersions[0], kKnownVersions[1], kKnownVersions[2]);
    }
    read_code_layout(tables, layout);
    read_class_layout(tables, layout);
    if (!tables.missing().empty())
        return fail("the tables of its JDK {} lack {}", layout.version, tables.missing());
    return layout;
}

}  // namespace numatop::sym::hotspot
