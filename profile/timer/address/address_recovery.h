#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/perf/record.h"
#include "sym/location.h"
#include "sym/unwinder.h"

namespace numatop {

struct RecoveredAccess {
    VirtualAddress address{};
    VirtualAddress instruction{};  // the load or store that is blamed
    bool is_store = false;         // also a load whose value is changed and stored back at once
};

// Copies a process's code as it is now, and says how many bytes there were.
using CodeReader = std::function<size_t(VirtualAddress from, std::span<std::byte> into)>;

// Finds the memory access that a timer sample was waiting for. One thread uses it.
class AddressRecovery {
public:
    explicit AddressRecovery(sym::Architecture architecture);
    ~AddressRecovery();

    // `code` is where the sample's ip lies. Code without a file comes from `read_code`, which is
    // empty for a recording. Nothing on an architecture whose code is not decoded.
    std::optional<RecoveredAccess> recover(const perf::Sample& sample, sym::Location code,
                                           const CodeReader& read_code);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
