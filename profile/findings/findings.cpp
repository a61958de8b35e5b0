#include "profile/findings/findings.h"

#include <cmath>

#include "profile/findings/plan/gain.h"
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

    std::vector<findings::Story> stories;
    for (const findings::Problem& problem : diagnosis.problems) {
        findings::Plan plan = plan_for(snapshot, nodes, problem);
        const findings::Prospect prospect = predict(diagnosis, problem, plan);
        if (prospect.is_worth_raising)
            stories.push_back({snapshot, nodes, problem, std::move(plan), prospect});
    }
    // On a tie the machine's finding leads, since it is the cause of the program's.
    std::vector<const findings::Story*> ranked;
    ranked.reserve(stories.size());
    for (const findings::Story& story : stories) ranked.push_back(&story);
    std::ranges::stable_sort(ranked, std::greater{}, [](auto* story) {
        return std::pair(std::llround(story->prospect.seconds * 1e6),
                         story->problem.processes.empty());
    });
    ranked.resize(std::min(ranked.size(), kMostFindings));
    std::vector<Finding> found;
    found.reserve(ranked.size());
    for (const findings::Story* story : ranked) found.push_back(put_in_words(*story));
    return found;
}

}  // namespace numatop
