#include "profile/source/interpret.h"

#include "common/perf/data_source.h"

namespace numatop {

SampleMeaning interpret(const perf::Sample& sample, SampleRole role, double period,
                        const SourceTraits& traits, os::Vendor vendor) {
    if (role != SampleRole::memory) return {role, period};
    const uint64_t origin = sample.data_source.value_or(0);
    const perf::MemoryOperation operation = perf::decode_memory_operation(origin);
    if (traits.samples_every_op && operation == perf::MemoryOperation::other) return {};
    return {role, period, perf::decode_data_source(origin, vendor),
            operation == perf::MemoryOperation::store};
}

}  // namespace numatop
