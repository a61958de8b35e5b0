#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/snapshot/query.h"
#include "ui/page/time_tree.h"

namespace numatop::ui {

// Beside a hardware source the wait comes from other samples, which know no data and no nodes.
inline bool shows_wait(const Measurement& measurement) {
    return measurement.has_wait && measurement.basis == Basis::cpu_time;
}

// A row's name on the page.
struct Label {
    std::string name, detail;
    bool is_subject = false;  // a process or a program, to which the page can be narrowed
    std::optional<ProcessKey> process;
    std::optional<uint64_t> region;  // its serial in that process
    std::optional<NodePair> nodes;
};

// The sums that let the page narrow itself to any range of time, in bounded memory.
class RunOverTime {
public:
    struct Bin {
        Time start{}, end{};  // from the start of the run
        Time covered{};       // less than that where the run has gaps
    };
    struct PagesOn {
        uint32_t bin = 0;
        std::string symbols;
    };
    // Each but `flows` has subjects at its top. That one has node pairs, and subjects beneath.
    struct Trees {
        TimeTree totals, flows, calls, objects, fields, lines;

        auto all() { return std::array{&totals, &flows, &calls, &objects, &fields, &lines}; }
    };

    void add(const Snapshot& interval);

    // Call it once, last. The processes of these findings keep rows of their own.
    void finish(const std::vector<Finding>& findings);

    const Label& operator[](LabelId id) const { return labels_[raw(id)]; }
    std::optional<LabelId> subject_of(ProcessKey process) const;
    // The strip of an object's pages, each time that it changed.
    std::span<const PagesOn> pages_on(LabelId object) const;

    std::optional<Time> origin;  // on the clock of Period
    std::vector<Bin> bins;
    std::vector<Period> gaps;  // the longest, from the start of the run
    Trees trees;

private:
    class Adder;

    void open_bin(const Snapshot& interval);
    void halve_bins();
    void group_subjects(const std::vector<Finding>& findings);
    void relabel(const absl::flat_hash_map<LabelId, LabelId>& aliases);
    LabelId add_label(Label label);
    LabelId named(std::string_view name, std::string_view detail = {});
    LabelId group_named(const std::string& name);

    size_t intervals_ = 0, intervals_in_bin_ = 1;
    std::vector<Label> labels_{{.name = "[other]"}};
    absl::flat_hash_map<std::pair<std::string, std::string>, LabelId> by_name_;
    absl::flat_hash_map<std::string, LabelId> groups_;
    std::map<ProcessKey, LabelId> subjects_;
    std::map<std::pair<ProcessKey, uint64_t>, LabelId> objects_;
    absl::flat_hash_map<NodePair, LabelId> pairs_;
    absl::flat_hash_map<LabelId, std::vector<PagesOn>> strips_;
};

}  // namespace numatop::ui
