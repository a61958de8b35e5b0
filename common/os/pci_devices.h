#pragma once

#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// A device whose DMA makes its node matter.
struct PciDevice {
    enum class Kind : uint8_t { gpu, network, nvme, other };
    Kind kind{};
    std::string address;  // 0000:0a:00.0
    std::string name;     // eth0, nvme1, or the vendor
    NodeId node = kNoNode;
    bool operator==(const PciDevice&) const = default;
};

// By address. AMD GPUs that are KFD agents are left to amd/gpu.
std::vector<PciDevice> read_pci_devices(const Root& root);

}  // namespace numatop::os
