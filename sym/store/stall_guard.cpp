#include "sym/store/stall_guard.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace numatop::sym {

struct StallGuard::Worker {
    std::mutex mutex;
    std::condition_variable changed;
    std::function<void()> job;
    bool is_busy = false, is_dismissed = false;

    void serve() {
        for (std::unique_lock lock(mutex);;) {
            changed.wait(lock, [&] { return job || is_dismissed; });
            if (!job) return;
            auto taken = std::exchange(job, nullptr);
            lock.unlock();
            taken();
            taken = nullptr;
            lock.lock();
            is_busy = false;
            changed.notify_one();
        }
    }
};

StallGuard::~StallGuard() {
    if (!worker_) return;
    const std::lock_guard lock(worker_->mutex);
    worker_->is_dismissed = true;
    worker_->changed.notify_one();
}

Status StallGuard::run_job(uint64_t device, std::function<void()> job) {
    const auto stalled = [] {
        return Failure(Error{"its file system does not answer", ETIMEDOUT});
    };
    absl::erase_if(stalled_, [](const auto& entry) { return entry.second.expired(); });
    if (stalled_.contains(device)) return stalled();
    if (!worker_) {
        worker_ = std::make_shared<Worker>();
        std::thread([worker = worker_] { worker->serve(); }).detach();
    }
    const std::shared_ptr<Worker> worker = worker_;
    std::unique_lock lock(worker->mutex);
    worker->job = std::move(job);
    worker->is_busy = true;
    worker->changed.notify_one();
    // In two parts, so that time spent suspended by Ctrl-Z is not taken for a stall.
    for (int part = 0; part < 2; ++part) {
        if (worker->changed.wait_for(lock, limit_ / 2, [&] { return !worker->is_busy; })) return {};
    }
    worker->is_dismissed = true;
    stalled_[device] = std::exchange(worker_, nullptr);
    return stalled();
}

}  // namespace numatop::sym
