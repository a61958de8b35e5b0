#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <string>

namespace numatop::sym {

// Downloads debug files from $DEBUGINFOD_URLS into libdebuginfod's cache, on a thread of its own.
class Debuginfod {
public:
    Debuginfod();
    Debuginfod(const Debuginfod&) = delete;
    Debuginfod& operator=(const Debuginfod&) = delete;
    ~Debuginfod();

    // Each build id is asked for once.
    void request(const std::string& build_id);

    // Whether a file has arrived since the last call.
    bool take_arrival();

    // Why nothing can be downloaded; else empty.
    const std::string& problem() const { return problem_; }

private:
    struct Queue;
    std::shared_ptr<Queue> queue_;
    absl::flat_hash_set<std::string> requested_;
    std::string problem_;
};

}  // namespace numatop::sym
