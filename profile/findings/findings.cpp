#include "profile/findings/findings.h"

#include "profile/findings/diagnose/diagnose.h"
#include "profile/findings/wording/wording.h"

namespace numatop {

std::vector<Finding> find_problems(const Snapshot& snapshot) {
    constexpr size_t kMostFindings = 50;
    if (!snapshot.has_remote()) return {};
    const findings::Nodes nodes(snapshot);
    findings::Diagnosis diagnosis{snapshot, nodes};
    find_far_gpus(diagnosis);
    find_contended_lines(diagnosis);
    find_misplacements(diagnosis);
    find_machine_problems(diagnosis);

    std::ranges::stable_sort(diagnosis.problems, std::greater{}, &findings::Problem::cost);
    std::vector<Finding> found;
    for (const findings::Problem& problem : diagnosis.problems) {
        if (found.size() == kMostFindings) break;
        found.push_back(
            findings::put_in_words({snapshot, nodes, problem, plan_for(snapshot, nodes, problem)}));
    }
    return found;
}

}  // namespace numatop
