#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop {

// A file that numatop writes. It starts as a draft that nobody sees, and takes its name only when
// it is published, so an earlier file outlives every failure. It is mode 0600 and, under sudo, the
// invoking user's.
class OutputFile {
public:
    enum class Existing { replace, refuse };

    // "-" and "" mean standard output. Devices and pipes are written as they are.
    static Result<OutputFile> create(const std::string& path,
                                     Existing existing = Existing::replace);

    // Unbuffered: when it returns, the text has reached the kernel.
    Status write(std::string_view text) const;

    // Puts the file in its place, by rename. More may be written afterwards, and a second call does
    // nothing.
    Status publish();

    bool would_replace_a_file() const;
    const std::string& name() const { return name_; }
    int fd() const { return fd_.get(); }

private:
    class Draft;

    OutputFile(UniqueFd fd, std::string name, std::shared_ptr<Draft> draft = nullptr)
        : fd_(std::move(fd)), name_(std::move(name)), draft_(std::move(draft)) {}

    UniqueFd fd_;
    std::string name_;
    std::shared_ptr<Draft> draft_;  // null once published, and for a device or pipe
};

// Writes to standard output, and reports a full disk or a closed pipe.
Status print(std::string_view text);

}  // namespace numatop
