#pragma once

#include <vector>

#include "common/perf/file/description.h"
#include "profile/source/record_source.h"

namespace numatop {

struct FileEventUse {
    SampleRole role = SampleRole::ignored;
    double default_period = 1;  // for samples that state none
    Source source = Source::events;
    std::optional<SampleRole> counts_as;  // as in a SampleMeaning
};

struct FileEventPlan {
    std::vector<FileEventUse> uses;  // beside FileDescription::events()
    Measurement measurement;
};

// The access samples of a file are those of its memory events; failing that of its clock, of its
// cycles, or of its first event. Other events serve as counters and first touches where they can.
FileEventPlan plan_file_events(const perf::FileDescription& file);

}  // namespace numatop
