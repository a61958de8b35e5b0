#include "amd/gpu/agents.h"

#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>

#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::gpu {
namespace {

using testing::ElementsAre;

class Agents : public testing::Test {
protected:
    void unpack(const std::string& capture) {
        const std::string topology = tree / "sys/class/kfd/kfd/topology";
        ASSERT_EQ(
            test::run(fmt::format("mkdir -p {0} && tar -xzf {1} -C {0} --exclude caches", topology,
                                  test::test_data("gpu/kfd/" + capture + ".tar.gz")))
                .status,
            0);
    }
    void write_node(int id, const std::string& file, const std::string& text) {
        tree.write(fmt::format("sys/class/kfd/kfd/topology/nodes/{}/{}", id, file), text);
    }
    // Node 1 is a GPU at 0000:BUS:00.0 with renderD128 and the gpu_id 77.
    void write_one_gpu(int bus = 8) {
        write_node(0, "properties", "cpu_cores_count 8\nsimd_count 0\n");
        write_node(1, "properties",
                   fmt::format("simd_count 8\nlocation_id {}\ndrm_render_minor 128\n", bus << 8));
        write_node(1, "io_links/0/properties", "type 2\nnode_to 0\nweight 20\n");
        write_node(1, "gpu_id", "77\n");
    }
    // Nodes 1 and 2 are the halves of that GPU, of two dies each, with renderD128 and renderD129.
    void write_two_partitions() {
        write_one_gpu();
        for (const int half : {0, 1}) {
            write_node(1 + half, "properties",
                       fmt::format("simd_count 8\nnum_xcc 2\nlocation_id {}\ndrm_render_minor {}\n",
                                   0x800 + half, 128 + half));
        }
    }
    void write_device(const std::string& file, const std::string& text) {
        tree.write("sys/class/drm/renderD128/device/" + file, text);
    }
    void write_process(const std::string& file, const std::string& text) {
        tree.write("sys/class/kfd/kfd/proc/" + file, text);
    }
    std::vector<Agent> agents() const { return read_agents(os::Root(tree.path())); }
    auto uses() const { return read_agent_uses(os::Root(tree.path()), agents()); }

    test::Scratch tree;
};

TEST_F(Agents, machine_without_the_driver_has_none) {
    EXPECT_TRUE(agents().empty());
    EXPECT_TRUE(uses().empty());
}

TEST_F(Agents, partitions_share_their_device_address) {
    SKIP_WITHOUT_DATA("gpu/kfd");
    unpack("mi308x-8gpu-32part");
    const auto all = agents();
    ASSERT_EQ(all.size(), 32U);
    const Agent& third = all[1];
    EXPECT_EQ(third.id, AgentId{3});
    EXPECT_EQ(third.pci_address, "0000:0a:00.0");
    EXPECT_EQ(third.partition, 1U);
    EXPECT_EQ(third.numa_node, NodeId{0});
    EXPECT_EQ(third.xgmi_peers.size(), 28U);
    std::map<NodeId, int> per_node;
    for (const Agent& agent : all) {
        EXPECT_EQ(std::tuple(agent.target, agent.compute_units, agent.partition_count),
                  std::tuple("gfx942", 20U, 4U));
        EXPECT_GT(agent.vram_bytes, uint64_t{1} << 30);
        EXPECT_FALSE(agent.busy_share);
        EXPECT_FALSE(agent.vram_used_bytes);
        ++per_node[agent.numa_node];
    }
    EXPECT_THAT(per_node, ElementsAre(std::pair(NodeId{0}, 16), std::pair(NodeId{1}, 16)));
}

TEST_F(Agents, two_hives_lie_on_two_nodes) {
    SKIP_WITHOUT_DATA("gpu/kfd");
    unpack("mi210-8gpu-2hives");
    const auto all = agents();
    ASSERT_EQ(all.size(), 8U);
    for (const Agent& agent : all) {
        EXPECT_EQ(std::tuple(agent.target, agent.compute_units, agent.partition_count),
                  std::tuple("gfx90a", 104U, 1U));
        EXPECT_EQ(raw(agent.numa_node), raw(agent.id) <= 5 ? 0 : 1);
        EXPECT_FALSE(agent.vram_bytes);
    }
    EXPECT_THAT(all[4].xgmi_peers, ElementsAre(AgentId{7}, AgentId{8}, AgentId{9}));
}

TEST_F(Agents, old_kernel_states_no_target) {
    SKIP_WITHOUT_DATA("gpu/kfd");
    unpack("vega10-old-kernel");
    const auto all = agents();
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(
        std::tuple(all[1].target, all[1].compute_units, all[1].numa_node, all[1].partition_count),
        std::tuple("", 64U, NodeId{0}, 1U));
}

TEST_F(Agents, rdna_has_two_simds_to_a_unit) {
    SKIP_WITHOUT_DATA("gpu/kfd");
    write_node(1, "properties",
               *read_file(test::test_data("gpu/kfd/rx7900xtx-gpu-node.properties")));
    EXPECT_EQ(std::tuple(agents().at(0).target, agents().at(0).compute_units),
              std::tuple("gfx1100", 96U));
}

TEST_F(Agents, real_drm_devices_give_their_figures) {
    SKIP_WITHOUT_DATA("gpu/drm");
    write_one_gpu();
    for (const std::string card :
         {"rx580/card0", "vega56/card0", "phoenix/card1", "strixpoint/card1", "rx9070xt/card1"}) {
        const os::Root device(test::test_data("gpu/drm/" + card + "/device"));
        std::filesystem::remove_all(tree / "sys/class/drm");
        for (const std::string& file : device.list("")) write_device(file, *device.read(file));
        const Agent agent = agents().at(0);
        EXPECT_DOUBLE_EQ(*agent.busy_share * 100,
                         static_cast<double>(*device.read_integer("gpu_busy_percent")));
        EXPECT_EQ(std::optional<int64_t>(agent.vram_used_bytes),
                  device.read_integer("mem_info_vram_used"));
        EXPECT_THAT(*device.read("uevent"), testing::HasSubstr(agent.pci_address));
        EXPECT_EQ(agent.numa_node, NodeId{0}) << card;
    }
}

TEST_F(Agents, pci_node_wins_over_the_link) {
    write_one_gpu();
    write_device("numa_node", "3\n");
    EXPECT_EQ(agents().at(0).numa_node, NodeId{3});
}

TEST_F(Agents, gpu_of_unknown_place_is_not_put_on_the_first_of_several_nodes) {
    write_one_gpu();
    write_node(2, "properties", "cpu_cores_count 8\n");
    write_device("numa_node", "-1\n");
    EXPECT_EQ(agents().at(0).numa_node, kNoNode);
}

TEST_F(Agents, memory_in_use_is_of_the_pool_that_kfd_allocates_from) {
    write_one_gpu();
    for (const auto& [file, bytes] : {std::pair("vram_total", "512"),
                                      {"vram_used", "300"},
                                      {"gtt_total", "16000"},
                                      {"gtt_used", "9000"}})
        write_device(std::string("mem_info_") + file, bytes);
    for (const auto& [total, used] : {std::pair(512U, 300U), {16000, 9000}, {16384, 9000}}) {
        write_node(1, "mem_banks/0/properties",
                   fmt::format("heap_type 1\nsize_in_bytes {}\n", total));
        EXPECT_EQ(agents().at(0).vram_bytes, total);
        EXPECT_EQ(agents().at(0).vram_used_bytes, used);
    }
}

// All ones, as the driver starts it, but for these 32-bit words.
std::string metrics_table(uint32_t revision, uint32_t size, std::map<size_t, uint32_t> words) {
    std::string table(size, '\xff');
    words[0] = size | 1 << 16 | revision << 24;
    for (const auto& [offset, word] : words) std::memcpy(&table[offset], &word, sizeof word);
    return table;
}

TEST_F(Agents, partition_is_as_busy_as_its_own_dies) {
    write_two_partitions();
    write_device("gpu_busy_percent", "50\n");
    const auto shares = [&] {
        return std::pair(agents().at(0).busy_share, agents().at(1).busy_share);
    };
    EXPECT_EQ(shares(), decltype(shares())());
    constexpr uint32_t kOneU16 = 2 << 20 | 1, kEightBusyU32 = 10 << 24 | 4 << 20 | 40 << 10 | 8;
    for (const std::string& table :
         {metrics_table(6, 1664, {{312, 100}, {316, 50}, {480, 0}, {484, 50}}),
          metrics_table(7, 2208, {{344, 100}, {348, 50}, {576, 0}, {580, 50}}),
          metrics_table(8, 3872, {{344, 100}, {348, 50}, {784, 0}, {788, 50}}),
          metrics_table(9, 58,
                        {{4, 2},
                         {8, kOneU16},
                         {12, 0},
                         {18, kEightBusyU32},
                         {22, 0},
                         {26, 100},
                         {30, 50},
                         {34, 0},
                         {38, 50}})}) {
        write_device("gpu_metrics", table);
        EXPECT_EQ(shares(), decltype(shares())(0.75, 0.25)) << int{table[3]};
    }
    for (const std::string& table :
         {metrics_table(8, 3872, {}), metrics_table(5, 3872, {{344, 1}, {348, 1}}),
          metrics_table(9, 30, {})}) {
        write_device("gpu_metrics", table);
        EXPECT_EQ(shares(), decltype(shares())());
    }
}

TEST_F(Agents, only_visible_partition_is_not_taken_for_the_device) {
    write_one_gpu();
    write_device("gpu_busy_percent", "50\n");
    write_device("mem_info_vram_used", "4096\n");
    write_device("current_compute_partition", "SPX\n");
    EXPECT_EQ(agents().at(0).busy_share, 0.5);
    write_device("current_compute_partition", "CPX\n");
    EXPECT_FALSE(agents().at(0).busy_share);
    EXPECT_FALSE(agents().at(0).vram_used_bytes);
}

TEST_F(Agents, drm_client_belongs_to_the_partition_and_the_process_that_opened_it) {
    write_two_partitions();
    tree.write("sys/kernel/debug/dri/0/clients",
               "             command   pid dev\n              worker    21 129\n");
    tree.write("proc/21/status", "Name:\tworker\nTgid:\t20\n");
    std::filesystem::create_directories(tree / "proc/20/fd");
    std::filesystem::create_symlink("/dev/dri/renderD129", tree / "proc/20/fd/3");
    for (const char* fdinfo : {"drm-pdev:\t0000:08:00.0\ndrm-resident-vram:\t2 MiB\n",
                               "pdev:\t0000:08:00.0\npasid:\t7\nvram mem:\t2048 kB\n"}) {
        tree.write("proc/20/fdinfo/3", fdinfo);
        EXPECT_THAT(uses()[ProcessId{20}], ElementsAre(AgentUse{AgentId{2}, 2 << 20})) << fdinfo;
    }
}

TEST_F(Agents, vram_below_zero_is_absent) {
    write_one_gpu();
    write_process("10/vram_77", "18446744073709547520\n");
    write_process("10/queues/0/gpuid", "77");
    EXPECT_THAT(uses()[ProcessId{10}], ElementsAre(AgentUse{AgentId{1}, {}, 1}));
}

TEST_F(Agents, suspended_gpu_is_not_asked_how_busy_it_is) {
    write_one_gpu();
    write_device("gpu_busy_percent", "40\n");
    write_device("power/runtime_status", "active\n");
    EXPECT_EQ(agents().at(0).busy_share, 0.4);
    write_device("power/runtime_status", "suspended\n");
    EXPECT_TRUE(agents().at(0).suspended);
    EXPECT_FALSE(agents().at(0).busy_share);
}

TEST_F(Agents, only_memory_or_a_queue_makes_a_user) {
    write_one_gpu();
    write_process("10/vram_77", "0\n");
    write_process("11/vram_77", "4096\n");
    write_process("11/stats_77/evicted_ms", "5\n");
    write_process("11/counters_77/page_in", "6\n");
    write_process("12/vram_77", "0\n");
    write_process("12/queues/0/gpuid", "77");
    write_process("12/context_1/queues/0/gpuid", "77");
    // The same memory, as DRM shows it.
    tree.write("proc/11/fdinfo/3", "drm-pdev:\t0000:08:00.0\ndrm-memory-vram:\t4 KiB\n");
    const std::map<ProcessId, std::vector<AgentUse>> expected{
        {ProcessId{11}, {{AgentId{1}, 4096, 0, 5, {}, 6}}}, {ProcessId{12}, {{AgentId{1}, 0, 2}}}};
    EXPECT_EQ(uses(), expected);

    std::filesystem::create_directories(tree / "proc/1/ns");
    std::filesystem::create_symlink("pid:[4026532999]", tree / "proc/1/ns/pid");
    EXPECT_FALSE(uses().contains(ProcessId{12}))
        << "KFD's pids mean other processes in a container";
}

TEST_F(Agents, duplicated_drm_descriptor_counts_once) {
    SKIP_WITHOUT_DATA("gpu/fdinfo");
    for (const auto& [file, bus, kib] :
         {std::tuple("legacy", 8, 2068U), std::tuple("standard", 4, 44564U)}) {
        write_one_gpu(bus);
        const std::string fdinfo =
            *read_file(test::test_data(fmt::format("gpu/fdinfo/{}-keys.txt", file)));
        tree.write("proc/20/fdinfo/3", fdinfo);
        tree.write("proc/20/fdinfo/4", fdinfo);
        EXPECT_THAT(uses()[ProcessId{20}], ElementsAre(AgentUse{AgentId{1}, kib * 1024}));
    }
    tree.write("sys/kernel/debug/dri/0/clients",
               "             command  tgid dev\n          two words1    20 128   n\n");
    EXPECT_EQ(uses().size(), 1U);
}

}  // namespace
}  // namespace numatop::gpu
