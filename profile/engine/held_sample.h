#pragma once

#include <vector>

#include "profile/source/record_source.h"

namespace numatop {

// A sample that outlives its record.
class HeldSample {
public:
    HeldSample(const perf::Sample& sample, const SampleMeaning& meaning)
        : sample_(sample),
          meaning_(meaning),
          callchain_(sample.callchain.begin(), sample.callchain.end()),
          registers_(sample.registers.values.begin(), sample.registers.values.end()),
          interrupt_registers_(sample.interrupt_registers.values.begin(),
                               sample.interrupt_registers.values.end()),
          stack_(sample.stack.begin(), sample.stack.end()) {}

    perf::Sample sample() const {
        perf::Sample sample = sample_;
        sample.callchain = callchain_;
        sample.registers.values = registers_;
        sample.interrupt_registers.values = interrupt_registers_;
        sample.stack = stack_;
        return sample;
    }
    const SampleMeaning& meaning() const { return meaning_; }

private:
    perf::Sample sample_;
    SampleMeaning meaning_;
    std::vector<uint64_t> callchain_, registers_, interrupt_registers_;
    std::vector<std::byte> stack_;
};

}  // namespace numatop
