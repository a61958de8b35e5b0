#include "profile/run/threaded_feed.h"

#include <algorithm>

#include "common/base/exception_text.h"

namespace numatop {

ThreadedFeed::ThreadedFeed(std::function<Status(ThreadedFeed&)> work) {
    worker_ = std::thread([this, work = std::move(work)] {
        Status status;
        try {
            status = work(*this);
        } catch (const std::exception& exception) {
            status = fail("{}", explain(exception));
        }
        if (status) return;
        Update last = latest();
        last.finished = true;
        last.error = status.error();
        publish(std::move(last));
    });
}

ThreadedFeed::~ThreadedFeed() {
    request([](Requests& requests) { requests.stop = true; });
    worker_.join();
}

void ThreadedFeed::request(const std::function<void(Requests&)>& change) {
    const std::lock_guard lock(mutex_);
    change(requests_);
    requested_.raise();
}

Feed::Update ThreadedFeed::latest() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(latest_is_unread_, false) && latest_.position) {
        requests_.was_read = true;
        requested_.raise();
    }
    return latest_;
}

void ThreadedFeed::focus(const Focus& focus) {
    request([&](Requests& requests) { requests.focus = focus; });
}

void ThreadedFeed::refresh() {
    request([](Requests& requests) { requests.refresh = true; });
}

void ThreadedFeed::step(int64_t intervals) {
    constexpr int64_t kFarthest = int64_t{1} << 40;
    request([&](Requests& requests) {
        requests.steps += std::clamp(intervals, -kFarthest, kFarthest);
    });
}

void ThreadedFeed::go_to(Period period) {
    request([&](Requests& requests) {
        requests.period = period;
        requests.steps = 0;
    });
}

ThreadedFeed::Requests ThreadedFeed::take_requests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {.stop = requests_.stop});
}

bool ThreadedFeed::is_stopping() {
    const std::lock_guard lock(mutex_);
    return requests_.stop;
}

void ThreadedFeed::publish(Update update) {
    const std::lock_guard lock(mutex_);
    // Swapped, so that the old snapshot is freed outside the lock.
    std::swap(latest_, update);
    latest_is_unread_ = true;
    requests_.was_read = false;
    changed_.raise();
}

}  // namespace numatop
