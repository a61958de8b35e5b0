#pragma once

#include <memory>
#include <optional>

#include "common/perf/record.h"
#include "sym/location.h"

namespace numatop {

struct RecoveredAccess {
    VirtualAddress address{};
    VirtualAddress instruction{};  // the load or store that is blamed
    bool is_store = false;         // also a load whose value is changed and stored back at once
};

// Finds the memory access that a timer sample of x86 code was waiting for. One thread uses it.
class AddressRecovery {
public:
    AddressRecovery();
    ~AddressRecovery();

    // `code` is where the sample's user pc lies. For code without a file, `live_pid` names the
    // process to read it from; it is absent for a recording.
    std::optional<RecoveredAccess> recover(sym::Location code, const perf::UserRegisters& registers,
                                           std::optional<ProcessId> live_pid);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
