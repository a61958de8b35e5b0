#include "profile/recording/recording.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "common/base/files.h"
#include "profile/recording/bounds.h"
#include "profile/recording/codec.h"
#include "profile/recording/layout.h"
#include "profile/recording/schema.h"
#include "test/support/scratch.h"
#include "test/support/snapshot_builder.h"

namespace numatop {
namespace {

using testing::Contains;
using testing::HasSubstr;

struct AnyMember {
    template <typename T>
    operator T() const {
        __builtin_unreachable();
    }
};

// By the compiler's own account, whatever the schema says.
template <typename Struct, typename... Members>
constexpr size_t member_count() {
    if constexpr (requires { Struct{Members{}..., AnyMember{}}; }) {
        return member_count<Struct, Members..., AnyMember>();
    }
    return sizeof...(Members);
}

class RandomFiller {
public:
    explicit RandomFiller(uint64_t seed) : random_(seed) {}

    void fill(double& value) { value = static_cast<double>(random_() % 100'000) / 7; }
    void fill(Time& value) { value = Time(static_cast<int64_t>(random_())); }
    void fill(std::string& text) {
        text.resize(random_() % 6);
        for (char& letter : text) letter = static_cast<char>(random_());
    }
    template <typename T>
    void fill(std::optional<T>& value) {
        if (random_() % 3 != 0) fill(value.emplace());
    }
    template <typename T>
    void fill(std::vector<T>& items) {
        items.resize(random_() % 4);
        for (T& item : items) fill(item);
    }
    template <typename T>
    void fill(T& value) {
        if constexpr (std::is_class_v<T>) {
            fill_struct(value);
        } else {
            const auto [least, most] = recording::kBounds<T>;
            const uint64_t span = static_cast<uint64_t>(most) - static_cast<uint64_t>(least);
            const uint64_t step = random_() % 4 == 0 ? span : random_() % span;
            value = static_cast<T>(static_cast<uint64_t>(least) + step);
            if constexpr (recording::Enumeration<T>) value = recording::known_value(T(step % 12));
        }
    }

private:
    template <typename Struct>
    void fill_struct(Struct& value) {
        std::set<uint32_t> numbers;
        std::set<const void*> members;
        auto fill_field = [&](uint32_t number, auto& member) {
            numbers.insert(number);
            members.insert(&member);
            fill(member);
        };
        recording::for_each_field(value, fill_field);
        const size_t unstored = std::is_same_v<Struct, Snapshot> ? 1 : 0;  // its findings
        if (numbers.size() + unstored != member_count<Struct>() ||
            members.size() != numbers.size()) {
            incomplete.insert(typeid(Struct).name());
        }
    }

    std::mt19937_64 random_;

public:
    std::set<std::string> incomplete;
};

TEST(Recording, EveryFieldOfASnapshotComesBack) {
    RandomFiller filler(1);
    for (int round = 0; round < 200; ++round) {
        Snapshot snapshot;
        filler.fill(snapshot);
        const auto decoded = recording::decode_snapshot(recording::encode_snapshot(snapshot));
        ASSERT_TRUE(decoded == snapshot) << "in round " << round;
    }
    EXPECT_THAT(filler.incomplete, testing::IsEmpty())
        << "give each member of these its own number in profile/recording/schema.h";
}

Snapshot interval_with(uint64_t samples) {
    test::SnapshotBuilder builder;
    builder.process(10, "app");
    builder.region("[heap]");
    builder.access({.samples = samples, .memory_node = 1, .chain = {"scan", "main"}});
    return builder.build();
}

// The file's bytes after each interval.
std::vector<std::string> record_intervals(const std::vector<Snapshot>& intervals) {
    const test::Scratch scratch;
    auto writer = RecordingWriter::start(OutputFile::create(scratch / "r").value()).value();
    std::vector<std::string> stages;
    for (const Snapshot& interval : intervals) {
        EXPECT_TRUE(writer.write(interval));
        stages.push_back(scratch.read("r"));
    }
    return stages;
}

std::vector<std::string> record_three() {
    return record_intervals({interval_with(1), interval_with(2), interval_with(3)});
}

Result<RecordingReader> open_bytes(const std::string& bytes) {
    const test::Scratch scratch;
    return RecordingReader::open(TRY(open_for_reading(scratch.write("r", bytes))), {}, "FILE");
}

TEST(Recording, EveryFinishedIntervalOpensWhereverTheFileIsCut) {
    const std::vector<std::string> stages = record_three();
    for (size_t size = 0; size <= stages.back().size(); size += size % 2 + 3) {
        const size_t finished = std::ranges::count_if(
            stages, [&](const std::string& stage) { return stage.size() <= size; });
        const auto reader = open_bytes(stages.back().substr(0, size));
        ASSERT_EQ(reader ? reader->size() : 0, finished) << size;
        if (finished == 0) continue;
        const Snapshot last = reader->read(finished - 1).value();
        EXPECT_EQ(last.processes, interval_with(finished).processes);
        EXPECT_EQ(last.measurement.notices.empty(), size == stages[finished - 1].size());
    }
}

TEST(Recording, DamageCostsOnlyTheIntervalThatItHits) {
    const std::vector<std::string> stages = record_three();
    std::string bytes = stages.back();
    bytes[stages[0].size() + 40] ^= 1;
    const auto bad_payload = open_bytes(bytes).value();
    EXPECT_THAT(bad_payload.read(1).error().message,
                HasSubstr("interval 2 of FILE: it is damaged"));
    EXPECT_TRUE(bad_payload.read(2) == interval_with(3));

    bytes[stages[0].size() + 9] ^= 1;
    const auto bad_header = open_bytes(bytes).value();
    ASSERT_EQ(bad_header.size(), 2U);
    EXPECT_EQ(bad_header.read(1)->processes, interval_with(3).processes);
    EXPECT_THAT(texts_of(bad_header.read(1)->measurement.notices),
                Contains(HasSubstr("damaged part")));
}

TEST(Recording, FieldsAndBlocksOfLaterVersionsAreSkipped) {
    const std::string field_1000 = "\xc2\x3e\x03new";
    EXPECT_TRUE(recording::decode_snapshot(
                    field_1000 + recording::encode_snapshot(interval_with(1))) == interval_with(1));
    recording::BlockHeader block{.kind = recording::BlockKind{9}, .payload_bytes = 3};
    block.check = block.expected_check();
    std::string bytes = record_three().back();
    bytes.insert(16, std::string(text_of(std::as_bytes(std::span(&block, 1)))) + "new");
    EXPECT_TRUE(open_bytes(bytes)->read(0) == interval_with(1));
    bytes[8] = 99;
    EXPECT_THAT(open_bytes(bytes).error().message, HasSubstr("version 99"));
}

TEST(Recording, AValueThatOnlyALaterVersionKnowsReadsAsOther) {
    Snapshot later = interval_with(1);
    later.measurement.source = Source{200};
    later.measurement.notices = {{NoticeKind{200}, {"news"}}};
    later.processes[0].regions[0].kind = RegionKind{200};
    later.processes[0].tallies[0].key.outcome = Outcome{200};
    const Snapshot read = open_bytes(record_intervals({later}).back())->read(0).value();
    EXPECT_EQ(read.measurement.source, Source::other);
    EXPECT_EQ(read.measurement.notices.at(0).text(), "news");
    EXPECT_EQ(read.processes[0].regions[0].kind, RegionKind::other);
    EXPECT_EQ(read.processes[0].tallies[0].key.outcome, Outcome::unknown);
}

TEST(Recording, AnIndexThatPointsAtNothingIsRefused) {
    const std::vector<void (*)(Snapshot&)> faults = {
        [](Snapshot& s) { s.code.modules.clear(); },
        [](Snapshot& s) { s.code.functions.pop_back(); },
        [](Snapshot& s) { s.code.frames.pop_back(); },
        [](Snapshot& s) { s.code.stack_frames.pop_back(); },
        [](Snapshot& s) { s.code.stacks.back().count = 0; },
        [](Snapshot& s) { s.code.stacks.clear(); },
        [](Snapshot& s) { s.processes[0].threads.clear(); },
        [](Snapshot& s) { s.processes[0].regions.clear(); },
        [](Snapshot& s) { s.processes[0].cgroup = 5; },
        [](Snapshot& s) { s.processes[0].tallies[0].key.stall = 1; },
        [](Snapshot& s) { s.processes[0].regions[0].first_touches = {{StackId{9}}}; },
        [](Snapshot& s) { s.machine.topology.nodes[0].distances = {10}; }};
    for (size_t index = 0; index < faults.size(); ++index) {
        Snapshot snapshot = interval_with(1);
        faults[index](snapshot);
        EXPECT_FALSE(open_bytes(record_intervals({snapshot}).back())->read(0)) << index;
    }
}

}  // namespace
}  // namespace numatop
