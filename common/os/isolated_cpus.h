#pragma once

#include "common/base/ids.h"
#include "common/base/text.h"
#include "common/os/root.h"

namespace numatop::os {

// Those of nohz_full, whose work should meet no interrupt and no other thread. In order.
inline std::vector<CpuId> read_isolated_cpus(const Root& root) {
    // Without any, some kernels print "(null)".
    return parse_id_list<CpuId>(root.read_line("sys/devices/system/cpu/nohz_full").value_or(""))
        .value_or(std::vector<CpuId>{});
}

}  // namespace numatop::os
