#include "ui/page/run_over_time.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "common/base/path_name.h"
#include "profile/snapshot/fields.h"
#include "profile/snapshot/function_name.h"
#include "profile/snapshot/objects.h"
#include "ui/views/phrases.h"
#include "ui/views/region_story.h"

namespace numatop::ui {
namespace {

// Five minutes keep their seconds.
constexpr size_t kMostBins = 300;
// A program with more processes than this is one row, and past kMostSubjects all the rest are.
constexpr size_t kMostProcessesApart = 4, kMostSubjects = 60;
// Of nodes and cells together, while a tree grows.
constexpr size_t kMostTreeEntries = 1 << 21;
constexpr size_t kMostStrips = 1024;

}  // namespace

// Adds one interval, whose ids mean nothing in the next.
class RunOverTime::Adder {
public:
    Adder(RunOverTime& run, const Snapshot& interval)
        : run_(run),
          trees_(run.trees),
          interval_(interval),
          code_(interval.code),
          bin_(run.bins.size() - 1),
          frames_(code_.frames.size()) {}

    void add(const Process& process) {
        if (process.counts.samples == 0 && process.cpu.nodes.empty()) return;
        const LabelId subject = subject_label(process);
        const auto top_of = [&](TimeTree& tree) { return tree.child(TimeTree::kRoot, subject); };
        Amounts total = amounts_of(process.counts);
        total.cpu = process.cpu.total();
        trees_.totals.add(top_of(trees_.totals), bin_, total);

        for (const auto& [nodes, amounts] : sums_by(process, pair_of)) {
            if (nodes == kNoFlow) continue;
            const auto pair = trees_.flows.child(TimeTree::kRoot, pair_label(nodes));
            trees_.flows.add(trees_.flows.child(pair, subject), bin_, amounts);
        }
        for (const auto& [stack, amounts] : sums_by(process, &TallyKey::stack)) {
            trees_.calls.add(call_node(top_of(trees_.calls), stack), bin_, amounts);
            const LabelId line = labels_of(code_.frames_of(stack).front()).line;
            trees_.lines.add(trees_.lines.child(top_of(trees_.lines), line), bin_, amounts);
        }
        for (const auto& [field, counts] : by_field(code_, process)) {
            const LabelId label =
                run_.named(name_of(code_, field), fmt::to_string(code_[field].offset));
            trees_.fields.add(trees_.fields.child(top_of(trees_.fields), label), bin_,
                              amounts_of(counts));
        }
        const auto data_of = [&](const TallyKey& key) { return data_index(process, key); };
        const auto tallies = tallies_by(process, data_of);
        for (const auto& [index, amounts] : sums_by(process, data_of)) {
            if (index == kNoData) continue;
            const Region& data = data_at(process, index);
            const LabelId object = object_label(process, data, subject);
            trees_.objects.add(trees_.objects.child(top_of(trees_.objects), object), bin_, amounts);
            note_strip(object, with_footprint(process, data, tallies.at(index)));
        }
    }

private:
    struct FrameLabels {
        std::vector<LabelId> calls;  // outermost first
        LabelId line{};
    };

    Amounts amounts_of(const Counts& counts) const {
        return Amounts::of(counts, shows_wait(interval_.measurement));
    }

    static constexpr NodePair kNoFlow{kNoNode, kNoNode};

    static NodePair pair_of(const TallyKey& key) {
        const bool went_to_memory = key.outcome == Outcome::local || is_remote(key.outcome);
        return went_to_memory ? NodePair(key.cpu_node, key.memory_node) : kNoFlow;
    }

    template <typename KeyOf, typename Key = std::decay_t<std::invoke_result_t<KeyOf, TallyKey>>>
    std::vector<std::pair<Key, Amounts>> sums_by(const Process& process, KeyOf key_of) const {
        std::vector<std::pair<Key, Amounts>> sums;
        for (const Group<Key>& group : group_tallies(
                 process, {}, [&](const TallyKey& key) { return std::invoke(key_of, key); })) {
            if (group.counts.samples > 0) sums.emplace_back(group.key, amounts_of(group.counts));
        }
        return sums;
    }

    LabelId subject_label(const Process& process) {
        const auto [it, is_new] = run_.subjects_.try_emplace(process.key);
        if (is_new) {
            const bool has_pid = raw(process.key.pid) > 0;
            it->second =
                run_.add_label({.detail = has_pid ? fmt::to_string(raw(process.key.pid)) : "",
                                .is_subject = true,
                                .process = process.key});
        }
        if (Label& label = run_.labels_[raw(it->second)]; label.process) label.name = process.comm;
        return it->second;
    }

    LabelId pair_label(NodePair nodes) {
        const auto [it, is_new] = run_.pairs_.try_emplace(nodes);
        if (is_new) it->second = run_.add_label({.nodes = nodes});
        return it->second;
    }

    // Among several processes, areas of one name are one row.
    LabelId object_label(const Process& process, const Region& region, LabelId subject) {
        if (!run_[subject].process) return run_.named(region.name);
        const auto [it, is_new] = run_.objects_.try_emplace(std::pair(process.key, region.serial));
        if (is_new) it->second = run_.add_label({.process = process.key, .region = region.serial});
        run_.labels_[raw(it->second)].name = region.name;
        return it->second;
    }

    void note_strip(LabelId object, const Region& region) {
        if (region.strip.empty() || !run_[object].region) return;
        if (run_.strips_.size() >= kMostStrips && !run_.strips_.contains(object)) return;
        std::string symbols = strips_of(interval_.machine.topology, region).pages_on.text();
        if (symbols.empty()) return;
        std::vector<PagesOn>& history = run_.strips_[object];
        if (!history.empty() && history.back().bin == bin_) history.pop_back();
        if (history.empty() || history.back().symbols != symbols)
            history.push_back({bin_, std::move(symbols)});
    }

    const FrameLabels& labels_of(FrameId frame) {
        FrameLabels& labels = frames_[raw(frame)];
        if (!labels.calls.empty()) return labels;
        std::vector<Call> calls;
        append_calls(code_, frame, calls);
        const std::string_view module = base_name(code_[code_[code_[frame].function].module].path);
        for (const Call& call : calls | std::views::reverse)
            labels.calls.push_back(run_.named(without_parameters(call.name), module));
        labels.line = run_.named(without_parameters(calls.front().name),
                                 base_name(source_line(calls.front().source)));
        return labels;
    }

    TimeTree::Index call_node(TimeTree::Index node, StackId stack) {
        if (code_[stack].end == StackEnd::cut)
            node = trees_.calls.child(node, run_.named(kCutMark));
        for (const FrameId frame : code_.frames_of(stack) | std::views::reverse) {
            for (const LabelId call : labels_of(frame).calls) node = trees_.calls.child(node, call);
        }
        return node;
    }

    RunOverTime& run_;
    Trees& trees_;
    const Snapshot& interval_;
    const Code& code_;
    uint32_t bin_;
    std::vector<FrameLabels> frames_;
};

void RunOverTime::add(const Snapshot& interval) {
    if (interval.duration <= Time{} && interval.processes.empty()) return;  // a damaged one
    open_bin(interval);
    Adder adder(*this, interval);
    for (const Process& process : interval.processes) adder.add(process);
    const auto is_full = [](const TimeTree* tree, size_t most) {
        return tree->nodes().size() + tree->cells().size() > most;
    };
    for (TimeTree* tree : trees.all()) {
        if (!is_full(tree, kMostTreeEntries)) continue;
        group_subjects({});
        while (is_full(tree, kMostTreeEntries / 2)) tree->fold(tree->nodes().size() / 3);
    }
}

void RunOverTime::open_bin(const Snapshot& interval) {
    const Time began = interval.unix_start.value_or(interval.start);
    if (!origin) origin = began;
    // The clock may have been set back.
    const Time start = std::max(began - *origin, bins.empty() ? Time{} : bins.back().end);
    if (!bins.empty() && start - bins.back().end > interval.duration) {
        gaps.push_back({bins.back().end, start});
        if (gaps.size() > kMostBins)
            gaps.erase(std::ranges::min_element(gaps, {}, &Period::length));
    }
    if (intervals_ == kMostBins * intervals_in_bin_) halve_bins();
    if (intervals_++ % intervals_in_bin_ == 0) bins.push_back({start});
    bins.back().end = start + interval.duration;
    bins.back().covered += interval.duration;
}

void RunOverTime::halve_bins() {
    static_assert(kMostBins % 2 == 0);
    intervals_in_bin_ *= 2;
    for (size_t bin = 0; bin < kMostBins / 2; ++bin) {
        const Bin first = bins[2 * bin], second = bins[2 * bin + 1];
        bins[bin] = {first.start, second.end, first.covered + second.covered};
    }
    bins.resize(kMostBins / 2);
    for (TimeTree* tree : trees.all()) tree->halve_bins();
    for (auto& [object, history] : strips_) {
        std::vector<PagesOn> halved;
        for (PagesOn& state : history) {
            if (!halved.empty() && halved.back().bin == state.bin / 2) halved.pop_back();
            halved.push_back({state.bin / 2, std::move(state.symbols)});
        }
        history = std::move(halved);
    }
}

void RunOverTime::finish(const std::vector<Finding>& findings) {
    group_subjects(findings);
    const std::vector<double> importance = trees.totals.importance();
    std::vector<std::pair<double, LabelId>> ranked;
    for (const TimeTree::Node& node : trees.totals.nodes())
        ranked.emplace_back(importance[ranked.size()], node.label);
    std::ranges::sort(ranked, std::greater());
    absl::flat_hash_map<LabelId, LabelId> aliases;
    for (const auto& [share, label] : ranked | std::views::drop(kMostSubjects))
        aliases[label] = group_named("[other]");
    relabel(aliases);
}

void RunOverTime::group_subjects(const std::vector<Finding>& findings) {
    std::set<ProcessKey> singled_out;
    for (const Finding& finding : findings) {
        if (finding.process) singled_out.insert(*finding.process);
    }
    absl::flat_hash_map<std::string, size_t> namesakes;
    for (const auto& [process, label] : subjects_) ++namesakes[(*this)[label].name];
    absl::flat_hash_map<LabelId, LabelId> aliases;
    for (const TimeTree::Node& node : trees.totals.nodes()) {
        const Label label = (*this)[node.label];
        if (label.process && namesakes[label.name] > kMostProcessesApart &&
            !singled_out.contains(*label.process)) {
            aliases[node.label] = group_named(label.name);
        }
    }
    relabel(aliases);
}

// Takes aliases of subjects. The areas of those processes lose their identity with them.
void RunOverTime::relabel(const absl::flat_hash_map<LabelId, LabelId>& aliases) {
    if (aliases.empty()) return;
    for (auto& [process, subject] : subjects_) {
        if (const auto it = aliases.find(subject); it != aliases.end()) subject = it->second;
    }
    for (TimeTree* tree : trees.all()) {
        tree->relabel([&](LabelId id) {
            const Label& label = (*this)[id];
            if (label.region && !(*this)[subjects_.at(*label.process)].process)
                return named(std::string(label.name));
            const auto it = aliases.find(id);
            return it == aliases.end() ? id : it->second;
        });
    }
}

std::optional<LabelId> RunOverTime::subject_of(ProcessKey process) const {
    const auto it = subjects_.find(process);
    return it == subjects_.end() ? std::nullopt : std::optional(it->second);
}

std::span<const RunOverTime::PagesOn> RunOverTime::pages_on(LabelId object) const {
    const auto it = strips_.find(object);
    return it == strips_.end() ? std::span<const PagesOn>() : it->second;
}

LabelId RunOverTime::add_label(Label label) {
    labels_.push_back(std::move(label));
    return LabelId(labels_.size() - 1);
}

LabelId RunOverTime::named(std::string_view name, std::string_view detail) {
    const auto [it, is_new] =
        by_name_.try_emplace(std::pair(std::string(name), std::string(detail)));
    if (is_new) it->second = add_label({it->first.first, it->first.second});
    return it->second;
}

LabelId RunOverTime::group_named(const std::string& name) {
    const auto [it, is_new] = groups_.try_emplace(name);
    if (is_new) it->second = add_label({name, "several", true});
    return it->second;
}

}  // namespace numatop::ui
