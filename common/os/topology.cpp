#include "common/os/topology.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>

#include "common/base/text.h"
#include "common/os/cpu_model.h"
#include "common/os/memory_stats.h"

namespace numatop::os {
namespace {

constexpr std::string_view kNodeFolder = "sys/devices/system/node";
constexpr std::string_view kCpuFolder = "sys/devices/system/cpu";

// Firmware gives 11 or 12 between the parts of one socket, and 20 or more across sockets.
constexpr int kOtherSocketDistance = 20;

using Cpus = std::vector<CpuId>;  // ascending

// Groups of 32 bits in hexadecimal, the highest first: "000f000f,000f000f".
std::optional<Cpus> parse_cpu_mask(std::string_view text) {
    const auto groups = split(text, ",");
    if (groups.size() > kMaxListedId / 32) return std::nullopt;
    Cpus cpus;
    for (size_t group = 0; group < groups.size(); ++group) {
        const auto bits = parse_integer<uint32_t>(groups[groups.size() - 1 - group], 16);
        if (!bits) return std::nullopt;
        for (size_t bit = 0; bit < 32; ++bit) {
            if ((*bits >> bit & 1) != 0) cpus.push_back(static_cast<CpuId>(group * 32 + bit));
        }
    }
    return cpus;
}

std::optional<Cpus> read_cpu_list(const Root& root, const std::string& file) {
    const auto text = root.read_line(file);
    auto cpus = text ? parse_id_list<CpuId>(*text) : std::nullopt;
    if (cpus) std::ranges::sort(*cpus);
    return cpus;
}

// Old kernels have only the mask.
std::optional<Cpus> read_cpus(const Root& root, const std::string& list, const std::string& mask) {
    if (auto cpus = read_cpu_list(root, list)) return cpus;
    const auto text = root.read_line(mask);
    return text ? parse_cpu_mask(*text) : std::nullopt;
}

std::optional<Cpus> read_online_cpus(const Root& root) {
    if (auto cpus = read_cpu_list(root, fmt::format("{}/online", kCpuFolder))) return cpus;
    Cpus cpus;
    for (const int cpu : root.list_numbered(kCpuFolder, "cpu")) {
        if (root.read_integer(fmt::format("{}/cpu{}/online", kCpuFolder, cpu)) != 0) {
            cpus.push_back(CpuId{cpu});
        }
    }
    return cpus.empty() ? std::nullopt : std::optional(cpus);
}

// Removes `wanted` from `pool`, and yields those that were there.
Cpus take_cpus(Cpus& pool, const Cpus& wanted) {
    Cpus taken;
    std::ranges::set_intersection(pool, wanted, std::back_inserter(taken));
    std::erase_if(pool, [&](CpuId cpu) { return std::ranges::binary_search(taken, cpu); });
    return taken;
}

std::optional<int> read_socket(const Root& root, const Cpus& cpus) {
    if (cpus.empty()) return std::nullopt;
    const auto folder = fmt::format("{}/cpu{}/topology/", kCpuFolder, raw(cpus.front()));
    const auto socket = root.read_integer(folder + "physical_package_id");
    if (!socket || *socket < 0) return std::nullopt;
    const auto siblings = read_cpus(root, folder + "core_siblings_list", folder + "core_siblings");
    if (siblings && !std::ranges::includes(*siblings, cpus)) return std::nullopt;
    return static_cast<int>(*socket);
}

// The row has a column for each online node. Where one has no folder, columns go by id.
std::vector<int> read_distances(const Root& root, const std::string& file,
                                const std::vector<int>& ids) {
    const std::string text = root.read_line(file).value_or("");
    std::vector<int> row;
    for (const std::string_view word : words_of(text)) {
        const auto distance = parse_integer<int>(word);
        if (!distance) return {};
        row.push_back(*distance);
    }
    if (row.size() == ids.size()) return row;
    if (static_cast<size_t>(ids.back()) >= row.size()) return {};
    std::vector<int> distances;
    distances.reserve(ids.size());
    for (const int id : ids) distances.push_back(row[id]);
    return distances;
}

Result<std::vector<Node>> read_nodes(const Root& root, const std::vector<int>& ids,
                                     std::optional<Cpus> unclaimed) {
    std::vector<Node> nodes;
    for (const int id : ids) {
        const auto folder = fmt::format("{}/node{}/", kNodeFolder, id);
        if (id < 0 || id >= kMaxListedId) return fail("{} is not a node", root.path(folder));
        const auto cpus = read_cpus(root, folder + "cpulist", folder + "cpumap");
        if (!cpus) return fail("{} has no valid cpulist or cpumap", root.path(folder));
        nodes.push_back({.id = static_cast<NodeId>(id),
                         .cpus = unclaimed ? take_cpus(*unclaimed, *cpus) : *cpus,
                         .distances = read_distances(root, folder + "distance", ids)});
    }
    return nodes;
}

// Empty where the CPU states no cache for data.
std::string last_level_cache_folder(const Root& root, CpuId cpu) {
    const auto caches = fmt::format("{}/cpu{}/cache", kCpuFolder, raw(cpu));
    for (auto indexes = root.list_numbered(caches, "index"); !indexes.empty(); indexes.pop_back()) {
        auto folder = fmt::format("{}/index{}/", caches, indexes.back());
        if (root.read_line(folder + "type") != "Instruction") return folder;
    }
    return {};
}

// Reads one CPU of each cache. Where their sizes differ, the smallest counts.
void read_caches(const Root& root, Cpus cpus, Topology& topology) {
    const bool is_arm =
        root.read_line(fmt::format("{}/cpu0/regs/identification/midr_el1", kCpuFolder)).has_value();
    while (!cpus.empty()) {
        const std::string folder = last_level_cache_folder(root, cpus.front());
        if (folder.empty()) return;
        const auto sharers = read_cpus(root, folder + "shared_cpu_list", folder + "shared_cpu_map");
        const bool valid = sharers && std::ranges::binary_search(*sharers, cpus.front());
        topology.cache_domains.push_back(take_cpus(cpus, valid ? *sharers : Cpus{cpus.front()}));

        // Behind an Arm core's own second level lies a cache that is not listed, as on Altra.
        const bool is_private = topology.cache_domains.back().size() == 1;
        if (is_arm && is_private && root.read_integer(folder + "level") == 2) continue;
        const std::string size = root.read_line(folder + "size").value_or("");
        const auto kibibytes = parse_integer(size.substr(0, size.find('K')));
        if (kibibytes.value_or(0) == 0) continue;
        topology.last_level_cache_bytes =
            std::min(*kibibytes * 1024, topology.last_level_cache_bytes.value_or(UINT64_MAX));
    }
}

// Nodes contend for the lines of the last level, which may be longer than those of the first.
MemoryUnits read_units(const Root& root, CpuId cpu) {
    const auto line = root.read_integer(last_level_cache_folder(root, cpu) + "coherency_line_size");
    const auto huge = root.read_integer("sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    const int64_t page = ::getpagesize();
    MemoryUnits units{.page_bytes = static_cast<uint64_t>(page),
                      .huge_page_bytes = static_cast<uint64_t>(huge.value_or(page * page / 8))};
    // The firmware of an arm64 guest may not describe its caches, but the CPU does.
    for (const int64_t bytes :
         {line.value_or(0), ::sysconf(_SC_LEVEL1_DCACHE_LINESIZE), int64_t{64}}) {
        units.line_bytes = bytes;
        if (units.is_plausible()) return units;
    }
    return {};
}

bool runs_under_hypervisor(const Root& root) {
    const std::string cpuinfo = read_start_of_cpuinfo(root);
    if (const auto flags = field_of(cpuinfo, "flags")) {
        return std::ranges::count(words_of(*flags), "hypervisor") > 0;
    }
    // Only x86 has that flag. Elsewhere the firmware tells.
    if (root.exists("sys/hypervisor/type") || root.exists("proc/device-tree/hypervisor") ||
        root.exists("proc/device-tree/ibm,partition-name")) {
        return true;
    }
    const std::string vendor = root.read_line("sys/class/dmi/id/sys_vendor").value_or("");
    const std::string product = root.read_line("sys/class/dmi/id/product_name").value_or("");
    if (vendor == "Amazon EC2") return product.find(".metal") == std::string::npos;
    return vendor == "QEMU" || vendor.starts_with("VMware") || product == "Google Compute Engine" ||
           product.ends_with("Virtual Machine");
}

// Firmware faults and numa=fake split one node's memory into several nodes that all claim its
// CPUs. They lie at the local distance from it, and stand for it.
const Node* with_its_cpus(const Topology& topology, const Node& node) {
    if (!node.cpus.empty()) return &node;
    for (size_t index = 0; index < std::min(node.distances.size(), topology.nodes.size());
         ++index) {
        const Node& other = topology.nodes[index];
        if (node.distances[index] == kLocalDistance && !other.cpus.empty()) return &other;
    }
    return &node;
}

bool is_nearest_memory(const Topology& topology, const Node& from, const Node& memory) {
    // At equal distance, ordinary memory comes before a tier without CPUs.
    const auto rank = [&](const Node& node) {
        return std::pair(topology.distance(from.id, node.id).value_or(INT_MAX), node.cpus.empty());
    };
    return std::ranges::none_of(topology.nodes, [&](const Node& other) {
        return other.has_memory() && rank(other) < rank(memory);
    });
}

}  // namespace

bool MemoryUnits::is_plausible() const {
    const auto is_between = [](uint64_t bytes, uint64_t least, uint64_t most) {
        return std::has_single_bit(bytes) && bytes >= least && bytes <= most;
    };
    return is_between(line_bytes, 32, 256) && is_between(page_bytes, 4 << 10, 256 << 10) &&
           is_between(huge_page_bytes, page_bytes, uint64_t{8} << 30);
}

const Node* Topology::find(NodeId id) const {
    const auto it = std::ranges::lower_bound(nodes, id, {}, &Node::id);
    return it != nodes.end() && it->id == id ? &*it : nullptr;
}

NodeId Topology::node_of(CpuId cpu) const {
    for (const Node& node : nodes) {
        if (std::ranges::find(node.cpus, cpu) != node.cpus.end()) return node.id;
    }
    return kNoNode;
}

std::optional<int> Topology::distance(NodeId from, NodeId to) const {
    const Node* source = find(from);
    const Node* target = find(to);
    if (!source || !target || source->distances.size() != nodes.size()) return std::nullopt;
    return source->distances[target - nodes.data()];
}

Locality Topology::locality(NodeId cpu_node, NodeId memory_node) const {
    if (cpu_node == memory_node) return Locality::local;
    const Node* from = find(cpu_node);
    const Node* memory = find(memory_node);
    if (!from || !memory) return Locality::other_socket;
    const Node& to = *with_its_cpus(*this, *memory);
    if (&to == from) return Locality::local;
    if (!from->has_memory() && is_nearest_memory(*this, *from, to)) return Locality::local;
    if (to.cpus.empty()) return Locality::cpuless;
    if (from->socket && from->socket == to.socket) return Locality::same_socket;
    // A hypervisor may present each CPU as a socket, and still pass on true distances.
    const bool sockets_tell = from->socket && to.socket && !virtualized;
    const bool near = distance(from->id, to.id).value_or(INT_MAX) < kOtherSocketDistance;
    return !sockets_tell && near ? Locality::same_socket : Locality::other_socket;
}

Result<Topology> read_topology(const Root& root) {
    const std::optional<Cpus> online = read_online_cpus(root);
    const std::vector<int> ids = root.list_numbered(kNodeFolder, "node");
    Topology topology{.virtualized = runs_under_hypervisor(root)};
    if (!ids.empty()) {
        topology.nodes = TRY(read_nodes(root, ids, online));
    } else if (online) {
        topology.nodes.push_back({.cpus = *online, .distances = {kLocalDistance}});
    } else {
        return fail("{} lists no nodes and no CPUs; sysfs must be mounted at {}",
                    root.path("sys/devices/system"), root.path("sys"));
    }
    for (Node& node : topology.nodes) {
        node.memory_bytes = read_node_memory(root, node.id).total;
        node.socket = read_socket(root, node.cpus);
    }
    if (online) read_caches(root, *online, topology);
    topology.units = read_units(root, online && !online->empty() ? online->front() : CpuId{});
    return topology;
}

}  // namespace numatop::os
