#include "common/os/memory_stats.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"

namespace numatop::os {
namespace {

using Counter = std::optional<uint64_t>;

constexpr std::array kNodeCounters = {&NodeCounters::allocated_as_asked, &NodeCounters::spilled_in,
                                      &NodeCounters::spilled_out};
constexpr std::array kSystemCounters = {&SystemCounters::hint_faults,
                                        &SystemCounters::hint_faults_local,
                                        &SystemCounters::pages_migrated,
                                        &SystemCounters::direct_reclaimed_pages,
                                        &SystemCounters::background_reclaimed_pages,
                                        &SystemCounters::swapped_out_pages,
                                        &SystemCounters::zone_reclaim_failures,
                                        &SystemCounters::allocation_stalls};

// Writing to vm.numa_stat resets counters, and what passed meanwhile is then unknown.
Counter counter_difference(Counter later, Counter earlier) {
    if (!later || !earlier || *later < *earlier) return std::nullopt;
    return *later - *earlier;
}

Counter counter_sum(Counter left, Counter right) {
    if (!left && !right) return std::nullopt;
    return left.value_or(0) + right.value_or(0);
}

template <typename Counters>
Counters field_by_field(const Counters& left, const Counters& right, const auto& fields,
                        Counter (*combine)(Counter, Counter)) {
    Counters result;
    for (const auto field : fields) result.*field = combine(left.*field, right.*field);
    return result;
}

Counter counter_named(std::string_view text, std::string_view name) {
    return parse_integer(field_of(text, name).value_or(""));
}

// Some counters are kept by zone: allocstall_dma, allocstall_normal.
Counter counter_of_all_zones(std::string_view text, std::string_view prefix) {
    Counter sum;
    for (const std::string_view line : lines_of(text)) {
        if (!line.starts_with(prefix)) continue;
        sum = counter_sum(sum, parse_integer(line.substr(line.find(' ') + 1)));
    }
    return sum;
}

// From "Node 0 MemFree:  1024 kB", or the same line without its node.
Counter meminfo_bytes(std::string_view text, std::string_view key) {
    for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
        if (at != 0 && text[at - 1] != ' ' && text[at - 1] != '\n') continue;
        const std::string_view rest = text.substr(at + key.size());
        const Counter kibibytes = parse_integer(rest.substr(0, rest.find("kB")));
        return kibibytes ? Counter(*kibibytes * 1024) : std::nullopt;
    }
    return std::nullopt;
}

std::optional<int> read_setting(const Root& root, std::string_view file) {
    return parse_integer<int>(root.read_line(file).value_or(""));
}

}  // namespace

NodeMemory read_node_memory(const Root& root, NodeId node) {
    auto read = root.read(fmt::format("sys/devices/system/node/node{}/meminfo", raw(node)));
    const bool kernel_lacks_numa = !read && !root.exists("sys/devices/system/node");
    if (kernel_lacks_numa) read = root.read("proc/meminfo");
    if (!read) return {};
    const std::string_view text = *read;
    return {.total = meminfo_bytes(text, "MemTotal:"),
            .free = meminfo_bytes(text, "MemFree:"),
            .active = meminfo_bytes(text, "Active:"),
            .inactive = meminfo_bytes(text, "Inactive:"),
            .dirty = meminfo_bytes(text, "Dirty:"),
            .writeback = meminfo_bytes(text, "Writeback:"),
            .mapped = meminfo_bytes(text, "Mapped:"),
            .file_pages = meminfo_bytes(text, kernel_lacks_numa ? "Cached:" : "FilePages:"),
            .shmem = meminfo_bytes(text, "Shmem:"),
            .evictable = counter_sum(meminfo_bytes(text, "Active(file):"),
                                     meminfo_bytes(text, "Inactive(file):"))};
}

std::vector<HugePagePool> read_huge_page_pools(const Root& root, NodeId node) {
    const auto folder = fmt::format("sys/devices/system/node/node{}/hugepages", raw(node));
    std::vector<HugePagePool> pools;
    for (const std::string& name : root.list(folder)) {  // hugepages-2048kB
        const auto count = [&](std::string_view in, std::string_view file) {
            return root.read_integer(fmt::format("{}/{}/{}", in, name, file)).value_or(0);
        };
        const auto words = split(name, "-k");
        const uint64_t page_bytes =
            words.size() == 3 ? parse_integer(words[1]).value_or(0) << 10 : 0;
        int64_t free = count(folder, "free_hugepages");
        if (page_bytes == 0 || free <= 0) continue;
        // Promises are counted for the whole machine only.
        constexpr std::string_view kMachine = "sys/kernel/mm/hugepages";
        free =
            std::min(free, count(kMachine, "free_hugepages") - count(kMachine, "resv_hugepages"));
        if (free > 0) pools.push_back({page_bytes, free * page_bytes});
    }
    return pools;
}

NodeSpeed read_node_speed(const Root& root, NodeId node) {
    const auto stated = [&](std::string_view file) -> Counter {
        // Class 1 is for CPUs. Class 0 is for any device, and all that kernels before 5.10 have.
        for (const int access_class : {1, 0}) {
            const auto value = root.read_integer(
                fmt::format("sys/devices/system/node/node{}/access{}/initiators/{}", raw(node),
                            access_class, file));
            if (value > 0) return *value;
        }
        return std::nullopt;
    };
    NodeSpeed speed{stated("read_latency"), stated("read_bandwidth")};
    constexpr std::string_view kTiers = "sys/devices/virtual/memory_tiering";
    for (const int tier : root.list_numbered(kTiers, "memory_tier")) {
        const auto list = root.read_line(fmt::format("{}/memory_tier{}/nodelist", kTiers, tier));
        const auto nodes = parse_id_list<NodeId>(list.value_or(""));
        if (nodes && std::ranges::count(*nodes, node) > 0) speed.tier = tier;
    }
    return speed;
}

NodeCounters read_node_counters(const Root& root, NodeId node) {
    const std::string text =
        root.read(fmt::format("sys/devices/system/node/node{}/numastat", raw(node))).value_or("");
    return {.allocated_as_asked = counter_named(text, "numa_hit"),
            .spilled_in = counter_named(text, "numa_miss"),
            .spilled_out = counter_named(text, "numa_foreign")};
}

SystemCounters read_system_counters(const Root& root) {
    const std::string text = root.read("proc/vmstat").value_or("");
    return {.hint_faults = counter_named(text, "numa_hint_faults"),
            .hint_faults_local = counter_named(text, "numa_hint_faults_local"),
            .pages_migrated = counter_named(text, "numa_pages_migrated"),
            .direct_reclaimed_pages = counter_of_all_zones(text, "pgsteal_direct"),
            .background_reclaimed_pages = counter_of_all_zones(text, "pgsteal_kswapd"),
            .swapped_out_pages = counter_named(text, "pswpout"),
            .zone_reclaim_failures = counter_named(text, "zone_reclaim_failed"),
            .allocation_stalls = counter_of_all_zones(text, "allocstall")};
}

MemorySettings read_memory_settings(const Root& root) {
    return {.numa_balancing = read_setting(root, "proc/sys/kernel/numa_balancing"),
            .zone_reclaim_mode = read_setting(root, "proc/sys/vm/zone_reclaim_mode")};
}

NodeCounters operator-(const NodeCounters& later, const NodeCounters& earlier) {
    return field_by_field(later, earlier, kNodeCounters, counter_difference);
}

NodeCounters operator+(const NodeCounters& left, const NodeCounters& right) {
    return field_by_field(left, right, kNodeCounters, counter_sum);
}

SystemCounters operator-(const SystemCounters& later, const SystemCounters& earlier) {
    return field_by_field(later, earlier, kSystemCounters, counter_difference);
}

SystemCounters operator+(const SystemCounters& left, const SystemCounters& right) {
    return field_by_field(left, right, kSystemCounters, counter_sum);
}

}  // namespace numatop::os
