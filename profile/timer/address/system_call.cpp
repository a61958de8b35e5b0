#include "profile/timer/address/system_call.h"

namespace numatop::timer {

// The user's registers still hold the system call's arguments. Every call that reads or writes
// starts with a descriptor, and then a buffer and its length, or a list of buffers and their
// number.
std::optional<FileDescriptor> descriptor_in(const perf::UserRegisters& user,
                                            const CallConvention& convention, uint64_t user_side,
                                            uint64_t bytes_left) {
    constexpr uint64_t kMostBuffers = 1024, kLargestArgument = 256;
    const auto descriptor = user.get(convention.first), pointer = user.get(convention.second),
               length = user.get(convention.third);
    if (user.is_32_bit || !descriptor || !pointer || !length || *descriptor > INT32_MAX)
        return std::nullopt;
    const uint64_t buffer = *pointer & convention.address_bits;
    const bool is_in_buffer = user_side - buffer <= *length && *length <= INT32_MAX;
    const bool has_list =
        is_user_data(buffer) && *length <= kMostBuffers && bytes_left > kLargestArgument;
    if (!is_in_buffer && !has_list) return std::nullopt;
    return static_cast<FileDescriptor>(*descriptor);
}

}  // namespace numatop::timer
