#include "profile/engine/hidden_stacks.h"

#include <algorithm>

namespace numatop {
namespace {

// The kernel copies in steps, and may give up one step before the page.
constexpr uint64_t kLongestCopyStep = 128;
constexpr uint64_t kMostOuterBytes = 32 << 10, kMostKeptOuterBytes = 16 << 20;

// A page that was touched is not marked again for a second or more.
constexpr Time kOuterFramesLife = std::chrono::milliseconds(100);

}  // namespace

// Reading a page that is not there would bring it in.
std::vector<std::byte> HiddenStacks::read_present(ThreadId thread, AddressRange range) {
    std::vector<VirtualAddress> pages;
    for (auto page = range.start + kLongestCopyStep; page < range.end; page = page + page_bytes_)
        pages.push_back(page);
    const auto nodes = probe_->page_nodes(thread, pages).value_or(std::vector<NodeId>{});
    const uint64_t present = std::ranges::find(nodes, kNoNode) - nodes.begin();
    if (present == 0) return {};
    std::vector<std::byte> bytes(std::min(kLongestCopyStep + present * page_bytes_, range.size()));
    bytes.resize(probe_->read(thread, range.start, bytes));
    return bytes;
}

Bytes HiddenStacks::completed(ThreadId thread, const sym::StackSample& sample,
                              MappingTracker& mappings) {
    const VirtualAddress end = sample.stack_pointer + sample.stack.size();
    const VirtualAddress page{(raw(end) + page_bytes_ - 1) & -page_bytes_};
    // A copy of the full length says nothing of the page after it.
    const bool may_be_full = std::has_single_bit(sample.stack.size());
    if (probe_ == nullptr || page - end > kLongestCopyStep || may_be_full) return {};
    const MappingTracker::Entry* stack = mappings.find(sample.stack_pointer);
    if (stack == nullptr || !stack->range.contains(page)) return {};

    if (kept_bytes_ > kMostKeptOuterBytes) *this = {probe_, page_bytes_};
    const auto [it, is_new] = outers_.try_emplace(thread);
    Outer& outer = it->second;
    const VirtualAddress start = page - kLongestCopyStep;
    if (outer.start != start || sample.time > outer.read_at + kOuterFramesLife) {
        std::vector<std::byte> bytes =
            read_present(thread, {start, std::min(page + kMostOuterBytes, stack->range.end)});
        const auto marked = [&](const std::vector<std::byte>& read) {
            return text_of(read).substr(std::min(end - start, read.size()), page_bytes_);
        };
        outer.read_at = probe_->now();
        if (outer.start != start || marked(bytes) != marked(outer.bytes))
            outer.same_since = outer.read_at;
        kept_bytes_ += bytes.size() - outer.bytes.size() + (is_new ? sizeof(Outer) : 0);
        outer.start = start;
        outer.bytes = std::move(bytes);
    }
    if (sample.time < outer.same_since || outer.bytes.size() <= kLongestCopyStep) return {};
    whole_.assign(sample.stack.begin(), sample.stack.end());
    const Bytes rest = Bytes(outer.bytes).subspan(end - start);
    whole_.insert(whole_.end(), rest.begin(), rest.end());
    return whole_;
}

}  // namespace numatop
