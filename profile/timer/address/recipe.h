#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "profile/timer/address/address_recovery.h"
#include "profile/timer/address/formula.h"

namespace numatop::timer {

class InstructionSet;

// A test of the sampled registers, as an instruction set encodes it. Its lowest bit negates it.
enum class Condition : uint8_t {};

// Whether the access is what held the core up, or only what the code is working towards.
enum class Stall : uint8_t {
    none,
    on_variable,  // at a fixed place, such as a stack slot, which stays in cache unless it is
                  // shared
    on_data,
};

// One access that a sample may have been waiting for.
struct Suspect {
    Formula address;                   // empty where it cannot be known
    Formula offset;                    // then, perhaps, the part of it that an index gives
    Formula array;                     // or the pointer that the index counts from
    int32_t instruction = 0;           // bytes from the sampled pc
    std::optional<Condition> only_if;  // how the pc was reached
    bool is_store = false;
    bool writes_at_pc = false;      // the instruction at the pc itself stores there
    bool shares_with_next = false;  // it is one side of a copy
    bool is_copy = false;           // a string instruction
    Stall stall = Stall::none;
    float hidden_share = 0;  // of a miss, behind other work
    Formula step;            // of the address in each round of a loop; empty where not known
    float hits_implied = 0;  // at the access, by one sample on the way to it
};

// How to get from the registers sampled at one pc to an address: the first suspect that applies.
using Recipe = std::vector<Suspect>;

// For a sample in a string instruction.
Wait wait_in_copy(const perf::Sample& sample);

// An access takes time even when it hits, and data that was used a moment ago hits although the
// cache model cannot know. Other samples tell how many of an instruction's are of that kind.
class ExpectedHits {
public:
    using Key = std::pair<ProcessId, VirtualAddress>;

    void add(Key instruction, float samples);
    bool take_one(Key instruction);

private:
    absl::flat_hash_map<Key, float> due_;
};

RecoveredAccess follow(const Recipe& recipe, const InstructionSet& instructions,
                       const perf::Sample& sample, int64_t line_bytes, ExpectedHits& hits);

// For a recipe without skid: whether the instruction at the pc stores to the sample's data address.
std::optional<bool> writes_data_address(const Recipe& recipe, const perf::Sample& sample);

}  // namespace numatop::timer
