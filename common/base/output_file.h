#pragma once

#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop {

// A file that numatop writes. It is mode 0600, and since we run as root it is never reached
// through another user's symbolic link, nor written into a file that another user can read.
class OutputFile {
public:
    enum class Existing { replace, refuse };

    // "-" and "" mean standard output. Devices and pipes are written as they are.
    static Result<OutputFile> create(const std::string& path,
                                     Existing existing = Existing::replace);

    // Unbuffered: when it returns, the text has reached the kernel.
    Status write(std::string_view text) const;

    const std::string& name() const { return name_; }
    int fd() const { return fd_.get(); }

private:
    OutputFile(UniqueFd fd, std::string name) : fd_(std::move(fd)), name_(std::move(name)) {}

    UniqueFd fd_;
    std::string name_;
};

// Writes to standard output, and reports a full disk or a closed pipe.
Status print(std::string_view text);

}  // namespace numatop
