#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/result.h"
#include "common/perf/record.h"
#include "profile/snapshot/tally.h"
#include "sym/location.h"
#include "sym/unwinder.h"

namespace numatop {

// How far past the instruction that held the core up a timer sample lies.
enum class Skid : uint8_t { next_instruction, none };

enum class FileDescriptor : int32_t {};

struct Operand {
    VirtualAddress address{};
    bool is_store = false;  // also a load whose value is changed and stored back at once
};

struct RecoveredAccess {
    std::optional<Operand> operand;
    std::optional<Operand> other_side;  // of a copy
    // Without an operand: how far the access is into an array whose start is not known.
    std::optional<uint64_t> offset;
    VirtualAddress array{};        // or the start of an array, where the index is not known; else 0
    VirtualAddress instruction{};  // the load or store that is blamed; else the sample's own
    bool held_up = false;          // the core was at this access, and not on the way to it
    Wait wait = Wait::doubtful;    // unless the data is shown to be cached or contended
    std::optional<FileDescriptor> descriptor;  // that the kernel was reading or writing
};

// Copies a process's code as it is now, and says how many bytes there were.
using CodeReader = std::function<size_t(VirtualAddress from, std::span<std::byte> into)>;

// Whether that architecture's code can be decoded here.
Status can_recover_addresses(sym::Architecture architecture);

// Finds the memory access that a timer sample was waiting for. One thread uses it.
class AddressRecovery {
public:
    explicit AddressRecovery(sym::Architecture architecture, Skid skid = Skid::next_instruction,
                             uint32_t line_bytes = 64);
    ~AddressRecovery();

    // `code` is where a user's ip lies. Code without a file comes from `read_code`, which is
    // empty for a recording. There is no address on an architecture whose code is not decoded.
    RecoveredAccess recover(const perf::Sample& sample, sym::Location code,
                            const CodeReader& read_code);

    // For a page fault in user code: whether it was a store. Nothing where the code is not decoded.
    std::optional<bool> writes(const perf::Sample& fault, sym::Location code,
                               const CodeReader& read_code);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace numatop
