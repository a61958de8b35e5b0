#include "common/os/topology.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::os {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One line of `lstopo -v`, with the CPUs below it.
struct HwlocObject {
    std::string line;
    size_t parent = 0;
    std::set<CpuId> cpus;

    bool is(std::string_view type) const { return trimmed(line).starts_with(type); }
    size_t depth() const { return line.find_first_not_of(' '); }
    int id() const { return std::stoi(line.substr(line.find("P#") + 2)); }
    double bytes(const std::string& key) const {
        size_t digits = 0;
        const std::string text = line.substr(line.find(key + "=") + key.size() + 1);
        const double number = std::stod(text, &digits);
        return number * static_cast<double>(1 << 10 * std::string_view("BKMG").find(text[digits]));
    }
};

std::vector<HwlocObject> parse_lstopo(std::string_view text) {
    std::vector<HwlocObject> objects;
    for (const std::string_view line : lines_of(text.substr(0, text.find("\ndepth 0:")))) {
        HwlocObject object{std::string(line), objects.empty() ? 0 : objects.size() - 1};
        while (object.parent > 0 && objects[object.parent].depth() >= object.depth()) {
            object.parent = objects[object.parent].parent;
        }
        objects.push_back(object);
        if (!object.is("PU ")) continue;
        for (size_t at = object.parent;; at = objects[at].parent) {
            objects[at].cpus.insert(CpuId{object.id()});
            if (at == 0) break;
        }
    }
    return objects;
}

Topology read_dump(const std::string& name) {
    const test::Scratch scratch;
    const auto archive = shell_word(test::test_data("topology/" + name + ".tar.bz2"));
    test::run(
        fmt::format("tar -xf {} -C {} --strip-components=1 --exclude='memory[0-9]*' "
                    "--wildcards '*/sys/devices/system' '*/proc/cpuinfo'",
                    archive, scratch.path()));
    return read_topology(Root(scratch.path())).value();
}

Locality locality_in(const Topology& topology, int cpu_node, int memory_node) {
    return topology.locality(NodeId(cpu_node), NodeId(memory_node));
}

struct Dump {
    std::string archive, console;
    size_t nodes = 0;
    std::string cache_type;  // the last level
    std::set<int> cpuless = {};
};

class TopologyDump : public testing::TestWithParam<Dump> {};

TEST_P(TopologyDump, agrees_with_hwloc) {
    SKIP_WITHOUT_DATA("topology");
    const Dump& dump = GetParam();
    const Topology topology = read_dump(dump.archive);
    const std::string console = dump.console.empty() ? dump.archive : dump.console;
    const auto objects =
        parse_lstopo(read_file(test::test_data("topology/" + console + ".console")).value());
    ASSERT_EQ(topology.nodes.size(), dump.nodes);

    std::set<std::set<CpuId>> caches;
    for (const HwlocObject& object : objects) {
        if (!dump.cache_type.empty() && object.is(dump.cache_type) && !object.cpus.empty()) {
            caches.insert(object.cpus);
            EXPECT_NEAR(*topology.last_level_cache_bytes / object.bytes("size"), 1, 0.02);
        }
        if (!object.is("NUMANode")) continue;
        const Node* node = topology.find(NodeId(object.id()));
        ASSERT_NE(node, nullptr) << object.line;
        EXPECT_NEAR(*node->memory_bytes / object.bytes("local"), 1, 0.02) << object.line;
        EXPECT_EQ(topology.distance(node->id, node->id), kLocalDistance);
        if (dump.cpuless.contains(object.id())) {
            EXPECT_THAT(node->cpus, ElementsAre());
            EXPECT_EQ(topology.locality(topology.nodes[0].id, node->id), Locality::cpuless);
            continue;
        }
        size_t holder = object.parent;
        while (objects[holder].cpus.empty()) holder = objects[holder].parent;
        const std::set cpus(node->cpus.begin(), node->cpus.end());
        EXPECT_EQ(cpus, objects[holder].cpus) << object.line;
        while (holder > 0 && !objects[holder].is("Package")) holder = objects[holder].parent;
        EXPECT_EQ(node->socket, holder > 0 ? std::optional(objects[holder].id()) : std::nullopt);
    }
    std::set<std::set<CpuId>> domains;
    for (const auto& domain : topology.cache_domains) domains.emplace(domain.begin(), domain.end());
    EXPECT_EQ(domains, caches);
    EXPECT_EQ(topology.virtualized, dump.archive == "fakeheteromemtiers");

    if (dump.archive == "memorysidecaches") {
        EXPECT_EQ(locality_in(topology, 0, 2), Locality::same_socket);
        EXPECT_EQ(locality_in(topology, 0, 1), Locality::other_socket);
    } else if (dump.archive == "48amd64-4pa2n6c-sparse") {
        EXPECT_EQ(topology.distance(NodeId{33}, NodeId{72}), 22);
        EXPECT_EQ(locality_in(topology, 0, 2), Locality::other_socket) << "though at distance 16";
    } else if (dump.archive == "8em64t-2s2ca2c-buggynuma") {
        EXPECT_THAT(topology.nodes[7].cpus, ElementsAre());
        EXPECT_EQ(locality_in(topology, 0, 7), Locality::local);
    }
}

INSTANTIATE_TEST_SUITE_P(
    Every, TopologyDump,
    testing::Values(Dump{"64amd64-4s2n4ca2co", "", 8, "L3Cache"},
                    Dump{"48amd64-4pa2n6c-sparse", "", 8, "L3Cache"},
                    Dump{"16amd64-8n2c-cpusets", "16amd64-8n2c-cpusets-disallowed", 8, "L2Cache"},
                    Dump{"memorysidecaches", "", 4, "L3Cache"},
                    Dump{"32intel64-2p8co2t+8ve", "", 2, "L3Cache"},
                    Dump{"64intel64-fakeKNL-SNC4-hybrid", "", 8, "L2Cache", {4, 5, 6, 7}},
                    Dump{"fakeheteromemtiers", "", 7, "L3Cache", {4, 6, 8, 9}},
                    Dump{"offline-cpu0-node0", "", 1, "L3Cache"},
                    Dump{"nvidiagpunumanodes",
                         "nvidiagpunumanodes-kept",
                         8,
                         "L3Cache",
                         {250, 251, 252, 253, 254, 255}},
                    Dump{"256ia64-64n2s2c", "", 64, ""},
                    Dump{"8em64t-2s2ca2c-buggynuma", "", 8, "L2Cache"}),
    [](const auto& info) { return std::to_string(info.index); });

void write_node(const test::Scratch& root, int id, const char* cpus, int kibibytes,
                const char* distances) {
    const auto folder = fmt::format("sys/devices/system/node/node{}/", id);
    root.write(folder + "cpulist", cpus);
    root.write(folder + "meminfo", fmt::format("Node {} MemTotal:  {} kB\n", id, kibibytes));
    root.write(folder + "distance", distances);
}

TEST(Topology, a_node_without_memory_is_local_to_its_nearest) {
    const test::Scratch root;
    write_node(root, 0, "0\n", 1024, "10 21 21 40\n");
    write_node(root, 1, "1\n", 1024, "21 10 11 50\n");
    write_node(root, 2, "2\n", 0, "21 11 10 11\n");
    write_node(root, 3, "\n", 1024, "40 50 11 10\n");
    const Topology topology = read_topology(Root(root.path())).value();
    EXPECT_EQ(locality_in(topology, 2, 1), Locality::local);
    EXPECT_EQ(locality_in(topology, 2, 0), Locality::other_socket);
    EXPECT_EQ(locality_in(topology, 2, 3), Locality::cpuless);
    EXPECT_EQ(topology.node_of(CpuId{2}), NodeId{2});
    EXPECT_EQ(topology.node_of(CpuId{3}), kNoNode);
}

TEST(Topology, a_kernel_without_numa_has_one_node) {
    const test::Scratch root;
    root.write("sys/devices/system/cpu/online", "0-1\n");
    root.write("proc/meminfo", "MemTotal:  8 kB\n");
    const Node node{NodeId{0}, {CpuId{0}, CpuId{1}}, 8192, {10}};
    EXPECT_THAT(read_topology(Root(root.path()))->nodes, ElementsAre(node));
}

TEST(Topology, an_arm_cores_second_level_is_not_taken_for_the_last) {
    const test::Scratch root;
    write_node(root, 0, "0\n", 1024, "10\n");
    root.write("sys/devices/system/cpu/online", "0\n");
    const std::string cache = "sys/devices/system/cpu/cpu0/cache/index2/";
    root.write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x413fd0c1\n");
    root.write(cache + "size", "1024K\n");
    root.write(cache + "level", "2\n");
    EXPECT_EQ(read_topology(Root(root.path()))->last_level_cache_bytes, std::nullopt);
    root.write(cache + "level", "3\n");
    EXPECT_EQ(read_topology(Root(root.path()))->last_level_cache_bytes, 1 << 20);
}

TEST(Topology, errors_name_the_folder) {
    const test::Scratch root;
    EXPECT_THAT(read_topology(Root(root.path())).error().message, HasSubstr(root / "sys"));
    write_node(root, 0, "zero\n", 1, "10\n");
    EXPECT_THAT(read_topology(Root(root.path())).error().message, HasSubstr("node0"));
}

}  // namespace
}  // namespace numatop::os
