#pragma once

#include <optional>

#include "common/base/ids.h"
#include "common/os/root.h"

namespace numatop::os {

// Where the kernel has mapped all of RAM into its own address space.
class DirectMap {
public:
    // From the program headers of /proc/kcore. None of the memory behind them is read.
    static Result<DirectMap> read(const Root& root);

    std::optional<PhysicalAddress> physical_address_of(VirtualAddress address) const;

private:
    struct Segment {
        AddressRange range;
        PhysicalAddress start{};
    };
    std::vector<Segment> segments_;
};

}  // namespace numatop::os
