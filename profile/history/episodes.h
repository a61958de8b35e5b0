#pragma once

#include <span>
#include <vector>

#include "profile/snapshot/periods.h"

namespace numatop {

// When each finding held, from the findings of one interval after another. Its memory is bounded.
class EpisodeTracker {
public:
    struct Episode {
        Period period;
        std::optional<ProcessKey> process;
    };

    void add(const Snapshot& interval);

    // Several intervals that were added already, summed. It tells of what has too few samples to
    // show in any one of them.
    void add_window(const Snapshot& window, Period period);

    // Gives the snapshot's findings their episodes.
    void date(Snapshot& snapshot) const;

    // The same for the sum of all that was added, which also gets what held only for a while.
    void complete(Snapshot& sum) const;

    // By their starts.
    std::vector<Episode> episodes() const;

private:
    // What a finding is about, in terms that last from one snapshot to the next.
    struct Topic {
        FindingKind kind{};
        std::optional<ProcessKey> process;
        std::optional<std::string> cgroup;  // of the process, where it is about one process
        bool is_whole_cgroup = false;

        bool is_same(const Topic& other) const;
        bool is_alike(const Topic& other) const;
        bool covers(const Process& other, const Snapshot& snapshot) const;
        double cpu_seconds_in(const Snapshot& snapshot) const;
        Counts counts_in(const Snapshot& snapshot) const;
    };
    struct Track {
        Topic topic;
        std::vector<Period> periods;
        Time held{};
        double cost = 0;
        Gain saved;  // in CPU seconds
        Finding latest, costliest;
        Period costliest_period;
        Counts while_held, since;  // of its subject

        // Whether the subject has since been seen to be local. One that is idle may still be wrong.
        bool has_calmed() const;
    };

    static Topic topic_of(const Finding& finding, const Snapshot& snapshot);
    void note(const Finding& finding, const Snapshot& snapshot, Period period);
    std::vector<const Track*> tracks_of(const Finding& finding, const Snapshot& snapshot) const;
    bool is_over(const Finding& finding, const Snapshot& sum) const;
    Finding passing_finding(const Track& track, const Snapshot& sum) const;

    std::vector<Track> tracks_;
    std::optional<Period> run_;
};

}  // namespace numatop
