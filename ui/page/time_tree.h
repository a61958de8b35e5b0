#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "profile/snapshot/counts.h"

namespace numatop::ui {

// The part of Counts that the page sums.
struct Amounts {
    double samples = 0;
    double judged = 0;  // the weight whose wait is known or, without wait, whose data was placed
    double weight = 0, local = 0, remote = 0, squares = 0;
    double wait = 0, remote_wait = 0, cpu = 0;  // seconds

    static Amounts of(const Counts& counts, bool has_wait);
    Amounts& operator+=(const Amounts& other);
};

constexpr double Amounts::* kAmounts[] = {
    &Amounts::samples, &Amounts::judged, &Amounts::weight,      &Amounts::local, &Amounts::remote,
    &Amounts::squares, &Amounts::wait,   &Amounts::remote_wait, &Amounts::cpu};

enum class LabelId : uint32_t {};
constexpr LabelId kOtherLabel{0};

// Amounts by a path of labels, such as a process and a call chain, and by bin of time.
class TimeTree {
public:
    enum class Index : uint32_t {};
    static constexpr Index kRoot{UINT32_MAX};

    struct Node {
        Index parent;  // it comes before its children
        LabelId label;
        uint32_t latest_cell = UINT32_MAX;
    };
    struct Cell {
        Index node;
        uint32_t bin;
        Amounts amounts;  // of the node itself, without its children
    };

    Index child(Index parent, LabelId label);

    // Bins must come in order.
    void add(Index node, uint32_t bin, const Amounts& amounts);

    // Joins bins 0 and 1, 2 and 3, and so on.
    void halve_bins();

    // Siblings that get the same label become one.
    void relabel(const std::function<LabelId(LabelId)>& new_label);

    // Keeps the `most` nodes that matter most. The others go to a sibling with kOtherLabel.
    void fold(size_t most);

    // With its children, each node's largest share of any of the tree's amounts that rank rows.
    std::vector<double> importance() const;

    std::span<const Node> nodes() const { return nodes_; }
    // After any of the three changes above, they are in the order of node and bin.
    std::span<const Cell> cells() const { return cells_; }

private:
    void rebuild(const std::function<LabelId(size_t node)>& label_of, unsigned bin_shift);

    std::vector<Node> nodes_;
    std::vector<Cell> cells_;
    absl::flat_hash_map<std::pair<Index, LabelId>, Index> children_;
};

}  // namespace numatop::ui
