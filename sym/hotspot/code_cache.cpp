#include "sym/hotspot/code_cache.h"

#include <algorithm>

namespace numatop::sym::hotspot {
namespace {

constexpr uint32_t kMaxCodeHeaps = 8, kMaxLog2SegmentSize = 16;
constexpr uint64_t kMaxBlobBytes = 2 << 20;
constexpr size_t kMaxBlobCacheBytes = 32 << 20;
// Code that was seen no longer than this before a sample has had no successor that is gone too.
constexpr Time kDroppedCodeServes = std::chrono::milliseconds(500);

// `size` bytes, or none.
AddressRange range_of(VirtualAddress start, uint64_t size) {
    return {start, size <= kMaxBlobBytes ? std::max(start, start + size) : start};
}

AddressRange range_of(VirtualAddress start, VirtualAddress end) {
    return range_of(start, end - start);
}

}  // namespace

const Record* Blob::record_at(VirtualAddress pc) const {
    const uint64_t offset = pc - code.start;
    const auto it = std::ranges::lower_bound(record_list, offset, {}, &Record::offset);
    return it != record_list.end() && it->offset == offset ? &*it : nullptr;
}

bool CodeCache::holds(VirtualAddress address) {
    if (bounds_.start >= bounds_.end) {
        memory_.start_question();
        bounds_ = {memory_.get(layout_.code_cache.low_bound),
                   memory_.get(layout_.code_cache.high_bound)};
    }
    return bounds_.contains(address);
}

void CodeCache::charge(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ <= kMaxBlobCacheBytes) return;
    blobs_.clear();
    bytes_ = 0;
}

void CodeCache::read_heaps() {
    const auto& fields = layout_.code_cache;
    const VirtualAddress array = memory_.get(fields.heaps);
    const auto count = std::min(memory_.get<uint32_t>(array + fields.array_length), kMaxCodeHeaps);
    const VirtualAddress data = memory_.get(array + fields.array_data);
    heaps_.clear();
    for (uint32_t index = 0; index < count; ++index) {
        const VirtualAddress heap = memory_.get(data + 8 * index);
        heaps_.push_back({{memory_.get(heap + fields.memory + fields.space_low),
                           memory_.get(heap + fields.memory + fields.space_high_boundary)},
                          memory_.get(heap + fields.segment_map + fields.space_low),
                          std::min(memory_.get<uint32_t>(heap + fields.log2_segment_size),
                                   kMaxLog2SegmentSize)});
    }
}

// A heap is cut into segments. Its map has a byte for each: how many segments to step back
// towards the start of the block.
std::optional<VirtualAddress> CodeCache::start_of_blob(VirtualAddress address) {
    constexpr uint8_t kFreeSegment = 0xff;
    const auto holds_it = [&](const Heap& heap) { return heap.range.contains(address); };
    if (std::ranges::none_of(heaps_, holds_it)) read_heaps();
    const auto heap = std::ranges::find_if(heaps_, holds_it);
    if (heap == heaps_.end()) return std::nullopt;
    uint64_t segment = (address - heap->range.start) >> heap->log2_segment_size;
    // Blocks that were joined are crossed in short steps, so the map is read a stretch at a time.
    constexpr uint64_t kStretch = 256;
    for (const uint64_t last = segment;
         (last - segment) << heap->log2_segment_size < kMaxBlobBytes;) {
        const uint64_t first = segment - std::min(segment, kStretch);
        const auto map = memory_.object(heap->segment_map + first, segment - first + 1);
        if (!map) break;
        while (segment >= first) {
            const auto step = map->get<uint8_t>(segment - first);
            if (step == kFreeSegment || step > segment) return std::nullopt;
            if (step == 0) {
                return heap->range.start + (segment << heap->log2_segment_size) +
                       layout_.code_cache.block_size;
            }
            segment -= step;
        }
    }
    return std::nullopt;
}

void CodeCache::add_method_fields(const Object& object, BlobHeader& header) const {
    const auto& fields = layout_.nmethod;
    const auto number = [&](uint32_t field) { return object.get<uint32_t>(field); };
    const auto pointer = [&](uint32_t field) { return object.get<VirtualAddress>(field); };
    const VirtualAddress start = header.range.start;
    header.method = pointer(fields.method);
    header.compile_id = object.get<int32_t>(fields.compile_id);
    header.original_pc_slot = number(fields.original_pc);
    if (layout_.has_slim_blobs()) {
        const VirtualAddress fixed = pointer(fields.immutable_data),
                             changing = pointer(layout_.blob.mutable_data);
        header.records = range_of(fixed + number(fields.records), fixed + number(fields.scopes));
        header.scopes = {header.records.end, fixed + number(fields.immutable_data_size)};
        header.metadata = range_of(changing + number(layout_.blob.relocation_size),
                                   changing + number(layout_.blob.mutable_data_size));
        header.deopt_handlers = {start + number(fields.deopt_handler),
                                 start + number(fields.deopt_mh_handler)};
    } else {
        header.records =
            range_of(start + number(fields.records), start + number(fields.dependencies));
        header.scopes = {pointer(fields.scopes), header.records.start};
        header.metadata = range_of(start + number(fields.metadata), header.scopes.start);
        header.deopt_handlers = {pointer(fields.deopt_handler), pointer(fields.deopt_mh_handler)};
    }
}

std::optional<BlobHeader> CodeCache::read_header(VirtualAddress start, bool is_method) {
    const uint32_t block_size = layout_.code_cache.block_size;
    Object object{memory_.some_bytes(start - block_size, block_size + layout_.nmethod.size)};
    if (object.bytes.size() <= block_size ||
        object.get<uint8_t>(layout_.code_cache.block_used) == 0)
        return std::nullopt;
    object.bytes.erase(object.bytes.begin(), object.bytes.begin() + block_size);
    const auto& fields = layout_.blob;
    BlobHeader header{.range = range_of(start, object.get<uint32_t>(fields.size)),
                      .name = object.get<VirtualAddress>(fields.name),
                      .frame_bytes = 8U * std::max(object.get<int32_t>(fields.frame_size), 0)};
    if (layout_.has_slim_blobs()) {
        header.code = range_of(start + object.get<uint32_t>(fields.code_begin),
                               start + object.get<uint32_t>(fields.code_end));
        header.frame_complete = object.get<int16_t>(fields.frame_complete);
    } else {
        header.code = range_of(object.get<VirtualAddress>(fields.code_begin),
                               object.get<VirtualAddress>(fields.code_end));
        header.frame_complete = object.get<int32_t>(fields.frame_complete);
    }
    if (!header.range.contains(header.code)) return std::nullopt;
    if (is_method) add_method_fields(object, header);
    return header;
}

std::shared_ptr<Blob> CodeCache::read_blob(VirtualAddress address) {
    const auto start = start_of_blob(address);
    if (!start) return nullptr;
    auto blob = std::make_shared<Blob>();
    blob->kind = memory_.c_string(memory_.get(*start + layout_.blob.name));
    const auto header = read_header(*start, blob->is_method());
    if (!header || !header->code.contains(address) || blob->kind.empty()) return nullptr;
    static_cast<BlobHeader&>(*blob) = *header;

    const auto& fields = layout_.record;
    if (header->records.size() == 0 || fields.size == 0) return blob;
    const auto records = memory_.object(header->records.start, header->records.size());
    if (!records) return nullptr;
    for (uint64_t at = 0; at + fields.size <= records->bytes.size(); at += fields.size) {
        const Record record{
            records->get<uint32_t>(at + fields.pc_offset),
            records->get<uint32_t>(at + fields.scope),
            (records->get<uint32_t>(at + fields.flags) & fields.reexecute_flag) != 0};
        // The first and the last only bound the list.
        if (record.scope != 0) blob->record_list.push_back(record);
    }
    return std::ranges::is_sorted(blob->record_list, {}, &Record::offset) ? blob : nullptr;
}

bool CodeCache::is_present(Blob& blob) {
    if (blob.is_dropped) return false;
    const Time now = monotonic_now();
    const auto header = read_header(blob.range.start, blob.is_method());
    if (!header || *header != blob) {
        blob.is_dropped = header || !memory_.has_failed();
        return false;
    }
    blob.seen_at = now;
    return true;
}

// Whether dropped code was still there at a sample.
bool CodeCache::may_have_lasted(const Blob& blob, Time time) const {
    return time <= blob.seen_at ||
           (time <= blob.seen_at + kDroppedCodeServes && blob.seen_at >= unloading_.quiet_since());
}

std::shared_ptr<Blob> CodeCache::latest_at(VirtualAddress address, Time time) {
    const auto* entry = blobs_.find(address);
    std::shared_ptr<Blob> known = entry != nullptr ? entry->value : nullptr;
    if (known && time <= known->seen_at) return known;
    if (known && is_present(*known)) return known;
    if (known && !known->is_dropped) return memory_.is_gone() ? known : nullptr;
    const Time now = monotonic_now();
    auto blob = read_blob(address);
    unloading_.look();
    if (!blob) return known && may_have_lasted(*known, time) ? known : nullptr;
    blob->seen_at = blob->since = now;
    if (blob->is_method()) blob->earliest = unloading_.quiet_since();
    blobs_.for_each_overlapping(blob->code, [&](const auto& old) {
        old.value->is_dropped = true;
        old.value->replaced.clear();
        blob->replaced.push_back(old.value);
    });
    charge(sizeof(Blob) + blob->record_list.size() * sizeof(Record));
    blobs_.assign(blob->code, blob);
    return blob;
}

std::shared_ptr<Blob> CodeCache::find(VirtualAddress pc, bool is_exact, Time time) {
    const VirtualAddress address = pc - (is_exact ? 0 : 1);
    auto blob = latest_at(address, time);
    if (!blob || time < blob->earliest) return nullptr;
    if (time >= blob->since) return blob;
    const auto old = std::ranges::find_if(
        blob->replaced, [&](const auto& other) { return other->code.contains(address); });
    if (old == blob->replaced.end()) return blob;
    if (time <= (*old)->seen_at) return *old;
    // A return address tells them apart where just one has a call there.
    const bool fits_new = blob->record_at(pc) != nullptr;
    if (is_exact || fits_new == ((*old)->record_at(pc) != nullptr)) return nullptr;
    if (!fits_new) return may_have_lasted(**old, time) ? *old : nullptr;
    blob->since = time;
    return blob;
}

}  // namespace numatop::sym::hotspot
