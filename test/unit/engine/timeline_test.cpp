// A model of a kernel whose records come late or not at all, while its /proc shows the present.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "test/unit/engine/replay.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

class ModelKernel final : public ProcessProbe {
public:
    struct Truth {
        std::string name;
        NodeId node{};
    };

    explicit ModelKernel(uint64_t seed) : random_(seed) {
        processes_[next_pid_++] = {};  // it ran before we attached
        for (int count = 0; count < 6; ++count) map(processes_.begin()->first);
        records_.clear();
    }

    Time now() override { return now_ += 1us; }
    std::optional<os::TaskStat> stat(ProcessId, std::optional<ThreadId>) override { return {}; }
    bool maps_a_file_at(ProcessId, AddressRange) override { return false; }
    size_t read(ThreadId, VirtualAddress, std::span<std::byte>) override { return 0; }

    std::vector<os::MemoryMapping> mappings(ProcessId pid) override {
        std::vector<os::MemoryMapping> all;
        const auto process = processes_.find(raw(pid));
        if (process == processes_.end()) return all;
        process->second.is_known = true;
        for (size_t page = 0; page < kPages;) {
            if (process->second.pages[page].inode < 0) {
                ++page;
                continue;
            }
            all.push_back(mapping_around(process->second, page));
            page = page_of(all.back().range.end);
        }
        return all;
    }

    Result<std::vector<NodeId>> page_nodes(ThreadId task,
                                           std::span<const VirtualAddress> addresses) override {
        const auto process = processes_.find(raw(task));
        if (process == processes_.end()) return fail("it is gone");
        std::vector<NodeId> nodes;
        for (const VirtualAddress address : addresses) {
            nodes.push_back(process->second.pages[page_of(address)].node);
        }
        return nodes;
    }

    void step() {
        now_ += Time(1 + below(4'000'000));
        const int pid = std::next(processes_.begin(), below(processes_.size()))->first;
        const size_t roll = below(1000);
        if (roll < 800) return sample(pid);
        if (roll < 880) return map(pid);
        if (roll < 940) return unmap(pid);
        if (roll < 970) return remap(pid);
        if (roll < 990) return migrate(pid);
        if (roll < 994) return exec(pid);
        if (processes_.size() < 4) return fork(pid);
        processes_.erase(pid);
        records_.emplace_back(perf::Exit{ProcessId{pid}, ThreadId{pid}, now_});
    }

    // The engine then looks at the present, which `late_steps` have moved on.
    void deliver(Engine& engine, bool loses_records, size_t late_steps) {
        const Time until = now();
        const std::vector<perf::Record> batch = std::exchange(records_, {});
        for (size_t count = 0; count < late_steps; ++count) step();
        if (loses_records) engine.on_record(perf::Lost{.time = until, .of_mappings = true});
        for (const perf::Record& record : batch) {
            const bool may_be_lost = !std::holds_alternative<perf::Fork>(record);
            if (loses_records && may_be_lost && below(3) == 0) continue;
            if (const auto* sample = std::get_if<perf::Sample>(&record)) {
                const bool is_fault = sample->data_page_size.has_value();
                engine.on_sample(*sample,
                                 {is_fault ? SampleRole::page_fault : SampleRole::generic});
            } else {
                engine.on_record(record);
            }
        }
        engine.finish_batch(until);
    }

    size_t below(size_t bound) { return random_() % bound; }

    std::vector<Truth> truths;  // by the sample's ip

private:
    static constexpr size_t kPages = 96;
    static constexpr uint64_t kBase = 1 << 30;

    struct Page {
        int inode = -1;    // 0 for anonymous memory
        size_t first = 0;  // of its block
        NodeId node = kNoNode;
        Time was_anonymous_at = -1h;
    };
    struct Space {
        std::array<Page, kPages> pages;
        bool is_known = false;
    };

    static size_t page_of(VirtualAddress address) {
        return (raw(address) - kBase) / test::kPageBytes;
    }
    static VirtualAddress address_of(size_t page) {
        return VirtualAddress{kBase + page * test::kPageBytes};
    }
    static std::string path_of(int inode) {
        return inode == 0 ? "" : fmt::format("/data/{}", inode);
    }

    // Neighbouring anonymous blocks are one mapping.
    static os::MemoryMapping mapping_around(const Space& space, size_t page) {
        const int inode = space.pages[page].inode;
        size_t start = page, end = page;
        while (start > 0 && space.pages[start - 1].inode == inode) --start;
        while (end < kPages && space.pages[end].inode == inode) ++end;
        return {
            .range = {address_of(start), address_of(end)},
            .offset =
                FileOffset{inode == 0 ? 0 : (start - space.pages[page].first) * test::kPageBytes},
            .writable = true,
            .shared = inode != 0,
            .inode = static_cast<uint64_t>(inode),
            .path = path_of(inode)};
    }

    void fill(Space& space, size_t first, size_t count, int inode) {
        for (size_t page = first; page < std::min(first + count, kPages); ++page) {
            Page& it = space.pages[page];
            it = {inode, first, inode < 0 ? kNoNode : NodeId(below(2)),
                  it.inode == 0 ? now_ : it.was_anonymous_at};
        }
    }

    void map(int pid) {
        const size_t first = below(kPages);
        Space& space = processes_.at(pid);
        fill(space, first, 1 + below(12), below(2) == 0 ? 0 : next_inode_++);
        records_.emplace_back(
            perf::Mmap{ProcessId{pid}, ThreadId{pid}, now_, mapping_around(space, first)});
    }

    void unmap(int pid) { fill(processes_.at(pid), below(kPages), 1 + below(16), -1); }

    // As realloc does. Nothing that a kernel tells can show one anonymous block slipped into the
    // place of another within a moment, or a change before the first look, so those are left out.
    void remap(int pid) {
        Space& space = processes_.at(pid);
        const size_t count = 1 + below(3), from = below(kPages - count);
        const std::span source = std::span(space.pages).subspan(from, count);
        if (!space.is_known || std::ranges::any_of(source, &Page::inode)) return;
        for (size_t to = below(kPages); to + 2 * count <= kPages; ++to) {
            const auto is_free = [&](const Page& page) {
                return page.inode < 0 && now_ - page.was_anonymous_at > 1s;
            };
            if (!std::ranges::all_of(std::span(space.pages).subspan(to, 2 * count), is_free))
                continue;
            fill(space, to, 2 * count, 0);
            return fill(space, from, count, -1);
        }
    }

    perf::Sample sample_at(int pid, size_t page) const {
        return {.pid = ProcessId{pid},
                .tid = ThreadId{pid},
                .time = now_,
                .mode = perf::CpuMode::user,
                .ip = VirtualAddress{truths.size()},
                .cpu = CpuId{0},
                .data_address = address_of(page)};
    }

    void sample(int pid) {
        const size_t page = below(kPages);
        const Page& it = processes_.at(pid).pages[page];
        if (it.inode < 0) return;
        records_.emplace_back(sample_at(pid, page));
        truths.push_back({it.inode == 0 ? "[anon]" : path_of(it.inode), it.node});
    }

    // AutoNUMA moves a page in a hinting fault.
    void migrate(int pid) {
        const size_t page = below(kPages);
        Page& it = processes_.at(pid).pages[page];
        if (it.inode < 0) return;
        it.node = NodeId(1 - raw(it.node));
        perf::Sample fault = sample_at(pid, page);
        fault.data_page_size = test::kPageBytes;
        records_.emplace_back(fault);
    }

    void exec(int pid) {
        fill(processes_.at(pid), 0, kPages, -1);
        processes_.at(pid).is_known = true;
        records_.emplace_back(perf::Comm{ProcessId{pid}, ThreadId{pid}, now_, true, "next"});
        for (int count = 0; count < 6; ++count) map(pid);
    }

    void fork(int parent) {
        const int pid = next_pid_++;
        processes_[pid] = processes_.at(parent);
        records_.emplace_back(
            perf::Fork{ProcessId{pid}, ProcessId{parent}, ThreadId{pid}, ThreadId{parent}, now_});
    }

    std::mt19937_64 random_;
    Time now_ = 1h;
    std::map<int, Space> processes_;
    std::vector<perf::Record> records_;
    int next_pid_ = 100, next_inode_ = 1;
};

struct Score {
    double samples = 0, with_region = 0, with_node = 0;
};

void check(const Snapshot& snapshot, const ModelKernel& kernel, Score& score) {
    for (const Process& process : snapshot.processes) {
        for (const auto& [key, sums] : process.tallies) {
            const uint64_t ip = raw(snapshot.code[snapshot.code.frames_of(key.stack)[0]].offset);
            const ModelKernel::Truth& truth = kernel.truths.at(ip);
            ++score.samples;
            if (key.region != kNoRegion) {
                ++score.with_region;
                ASSERT_EQ(process[key.region].name, truth.name) << "sample " << ip;
            }
            if (key.memory_node != kNoNode) {
                ++score.with_node;
                ASSERT_EQ(raw(key.memory_node), raw(truth.node)) << "sample " << ip;
            }
            ASSERT_EQ(key.outcome == Outcome::unknown, key.doubt != Doubt::none) << "sample " << ip;
        }
    }
}

Score run_model(uint64_t seed, size_t longest_batch, bool loses_records) {
    ModelKernel kernel(seed);
    Engine engine({.probe = &kernel}, test::Replay::two_nodes());
    Score score;
    for (int interval = 0; interval < 4 && !testing::Test::HasFailure(); ++interval) {
        for (size_t steps = 0; steps < 500; ++steps) {
            kernel.step();
            if (kernel.below(longest_batch) != 0) continue;
            kernel.deliver(engine, loses_records && kernel.below(8) == 0,
                           kernel.below(longest_batch));
        }
        kernel.deliver(engine, false, 0);
        kernel.deliver(engine, false, 0);
        engine.prepare_to_close();
        while (!engine.has_caught_up()) kernel.deliver(engine, false, 0);
        SCOPED_TRACE(fmt::format("seed {}, interval {}", seed, interval));
        check(engine.close_interval(false), kernel, score);
    }
    return score;
}

TEST(Timeline, NoSampleGetsAWrongRegionOrNode) {
#ifdef NUMATOP_SANITIZED
    constexpr uint64_t kSeeds = 30;
#else
    constexpr uint64_t kSeeds = 300;
#endif
    for (uint64_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
        run_model(seed, 1 + seed % 30, seed % 2 == 0);
    }
}

TEST(Timeline, WithPromptLooksNearlyEverySampleGetsBoth) {
    for (uint64_t seed = 0; seed < 20; ++seed) {
        const Score score = run_model(seed, 1, false);
        EXPECT_GT(score.with_region, 0.9 * score.samples) << "seed " << seed;
        EXPECT_GT(score.with_node, 0.9 * score.samples) << "seed " << seed;
    }
}

}  // namespace
}  // namespace numatop
