#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Machines that we do not have, written down from the kernel's drivers and not from our tables.
namespace numatop::test {

struct FakePmu {
    std::string name;
    uint32_t type = 0;
    std::map<std::string, std::string> files;
};

struct FakeCpu {
    std::string name, cpuinfo;
    std::vector<FakePmu> pmus;

    bool is_amd = false;
    bool needs_aux_leader = false;
    bool has_weight_struct = true;
    bool ibs_follows_tasks = true;
    // config and config1 of the counters; 0 where there are none.
    std::pair<uint64_t, uint64_t> local_dram{}, remote_dram{};
    // As this CPU and kernel report a load.
    uint64_t from_l3 = 0, from_local_dram = 0, from_remote_dram = 0;
    // By PMU type and config: the counters that see traffic.
    std::vector<std::pair<uint32_t, uint64_t>> memory_traffic, link_traffic;
};

FakeCpu skylake();  // under Linux 5.11
FakeCpu sapphire_rapids();
FakeCpu granite_rapids();
FakeCpu alder_lake();
FakeCpu zen2();  // under Linux 6.1
FakeCpu zen4();
FakeCpu future_intel();
FakeCpu power10();

}  // namespace numatop::test
