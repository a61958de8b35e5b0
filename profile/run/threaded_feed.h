#pragma once

#include <functional>
#include <mutex>
#include <thread>

#include "profile/feed.h"

namespace numatop {

// A feed whose snapshots come from a worker thread. The two sides only swap small values.
class ThreadedFeed final : public Feed {
public:
    // What the screen has asked for since the worker last looked.
    struct Requests {
        std::optional<Focus> focus;
        bool refresh = false;
        std::optional<Period> period;
        int64_t steps = 0;      // from there
        bool was_read = false;  // the last update has been taken
        bool stop = false;
    };

    // The worker's error, if it fails, is published as the last update.
    explicit ThreadedFeed(std::function<Status(ThreadedFeed&)> work);
    ThreadedFeed(const ThreadedFeed&) = delete;
    ThreadedFeed& operator=(const ThreadedFeed&) = delete;
    ~ThreadedFeed() override;

    const Wakeup& changed() const override { return changed_; }
    Update latest() override;
    void focus(const Focus& focus) override;
    void refresh() override;
    void step(int64_t intervals) override;
    void go_to(Period period) override;

    // The worker's side.
    const Wakeup& requested() const { return requested_; }
    Requests take_requests();
    bool is_stopping();
    void publish(Update update);

private:
    void request(const std::function<void(Requests&)>& change);

    Wakeup changed_, requested_;
    std::mutex mutex_;
    Update latest_;
    bool latest_is_unread_ = false;
    Requests requests_;
    std::thread worker_;
};

}  // namespace numatop
