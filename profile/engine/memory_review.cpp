#include "profile/engine/memory_review.h"

#include <bit>

#include "profile/snapshot/call_site.h"

namespace numatop {
namespace {

constexpr uint64_t kIsMmapped = 2;  // among the low bits of a chunk's size
constexpr uint64_t kSmallestChunk = 128 << 10;
constexpr size_t kMostHeaderReads = 1024, kMostStaticPointers = 16'384;
// Between chunks lie small mappings of other kinds.
constexpr size_t kMostPagesBetweenChunks = 128;
// Larger variables are arrays of data, and hold no pointer that deserves a name.
constexpr uint64_t kScannedPiece = 64 << 10;
constexpr uint64_t kMostScannedOfModule = 1 << 20, kMostScanned = 4 << 20;

class Reviewer {
public:
    Reviewer(ProcessProbe& probe, ThreadId task, MappingTracker& mappings, const Blocks& blocks)
        : probe_(probe), task_(task), mappings_(mappings), blocks_(blocks) {}

    MemoryReview run(const ReviewHints& hints) {
        review_.started = probe_.now();
        scan_variables();
        for (MemoryReview::Pointer& pointer : review_.pointers)
            pointer.start = start_of(pointer.value);
        for (const VirtualAddress value : hints.chunks) start_of(value);
        for (const auto& [start, block] : blocks_.all()) {
            const bool may_have_header =
                block.evidence == Block::Evidence::mapped || block.has_header;
            if (may_have_header && reads_ < kMostHeaderReads && !chunk_at(start))
                review_.headerless.push_back(start);
        }
        std::set<VirtualAddress> runs;
        for (const VirtualAddress address : hints.unexplained) {
            const AddressRange run = run_around(address);
            if (!find_arena(address, run) && runs.insert(run.start).second) walk(run);
        }
        for (const auto& [start, end] : chunks_) review_.chunks.push_back({start, end});
        review_.cost = std::chrono::microseconds(4 * (reads_ + scanned_pages_) + 20);
        review_.ended = probe_.now();
        return std::move(review_);
    }

private:
    static bool is_private_data(const MappingTracker::Entry* entry) {
        return entry != nullptr && entry->value->contents == kAnonymous && entry->value->writable;
    }

    // madvise and mbind cut one block into several mappings.
    AddressRange run_around(VirtualAddress address) {
        constexpr int kMostPieces = 256;
        AddressRange run{address, address};
        for (int count = 0; count < kMostPieces && is_private_data(mappings_.find(run.end));
             ++count)
            run.end = mappings_.find(run.end)->range.end;
        for (int count = 0; count < kMostPieces && is_private_data(mappings_.find(run.start - 1));
             ++count) {
            run.start = mappings_.find(run.start - 1)->range.start;
        }
        return run;
    }

    // Where the kernel will not say, all count as there.
    std::vector<VirtualAddress> present_pages(AddressRange range) {
        std::vector<VirtualAddress> pages;
        for (VirtualAddress page = range.start; page < range.end; page = page + kSmallestPage)
            pages.push_back(page);
        if (const auto nodes = probe_.page_nodes(task_, pages)) {
            std::erase_if(pages, [&, at = size_t{0}](VirtualAddress) mutable {
                return (*nodes)[at++] == kNoNode;
            });
        }
        return pages;
    }

    // All 0 where they cannot be read.
    template <size_t kCount>
    std::array<uint64_t, kCount> words_at(VirtualAddress address) {
        std::array<uint64_t, kCount> words{};
        if (++reads_ <= kMostHeaderReads && !present_pages({address, address + 1}).empty())
            probe_.read(task_, address, std::as_writable_bytes(std::span(words)));
        return words;
    }

    // The end of the chunk that glibc mapped at this page.
    std::optional<VirtualAddress> chunk_at(VirtualAddress page) {
        if (const auto known = chunks_.find(page); known != chunks_.end()) return known->second;
        const auto [before, size] = words_at<2>(page);
        if (before != 0 || size % kSmallestPage != kIsMmapped || size < kSmallestChunk ||
            size - kIsMmapped > run_around(page).end - page) {
            return std::nullopt;
        }
        return chunks_[page] = page + (size - kIsMmapped);
    }

    // Of the chunk for which malloc or memalign returned this; else 0.
    VirtualAddress start_of(VirtualAddress value) {
        const uint64_t in_page = raw(value) % kSmallestPage;
        if (in_page != 0 && (in_page < kChunkHeaderBytes || !std::has_single_bit(in_page)))
            return {};
        const VirtualAddress header = value - kChunkHeaderBytes;
        if (in_page == kChunkHeaderBytes) return chunk_at(header) ? header : VirtualAddress{};
        const auto [skipped, size] = words_at<2>(header);
        const VirtualAddress start = header - skipped;
        const bool fits = size % 8 == kIsMmapped && raw(start) % kSmallestPage == 0 &&
                          chunk_at(start) == header + (size - kIsMmapped);
        return fits ? start : VirtualAddress{};
    }

    void walk(AddressRange run) {
        for (VirtualAddress at = run.start; at < run.end && reads_ < kMostHeaderReads;) {
            const Block* block = blocks_.find(at);
            if (const auto end = chunk_at(at)) {
                at = *end;
            } else if (block != nullptr && block->origin && !block->has_header) {
                at = block->range.end;
            } else {
                at = next_chunk(at + kSmallestPage, run.end);
            }
        }
    }

    // One that is near, else the next that is known already.
    VirtualAddress next_chunk(VirtualAddress from, VirtualAddress end) {
        const AddressRange near{from,
                                std::min(end, from + kMostPagesBetweenChunks * kSmallestPage)};
        for (const VirtualAddress page : present_pages(near)) {
            if (chunk_at(page)) return page;
        }
        const auto known = chunks_.lower_bound(from);
        return known != chunks_.end() ? known->first : end;
    }

    // Its heap_info begins with the arena, which lies just after the first heap's, and two sizes.
    bool find_arena(VirtualAddress address, AddressRange run) {
        const VirtualAddress start = address - raw(address) % kArenaBytes;
        if (!run.contains(start)) return false;
        const auto [arena, previous, size, writable] = words_at<4>(start);
        const bool is_arena = (arena % kArenaBytes == 32 || arena % kArenaBytes == 48) &&
                              previous % kArenaBytes == 0 && size > 0 && size <= writable &&
                              writable <= kArenaBytes && writable % kSmallestPage == 0;
        if (is_arena) review_.arenas.push_back(start);
        return is_arena;
    }

    void scan_variables() {
        std::vector<AddressRange> modules;
        mappings_.regions().for_each([&](const MappingTracker::Entry& entry) {
            const MappedRegion& region = *entry.value;
            if (region.kind == RegionKind::file && region.writable && region.may_hold_variables &&
                !is_runtime_library(region.name)) {
                modules.push_back(entry.range);
            }
        });
        for (const AddressRange data : modules) {
            if (!mappings_.space().is_in_program(data.start)) continue;
            const MappingTracker::Entry* next = mappings_.find(data.end);
            const bool has_bss = is_private_data(next) && next->value->kind != RegionKind::heap;
            scan({data.start, has_bss ? run_around(data.end).end : data.end});
        }
    }

    void scan(AddressRange range) {
        const uint64_t limit = std::min(scanned_ + kMostScannedOfModule, kMostScanned);
        std::array<uint64_t, kSmallestPage / sizeof(uint64_t)> words{};
        for (VirtualAddress at = range.start; at < range.end && scanned_ < limit;) {
            const auto array = range.end - at > 4 * kScannedPiece
                                   ? mappings_.space().variable_at(at)
                                   : std::nullopt;
            if (array && array->range.end - at > kScannedPiece)
                at = array->range.end - raw(array->range.end) % kSmallestPage;
            const AddressRange piece{at, std::min(range.end, at + kScannedPiece)};
            for (const VirtualAddress page : present_pages(piece)) {
                ++scanned_pages_;
                const size_t bytes =
                    probe_.read(task_, page, std::as_writable_bytes(std::span(words)));
                for (size_t index = 0; index < bytes / sizeof(uint64_t); ++index)
                    note_word(page + index * sizeof(uint64_t), VirtualAddress{words[index]});
            }
            scanned_ += kScannedPiece;
            at = piece.end;
        }
    }

    void note_word(VirtualAddress slot, VirtualAddress value) {
        if (raw(value) < kSmallestChunk || raw(value) % kChunkHeaderBytes != 0 ||
            review_.pointers.size() >= kMostStaticPointers) {
            return;
        }
        if (is_private_data(mappings_.find(value))) review_.pointers.push_back({slot, value});
    }

    ProcessProbe& probe_;
    ThreadId task_;
    MappingTracker& mappings_;
    const Blocks& blocks_;
    MemoryReview review_;
    std::map<VirtualAddress, VirtualAddress> chunks_;
    size_t reads_ = 0, scanned_pages_ = 0;
    uint64_t scanned_ = 0;
};

}  // namespace

MemoryReview review_memory(ProcessProbe& probe, ThreadId task, MappingTracker& mappings,
                           const Blocks& blocks, const ReviewHints& hints) {
    return Reviewer(probe, task, mappings, blocks).run(hints);
}

}  // namespace numatop
