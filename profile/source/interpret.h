#pragma once

#include "common/perf/data_source.h"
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
    case Source::spe: return {"Arm SPE", Basis::sampled_ops, true, true};
    case Source::events:
    case Source::gpu:
    case Source::other: break;
    }
    return {};
}

// Fills in `meaning`. `period` is what the sample stands for: seconds for a timer or clock, else
// events.
inline void interpret(const perf::Sample& sample, SampleRole role, double period,
                      const SourceTraits& traits, os::Vendor vendor, SampleMeaning& meaning) {
    meaning.role = role;
    meaning.weight = period;
    if (role != SampleRole::memory) return;
    const uint64_t origin = sample.data_source.value_or(0);
    const perf::MemoryOperation operation = perf::decode_memory_operation(origin);
    if (traits.samples_every_op && operation == perf::MemoryOperation::other)
        meaning.role = SampleRole::ignored;
    meaning.level = perf::decode_data_source(origin, vendor);
    meaning.is_store = operation == perf::MemoryOperation::store;
    // IBS and SPE pick stores as they pick loads, but tell only of a load where its data came from.
    meaning.lacks_origin = traits.samples_every_op &&
                           (meaning.level == perf::MemoryLevel::unknown ||
                            (meaning.is_store && meaning.level == perf::MemoryLevel::fill_buffer));
    // Where no stores are sampled, this is all that shows of threads that write the same line.
    if (traits.basis == Basis::sampled_loads) {
        meaning.is_store |=
            perf::is_locked(origin) ||
            (meaning.level == perf::MemoryLevel::remote_cache && perf::found_modified(origin));
    }
}

}  // namespace numatop
