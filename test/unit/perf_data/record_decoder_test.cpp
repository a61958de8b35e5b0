#include "common/perf/record_decoder.h"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "test/workloads/perf_stream.h"

namespace numatop::perf {
namespace {

using namespace test::perf_stream;
using testing::ElementsAre;

constexpr RecordLayout kEveryField{
    .sample_type = (uint64_t{PERF_SAMPLE_WEIGHT_STRUCT} << 1) - 1 - uint64_t{PERF_SAMPLE_WEIGHT},
    .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED,
    .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | 1 << 19,
    .user_register_mask = 0b10100,
    .interrupt_register_mask = 0b1,
    .sample_id_all = true};

std::string body_with_every_field() {
    return words({77, 0x401000, halves(10, 11), 5000, 0xda7a, 77, 78, 3, 250}) +
           words({2, 0, 1, 77, 1, 78}) +                    // a group's counters
           words({2, PERF_CONTEXT_USER, 0x401000}) +        // the call chain
           words({halves(12, 0), 0}) +                      // raw data
           words({1, 0, 0xf0, 0x70, 0, 0}) +                // a branch, with index and counters
           words({PERF_SAMPLE_REGS_ABI_64, 22, 44}) +       // user registers
           words({16, 0x5151, 0, 8}) +                      // a stack that is half filled
           words({halves(300, 9), 0x1a68201042, 0}) +       // weight, data source, transaction
           words({PERF_SAMPLE_REGS_ABI_64, 99}) +           // interrupt registers
           words({0xabc000, 1, 1 << 21, 4096, 8, 0xa0a0});  // physical address to AUX
}

// The fields that every other record of that layout ends in.
std::string trailer(uint64_t time) {
    return words({halves(10, 11), time, 77, 78, 3, 77});
}

TEST(RecordDecoder, FindsEachFieldAmongAllOthers) {
    const std::string bytes = record(PERF_RECORD_SAMPLE, body_with_every_field(),
                                     PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP);
    Sample sample;
    ASSERT_TRUE(decode_sample(bytes_of(bytes), kEveryField, sample));
    EXPECT_EQ(sample.pid, ProcessId{10});
    EXPECT_EQ(sample.tid, ThreadId{11});
    EXPECT_EQ(sample.time, Time(5000));
    EXPECT_EQ(sample.mode, CpuMode::user);
    EXPECT_EQ(sample.ip, VirtualAddress{0x401000});
    EXPECT_EQ(sample.cpu, CpuId{3});
    EXPECT_EQ(sample.period, 250U);
    EXPECT_EQ(sample.data_address, VirtualAddress{0xda7a});
    EXPECT_THAT(std::vector(sample.callchain.begin(), sample.callchain.end()),
                ElementsAre(PERF_CONTEXT_USER, 0x401000));
    EXPECT_EQ(sample.registers.get(4), 44U);
    EXPECT_EQ(sample.registers.get(3), std::nullopt);
    EXPECT_EQ(text_of(sample.stack), words({0x5151}));
    EXPECT_EQ(sample.latency, 300U);
    EXPECT_EQ(sample.data_source, 0x1a68201042U);
    EXPECT_EQ(sample.physical_address, PhysicalAddress{0xabc000});
    EXPECT_EQ(sample.data_page_size, 1U << 21);
    EXPECT_EQ(event_id_of(bytes_of(bytes), kEveryField), 77U);
    EXPECT_EQ(time_of(bytes_of(bytes), kEveryField), Time(5000));
}

TEST(RecordDecoder, RefusesASampleCutAnywhere) {
    const std::string body = body_with_every_field();
    for (size_t size = 0; size < body.size(); size += 8) {
        const std::string bytes = record(PERF_RECORD_SAMPLE, body.substr(0, size));
        Sample sample;
        EXPECT_FALSE(decode_sample(bytes_of(bytes), kEveryField, sample)) << size;
    }
}

TEST(RecordDecoder, AKernelThreadHasNoRegistersAndNoStack) {
    const RecordLayout layout{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT,
                              0, 0, 0xff};
    const std::string bytes = record(PERF_RECORD_SAMPLE, words({0, 0, 42}));
    Sample sample;
    ASSERT_TRUE(decode_sample(bytes_of(bytes), layout, sample));
    EXPECT_EQ(sample.registers.mask, 0U);
    EXPECT_TRUE(sample.stack.empty());
    EXPECT_EQ(sample.latency, 42U);
}

TEST(RecordDecoder, ReadsBothIdentitiesOfAMapping) {
    const auto mapping_of = [](const std::string& identity, const std::string& path, int misc) {
        const std::string bytes = record(
            PERF_RECORD_MMAP2,
            words({halves(10, 11), 0x1000, 0x2000, 0x3000}) + identity +
                words({halves(PROT_READ | PROT_WRITE, MAP_SHARED)}) + padded(path) + trailer(9),
            misc);
        const auto mmap =
            std::get<Mmap>(decode_side_record(bytes_of(bytes), kEveryField).value().value());
        EXPECT_EQ(mmap.time, Time(9));
        return mmap.mapping;
    };
    const auto by_inode = mapping_of(words({halves(8, 1), 1234, 0}), "//anon", 0);
    EXPECT_EQ(by_inode.range, (AddressRange{VirtualAddress{0x1000}, VirtualAddress{0x3000}}));
    EXPECT_EQ(by_inode.device, makedev(8, 1));
    EXPECT_EQ(by_inode.inode, 1234U);
    EXPECT_TRUE(by_inode.shared && by_inode.writable && !by_inode.executable);
    EXPECT_EQ(by_inode.path, "");
    const auto by_build_id = mapping_of(pack(uint32_t{4}) + std::string(20, 'b'), "/bin/x",
                                        PERF_RECORD_MISC_MMAP_BUILD_ID);
    EXPECT_EQ(by_build_id.build_id, "bbbb");
    EXPECT_EQ(by_build_id.inode, 0U);
    EXPECT_EQ(by_build_id.path, "/bin/x");
}

}  // namespace
}  // namespace numatop::perf
