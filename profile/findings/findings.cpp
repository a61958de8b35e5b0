#include "profile/findings/findings.h"

#include "profile/findings/rules.h"

namespace numatop {

std::vector<Finding> find_problems(const Snapshot& snapshot) {
    constexpr size_t kMostFindings = 50;
    if (!snapshot.has_remote()) return {};
    const findings::Nodes nodes(snapshot);
    findings::Explained explained;
    auto gpus = find_far_gpus(snapshot, nodes, explained);
    auto lines = find_contended_lines(snapshot, nodes, explained);
    const findings::Causes causes = find_causes(snapshot, nodes, explained);

    std::vector<Finding> found = find_machine_problems(snapshot, nodes, causes);
    std::ranges::move(gpus, std::back_inserter(found));
    std::ranges::move(lines, std::back_inserter(found));
    for (size_t index = 0; index < std::min(causes.cases.size(), kMostFindings); ++index) {
        found.push_back(describe_case(snapshot, nodes, causes.cases[index]));
    }
    std::ranges::stable_sort(found, std::greater{}, &Finding::cost);
    found.resize(std::min(found.size(), kMostFindings));
    return found;
}

}  // namespace numatop
