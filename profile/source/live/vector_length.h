#pragma once

#include <vector>

#include "common/os/root.h"
#include "common/perf/record.h"

namespace numatop::live {

// SVE counts offsets in vectors. Linux samples their length only with hardware events, so the
// system's default, which few programs change, is added to the clock's samples.
class VectorLength {
public:
    explicit VectorLength(const os::Root& root)
        : granules_(root.read_integer("proc/sys/abi/sve_default_vector_length").value_or(0) / 8) {}

    bool is_known() const { return granules_ != 0; }

    // The result's registers last until the next call.
    perf::Sample added_to(perf::Sample sample) {
        constexpr unsigned kPerfNumber = 46;  // beyond all that are asked for
        if (sample.registers.mask == 0) return sample;
        registers_.assign(sample.registers.values.begin(), sample.registers.values.end());
        registers_.push_back(granules_);
        sample.registers.mask |= uint64_t{1} << kPerfNumber;
        sample.registers.values = registers_;
        return sample;
    }

private:
    uint64_t granules_;
    std::vector<uint64_t> registers_;
};

}  // namespace numatop::live
