#include "profile/engine/allocators.h"

#include <bit>

#include "common/base/path_name.h"
#include "profile/snapshot/call_site.h"

namespace numatop {
namespace {

// jemalloc maps more than it was asked for, and serves later requests from the rest. The extent
// that it wants is a size class and one page, which nothing else in its frames looks like.
std::optional<uint64_t> jemalloc_extent(uint64_t mapped, const perf::Sample& call) {
    constexpr size_t kOwnFrameBytes = 2048;
    std::map<uint64_t, int> counts;
    const auto count = [&](uint64_t word) {
        const uint64_t size = word - kSmallestPage;
        if (word <= mapped && word > kLargestSmallBlock && size >> std::countr_zero(size) < 8)
            ++counts[word];
    };
    std::ranges::for_each(call.registers.values, count);
    ByteCursor stack(call.stack.first(std::min(call.stack.size(), kOwnFrameBytes)));
    for (size_t left = stack.remaining() / sizeof(uint64_t); left > 0; --left)
        count(stack.read<uint64_t>());
    // A single one may be left over from an earlier call.
    std::erase_if(counts, [](const auto& entry) { return entry.second < 2; });
    return counts.empty() ? std::nullopt : std::optional(counts.begin()->first);
}

// Whether the C library or its loader called its own wrapper, which has one frame or, for sbrk,
// two. That needs no symbols, whose loading would hold up the lookup of pages.
bool is_from_c_library(StackTable& stacks, StackId chain) {
    const auto frames = stacks.frames_of(chain);
    return frames.size() >= 3 && std::ranges::all_of(frames.first(3), [&](FrameId frame) {
               const sym::Module* module = stacks[frame].location.module;
               const std::string_view file = module != nullptr ? base_name(module->path()) : "";
               return file.starts_with("libc.so") || file.starts_with("ld-linux");
           });
}

}  // namespace

Asker asker_of(StackTable& stacks, StackId chain) {
    if (is_from_c_library(stacks, chain)) return Asker::owner;
    Asker asker = Asker::owner;
    for (size_t depth = 0; const FrameId frame : stacks.frames_of(chain)) {
        const auto [module, offset] = stacks[frame].location;
        if (module == nullptr) break;
        const std::string_view file = base_name(module->path());
        const std::string function = module->function_at(offset).value_or(sym::Symbol{}).name;
        const bool is_glibc = file.starts_with("libc.so") || function.starts_with("sysmalloc");
        // The first frame is the system call's wrapper. sbrk has two.
        if (depth++ == 1 && is_glibc && !function.ends_with("brk")) return Asker::owner;
        if (file.starts_with("libjemalloc") || function.starts_with("je_") ||
            function.starts_with("_rjem_")) {
            return Asker::jemalloc;
        }
        if (function.find("MetaDataAlloc") != std::string::npos) return Asker::pool;
        if (function.starts_with("tcmalloc::PageHeap::")) return Asker::tcmalloc;
        if (is_allocator(function, file)) asker = Asker::pool;
    }
    return asker;
}

std::optional<Block> block_for_request(Asker asker, AddressRange memory, const perf::Sample& call) {
    Block block{.range = memory, .evidence = Block::Evidence::pooled, .since = call.time};
    switch (asker) {
    case Asker::owner: block.evidence = Block::Evidence::mapped; break;
    case Asker::jemalloc:
        block.range.end = memory.start + jemalloc_extent(memory.size(), call).value_or(0);
        break;
    case Asker::tcmalloc:
        block.unsure_bytes = std::min(kLargestSmallBlock, memory.size());
        block.range.end = memory.end - block.unsure_bytes;
        break;
    case Asker::pool: return std::nullopt;
    }
    return block.range.size() > kLargestSmallBlock ? std::optional(block) : std::nullopt;
}

}  // namespace numatop
