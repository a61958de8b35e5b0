#include "common/os/process_pages.h"

#include <numaif.h>

#include "common/base/text.h"
#include "common/os/memory_blocks.h"

namespace numatop::os {
namespace {

std::string numa_maps_path(const Root& root, ProcessId pid) {
    return root.path(fmt::format("proc/{}/numa_maps", raw(pid)));
}

// The names of two policies hold a space: "prefer (many)" and "weighted interleave".
bool policy_continues(std::string_view first_word, char next) {
    return first_word == "weighted" || next == '(';
}

std::optional<MappingPlacement> parse_placement(std::string_view line) {
    const auto words = words_of(line);
    const auto start = words.size() >= 2 ? parse_hex(words[0]) : std::nullopt;
    if (!start) return std::nullopt;
    MappingPlacement placement{.start = VirtualAddress{*start}, .policy = std::string(words[1])};
    if (words.size() > 2 && policy_continues(words[1], words[2].front())) {
        placement.policy += " " + std::string(words[2]);
    }
    for (const std::string_view word : std::span(words).subspan(2)) {
        const size_t equals = word.find('=');
        const auto value = parse_integer(word.substr(equals + 1));
        if (equals == std::string_view::npos || !value) continue;
        if (word.starts_with("kernelpagesize_kB=")) placement.page_bytes = *value << 10;
        if (!word.starts_with('N')) continue;
        if (const auto node = parse_integer<int16_t>(word.substr(1, equals - 1))) {
            placement.node_bytes[NodeId{*node}] = *value;
        }
    }
    // The counts are in the mapping's own pages, which may be huge.
    const uint64_t page_bytes = placement.page_bytes.value_or(::getpagesize());
    for (auto& [node, count] : placement.node_bytes) count *= page_bytes;
    return placement;
}

// Linux 6.1 to 6.4 hide a page from move_pages while AutoNUMA has it marked. Leaving those out
// would favour memory that has a policy, and asking later would find them moved. To root, pagemap
// still tells the page frame.
void find_hidden_pages(ThreadId task, std::span<const VirtualAddress> addresses,
                       std::span<NodeId> nodes) {
    constexpr uint64_t kPresent = uint64_t{1} << 63, kFrameBits = (uint64_t{1} << 55) - 1;
    constexpr uint64_t kFileOrExclusive = uint64_t{1} << 61 | uint64_t{1} << 56;  // no zero page
    if (std::ranges::find(nodes, kNoNode) == nodes.end()) return;
    if (Root().read_integer("proc/sys/kernel/numa_balancing").value_or(0) == 0) return;
    const auto pagemap = open_for_reading(fmt::format("/proc/{}/pagemap", raw(task)));
    if (!pagemap) return;

    const uint64_t page_bytes = ::getpagesize();
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (nodes[i] != kNoNode) continue;
        uint64_t entry = 0;
        const FileOffset offset{raw(addresses[i]) / page_bytes * sizeof(entry)};
        if (!read_at(pagemap->get(), offset, std::as_writable_bytes(std::span(&entry, 1))))
            continue;
        const uint64_t frame = entry & kFrameBits;
        if ((entry & kPresent) == 0 || (entry & kFileOrExclusive) == 0 || frame == 0) continue;
        static const MemoryBlocks blocks(Root(), read_topology(Root()).value_or(Topology{}));
        nodes[i] = blocks.node_of(PhysicalAddress{frame * page_bytes});
    }
}

}  // namespace

Result<std::vector<NodeId>> query_page_nodes(ThreadId task,
                                             std::span<const VirtualAddress> addresses) {
    std::vector<void*> pages;
    pages.reserve(addresses.size());
    for (const VirtualAddress address : addresses) {
        pages.push_back(reinterpret_cast<void*>(raw(address)));
    }
    std::vector<int> status(pages.size());
    if (::move_pages(raw(task), pages.size(), pages.data(), nullptr, status.data(), 0) < 0) {
        return fail_errno("cannot look up the pages of task {}", raw(task));
    }
    std::vector<NodeId> nodes;
    nodes.reserve(status.size());
    for (const int node : status) nodes.push_back(node < 0 ? kNoNode : static_cast<NodeId>(node));
    find_hidden_pages(task, addresses, nodes);
    return nodes;
}

std::vector<MappingPlacement> parse_numa_maps(std::string_view text) {
    std::vector<MappingPlacement> placements;
    for (const std::string_view line : split(text, "\n")) {
        if (auto placement = parse_placement(line)) placements.push_back(*std::move(placement));
    }
    return placements;
}

Result<std::vector<MappingPlacement>> read_numa_maps(const Root& root, ProcessId pid) {
    return parse_numa_maps(TRY(read_file(numa_maps_path(root, pid))));
}

Result<std::string> read_first_policy(const Root& root, ProcessId pid) {
    const UniqueFd file = TRY(open_for_reading(numa_maps_path(root, pid)));
    // Reading a line to its end makes the kernel walk the next mapping, so stop at the file name,
    // which follows the policy in the line of a program's first segment.
    std::string line;
    for (std::byte next{}; !line.ends_with(" file=") && !line.ends_with('\n');) {
        if (TRY(read_up_to(file.get(), {&next, 1})) == 0) break;
        line += static_cast<char>(next);
    }
    const auto placement = parse_placement(line);
    if (!placement) return fail("process {} has no mappings", raw(pid));
    return placement->policy;
}

}  // namespace numatop::os
