#include <gmock/gmock.h>
#include <perfmon/pfmlib.h>

#include "amd/events.h"
#include "common/perf/data_source.h"
#include "intel/events.h"
#include "test/unit/sources/fake_machine.h"

namespace numatop::test {
namespace {

using Code = std::pair<uint64_t, uint64_t>;

Code code_of(const perf::EventCode& code) {
    return {code.config, code.config1};
}

// Without the bits that the kernel sets itself: the privilege levels, interrupt and enable.
Code libpfm_code(const std::string& event) {
    ::setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    ::pfm_initialize();
    std::array<uint64_t, 8> codes{};
    pfm_pmu_encode_arg_t result{
        .codes = codes.data(), .size = sizeof result, .count = codes.size()};
    const int status = ::pfm_get_os_event_encoding(event.c_str(), PFM_PLM3, PFM_OS_NONE, &result);
    EXPECT_EQ(status, PFM_SUCCESS) << event << ": " << ::pfm_strerror(status);
    return {codes[0] & ~uint64_t{0x530000}, codes[1]};
}

class Libpfm : public testing::Test {
    void SetUp() override {
#ifndef __x86_64__
        GTEST_SKIP() << "libpfm4 knows only the CPUs of the architecture that it was built for";
#endif
    }
};

TEST_F(Libpfm, AgreesOnIntelsDramCounters) {
    const FakeMachine machine(skylake());
    const std::string reads = "DMND_DATA_RD:", snoops = ":SNP_MISS:SNP_NO_FWD";
    const struct {
        uint32_t model;
        std::string pmu, remote, local;
        uint64_t unnamed;  // bits of Intel's own lists that libpfm4 has no name for
    } rows[] = {
        {0x1a, "nhm", "ANY_DATA_RD:REMOTE_DRAM", "", 0},
        {0x2c, "wsm_dp", "ANY_DATA_RD:REMOTE_DRAM",
         "ANY_DATA_RD:LOCAL_DRAM_AND_REMOTE_CACHE_HIT:OTHER_LLC_MISS", 0},
        {0x2d, "snb_ep", reads + "LLC_MISS_REMOTE" + snoops, reads + "LLC_MISS_LOCAL" + snoops, 0},
        {0x3e, "ivb_ep", reads + "LLC_MISS_REMOTE" + snoops, reads + "LLC_MISS_LOCAL" + snoops, 0},
        {0x3f, "hsw_ep", reads + "L3_MISS_REMOTE" + snoops, reads + "L3_MISS_LOCAL" + snoops,
         0x47800000},
        {0x4f, "bdw_ep", reads + "L3_MISS_REMOTE" + snoops, reads + "L3_MISS_LOCAL" + snoops, 0},
        {0x55, "skx", reads + "L3_MISS_REMOTE_HOP1_DRAM:SNP_MISS:SNP_HIT_NO_FWD",
         reads + "L3_MISS_LOCAL:SNP_MISS:SNP_HIT_NO_FWD", 0x2b800000},
    };
    for (const auto& row : rows) {
        SCOPED_TRACE(row.pmu);
        const perf::DramCounters ours =
            intel::dram_counters(machine.root(), {.family = 6, .model = row.model}).value();
        Code remote = libpfm_code(row.pmu + "::OFFCORE_RESPONSE_0:" + row.remote);
        remote.second |= row.unnamed;
        EXPECT_EQ(code_of(ours.remote.at(0)), remote);
        if (row.local.empty()) continue;
        EXPECT_EQ(code_of(ours.local.at(0)),
                  libpfm_code(row.pmu + "::OFFCORE_RESPONSE_1:" + row.local));
    }
    // Here libpfm4 names only the first of the two events, which are otherwise the same.
    for (const auto& [model, pmu] : {std::pair{0x6aU, "icx"}, {0x8fU, "spr"}}) {
        const perf::DramCounters ours =
            intel::dram_counters(machine.root(), {.family = 6, .model = model}).value();
        const std::string event = std::string(pmu) + "::OCR:DEMAND_DATA_RD_";
        EXPECT_EQ(code_of(ours.remote.at(0)), libpfm_code(event + "REMOTE_DRAM"));
        EXPECT_EQ(ours.local.at(0).config1, libpfm_code(event + "LOCAL_DRAM").second);
    }
}

TEST_F(Libpfm, AgreesOnAmdsFillCounters) {
    const struct {
        os::CpuModel cpu;
        std::string event, local, remote;
    } rows[] = {
        {{.family = 0x17, .model = 0x31},
         "amd64_fam17h_zen2::DATA_CACHE_REFILLS_FROM_SYSTEM:",
         "LS_MABRESP_LCL_DRAM",
         "LS_MABRESP_RMT_DRAM"},
        {{.family = 0x19, .model = 0x01},
         "amd64_fam19h_zen3::ANY_DATA_CACHE_FILLS_FROM_SYSTEM:",
         "MEM_IO_LCL",
         "MEM_IO_RMT"},
        {{.family = 0x19, .model = 0x11},
         "amd64_fam19h_zen4::ANY_DATA_CACHE_FILLS_FROM_SYSTEM:",
         "DRAM_IO_NEAR",
         "DRAM_IO_FAR"},
    };
    for (const auto& row : rows) {
        const perf::DramCounters ours = amd::dram_counters({}, row.cpu).value();
        EXPECT_EQ(code_of(ours.local.at(0)), libpfm_code(row.event + row.local));
        EXPECT_EQ(code_of(ours.remote.at(0)), libpfm_code(row.event + row.remote));
    }
}

TEST_F(Libpfm, AgreesOnWhatIsEncodedFromSysfs) {
    FakeCpu cpu = skylake();
    cpu.pmus.push_back({"uncore_qpi_0", 30, cpu.pmus[1].files});
    const FakeMachine machine(cpu);
    const Code loads = code_of(intel::load_latency_events(machine.root())->at(0).code);
    EXPECT_EQ(loads, libpfm_code("skx::MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30"));
    EXPECT_EQ(loads, libpfm_code("spr::MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30"));

    std::set<Code> ours, theirs;
    for (const auto& counter : intel::traffic_counters(machine.root(), {}))
        ours.insert(code_of(counter.code));
    for (const char* event :
         {"skx_unc_imc0::UNC_M_CAS_COUNT:RD", "skx_unc_imc0::UNC_M_CAS_COUNT:WR",
          "skx_unc_upi0::UNC_UPI_TXL_FLITS:ALL_DATA", "skx_unc_upi0::UNC_UPI_RXL_FLITS:ALL_DATA",
          "hswep_unc_qpi0::UNC_Q_TXL_FLITS_G0:DATA"}) {
        theirs.insert(libpfm_code(event));
    }
    EXPECT_EQ(ours, theirs);
}

TEST(Pmu, DealsAValueOutToSplitFieldsAndRefusesWhatDoesNotFit) {
    const FakeMachine machine(zen2());
    const perf::Pmu fabric = perf::Pmu::find(machine.root(), "amd_df").value();
    EXPECT_EQ(fabric.encode("event=0x31c7,umask=0x38")->config, 0x18000001000038c7);
    EXPECT_EQ(fabric.encode("umask=0x100").error().message,
              "0x100 is too wide for the amd_df PMU's 'umask'");
    EXPECT_EQ(fabric.encode("mem-loads").error().message, "the amd_df PMU has no 'mem-loads'");
}

TEST(DataSource, DecodesWhatEachDriverEmits) {
    using enum perf::MemoryLevel;
    using enum os::Vendor;
    const struct {
        uint64_t bits;
        os::Vendor vendor;
        perf::MemoryLevel level;
    } rows[] = {
        {0x1e05080021, intel, unknown},
        {0x5080021, intel, unknown},
        {0x0668080882, intel, unknown},  // missed L3
        {0x0268100142, intel, l1},
        {0x68100242, intel, fill_buffer},
        {0x0468100442, intel, l2},
        {0x1a68201042, intel, local_dram},
        {0x3a68100042, intel, remote_dram},
        {0x3668800042, intel, remote_cache},
        {0x1c68200042, intel, local_far_memory},
        {0x2668202042, intel, remote_dram},   // Broadwell
        {0x2668408042, intel, remote_cache},  // Broadwell
        {0x7a68000042, intel, remote_cache},  // Sierra Forest, forwarded
        {0x1c01a68100042, intel, io},         // Diamond Rapids
        {0x8842, amd, nearby_cache},          // Linux 6.1
        {0x083600008042, amd, nearby_cache},
        {0x103600010042, amd, remote_cache},
        {0x103a00002042, amd, remote_dram},
        {0x103200000002, amd, remote_far_memory},
        {0x082400000442, ibm, nearby_cache},
        {0x4042, ibm, remote_dram},
        {0xbe00000022, other, unknown},  // Neoverse: the other socket's cache or memory
    };
    for (const auto& row : rows) {
        EXPECT_EQ(perf::decode_data_source(row.bits, row.vendor), row.level)
            << std::hex << row.bits;
    }
}

}  // namespace
}  // namespace numatop::test
