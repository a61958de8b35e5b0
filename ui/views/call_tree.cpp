#include "ui/views/call_tree.h"

#include <absl/container/btree_map.h>

namespace numatop::ui {
namespace {

constexpr double kSmallestBranch = 0.005;

// A stack, and how far along it a branch has got. Frame 0 is the innermost.
struct Walker {
    const Group<StackId>* stack;
    ptrdiff_t frame;
};

struct Branch {
    FunctionId function{};
    Counts counts;
    std::vector<Walker> walkers;
    size_t depth = 0;
    bool forks = false;  // it has siblings
};

class TreeGrower {
public:
    TreeGrower(const Scene& scene, std::vector<TreeRow>& rows)
        : code_(scene.snapshot.code), ranking_(scene.ranking), rows_(rows) {}

    // `step` is +1 toward callers and -1 toward callees.
    void grow(const Branch& root, ptrdiff_t step, std::string_view arrow) {
        // Where the ranking finds nothing, such as no remote samples, the tree is still of use.
        if (measure_of(root.counts, ranking_) == 0) ranking_ = Ranking::all;
        const double least = measure_of(root.counts, ranking_) * kSmallestBranch;
        std::vector<Branch> pending;
        push_children(root, step, least, pending);
        while (!pending.empty()) {
            const Branch branch = std::move(pending.back());
            pending.pop_back();
            // Only a fork indents, so that a long chain keeps to the screen.
            std::string prefix(2 * branch.depth, ' ');
            if (branch.forks) prefix[prefix.size() - 2] = '+';
            rows_.push_back({branch.function, branch.counts, prefix.append(arrow)});
            push_children(branch, step, least, pending);
        }
    }

private:
    void push_children(const Branch& parent, ptrdiff_t step, double least,
                       std::vector<Branch>& pending) const {
        absl::btree_map<FunctionId, Branch> children;
        for (const auto& [stack, frame] : parent.walkers) {
            const std::span<const FrameId> frames = code_.frames_of(stack->key);
            const ptrdiff_t next = frame + step;
            if (next < 0 || next >= std::ssize(frames)) continue;
            Branch& child = children[code_[frames[next]].function];
            child.counts += stack->counts;
            child.walkers.push_back({stack, next});
        }
        const auto first = std::ssize(pending);
        for (auto& [function, child] : children) {
            child.function = function;
            if (measure_of(child.counts, ranking_) > least) pending.push_back(std::move(child));
        }
        const std::span<Branch> added = std::span(pending).subspan(first);
        std::ranges::stable_sort(
            added, {}, [&](const Branch& child) { return measure_of(child.counts, ranking_); });
        for (Branch& child : added) {
            child.forks = added.size() > 1;
            child.depth = parent.depth + (child.forks ? 1 : 0);
        }
    }

    const Code& code_;
    Ranking ranking_;
    std::vector<TreeRow>& rows_;
};

}  // namespace

std::vector<TreeRow> call_tree(const Scene& scene) {
    const Code& code = scene.snapshot.code;
    const auto stacks =
        group_tallies(*scene.process, scene.filter, [](const TallyKey& key) { return key.stack; });
    // A recursive function counts once: at its outermost frame.
    Branch root;
    for (const Group<StackId>& stack : stacks) {
        const std::span<const FrameId> frames = code.frames_of(stack.key);
        ptrdiff_t frame = std::ssize(frames);
        if (scene.function) {
            --frame;
            while (frame >= 0 && code[frames[frame]].function != scene.function) --frame;
            if (frame < 0) continue;
        }
        root.counts += stack.counts;
        root.walkers.push_back({&stack, frame});
    }
    std::vector<TreeRow> rows;
    TreeGrower grower(scene, rows);
    if (!scene.function) {
        grower.grow(root, -1, "");
    } else if (!root.walkers.empty()) {
        rows.push_back({*scene.function, root.counts, "callers of ", true});
        grower.grow(root, +1, "< ");
        rows.push_back({*scene.function, root.counts, "callees of ", true});
        grower.grow(root, -1, "> ");
    }
    return rows;
}

}  // namespace numatop::ui
