#include "profile/snapshot/merge_fold.h"

#include <algorithm>

namespace numatop {
namespace {

constexpr std::string_view kOtherName = "[other]";
constexpr ThreadId kOtherThreads{raw(kOtherProcesses)};
constexpr uint64_t kOtherRegions = UINT64_MAX;

// Is given the weight of every row, and is then asked about each in the same order.
class Heaviest {
public:
    void add(double weight) { weights_.push_back(weight); }

    void keep(size_t count) {
        if (count >= weights_.size()) return;
        std::vector<double> sorted = weights_;
        std::ranges::nth_element(sorted, sorted.begin() + count, std::greater());
        threshold_ = sorted[count];
        ties_ = count - std::ranges::count_if(weights_, [&](double w) { return w > threshold_; });
    }

    bool keeps_next() {
        const double weight = weights_[next_++];
        if (weight != threshold_ || ties_ == 0) return weight > threshold_;
        --ties_;
        return true;
    }

private:
    std::vector<double> weights_;
    double threshold_ = -1;
    size_t ties_ = 0, next_ = 0;
};

class RowFolder {
public:
    RowFolder(Snapshot& snapshot, Folding folding) : snapshot_(snapshot), folding_(folding) {
        for (const Process& process : snapshot.processes) {
            for (const Tally& tally : process.tallies) samples_ += tally.sums.samples;
            remote_weight_ += process.counts.remote_weight;
            cpu_seconds_ += process.cpu.total();
        }
        Code& code = snapshot.code;
        code.modules.emplace_back();
        code.functions.push_back({std::string(kOtherName), last_id<ModuleId>(code.modules)});
        code.frames.push_back({last_id<FunctionId>(code.functions)});
        other_frame_ = last_id<FrameId>(code.frames);
        other_stack_ = add_stack({other_frame_});
        leaf_stacks_.assign(code.frames.size(), other_stack_);
    }

    void fold(const RowCounts& keep) {
        for (const Process& process : snapshot_.processes) weigh(process);
        processes_.keep(keep.processes);
        threads_.keep(keep.threads);
        regions_.keep(keep.regions);
        tallies_.keep(keep.tallies);
        touches_.keep(keep.touches);
        for (Process& process : snapshot_.processes) fold(process);
    }

private:
    template <typename Id, typename Rows>
    static Id last_id(const Rows& rows) {
        return Id{static_cast<uint32_t>(rows.size() - 1)};
    }

    static double share(double part, double whole) { return part > 0 ? part / whole : 0; }

    StackId add_stack(std::initializer_list<FrameId> frames) {
        Code& code = snapshot_.code;
        code.stacks.push_back({static_cast<uint32_t>(code.stack_frames.size()),
                               static_cast<uint32_t>(frames.size()), StackEnd::cut});
        code.stack_frames.insert(code.stack_frames.end(), frames);
        return last_id<StackId>(code.stacks);
    }

    StackId folded(StackId stack) {
        if (folding_ != Folding::callers) return other_stack_;
        if (snapshot_.code[stack].count == 1) return stack;
        const FrameId leaf = snapshot_.code.frames_of(stack).front();
        StackId& folded = leaf_stacks_[raw(leaf)];
        if (folded == other_stack_) folded = add_stack({leaf, other_frame_});
        return folded;
    }

    void weigh(const Process& process) {
        std::vector<double> threads(process.threads.size());
        std::vector<double> regions(process.regions.size());
        // Of two idle processes, the one that still runs matters more.
        double total = share(process.cpu.total(), cpu_seconds_) + (process.exited ? 0 : 1e-15);
        for (const auto& [key, sums] : process.tallies) {
            const double weight = share(sums.samples, samples_) +
                                  share(is_remote(key.outcome) ? sums.weight : 0, remote_weight_);
            tallies_.add(weight);
            threads[raw(key.thread)] += weight;
            if (key.region != kNoRegion) regions[raw(key.region)] += weight;
            total += weight;
        }
        processes_.add(total);
        for (size_t i = 0; i < threads.size(); ++i) {
            threads_.add(threads[i] + share(process.threads[i].cpu.total(), cpu_seconds_));
        }
        for (size_t i = 0; i < regions.size(); ++i) {
            regions_.add(regions[i]);
            for (const FirstTouch& touch : process.regions[i].first_touches) {
                touches_.add(regions[i] * touch.pages);
            }
        }
        for (const SharedLine& line : process.shared_lines) {
            for (const auto& writer : line.writers) touches_.add(share(writer.samples, samples_));
        }
    }

    void fold_first_touches(Region& region) {
        std::vector<FirstTouch> kept, others;
        for (const FirstTouch& touch : region.first_touches) {
            if (touches_.keeps_next()) {
                kept.push_back(touch);
                continue;
            }
            auto other = std::ranges::find_if(others, [&](const FirstTouch& row) {
                return row.cpu_node == touch.cpu_node && row.memory_node == touch.memory_node;
            });
            if (other == others.end()) {
                other = others.insert(
                    other, {other_stack_, kOtherThreads, touch.cpu_node, touch.memory_node});
            }
            other->pages += touch.pages;
            other->samples += touch.samples;
        }
        kept.insert(kept.end(), others.begin(), others.end());
        region.first_touches = std::move(kept);
    }

    static Thread other_thread() { return {kOtherThreads, std::string(kOtherName)}; }

    static Region other_region() {
        return {
            .serial = kOtherRegions, .kind = RegionKind::other, .name = std::string(kOtherName)};
    }

    void fold_tallies(Process& process, bool process_kept) {
        const ThreadIndex threads_end{static_cast<uint32_t>(process.threads.size())};
        const RegionIndex regions_end{static_cast<uint32_t>(process.regions.size())};
        for (auto& [key, sums] : process.tallies) {
            if (tallies_.keeps_next() && process_kept) continue;
            key.stack = process_kept ? folded(key.stack) : other_stack_;
            if (folding_ != Folding::thread_and_region) continue;
            key.thread = threads_end;
            if (process.threads.size() == raw(threads_end)) {
                process.threads.push_back(other_thread());
            }
            if (key.region == kNoRegion) continue;
            key.region = regions_end;
            if (process.regions.size() == raw(regions_end)) {
                process.regions.push_back(other_region());
            }
        }
    }

    void fold(Process& process) {
        const bool kept = processes_.keeps_next();
        for (Thread& thread : process.threads) {
            if (threads_.keeps_next() && kept) continue;
            thread = {kOtherThreads, other_thread().comm, thread.cpu, thread.node_changes};
        }
        for (Region& region : process.regions) {
            fold_first_touches(region);
            if (!regions_.keeps_next() || !kept) region = other_region();
        }
        for (SharedLine& line : process.shared_lines) {
            std::erase_if(line.writers, [&](const auto&) { return !touches_.keeps_next(); });
        }
        std::erase_if(process.shared_lines, [](const auto& line) { return line.writers.empty(); });
        fold_tallies(process, kept);
        if (kept) return;
        process = {.key = {kOtherProcesses},
                   .comm = std::string(kOtherName),
                   .cpu = std::move(process.cpu),
                   .threads = std::move(process.threads),
                   .regions = std::move(process.regions),
                   .tallies = std::move(process.tallies)};
    }

    Snapshot& snapshot_;
    Folding folding_;
    double samples_ = 0, remote_weight_ = 0, cpu_seconds_ = 0;
    Heaviest processes_, threads_, regions_, tallies_, touches_;
    FrameId other_frame_{};
    StackId other_stack_{};
    std::vector<StackId> leaf_stacks_;  // by leaf frame
};

}  // namespace

void fold_lightest_rows(Snapshot& snapshot, const RowCounts& keep, Folding folding) {
    RowFolder(snapshot, folding).fold(keep);
}

}  // namespace numatop
