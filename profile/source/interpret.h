#pragma once

#include "common/os/cpu_model.h"
#include "profile/source/record_source.h"

namespace numatop {

// What tells one source of access samples from another, live and in a file alike.
struct SourceTraits {
    std::string_view title;  // as users know it
    Basis basis = Basis::samples;
    bool describes_accesses = false;  // with their origin and latency
    bool samples_every_op = false;    // also those that do not touch memory
};

constexpr SourceTraits traits_of(Source source) {
    switch (source) {
    case Source::none:
    case Source::timer: return {"timer", Basis::cpu_time};
    case Source::pebs: return {"PEBS", Basis::sampled_loads, true};
    case Source::ibs: return {"IBS", Basis::sampled_ops, true, true};
    case Source::power: return {"POWER load sampling", Basis::sampled_loads, true};
    case Source::events:
    case Source::gpu:
    case Source::other: break;
    }
    return {};
}

// `period` is what the sample stands for: seconds for a timer or clock, else events.
SampleMeaning interpret(const perf::Sample& sample, SampleRole role, double period,
                        const SourceTraits& traits, os::Vendor vendor);

}  // namespace numatop
