#pragma once

#include "sym/elf/image.h"

namespace numatop::sym {

// A table in an image that is consulted a few bytes at a time. The bytes are read as they are
// asked for, until that has cost as much as reading them all.
class ImageRange {
public:
    ImageRange() = default;
    ImageRange(ElfImage::Ptr image, FileOffset start, uint64_t size)
        : image_(std::move(image)), start_(start), size_(size) {}
    explicit ImageRange(Buffer all) : size_(all.size()), all_(std::move(all)) {}

    uint64_t size() const { return size_; }
    size_t memory_bytes() const { return all_.size(); }

    // Fewer where the range ends, and none where they cannot be read. Valid until the next call.
    Bytes at(uint64_t offset, uint64_t count) {
        constexpr uint64_t kBytesThatCostOneRead = 2048;
        if (offset >= size_) return {};
        count = std::min(count, size_ - offset);
        if (++reads_ * kBytesThatCostOneRead > size_) load_all();
        if (!all_.empty()) return all_.bytes().subspan(offset, count);
        piece_ = image_->read(start_ + offset, count).value_or(Buffer{});
        return piece_.bytes();
    }

    void load_all() {
        if (all_.empty() && size_ != 0) all_ = image_->read(start_, size_).value_or(Buffer{});
        reads_ = 0;
    }

private:
    ElfImage::Ptr image_;
    FileOffset start_{};
    uint64_t size_ = 0, reads_ = 0;
    Buffer all_, piece_;
};

}  // namespace numatop::sym
