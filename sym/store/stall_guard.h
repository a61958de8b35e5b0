#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <memory>
#include <optional>

#include "common/base/ids.h"
#include "common/base/result.h"

namespace numatop::sym {

// A call into a dead NFS server or a stopped FUSE daemon never returns, whatever its flags. So such
// calls run on another thread, which is left behind if it takes too long. Until that thread comes
// back, further calls for the same device fail at once.
class StallGuard {
public:
    explicit StallGuard(Time limit) : limit_(limit) {}
    StallGuard(const StallGuard&) = delete;
    StallGuard& operator=(const StallGuard&) = delete;
    ~StallGuard();

    // `call` may outlive everything else, so it must own all that it uses.
    template <typename Call>
    auto run(uint64_t device, Call call) -> decltype(call()) {
        const auto result = std::make_shared<std::optional<decltype(call())>>();
        TRY(run_job(device, [result, call = std::move(call)] { result->emplace(call()); }));
        return std::move(**result);
    }

private:
    struct Worker;
    Status run_job(uint64_t device, std::function<void()> job);

    Time limit_;
    std::shared_ptr<Worker> worker_;
    absl::flat_hash_map<uint64_t, std::weak_ptr<Worker>> stalled_;
};

}  // namespace numatop::sym
