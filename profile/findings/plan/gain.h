#pragma once

#include "profile/findings/diagnose/diagnose.h"
#include "profile/findings/plan/plan.h"

namespace numatop::findings {

struct Prospect {
    std::optional<Gain> gain;
    // The CPU time that the plan would save or, without a gain, a rough bound that serves to rank.
    double seconds = 0;
    bool is_worth_raising = true;
};

// Carries out the plan on paper. Where it has no action, that is the lasting cure.
Prospect predict(const Diagnosis& diagnosis, const Problem& problem, const Plan& plan);

}  // namespace numatop::findings
