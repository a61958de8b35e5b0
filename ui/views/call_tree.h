#pragma once

#include <string>
#include <vector>

#include "ui/views/scene.h"

namespace numatop::ui {

struct TreeRow {
    FunctionId function{};
    Counts counts;       // of every stack through this branch
    std::string prefix;  // indentation and an arrow
    bool is_root = false;
};

// For the scene's function, the tree of its callers and then that of its callees. Without one,
// the tree from the outermost frames. Branches under 0.5% of the whole tree are left out.
std::vector<TreeRow> call_tree(const Scene& scene);

}  // namespace numatop::ui
