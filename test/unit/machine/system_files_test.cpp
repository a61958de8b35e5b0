#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/text.h"
#include "common/os/cgroup.h"
#include "common/os/cgroup_name.h"
#include "common/os/memory_stats.h"
#include "common/os/pci_devices.h"
#include "test/support/scratch.h"

namespace numatop::os {
namespace {

class SystemFiles : public testing::Test {
protected:
    Cgroup cgroup_of(std::string_view membership) const {
        files.write("proc/7/cgroup", membership);
        return CgroupReader(root).read(ProcessId{7}).value();
    }

    void write_cpuset(const std::string& folder, const char* cpus, const char* nodes,
                      const char* set_here = "\n") const {
        files.write(folder + "/cpuset.mems", set_here);
        files.write(folder + "/cpuset.cpus.effective", cpus);
        files.write(folder + "/cpuset.mems.effective", nodes);
    }

    void write_device(const std::string& address, const char* kind, const char* vendor,
                      const char* node, const std::string& extra = "uevent") const {
        const std::string folder = "sys/bus/pci/devices/" + address + "/";
        files.write(folder + "class", kind);
        files.write(folder + "vendor", vendor);
        files.write(folder + "numa_node", node);
        files.write(folder + extra, "");
    }

    test::Scratch files;
    Root root{files.path()};
};

TEST_F(SystemFiles, node_memory_is_in_bytes_and_absent_where_unstated) {
    files.write("sys/devices/system/node/node3/meminfo",
                "\nNode 3 MemTotal: 100 kB\nNode 3 Active(anon): 7 kB\nNode 3 Active: 9 kB\n"
                "Node 3 ShmemPmdMapped: 5 kB\nNode 3 Mapped: 2 kB\n");
    EXPECT_EQ(read_node_memory(root, NodeId{3}),
              (NodeMemory{.total = 102400, .active = 9216, .mapped = 2048}));
    EXPECT_EQ(read_node_memory(root, NodeId{4}), NodeMemory{});
}

TEST_F(SystemFiles, a_node_has_its_free_huge_pages_less_promises_and_its_stated_speed) {
    const std::string node = "sys/devices/system/node/node2/";
    files.write(node + "hugepages/hugepages-1048576kB/free_hugepages", "5\n");
    files.write(node + "hugepages/hugepages-2048kB/free_hugepages", "0\n");
    files.write("sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages", "7\n");
    files.write("sys/kernel/mm/hugepages/hugepages-1048576kB/resv_hugepages", "4\n");
    EXPECT_THAT(read_huge_page_pools(root, NodeId{2}),
                testing::ElementsAre(HugePagePool{1 << 30, uint64_t{3} << 30}));

    files.write(node + "access0/initiators/read_latency", "0\n");
    files.write(node + "access0/initiators/read_bandwidth", "9000\n");
    files.write("sys/devices/virtual/memory_tiering/memory_tier4/nodelist", "0-1\n");
    files.write("sys/devices/virtual/memory_tiering/memory_tier22/nodelist", "2-3\n");
    EXPECT_EQ(read_node_speed(root, NodeId{2}),
              (NodeSpeed{.read_megabytes_per_second = 9000, .tier = 22}));
}

TEST_F(SystemFiles, counters_sum_zones_and_a_reset_is_no_difference) {
    files.write("proc/vmstat",
                "allocstall_dma 1\nallocstall_normal 2\nnuma_hint_faults_local 4\n"
                "numa_hint_faults 9\n");
    const SystemCounters now = read_system_counters(root);
    EXPECT_EQ(now,
              (SystemCounters{.hint_faults = 9, .hint_faults_local = 4, .allocation_stalls = 3}));
    const SystemCounters earlier{.hint_faults = 2, .hint_faults_local = 5};
    EXPECT_EQ(now - earlier, SystemCounters{.hint_faults = 7});
    EXPECT_EQ((now + earlier).allocation_stalls, 3);
}

TEST_F(SystemFiles, devices_are_those_whose_dma_matters) {
    write_device("0000:01:00.0", "0x020000\n", "0x15b3\n", "1\n", "net/eth0/mtu");
    write_device("0000:01:00.1", "0x020000\n", "0x15b3\n", "1\n", "physfn");
    write_device("0000:02:00.0", "0x010802\n", "0x144d\n", "-1\n", "nvme/nvme1/model");
    write_device("0000:03:00.0", "0x030200\n", "0x10de\n", "0\n");
    write_device("0000:04:00.0", "0x030000\n", "0x1a03\n", "0\n");  // a management console
    write_device("0000:05:00.0", "0x060400\n", "0x8086\n", "0\n");  // a bridge
    write_device("0000:06:00.0", "0x020000\n", "0x1af4\n", "0\n", "virtio2/net/ens6/mtu");
    using enum PciDevice::Kind;
    EXPECT_THAT(read_pci_devices(root),
                testing::ElementsAre(PciDevice{network, "0000:01:00.0", "eth0", NodeId{1}},
                                     PciDevice{nvme, "0000:02:00.0", "nvme1", kNoNode},
                                     PciDevice{gpu, "0000:03:00.0", "NVIDIA", NodeId{0}},
                                     PciDevice{network, "0000:06:00.0", "ens6", NodeId{0}}));
}

TEST_F(SystemFiles, a_v2_cgroup_has_the_cpuset_of_its_nearest_ancestor) {
    files.write("proc/self/mountinfo", "30 24 0:26 / /c\\040g rw shared:4 - cgroup2 cgroup2 rw\n");
    write_cpuset("c g", "0-7\n", "0-1\n");
    write_cpuset("c g/db.slice", "0-7\n", "1\n", "1,3\n");
    write_cpuset("c g/db.slice/a:b.service", "2-3\n", "1\n");
    EXPECT_EQ(cgroup_of("0::/db.slice/a:b.service/main\n"),
              (Cgroup{"/db.slice/a:b.service/main",
                      "a:b.service/main",
                      {CpuId{2}, CpuId{3}},
                      {NodeId{1}},
                      {{"", {NodeId{0}, NodeId{1}}},
                       {"/c g/db.slice/cpuset.mems", {NodeId{1}, NodeId{3}}}}}));
    EXPECT_THAT(cgroup_of("0::/../outside\n").cpus, testing::IsEmpty());
    EXPECT_FALSE(CgroupReader(root).read(ProcessId{8}));
}

TEST_F(SystemFiles, on_a_hybrid_system_the_cpuset_is_in_v1) {
    files.write("proc/self/mountinfo",
                "30 24 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                "31 24 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n");
    for (const auto& [folder, nodes] : {std::pair("cg/cpuset/", "0-1"), {"cg/cpuset/job/", "0"}}) {
        files.write(folder + std::string("cpuset.effective_cpus"), "0-3");
        files.write(folder + std::string("cpuset.effective_mems"), nodes);
        files.write(folder + std::string("cpuset.mems"), nodes);
    }
    const Cgroup unit = cgroup_of("3:cpuset:/\n2:cpu,cpuacct:/x\n0::/system.slice/redis.service\n");
    EXPECT_EQ(unit.name, "redis.service");
    EXPECT_EQ(format_id_list(unit.memory_nodes), "0-1");
    EXPECT_EQ(cgroup_of("3:cpuset:/job\n1:name=systemd:/a.scope\n").cpuset_levels.back().file,
              "/cg/cpuset/job/cpuset.mems");
    EXPECT_EQ(cgroup_of("3:cpuset:/\n2:cpu,cpuacct:/x\n").path, "/x");
}

TEST_F(SystemFiles, containers_have_their_given_names_or_else_short_ids) {
    const std::string id = "3f2a9c1b04de" + std::string(52, 'a');
    const std::string pod = "/kubepods/burstable/pod0b1c2d3e-aaaa-bbbb-cccc-0123456789ab";
    const std::string pod_slice =
        "/kubepods.slice/kubepods-pod0b1c2d3e_aaaa_bbbb_cccc_0123456789ab.slice";
    struct Row {
        std::string path, by_id, by_name;
    };
    const Row rows[] = {
        {"/system.slice/docker-" + id + ".scope", "docker:3f2a9c1b04de", "docker:web"},
        {"/docker/" + id, "docker:3f2a9c1b04de", "docker:web"},
        {"/machine.slice/libpod-" + id + ".scope/container", "podman:3f2a9c1b04de", "podman:db"},
        {"/default/" + id, "containerd:3f2a9c1b04de", "containerd:3f2a9c1b04de"},
        {pod + "/" + id, "k8s:pod-0b1c2d3e/3f2a9c1b04de", "k8s:shop/cart-5d8/web-server"},
        {pod_slice + "/cri-containerd-" + id + ".scope", "k8s:pod-0b1c2d3e/3f2a9c1b04de",
         "k8s:shop/cart-5d8/web-server"},
        {pod_slice, "k8s:pod-0b1c2d3e", "k8s:shop/cart-5d8"},
        {"/machine.slice/machine-qemu\\x2d1\\x2dvm.scope", "machine-qemu-1-vm.scope",
         "machine-qemu-1-vm.scope"},
        {"/lxc.payload.box/system.slice/a.service", "lxc:box", "lxc:box"},
        {"/batch/7", "/batch/7", "/batch/7"},
    };
    files.write("var/lib/docker/containers/" + id + "/config.v2.json", "{\"Name\": ");
    for (const Row& row : rows) EXPECT_EQ(readable_cgroup_name(root, row.path), row.by_id);

    files.write("var/lib/docker/containers/" + id + "/config.v2.json",
                R"({"Mounts": [{"Name": "volume"}], "Name": "/web"})");
    files.write("var/lib/containers/storage/overlay-containers/containers.json",
                R"([{"id": "0", "names": ["no"]}, 5, {"id": ")" + id + R"(", "names": ["db"]}])");
    files.write("var/log/pods/shop_cart-5d8_0b1c2d3e-aaaa-bbbb-cccc-0123456789ab/x", "");
    files.write("var/log/containers/cart-5d8_shop_web-server-" + id + ".log", "");
    for (const Row& row : rows) EXPECT_EQ(readable_cgroup_name(root, row.path), row.by_name);
}

}  // namespace
}  // namespace numatop::os
