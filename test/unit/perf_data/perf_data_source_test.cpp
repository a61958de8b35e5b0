#include "profile/source/perf_data_source.h"

#include <gmock/gmock.h>
#include <zstd.h>

#include <filesystem>
#include <random>
#include <thread>

#include "common/base/files.h"
#include "common/perf/file/file_reader.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/workloads/perf_stream.h"

namespace numatop {
namespace {

using namespace test::perf_stream;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// All that a file delivers. The samples' views are no longer valid.
struct Delivered : RecordSink {
    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override {
        samples.push_back(sample);
        meanings.push_back(meaning);
    }
    void on_record(const perf::Record& record) override {
        if (const auto* mmap = std::get_if<perf::Mmap>(&record)) mappings.push_back(mmap->mapping);
        if (const auto* loss = std::get_if<perf::Lost>(&record)) lost += loss->count;
    }
    std::vector<SampleRole> roles() const {
        std::vector<SampleRole> roles(meanings.size());
        std::ranges::transform(meanings, roles.begin(), &SampleMeaning::role);
        return roles;
    }

    std::vector<perf::Sample> samples;
    std::vector<SampleMeaning> meanings;
    std::vector<os::MemoryMapping> mappings;
    uint64_t lost = 0;
    Measurement measurement;
    os::Topology topology;
};

Result<Delivered> deliver_file(const std::string& path) {
    const auto source = TRY(open_perf_data(TRY(open_for_reading(path)), {}, "FILE"));
    Delivered delivered;
    while (!TRY(source->deliver(delivered)).finished) {
    }
    delivered.measurement = source->measurement();
    delivered.topology = source->topology();
    return delivered;
}

Result<Delivered> deliver_bytes(const std::string& bytes) {
    const test::Scratch scratch;
    return deliver_file(scratch.write("perf.data", bytes));
}

Delivered deliver_sample_file(const std::string& name) {
    return deliver_file(test::test_data("perf/" + name + ".data")).value();
}

std::string timed_stream() {
    return header() + event(attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
                                    PERF_SAMPLE_IP | PERF_SAMPLE_TIME));
}

// Its address repeats its time, which the source may adjust.
std::string sample_at(uint64_t time) {
    return record(PERF_RECORD_SAMPLE, words({time, time}));
}

bool is_in_order(const Delivered& delivered) {
    return std::ranges::is_sorted(delivered.samples, {}, &perf::Sample::ip);
}

TEST(PerfData, SkylakeLoadsHaveTheirLevelsAndLatency) {
    SKIP_WITHOUT_DATA("perf");
    const Delivered delivered = deliver_sample_file("skylake-2node-loadlat-weightstruct");
    using enum perf::MemoryLevel;
    std::map<perf::MemoryLevel, int> levels;
    for (const SampleMeaning& meaning : delivered.meanings) ++levels[meaning.level];
    EXPECT_THAT(levels, ElementsAre(Pair(l1, 4), Pair(fill_buffer, 5), Pair(l2, 1), Pair(l3, 4)));
    uint64_t cycles = 0;
    for (const perf::Sample& sample : delivered.samples) cycles += sample.latency.value_or(0);
    EXPECT_EQ(cycles, 1725U);
    EXPECT_EQ(delivered.measurement.cpu_hz, 2e9);
    EXPECT_EQ(delivered.measurement.source, Source::pebs);
    EXPECT_EQ(delivered.measurement.basis, Basis::sampled_loads);
    EXPECT_NE(delivered.topology.nodes[0].socket, delivered.topology.nodes[1].socket);
}

TEST(PerfData, BothKindsOfCoreFeedTheMainEvent) {
    SKIP_WITHOUT_DATA("perf");
    EXPECT_THAT(deliver_sample_file("raptorlake-hybrid").roles(),
                testing::Each(SampleRole::generic));
}

TEST(PerfData, TheKernelsMappingGetsItsBuildId) {
    SKIP_WITHOUT_DATA("perf");
    const os::MemoryMapping kernel = deliver_sample_file("callgraph").mappings.front();
    EXPECT_THAT(kernel.path, testing::StartsWith("[kernel.kallsyms]"));
    EXPECT_EQ(kernel.build_id.size(), 20U);
}

TEST(PerfData, AFileCutAnywhereGivesWhatItHoldsAndSaysSo) {
    SKIP_WITHOUT_DATA("perf");
    const std::string whole =
        read_file(test::test_data("perf/guest-2node-faults-physaddr.data")).value();
    size_t samples = 0;
    for (size_t size = 1001; size < whole.size(); size += 2003) {
        const Delivered delivered = deliver_bytes(whole.substr(0, size)).value();
        EXPECT_GE(delivered.samples.size(), samples);
        EXPECT_THAT(texts_of(delivered.measurement.notices),
                    Contains(HasSubstr("FILE is truncated")))
            << size;
        samples = delivered.samples.size();
    }
    EXPECT_EQ(samples, 1125U);
    EXPECT_THAT(deliver_bytes(whole.substr(0, 60)).error().message, HasSubstr("within its header"));
}

TEST(PerfData, RoundsOfManyCpusComeOutInTimeOrder) {
    std::mt19937_64 random(1);
    std::string bytes = timed_stream();
    std::vector<uint64_t> clocks(16, 1);
    size_t count = 0;
    // Each ring is copied a little later than the one before it.
    for (uint64_t now = 0; now < 400'000; bytes += end_of_round()) {
        for (uint64_t& clock : clocks) {
            for (now += 500; clock < now; clock += 1 + random() % 200, ++count) {
                bytes += sample_at(clock);
            }
        }
    }
    const Delivered delivered = deliver_bytes(bytes).value();
    EXPECT_EQ(delivered.samples.size(), count);
    EXPECT_TRUE(is_in_order(delivered));
}

// Chunks are used again while the sink is still at work on earlier ones.
TEST(PerfData, ASamplesViewsHoldItsOwnBytes) {
    struct Checker : RecordSink {
        void on_sample(const perf::Sample& sample, const SampleMeaning& /*meaning*/) override {
            const auto time = static_cast<uint64_t>(sample.time.count());
            intact += std::ranges::count(sample.callchain, time) == 100 ? 1 : 0;
        }
        void on_record(const perf::Record& /*record*/) override {}
        uint64_t intact = 0;
    } checker;
    constexpr uint64_t kRounds = 20, kCpus = 4, kTicks = 500;
    std::string bytes = header() + event(attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
                                                 PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN));
    for (uint64_t ring = 0; ring < kRounds * kCpus; ++ring) {
        for (uint64_t tick = 0; tick < kTicks; ++tick) {
            std::vector<uint64_t> fields(102,
                                         1 + (ring / kCpus * kTicks + tick) * kCpus + ring % kCpus);
            fields[1] = 100;
            bytes += record(PERF_RECORD_SAMPLE, words(fields));
        }
        if (ring % kCpus == kCpus - 1) bytes += end_of_round();
    }
    const test::Scratch scratch;
    const auto source =
        open_perf_data(open_for_reading(scratch.write("perf.data", bytes)).value(), {}, "FILE")
            .value();
    while (!source->deliver(checker).value().finished) {
    }
    EXPECT_EQ(checker.intact, kRounds * kCpus * kTicks);
}

TEST(PerfData, APipeThatTricklesStillYieldsBatches) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    UniqueFd from(ends[0]);
    const UniqueFd to(ends[1]);
    std::atomic<uint64_t> written = 0;
    const std::jthread writer([&](const std::stop_token& stop) {
        for (std::string bytes = timed_stream(); !stop.stop_requested();
             bytes = sample_at(++written)) {
            std::ignore = write_all(to.get(), bytes_of(bytes));
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
        }
    });
    Delivered delivered;
    ASSERT_TRUE(
        open_perf_data(UniqueFd(::dup(from.get())), {}, "FILE").value()->deliver(delivered));
    EXPECT_LT(written, 50);
}

TEST(PerfData, WithoutRoundsMemoryIsStillBounded) {
    std::string bytes = timed_stream();
    for (uint64_t time = 1; time <= 200'000; ++time) bytes += sample_at(time);
    const test::Scratch scratch;
    auto file = open_for_reading(scratch.write("perf.data", bytes)).value();
    const auto reader = perf::FileReader::open(std::move(file), {}, 1 << 20).value();
    while (reader->next().empty()) ASSERT_TRUE(reader->read_more());
    EXPECT_LT(reader->share_read().value(), 0.3);
    EXPECT_THAT(reader->problems(), ElementsAre(HasSubstr("time order")));
}

TEST(PerfData, RecordsMaySpanCompressedPiecesOfAnySize) {
    std::string samples;
    for (uint64_t time = 1; time <= 40'000; ++time) samples += sample_at(time);
    std::string packed(ZSTD_compressBound(samples.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), samples.data(), samples.size(), 1));
    std::string bytes = timed_stream();
    for (size_t at = 0; at < packed.size(); at += 1001)
        bytes += record(81, packed.substr(at, 1001));
    const Delivered delivered = deliver_bytes(bytes + sample_at(40'001)).value();
    EXPECT_EQ(delivered.samples.size(), 40'001U);
    EXPECT_TRUE(is_in_order(delivered));
}

TEST(PerfData, DamageKeepsWhatCameBeforeIt) {
    const Delivered delivered =
        deliver_bytes(timed_stream() + sample_at(1) + words({0}) + sample_at(2)).value();
    EXPECT_EQ(delivered.samples.size(), 1U);
    EXPECT_THAT(texts_of(delivered.measurement.notices), Contains(HasSubstr("FILE is damaged")));
}

TEST(PerfData, LossesThatPerfSumsUpAgainCountOnce) {
    const std::string overflow = record(PERF_RECORD_LOST, words({1, 30, 5}));
    const std::string by_hardware = record(PERF_RECORD_LOST_SAMPLES, words({2, 6}));
    const std::string summed_up = record(PERF_RECORD_LOST_SAMPLES, words({35, 0}));
    EXPECT_EQ(deliver_bytes(timed_stream() + overflow + by_hardware + summed_up)->lost, 37U);
}

constexpr uint64_t kMemoryFields = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT |
                                   PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;

std::string memory_sample(uint64_t id, uint64_t data_source = 0, uint64_t physical = 0) {
    return record(PERF_RECORD_SAMPLE, words({id, 0x1000, 100, data_source, physical}));
}

// One sample of each event, given as a type and a config.
Delivered deliver_events(const std::vector<std::pair<uint32_t, uint64_t>>& events) {
    std::string bytes = header(), samples;
    for (uint64_t id = 1; const auto& [type, config] : events) {
        perf_event_attr attr = attr_of(type, config, kMemoryFields);
        attr.precise_ip = 2;
        bytes += event(attr, id);
        samples += memory_sample(id++);
    }
    return deliver_bytes(bytes + samples).value();
}

TEST(PerfData, EachEventGetsTheRoleThatItsCompanyLeavesIt) {
    using enum SampleRole;
    const std::pair task_clock{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK};
    const std::pair cpu_clock{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK};
    const std::pair faults{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS};
    const std::pair cpu_cycles{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES};
    const std::pair loads{PERF_TYPE_RAW, 0x1cd}, loads_aux{PERF_TYPE_RAW, 0x8203};
    EXPECT_THAT(deliver_events({faults}).roles(), ElementsAre(generic));
    EXPECT_THAT(deliver_events({faults, cpu_cycles}).roles(), ElementsAre(page_fault, generic));
    EXPECT_THAT(deliver_events({loads_aux, loads, cpu_clock}).roles(),
                ElementsAre(ignored, memory, clock));
    const Delivered timed = deliver_events({cpu_cycles, task_clock, cpu_clock});
    EXPECT_THAT(timed.roles(), ElementsAre(cycles, timer, ignored));
    EXPECT_EQ(timed.meanings[0].weight, 1e6);
    EXPECT_EQ(timed.meanings[1].weight, 0.001);
    EXPECT_EQ(timed.measurement.rate_hz, 1000);
}

TEST(PerfData, IbsKeepsOnlyAccessesAndFindsTheirNodes) {
    constexpr uint64_t kRemoteLoad = 0x2042, kNoAccess = 0x1e05080021, kGibibyte = 1 << 30;
    const Delivered delivered =
        deliver_bytes(header() + event(attr_of(11, 0, kMemoryFields)) +
                      feature(16, pack(uint32_t{1}, uint32_t{11}) + sized("ibs_op")) +
                      memory_topology({0b101, 0b110}) + memory_sample(1, kNoAccess) +
                      memory_sample(1, kRemoteLoad, kGibibyte) +
                      memory_sample(1, kRemoteLoad, 2 * kGibibyte))
            .value();
    EXPECT_EQ(delivered.measurement.source, Source::ibs);
    EXPECT_EQ(delivered.meanings[0].role, SampleRole::ignored);
    EXPECT_EQ(delivered.meanings[1].level, perf::MemoryLevel::remote_dram);
    EXPECT_EQ(delivered.meanings[1].memory_node, NodeId{1});
    EXPECT_EQ(delivered.meanings[2].memory_node, kNoNode) << "both nodes claim that block";
}

// As `perf inject --itrace` leaves them: with the type and config of cycles, and no period.
TEST(PerfData, EachAccessThatSpeSampledCountsOnce) {
    constexpr uint64_t kLoadFromDram = 0x1a00001042;
    const perf_event_attr injected =
        attr_of(PERF_TYPE_HARDWARE, 0, kMemoryFields | PERF_SAMPLE_PERIOD, 0);
    const std::vector<std::string> names{"arm_spe_0//", "l1d-miss", "memory", "instructions"};
    std::string named = pack(uint32_t{4}, uint32_t{0}), samples;
    for (const std::string& name : names) named += pack(uint32_t{0}) + sized(name);
    for (const uint64_t id : {2, 3, 4})
        samples += record(PERF_RECORD_SAMPLE, words({id, 0x1000, 1, 100, kLoadFromDram, 0}));
    const std::string events =
        header() + event(attr_of(8, 1, kMemoryFields), 1) + event(injected, 2) +
        event(injected, 3) +
        event(attr_of(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, injected.sample_type, 1), 4) +
        feature(16, pack(uint32_t{1}, uint32_t{8}) + sized("arm_spe_0"));
    for (const std::string& rest : {feature(12, named) + samples, samples}) {
        const Delivered delivered = deliver_bytes(events + rest).value();
        using enum SampleRole;
        EXPECT_THAT(delivered.roles(), ElementsAre(ignored, memory, ignored));
        EXPECT_EQ(delivered.measurement.source, Source::spe);
        EXPECT_EQ(delivered.meanings[1].level, perf::MemoryLevel::local_dram);
    }
}

TEST(PerfData, APreciseEventIsNamedForItsMachine) {
    perf_event_attr precise = attr_of(PERF_TYPE_RAW, 0xc1, kMemoryFields);
    precise.precise_ip = 1;
    const auto source_on = [&](const char* machine, const char* cpu) {
        return deliver_bytes(header() + event(precise) + feature(6, sized(machine)) +
                             feature(9, sized(cpu)) + memory_sample(1))
            ->measurement.source;
    };
    EXPECT_EQ(source_on("x86_64", "GenuineIntel,6,85,4"), Source::pebs);
    EXPECT_EQ(source_on("x86_64", "AuthenticAMD,25,17,1"), Source::ibs);
    EXPECT_EQ(source_on("ppc64le", "128,512"), Source::power);
    EXPECT_EQ(source_on("aarch64", "0x00000000410fd0c0"), Source::other);
}

TEST(PerfData, ABigEndianFileIsRefusedByName) {
    const std::string bytes = "2ELIFREP" + std::string(200, '\0');
    EXPECT_TRUE(looks_like_perf_data(bytes_of(bytes)));
    EXPECT_THAT(deliver_bytes(bytes).error().message, HasSubstr("big-endian"));
}

}  // namespace
}  // namespace numatop
