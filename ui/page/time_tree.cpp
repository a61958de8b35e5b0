#include "ui/page/time_tree.h"

#include <algorithm>
#include <numeric>

namespace numatop::ui {

Amounts Amounts::of(const Counts& counts, bool has_wait) {
    return {
        .samples = static_cast<double>(counts.samples),
        .judged = has_wait ? counts.timed_seconds : counts.weight * counts.coverage().value_or(0),
        .weight = counts.weight,
        .local = counts.local_weight,
        .remote = counts.remote_weight,
        .squares = counts.weight_squares,
        .wait = counts.wait_seconds,
        .remote_wait = counts.remote_wait_seconds};
}

Amounts& Amounts::operator+=(const Amounts& other) {
    for (const auto amount : kAmounts) this->*amount += other.*amount;
    return *this;
}

TimeTree::Index TimeTree::child(Index parent, LabelId label) {
    const auto [it, is_new] = children_.try_emplace(std::pair(parent, label), Index(nodes_.size()));
    if (is_new) nodes_.push_back({parent, label});
    return it->second;
}

void TimeTree::add(Index node, uint32_t bin, const Amounts& amounts) {
    uint32_t& latest = nodes_[raw(node)].latest_cell;
    if (latest == UINT32_MAX || cells_[latest].bin != bin) {
        latest = cells_.size();
        cells_.push_back({node, bin});
    }
    cells_[latest].amounts += amounts;
}

void TimeTree::halve_bins() {
    rebuild([&](size_t node) { return nodes_[node].label; }, 1);
}

void TimeTree::relabel(const std::function<LabelId(LabelId)>& new_label) {
    rebuild([&](size_t node) { return new_label(nodes_[node].label); }, 0);
}

std::vector<double> TimeTree::importance() const {
    std::vector<double> shares(nodes_.size());
    for (const auto amount :
         {&Amounts::weight, &Amounts::remote, &Amounts::remote_wait, &Amounts::cpu}) {
        std::vector<double> sums(nodes_.size());
        double total = 0;
        for (const Cell& cell : cells_) {
            sums[raw(cell.node)] += cell.amounts.*amount;
            total += cell.amounts.*amount;
        }
        for (size_t node = nodes_.size(); total > 0 && node-- > 0;) {
            if (nodes_[node].parent != kRoot) sums[raw(nodes_[node].parent)] += sums[node];
            shares[node] = std::max(shares[node], sums[node] / total);
        }
    }
    return shares;
}

void TimeTree::fold(size_t most) {
    const std::vector<double> shares = importance();
    // A tie goes to the earlier node, so that no child outlasts its parent.
    const auto rank_of = [&](size_t node) { return std::pair(-shares[node], node); };
    std::vector<size_t> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    if (most < order.size()) std::ranges::nth_element(order, order.begin() + most, {}, rank_of);
    rebuild(
        [&](size_t node) {
            const bool stays = most >= order.size() || rank_of(node) < rank_of(order[most]);
            return stays ? nodes_[node].label : kOtherLabel;
        },
        0);
}

void TimeTree::rebuild(const std::function<LabelId(size_t node)>& label_of, unsigned bin_shift) {
    TimeTree next;
    std::vector<Index> moved(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
        const Index parent = nodes_[node].parent == kRoot ? kRoot : moved[raw(nodes_[node].parent)];
        const bool is_in_other = parent != kRoot && next.nodes_[raw(parent)].label == kOtherLabel;
        moved[node] = is_in_other ? parent : next.child(parent, label_of(node));
    }
    // Node and bin in one word, beside the cell's position.
    std::vector<std::pair<uint64_t, uint32_t>> order;
    order.reserve(cells_.size());
    for (const Cell& cell : cells_) {
        order.emplace_back(uint64_t{raw(moved[raw(cell.node)])} << 32 | cell.bin >> bin_shift,
                           order.size());
    }
    std::ranges::sort(order);
    for (const auto& [key, position] : order)
        next.add(Index(key >> 32), static_cast<uint32_t>(key), cells_[position].amounts);
    *this = std::move(next);
}

}  // namespace numatop::ui
