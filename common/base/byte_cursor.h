#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace numatop {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text));
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Reads foreign bytes in this machine's byte order. A read past the end yields zero or nothing,
// and fails the cursor for good, so a parser checks ok() once after a run of reads.
class ByteCursor {
public:
    ByteCursor() = default;
    explicit ByteCursor(Bytes bytes)
        : begin_(bytes.data()), next_(begin_), end_(begin_ + bytes.size()) {}

    bool ok() const { return ok_; }
    bool at_end() const { return next_ == end_; }
    size_t position() const { return next_ - begin_; }
    size_t remaining() const { return end_ - next_; }
    Bytes rest() const { return {next_, end_}; }

    void invalidate() {
        ok_ = false;
        next_ = end_;
    }

    void seek(uint64_t position) {
        if (!ok_ || position > static_cast<size_t>(end_ - begin_)) return invalidate();
        next_ = begin_ + position;
    }

    void skip(uint64_t count) { take(count); }

    Bytes take(uint64_t count) {
        if (count > remaining()) {
            invalidate();
            return {};
        }
        next_ += count;
        return {next_ - count, next_};
    }

    // `count` items of `item_size` bytes, without overflow.
    Bytes take_array(uint64_t count, size_t item_size) {
        uint64_t size = 0;
        return take(__builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
    }

    template <typename T>
        requires std::is_trivially_copyable_v<T>
    T read() {
        T value{};
        if (sizeof(T) > remaining()) {
            invalidate();
        } else {
            std::memcpy(&value, next_, sizeof(T));
            next_ += sizeof(T);
        }
        return value;
    }

    // Up to the next NUL, which is consumed.
    std::string_view read_c_string() {
        const std::string_view text = text_of(rest());
        const size_t length = text.find('\0');
        if (length == std::string_view::npos) {
            invalidate();
            return {};
        }
        next_ += length + 1;
        return text.substr(0, length);
    }

    uint64_t read_uleb128() { return read_leb128(false); }
    int64_t read_sleb128() { return static_cast<int64_t>(read_leb128(true)); }

private:
    uint64_t read_leb128(bool is_signed) {
        uint64_t value = 0;
        for (uint64_t shift = 0; next_ != end_;) {
            const auto byte = static_cast<uint8_t>(*next_++);
            if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
            shift += 7;
            if ((byte & 0x80) != 0) continue;
            if (is_signed && shift < 64 && (byte & 0x40) != 0) value |= UINT64_MAX << shift;
            return value;
        }
        invalidate();
        return 0;
    }

    const std::byte* begin_ = nullptr;
    const std::byte* next_ = nullptr;
    const std::byte* end_ = nullptr;
    bool ok_ = true;
};

}  // namespace numatop
