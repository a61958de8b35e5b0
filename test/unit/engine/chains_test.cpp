#include <gmock/gmock.h>
#include <linux/perf_event.h>

#include <map>

#include "profile/engine/code_builder.h"
#include "sym/store/bare_module.h"
#include "test/unit/engine/replay.h"

namespace numatop::test {
namespace {

// Enough chains that they come to be remembered by their digests.
TEST(Chains, TheSameAddressesInOtherCodeAreAnotherChain) {
    constexpr uint64_t kCode = 0x100000, kCallers = 5000;
    Replay replay;
    const auto run_every_chain = [&](int pid, const std::string& file) {
        replay.map(pid, kCode, 2 * kCode, file);
        for (uint64_t turn = 0; turn < 2 * kCallers; ++turn) {
            const std::array<uint64_t, 3> chain{static_cast<uint64_t>(PERF_CONTEXT_USER), kCode,
                                                kCode + 1 + turn % kCallers};
            perf::Sample sample = replay.sample_of(pid, kCode);
            sample.callchain = chain;
            replay.engine.on_sample(sample,
                                    {.role = SampleRole::generic,
                                     .chain = digest_bytes(std::as_bytes(std::span(chain)))});
        }
    };
    run_every_chain(1, "/absent/first");
    run_every_chain(1, "/absent/second");
    run_every_chain(2, "/absent/third");

    const Snapshot snapshot = replay.close();
    const Code& code = snapshot.code;
    std::map<std::string, uint64_t> samples_by_caller;
    for (const Process& process : snapshot.processes) {
        for (const Tally& tally : process.tallies) {
            const FrameId caller = code.frames_of(tally.key.stack).back();
            samples_by_caller[code[code[caller].function].name] += tally.sums.samples;
        }
    }
    EXPECT_EQ(samples_by_caller.size(), 3 * kCallers);
    EXPECT_THAT(samples_by_caller, testing::Each(testing::Pair(testing::_, 2)));
}

std::vector<std::string> chains_in(const Snapshot& snapshot) {
    std::vector<std::string> chains;
    for (const Tally& tally : snapshot.processes.at(0).tallies) {
        std::string& chain = chains.emplace_back();
        for (const FrameId frame : snapshot.code.frames_of(tally.key.stack))
            chain += snapshot.code[snapshot.code[frame].function].name + ";";
    }
    return chains;
}

TEST(Chains, AKernelAddressHasTheNameOfTheCodeThatWasThereThen) {
    constexpr VirtualAddress kStart{0xffffffffc0001000};
    Replay replay;
    for (const char* name : {"bpf_prog_first", "bpf_prog_second"}) {
        replay.engine.on_record(perf::KernelCode{{}, {kStart, kStart + 0x40}, false, name});
        for (const uint64_t offset : {0x3f, 0x40}) {
            perf::Sample sample = replay.sample_of(1, raw(kStart + offset));
            sample.mode = perf::CpuMode::kernel;
            replay.engine.on_sample(sample, {.role = SampleRole::generic});
        }
        replay.engine.on_record(perf::KernelCode{{}, {kStart, kStart + 0x40}, true, name});
    }
    EXPECT_THAT(chains_in(replay.close()),
                testing::UnorderedElementsAre("bpf_prog_first;", "bpf_prog_second;",
                                              "[kernel]+0xffffffffc0001040;"));
}

TEST(Chains, NoAddressOfTheRunningKernelReachesASnapshot) {
    static constexpr uint64_t kSchedule = 0xffffffff81d0c000;
    struct OneFunction final : sym::BareModule {
        OneFunction() : BareModule("[kernel]", "build") {}
        std::optional<sym::Symbol> function_at(FileOffset offset) override {
            if (raw(offset) < kSchedule) return std::nullopt;
            return sym::Symbol{"schedule", LinkAddress{kSchedule}};
        }
    };
    const auto kernel = std::make_shared<OneFunction>();
    StackTable stacks;
    const std::array frames{stacks.intern({kernel.get(), FileOffset{kSchedule + 0x35b}}),
                            stacks.intern({kernel.get(), FileOffset{kSchedule - 1}})};
    const StackId stack = stacks.intern(frames, StackEnd::whole);
    const auto stored = [&](bool is_live) {
        ModuleDirectory directory;
        Code code;
        CodeBuilder(stacks, directory, code, is_live).add(stack);
        std::string text;
        for (const Frame& frame : code.frames)
            text += fmt::format("{} {:x};", code[frame.function].name, raw(frame.offset));
        return text;
    };
    EXPECT_EQ(stored(true), "schedule 35b;[kernel] 0;");
    EXPECT_EQ(stored(true), "schedule 35b;[kernel] 0;") << "with the name remembered";
    EXPECT_EQ(stored(false),
              "schedule ffffffff81d0c35b;[kernel]+0xffffffff81d0bfff ffffffff81d0bfff;");
}

}  // namespace
}  // namespace numatop::test
