#include "profile/snapshot/merge_fold.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "profile/snapshot/objects.h"

namespace numatop {
namespace {

constexpr std::string_view kOtherName = "[other]";
constexpr ThreadId kOtherThreads{raw(kOtherProcesses)};
constexpr uint64_t kOtherRegions = UINT64_MAX;

// Is given the rows of one kind, and is then asked about each in the same order.
class Heaviest {
public:
    struct Row {
        double weight = 0;
        size_t tallies = 0;

        void add_tally(double tally_weight) {
            weight += tally_weight;
            ++tallies;
        }
    };

    void add(Row row) { rows_.push_back(row); }

    void keep(size_t most_rows, size_t most_tallies = SIZE_MAX) {
        std::vector<uint32_t> order(rows_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater{},
                                 [&](size_t at) { return rows_[at].weight; });
        order.resize(std::min(order.size(), most_rows));
        kept_.resize(rows_.size());
        for (const size_t at : order) {
            if (rows_[at].tallies > most_tallies) continue;
            most_tallies -= rows_[at].tallies;
            kept_[at] = true;
        }
    }

    bool keeps_next() { return kept_[next_++]; }

private:
    std::vector<Row> rows_;
    std::vector<bool> kept_;
    size_t next_ = 0;
};

// The same for rows that a process does not list, and that only its tallies name.
template <typename Id>
class HeaviestOfTallies {
public:
    void start_process() { row_of_.clear(); }

    void add_tally(Id id, double weight) {
        const auto [it, is_new] = row_of_.try_emplace(id, rows_.size());
        if (is_new) rows_.emplace_back();
        rows_[it->second].add_tally(weight);
        row_of_tally_.push_back(it->second);
    }

    void keep(size_t most_tallies) {
        Heaviest heaviest;
        for (const Heaviest::Row& row : rows_) heaviest.add(row);
        heaviest.keep(SIZE_MAX, most_tallies);
        std::generate_n(std::back_inserter(kept_), rows_.size(),
                        [&] { return heaviest.keeps_next(); });
    }

    bool keeps_next_tally() { return kept_[row_of_tally_[next_++]]; }

private:
    absl::flat_hash_map<Id, uint32_t> row_of_;
    std::vector<Heaviest::Row> rows_;
    std::vector<uint32_t> row_of_tally_;
    std::vector<bool> kept_;
    size_t next_ = 0;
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
        const auto tallies_for = [&](Folding step) {
            return folding_ >= step ? keep.tallies : SIZE_MAX;
        };
        processes_.keep(keep.processes);
        stacks_.keep(tallies_for(Folding::callers));
        threads_.keep(keep.threads, tallies_for(Folding::threads));
        functions_.keep(tallies_for(Folding::functions));
        regions_.keep(keep.regions, tallies_for(Folding::regions));
        objects_.keep(keep.regions / 2, tallies_for(Folding::regions));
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

    StackId without_callers(StackId stack) {
        if (snapshot_.code[stack].count == 1) return stack;
        const FrameId leaf = snapshot_.code.frames_of(stack).front();
        StackId& folded = leaf_stacks_[raw(leaf)];
        if (folded == other_stack_) folded = add_stack({leaf, other_frame_});
        return folded;
    }

    void weigh(std::span<const Region> regions, std::span<const Heaviest::Row> rows,
               Heaviest& all) {
        for (size_t i = 0; i < regions.size(); ++i) {
            all.add(rows[i]);
            for (const FirstTouch& touch : regions[i].first_touches)
                touches_.add({rows[i].weight * touch.pages});
        }
    }

    void weigh(const Process& process) {
        std::vector<Heaviest::Row> threads(process.threads.size()), regions(process.regions.size()),
            objects(process.objects.size());
        // Of two idle processes, the one that still runs matters more.
        double total = share(process.cpu.total(), cpu_seconds_) + (process.exited ? 0 : 1e-15);
        stacks_.start_process();
        functions_.start_process();
        const Code& code = snapshot_.code;
        for (const auto& [key, sums] : process.tallies) {
            const double weight = share(sums.samples, samples_) +
                                  share(is_remote(key.outcome) ? sums.weight : 0, remote_weight_);
            stacks_.add_tally(key.stack, weight);
            functions_.add_tally(code.leaf_function(key.stack), weight);
            threads[raw(key.thread)].add_tally(weight);
            if (key.region != kNoRegion) regions[raw(key.region)].add_tally(weight);
            if (key.object != kNoObject) objects[raw(key.object)].add_tally(weight);
            total += weight;
        }
        processes_.add({total});
        for (size_t i = 0; i < threads.size(); ++i) {
            threads[i].weight += share(process.threads[i].cpu.total(), cpu_seconds_);
            threads_.add(threads[i]);
        }
        weigh(process.regions, regions, regions_);
        weigh(process.objects, objects, objects_);
        for (const SharedLine& line : process.shared_lines) {
            for (const auto& writer : line.writers) touches_.add({share(writer.samples, samples_)});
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
            other->bytes += touch.bytes;
        }
        kept.insert(kept.end(), others.begin(), others.end());
        region.first_touches = std::move(kept);
    }

    void fold_stacks(Process& process, bool process_kept) {
        for (auto& [key, sums] : process.tallies) {
            const bool stack_kept = stacks_.keeps_next_tally();
            if (!functions_.keeps_next_tally() || !process_kept) {
                key.stack = other_stack_;
            } else if (!stack_kept) {
                key.stack = without_callers(key.stack);
            }
        }
    }

    // The samples of the others stay with their regions.
    void fold_objects(Process& process, bool process_kept) {
        std::vector<bool> is_kept;
        for (Region& object : process.objects) {
            fold_first_touches(object);
            is_kept.push_back(objects_.keeps_next() && process_kept);
        }
        for (Tally& tally : process.tallies) {
            if (tally.key.object == kNoObject || is_kept[raw(tally.key.object)]) continue;
            tally.key.object = kNoObject;
            tally.sums.slices = 0;
        }
        join_objects(process);
    }

    void fold(Process& process) {
        const bool kept = processes_.keeps_next();
        for (Thread& thread : process.threads) {
            if (threads_.keeps_next() && kept) continue;
            thread = {kOtherThreads, std::string(kOtherName), thread.cpu, thread.node_changes};
        }
        for (Region& region : process.regions) {
            fold_first_touches(region);
            if (regions_.keeps_next() && kept) continue;
            region = {.serial = kOtherRegions,
                      .kind = RegionKind::other,
                      .name = std::string(kOtherName)};
        }
        fold_objects(process, kept);
        for (SharedLine& line : process.shared_lines) {
            std::erase_if(line.writers, [&](const auto&) { return !touches_.keeps_next(); });
        }
        std::erase_if(process.shared_lines, [](const auto& line) { return line.writers.empty(); });
        fold_stacks(process, kept);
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
    Heaviest processes_, threads_, regions_, objects_, touches_;
    HeaviestOfTallies<StackId> stacks_;
    HeaviestOfTallies<FunctionId> functions_;
    FrameId other_frame_{};
    StackId other_stack_{};
    std::vector<StackId> leaf_stacks_;  // by leaf frame
};

}  // namespace

void fold_lightest_rows(Snapshot& snapshot, const RowCounts& keep, Folding folding) {
    RowFolder(snapshot, folding).fold(keep);
}

}  // namespace numatop
