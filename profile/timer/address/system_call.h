#pragma once

#include "profile/timer/address/address_recovery.h"

namespace numatop::timer {

inline bool is_user_data(uint64_t address) {
    return address >= 4096 && address >> 56 == 0;
}

// Where a system call's first three arguments are, by perf's numbers.
struct CallConvention {
    unsigned first = 0, second = 0, third = 0;
    uint64_t address_bits = UINT64_MAX;  // those of a pointer that are no tag
};

// The file that the kernel was reading or writing, if the call's arguments fit its copy.
std::optional<FileDescriptor> descriptor_in(const perf::UserRegisters& user,
                                            const CallConvention& convention, uint64_t user_side,
                                            uint64_t bytes_left);

}  // namespace numatop::timer
