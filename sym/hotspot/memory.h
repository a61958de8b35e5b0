#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/ids.h"
#include "common/base/result.h"

namespace numatop::sym::hotspot {

// Copies from a process as it is now, and says how many bytes there were.
using ReadMemory = std::function<Result<size_t>(VirtualAddress from, std::span<std::byte> into)>;

// A copy of one of the JVM's objects. A field outside it reads as zero.
struct Object {
    std::vector<std::byte> bytes;

    template <typename T>
    T get(uint64_t offset) const {
        ByteCursor in(bytes);
        in.seek(offset);
        return in.read<T>();
    }
};

// The JVM's memory, which any user may have filled with anything. One question about it, such as
// a sample's chain, may read only so much.
class Memory {
public:
    explicit Memory(ReadMemory read) : read_(std::move(read)) {}

    void start_question() {
        budget_ = kBudgetBytes;
        has_failed_ = false;
    }
    // Since the question began. An answer that a failure may have shaped is not worth keeping.
    bool has_failed() const { return has_failed_; }
    // The process has ended. What was last seen of it stands for its last samples.
    bool is_gone() const { return error_ == ESRCH; }
    bool is_refused() const { return error_ == EPERM; }

    // As many of the bytes as there are.
    std::vector<std::byte> some_bytes(VirtualAddress address, uint64_t size) {
        std::vector<std::byte> bytes;
        if (!is_gone() && size <= budget_ && budget_ - size >= kBytesPerCall) {
            budget_ -= size + kBytesPerCall;
            bytes.resize(size);
            const Result<size_t> got = read_(address, bytes);
            bytes.resize(got.value_or(0));
            error_ = got ? 0 : got.error().code;
        }
        has_failed_ |= bytes.empty() && size != 0;
        return bytes;
    }

    std::optional<Object> object(VirtualAddress address, uint64_t size) {
        Object copy{some_bytes(address, size)};
        if (copy.bytes.size() == size) return copy;
        has_failed_ = true;
        return std::nullopt;
    }

    // Zero where it cannot be read.
    template <typename T = VirtualAddress>
    T get(VirtualAddress address) {
        return object(address, sizeof(T)).value_or(Object{}).template get<T>(0);
    }

    // Empty where it cannot be read, or is longer than any name in the JVM's own code.
    std::string c_string(VirtualAddress address) {
        return std::string(ByteCursor(some_bytes(address, kLongestCString)).read_c_string());
    }

private:
    static constexpr uint64_t kBudgetBytes = 4 << 20, kBytesPerCall = 128, kLongestCString = 128;

    ReadMemory read_;
    uint64_t budget_ = kBudgetBytes;
    bool has_failed_ = false;
    int error_ = 0;  // of the last read
};

}  // namespace numatop::sym::hotspot
