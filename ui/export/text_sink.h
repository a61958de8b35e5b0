#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "common/base/output_file.h"

namespace numatop::ui {

// Buffers text on its way to a file, so that a report of any size needs little memory.
// The first failure is kept for flush(), and later text is dropped.
class TextSink {
public:
    explicit TextSink(const OutputFile& file) : file_(&file) {}

    TextSink& operator<<(std::string_view text) {
        buffer_ += text;
        if (buffer_.size() >= kBufferBytes) drain();
        return *this;
    }

    Status flush() {
        drain();
        return status_;
    }

private:
    static constexpr size_t kBufferBytes = size_t{256} << 10;

    void drain() {
        if (status_) status_ = file_->write(buffer_);
        buffer_.clear();
    }

    const OutputFile* file_;
    std::string buffer_;
    Status status_;
};

}  // namespace numatop::ui
