#include "test/unit/sources/fake_cpus.h"

#include <fmt/format.h>

namespace numatop::test {
namespace {

using Files = std::map<std::string, std::string>;

std::string x86_cpuinfo(std::string_view vendor, int family, int model) {
    return fmt::format(
        "processor\t: 0\nvendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: Fake\n"
        "cpu MHz\t\t: 3700.000\nflags\t\t: {}\nbogomips\t: 4000.00\n",
        vendor, family, model, std::string(2000, 'x'));
}

FakePmu intel_core(std::string name, uint32_t type, Files more) {
    more.insert({{"format/event", "config:0-7"},
                 {"format/umask", "config:8-15"},
                 {"format/ldlat", "config1:0-15"},
                 {"format/offcore_rsp", "config1:0-63"},
                 {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
                 {"caps/max_precise", "3"}});
    return {std::move(name), type, std::move(more)};
}

FakePmu uncore(std::string name, uint32_t type, Files more = {}) {
    more.insert(
        {{"cpumask", "0,2"}, {"format/event", "config:0-7"}, {"format/umask", "config:8-15"}});
    return {std::move(name), type, std::move(more)};
}

FakePmu controller(std::string name, uint32_t type, const Files& events) {
    Files files;
    for (const auto& [alias, terms] : events) {
        files.insert({{"events/" + alias, terms},
                      {"events/" + alias + ".scale", "6.103515625e-5"},
                      {"events/" + alias + ".unit", "MiB"}});
    }
    return uncore(std::move(name), type, files);
}

FakeCpu intel_server(std::string name, int family, int model) {
    return {.name = std::move(name),
            .cpuinfo = x86_cpuinfo("GenuineIntel", family, model),
            .pmus = {intel_core("cpu", 4, {}), uncore("uncore_upi_0", 20),
                     uncore("uncore_imc_free_running_0", 29)},
            .local_dram = {0x012b, 0x104000001},
            .remote_dram = {0x012a, 0x730000001},
            .from_l3 = 0x0668100842,
            .from_local_dram = 0x1a68201042,
            .from_remote_dram = 0x3a68100042,
            .link_traffic = {{20, 0x0f02}, {20, 0x0f03}}};
}

}  // namespace

FakeCpu skylake() {
    FakeCpu cpu = intel_server("Skylake", 6, 0x55);
    cpu.has_weight_struct = false;
    cpu.local_dram = {0x01bb, 0x604000001};
    cpu.remote_dram = {0x01b7, 0x63b800001};
    for (const uint32_t n : {0, 1}) {
        cpu.pmus.push_back(controller(fmt::format("uncore_imc_{}", n), 10 + n,
                                      {{"cas_count_read", "event=0x04,umask=0x03"},
                                       {"cas_count_write", "event=0x04,umask=0x0c"}}));
        cpu.memory_traffic.insert(cpu.memory_traffic.end(), {{10 + n, 0x0304}, {10 + n, 0x0c04}});
    }
    return cpu;
}

FakeCpu sapphire_rapids() {
    FakeCpu cpu = intel_server("SapphireRapids", 6, 0x8f);
    cpu.needs_aux_leader = true;
    cpu.pmus[0].files["events/mem-loads-aux"] = "event=0x03,umask=0x82";
    cpu.pmus.push_back(controller("uncore_imc_0", 10,
                                  {{"cas_count_read", "event=0x05,umask=0xcf"},
                                   {"cas_count_write", "event=0x05,umask=0xf0"}}));
    cpu.memory_traffic = {{10, 0xcf05}, {10, 0xf005}};
    return cpu;
}

FakeCpu granite_rapids() {
    FakeCpu cpu = intel_server("GraniteRapids", 6, 0xad);
    cpu.pmus.push_back(uncore("uncore_imc_0", 10));  // Linux 6.8 names no events
    cpu.memory_traffic = {{10, 0xcf05}, {10, 0xcf06}, {10, 0xf005}, {10, 0xf006}};
    return cpu;
}

FakeCpu alder_lake() {
    FakeCpu cpu = intel_server("AlderLake", 6, 0x97);
    cpu.needs_aux_leader = true;
    cpu.local_dram = cpu.remote_dram = {};
    cpu.link_traffic = {};
    cpu.pmus = {
        intel_core("cpu_core", 4,
                   {{"cpus", "0,2"}, {"events/mem-loads-aux", "event=0x03,umask=0x82"}}),
        intel_core("cpu_atom", 8,
                   {{"cpus", "1,3"}, {"events/mem-loads", "event=0xd0,umask=0x5,ldlat=3"}})};
    return cpu;
}

// Only sysfs knows its events, and it has moved their fields.
FakeCpu future_intel() {
    FakeCpu cpu = intel_server("FutureIntel", 23, 7);
    cpu.local_dram = cpu.remote_dram = {};
    cpu.pmus[0].files["format/umask"] = "config:8-15,40-47";
    cpu.pmus[0].files["events/mem-loads"] = "event=0xcd,umask=0x201,ldlat=3";
    cpu.pmus.push_back(controller("uncore_imc_0", 10,
                                  {{"cas_count_read_sch0", "event=0x21,umask=1"},
                                   {"cas_count_read_sch1", "event=0x22,umask=1"},
                                   {"cas_count_write_sch0", "event=0x21,umask=2"},
                                   {"cas_count_write_sch1", "event=0x22,umask=2"}}));
    cpu.memory_traffic = {{10, 0x0121}, {10, 0x0122}, {10, 0x0221}, {10, 0x0222}};
    return cpu;
}

FakeCpu zen2() {
    FakeCpu cpu{.name = "Zen2",
                .cpuinfo = x86_cpuinfo("AuthenticAMD", 0x17, 0x31),
                .pmus = {{"cpu", 4},
                         {"ibs_op", 9, {{"format/cnt_ctl", "config:19"}}},
                         uncore("amd_df", 10, {{"format/event", "config:0-7,32-35,59-60"}})},
                .is_amd = true,
                .ibs_follows_tasks = false,
                .local_dram = {0x0843, 0},
                .remote_dram = {0x4043, 0},
                .from_l3 = 0x8842,
                .from_local_dram = 0x1042,
                .from_remote_dram = 0x2042};
    for (const uint64_t high : {uint64_t{0}, uint64_t{1} << 32}) {
        for (const uint64_t low : {0x3807, 0x3847, 0x3887, 0x38c7}) {
            cpu.memory_traffic.emplace_back(10, high | low);
        }
    }
    return cpu;
}

FakeCpu zen4() {
    const auto umc = [](int n, const char* cpu) {
        return uncore(fmt::format("amd_umc_{}", n), 11 + n,
                      {{"cpumask", cpu}, {"format/rdwrmask", "config:8-9"}});
    };
    return {.name = "Zen4",
            .cpuinfo = x86_cpuinfo("AuthenticAMD", 0x19, 0x11),
            .pmus = {{"cpu", 4},
                     {"ibs_op",
                      9,
                      {{"format/cnt_ctl", "config:19"},
                       {"format/l3missonly", "config:16"},
                       {"format/swfilt", "config2:0"},
                       {"caps/zen4_ibs_extensions", "1"}}},
                     uncore("amd_df", 10),
                     umc(0, "0"),
                     umc(1, "2")},
            .is_amd = true,
            .local_dram = {0x0844, 0},
            .remote_dram = {0x4044, 0},
            .from_l3 = 0x083600008042,
            .from_local_dram = 0x1a00001042,
            .from_remote_dram = 0x103a00002042,
            .memory_traffic = {{11, 0x010a}, {11, 0x020a}, {12, 0x010a}, {12, 0x020a}}};
}

FakeCpu power10() {
    return {
        .name = "Power10",
        .cpuinfo =
            "processor\t: 0\ncpu\t\t: POWER10 (architected), altivec supported\n"
            "clock\t\t: 2000.000000MHz\nrevision\t: 2.0 (pvr 0080 0200)\n",
        .pmus = {{"cpu",
                  4,
                  {{"format/event", "config:0-59"}, {"events/mem-loads", "event=0x35340401e0"}}}},
        .local_dram = {0x094040000002c040, 0},
        .remote_dram = {0x0d4040000003c040, 0},
        .from_l3 = 0x0600000842,
        .from_local_dram = 0x1a00001042,
        .from_remote_dram = 0x183a00000042};
}

}  // namespace numatop::test
