// A cache of C bytes keeps what is used more densely than 1 / C: a line or page stays if its share
// of all the samples taken under that cache exceeds its share of the cache's size. So each use
// asks whether its line, its page or its neighbouring pages recur significantly more often than
// that. Nothing is inferred from a region as a whole, so hot keys say nothing of the heap around
// them, and many regions that would each fit do not fit together.

#include "profile/timer/cache/working_sets.h"

#include <bit>
#include <cmath>

#include "profile/timer/cache/frequent_table.h"

namespace numatop {
namespace {

using timer::count_up;
using timer::FrequentTable;

// The model counts in these pages whatever the size of the real ones, which would be too coarse.
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kPagesPerBlock = 16;
constexpr uint64_t kBlockBytes = kPagesPerBlock * kPageBytes;

// A scan stalls where it enters a page, so the lines there recur as often as the whole page.
constexpr uint64_t kPageEntryBytes = 256;

// Half of a cache is counted on: it also holds code, the kernel's data and what we do not sample.
// A guest is told the size of a cache that it shares with other guests.
uint64_t usable_cache_bytes(const os::Topology& topology, size_t cpus) {
    constexpr uint64_t kLeast = 256 << 10, kWhereUnknown = 4 << 20, kPerVirtualCpu = 4 << 20;
    uint64_t bytes = topology.last_level_cache_bytes.value_or(kWhereUnknown);
    if (topology.virtualized) bytes = std::min(bytes, kPerVirtualCpu * cpus);
    return std::max(bytes / 2, kLeast);
}

// The same in every run, so that a file always gives the same report.
uint64_t hash_of(const MemoryUse& use, uint64_t unit_bytes) {
    const auto mix = [](uint64_t value) {
        const __uint128_t product = __uint128_t{value} * 0x9e3779b97f4a7c15;
        return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
    };
    return mix(mix(mix(use.space) + (use.position >> std::countr_zero(unit_bytes))));
}

// What is shown to stay in one last-level cache.
class CacheModel {
public:
    CacheModel(uint64_t cache_bytes, uint64_t line_bytes)
        : cache_bytes_(cache_bytes),
          line_bytes_(line_bytes),
          history_(std::clamp<uint64_t>(4 * cache_bytes / kPageBytes, 8 << 10, 64 << 10)),
          lines_(history_),
          blocks_(history_ / 4) {}

    void count(const MemoryUse& use) {
        ++samples_;
        count_up(lines_[hash_of(use, line_bytes_)].samples);
        Block& block = blocks_[hash_of(use, kBlockBytes)];
        count_up(block.samples);
        count_up(block.pages[page_in_block(use)]);
    }

    void set_thresholds() {
        // Data that only just fits reaches the first 1 time in 200, and the second half of the
        // time.
        hot_ =
            thresholds([](double expected) { return expected + 2.5 * std::sqrt(expected) + 0.75; });
        warm_ = thresholds([](double expected) { return expected; });
    }

    MemoryUse::Served verdict(const MemoryUse& use) const {
        if (!reaches(use, warm_)) return MemoryUse::Served::memory;
        return reaches(use, hot_) ? MemoryUse::Served::cache : MemoryUse::Served::probably_cache;
    }

    void age() {
        for (; samples_ > history_; samples_ /= 2) {
            lines_.halve();
            blocks_.halve();
        }
    }

private:
    struct Line {
        uint16_t samples = 0;
        void halve() { samples /= 2; }
    };

    struct Block {
        uint16_t samples = 0;
        std::array<uint16_t, kPagesPerBlock> pages{};
        void halve() {
            samples /= 2;
            for (uint16_t& page : pages) page /= 2;
        }
    };

    static size_t page_in_block(const MemoryUse& use) {
        return use.position / kPageBytes % kPagesPerBlock;
    }

    // Counts of samples.
    struct Thresholds {
        unsigned line = 0, page = 0, block = 0;
    };

    // The use itself, and `others` for the count that data which only just fits would have.
    Thresholds thresholds(double (*others)(double expected)) const {
        const auto count_for = [&](uint64_t unit_bytes) {
            const double expected = static_cast<double>(samples_ * unit_bytes) / cache_bytes_;
            return 1 + static_cast<unsigned>(std::ceil(others(expected)));
        };
        return {count_for(line_bytes_), count_for(kPageBytes), count_for(kBlockBytes)};
    }

    bool reaches(const MemoryUse& use, const Thresholds& least) const {
        const Block& block = blocks_.find(hash_of(use, kBlockBytes));
        if (block.pages[page_in_block(use)] >= least.page) return true;
        if (block.samples >= least.block) {
            // Each page counts only up to a limit, so that a few hot ones do not carry the rest.
            unsigned spread = 0;
            for (const unsigned samples : block.pages) spread += std::min(samples, hot_.page);
            if (spread >= least.block) return true;
        }
        return use.position % kPageBytes >= kPageEntryBytes &&
               lines_.find(hash_of(use, line_bytes_)).samples >= least.line;
    }

    uint64_t cache_bytes_, line_bytes_;
    uint64_t history_;  // in samples
    uint64_t samples_ = 0;
    FrequentTable<Line> lines_;
    FrequentTable<Block> blocks_;
    Thresholds hot_, warm_;
};

// Which of the hot lines are written while other nodes use them, and so cannot stay in a cache.
class SharingModel {
public:
    explicit SharingModel(uint64_t line_bytes) : line_bytes_(line_bytes) {}

    void count(const MemoryUse& use) {
        ++samples_;
        lines_[hash_of(use, line_bytes_)].add(use);
        pages_[hash_of(use, kPageBytes)].add(use);
    }

    MemoryUse::Served verdict(const MemoryUse& use) const {
        const Traffic& line = lines_.find(hash_of(use, line_bytes_));
        if (!line.is_contended()) {
            if (!pages_.find(hash_of(use, kPageBytes)).is_contended())
                return MemoryUse::Served::cache;
            // In a contended page, a line must show that it is one node's own, or is only read.
            const bool is_calm = line.node_changes == 0 || line.stores == 0;
            if (is_calm && line.samples >= kTelling) return MemoryUse::Served::cache;
        }
        return line.writer_changes > 0 ? MemoryUse::Served::bouncing : MemoryUse::Served::contended;
    }

    void age() {
        for (; samples_ > kHistory; samples_ /= 2) {
            lines_.halve();
            pages_.halve();
        }
    }

private:
    static constexpr size_t kHistory = 16 << 10;
    static constexpr unsigned kTelling = 8;

    struct Traffic {
        uint16_t samples = 0, stores = 0, node_changes = 0, writer_changes = 0;
        NodeId node = kNoNode, writer = kNoNode;

        void add(const MemoryUse& use) {
            count_up(samples);
            follow(node, use.cpu_node, node_changes);
            if (!use.is_store) return;
            count_up(stores);
            follow(writer, use.cpu_node, writer_changes);
        }

        static void follow(NodeId& last, NodeId now, uint16_t& changes) {
            if (last != now && last != kNoNode) count_up(changes);
            last = now;
        }

        // Nodes that run at once take turns all the time; a thread that migrates does so rarely.
        bool is_contended() const {
            return node_changes >= 4 && node_changes * 16 >= samples && stores * 16 >= samples;
        }

        void halve() {
            for (uint16_t* count : {&samples, &stores, &node_changes, &writer_changes}) *count /= 2;
        }
    };

    uint64_t line_bytes_;
    size_t samples_ = 0;
    FrequentTable<Traffic> lines_{kHistory};
    FrequentTable<Traffic> pages_{kHistory / 2};
};

}  // namespace

struct WorkingSets::State {
    struct Cache {
        uint64_t usable_bytes = 0;
        std::optional<CacheModel> model;  // from its first sample on
        std::vector<MemoryUse*> uses;     // of the batch

        void classify(uint64_t line_bytes) {
            if (uses.empty()) return;
            if (!model) model.emplace(usable_bytes, line_bytes);
            for (const MemoryUse* use : uses) model->count(*use);
            model->set_thresholds();
            for (MemoryUse* use : uses) use->served = model->verdict(*use);
            model->age();
            uses.clear();
        }
    };

    void add_cache(const os::Topology& topology, const std::vector<CpuId>& cpus) {
        for (const CpuId cpu : cpus) {
            const auto index = static_cast<size_t>(raw(cpu));
            if (index >= cache_of_cpu.size()) cache_of_cpu.resize(index + 1);
            cache_of_cpu[index] = caches.size();
        }
        caches.push_back({usable_cache_bytes(topology, cpus.size())});
    }

    Cache& cache_of(CpuId cpu) {
        const auto index = static_cast<size_t>(raw(cpu));
        return caches[index < cache_of_cpu.size() ? cache_of_cpu[index] : 0];
    }

    std::vector<Cache> caches;  // the first is for CPUs that the topology does not list
    std::vector<size_t> cache_of_cpu;
    uint64_t line_bytes = 0;
    std::optional<SharingModel> sharing;  // with several nodes
};

WorkingSets::WorkingSets(const os::Topology& topology) : state_(std::make_unique<State>()) {
    state_->line_bytes = topology.units.line_bytes;
    state_->caches.push_back({usable_cache_bytes(topology, 1)});
    for (const auto& cpus : topology.cache_domains) state_->add_cache(topology, cpus);
    if (topology.cache_domains.empty()) {
        for (const os::Node& node : topology.nodes) state_->add_cache(topology, node.cpus);
    }
    if (topology.nodes.size() > 1) state_->sharing.emplace(state_->line_bytes);
}

WorkingSets::~WorkingSets() = default;

void WorkingSets::classify(std::span<MemoryUse> uses) {
    State& state = *state_;
    // One cache at a time, so that its model stays in ours.
    for (MemoryUse& use : uses) state.cache_of(use.cpu).uses.push_back(&use);
    for (State::Cache& cache : state.caches) cache.classify(state.line_bytes);
    if (!state.sharing) return;
    for (const MemoryUse& use : uses) {
        if (use.served == MemoryUse::Served::cache) state.sharing->count(use);
    }
    for (MemoryUse& use : uses) {
        if (use.served == MemoryUse::Served::cache) use.served = state.sharing->verdict(use);
    }
    state.sharing->age();
}

}  // namespace numatop
