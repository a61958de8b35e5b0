#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/os/root.h"

namespace numatop::os {

enum class Vendor : uint8_t { other, intel, amd, ibm };

struct CpuModel {
    Vendor vendor = Vendor::other;
    uint32_t family = 0, model = 0;  // on POWER, the model is the upper half of the PVR
    std::string name;
    std::optional<double> nominal_hz;  // never the boost frequency
};

// Enough for the first CPU's entry. The kernel takes long to write all of it on a large machine.
std::string read_start_of_cpuinfo(const Root& root);

// From any text that starts with CPUID's vendor string, such as perf's "GenuineIntel,6,85,4".
Vendor vendor_named(std::string_view text);

// Of the first CPU.
CpuModel read_cpu_model(const Root& root);

}  // namespace numatop::os
