#pragma once

#include "profile/snapshot/measurement.h"
#include "profile/snapshot/process.h"

// Hardware that was found wrong at one moment was no better at the others.
namespace numatop {

inline bool has_notice(const Measurement& measurement, NoticeKind kind) {
    return std::ranges::count(measurement.notices, kind, &Notice::kind) > 0;
}

inline void withhold_doubted_counters(Measurement& measurement) {
    if (!has_notice(measurement, NoticeKind::counters_disagree)) return;
    std::erase(measurement.counters, Event::local_dram);
    std::erase(measurement.counters, Event::remote_dram);
}

// Leaves no access local or remote. Those that raised no doubt would give a skewed share.
inline void withhold_origins(Process& process) {
    process.counts = {};
    for (Tally& tally : process.tallies) {
        TallyKey& key = tally.key;
        if (key.event == Event::access &&
            (key.outcome == Outcome::local || is_remote(key.outcome))) {
            key.outcome = Outcome::unknown;
            key.doubt = Doubt::no_level;
        }
        process.counts.add(tally);
    }
}

}  // namespace numatop
