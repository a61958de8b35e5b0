#include "profile/gpu/pc_samples.h"

#include <absl/strings/ascii.h>

namespace numatop::rocprof {

uint32_t StallReasons::number_of(std::string_view rocprof_name) {
    const absl::string_view key(rocprof_name.data(), rocprof_name.size());
    const auto [known, is_new] = numbers_.try_emplace(key, names_.size() + 1);
    if (is_new) {
        constexpr std::string_view kPrefix =
            "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";
        if (rocprof_name.starts_with(kPrefix)) rocprof_name.remove_prefix(kPrefix.size());
        names_.push_back(absl::AsciiStrToLower(std::string(rocprof_name)));
    }
    return known->second;
}

}  // namespace numatop::rocprof
