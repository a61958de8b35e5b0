#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "amd/gpu/inventory.h"
#include "common/base/result.h"

// rocprofv3's PC samples as its files state them, counted but not yet named.
namespace numatop::rocprof {

enum class AgentHandle : uint64_t {};
enum class CodeObjectId : uint64_t {};
constexpr CodeObjectId kNoCodeObject{0};

struct SampleTimes {
    uint64_t first = UINT64_MAX, last = 0;  // nanoseconds
    bool rounded = false;                   // by a spreadsheet, to the form 3.9E+14

    void add(uint64_t time) {
        first = std::min(first, time);
        last = std::max(last, time);
    }
};

// Numbers stall reasons as TallyKey::stall does.
class StallReasons {
public:
    uint32_t number_of(std::string_view rocprof_name);
    const std::vector<std::string>& names() const { return names_; }

private:
    absl::flat_hash_map<std::string, uint32_t> numbers_;
    std::vector<std::string> names_;
};

// rocprofv3 takes these figures from the kernel's descriptor.
struct ListedKernel {
    std::string symbol;  // mangled
    std::optional<uint32_t> arch_vgprs, accum_vgprs, sgprs, lds_bytes, scratch_bytes;
};

struct SampledObject {
    std::string uri;
    AgentHandle agent{};
    AddressRange range;
    uint64_t load_bias = 0;
    std::map<VirtualAddress, ListedKernel> kernels;  // by entry point
};

struct SampleKey {
    CodeObjectId object{};
    uint64_t offset = 0;       // from the start of its range; without an object, the address
    uint64_t dispatch = 0;     // kept only without an object, to find the agent
    int64_t instruction = -1;  // an index into Run::instructions and Run::comments
    uint32_t stall = 0;

    auto operator<=>(const SampleKey&) const = default;

    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const SampleKey& key) {
        return Hash::combine(std::move(hash), key.object, key.offset, key.dispatch, key.instruction,
                             key.stall);
    }
};

// One profiled process.
struct Run {
    ProcessId pid{};
    std::string program;
    std::map<AgentHandle, gpu::Agent> agents;
    std::map<CodeObjectId, SampledObject> objects;
    absl::flat_hash_map<uint64_t, AgentHandle> dispatch_agents;
    std::vector<std::string> instructions, comments;  // a comment tells source lines, or is empty
    absl::flat_hash_map<SampleKey, uint64_t> samples;
};

struct PcSamples {
    std::vector<Run> runs;
    StallReasons stalls;
    SampleTimes times;
    bool has_addresses = true;
    bool host_trap = false;  // some were taken by that method, which skids
};

// `text` is the whole file. The JSON parser needs room after it, which it reserves.
Result<PcSamples> parse_json(std::string& text);

// The name by which the CSV is known, in lower case.
constexpr std::string_view kTimeColumn = "sample_timestamp";

// Its samples have no code object, and `instruction` tells them apart.
Result<PcSamples> parse_csv(std::string_view text);

}  // namespace numatop::rocprof
