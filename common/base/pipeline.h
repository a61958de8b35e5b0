#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <future>
#include <mutex>
#include <vector>

namespace numatop {

// Makes a series of items on a thread of its own, a few ahead of the thread that takes them.
template <typename Item>
class Pipeline {
public:
    // Is given an item to use again, oldest first, and says whether another will follow.
    using Make = std::function<bool(Item&)>;

    Pipeline(size_t depth, Make make)
        : items_(depth), make_(std::move(make)), maker_(std::async([this] { run(); })) {}
    Pipeline(const Pipeline&) = delete;
    Pipeline& operator=(const Pipeline&) = delete;

    ~Pipeline() {
        update([&] { is_stopping_ = true; });
    }

    // Valid until the next call, of which there must be none after the last item. What `make` has
    // thrown is thrown here.
    Item& next() {
        if (maker_.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) {
            make_(items_.front());  // no thread could be had
            return items_.front();
        }
        std::unique_lock lock(mutex_);
        released_ = taken_;
        changed_.notify_one();
        changed_.wait(lock, [&] { return made_ > taken_ || failure_; });
        if (made_ == taken_) std::rethrow_exception(failure_);
        return items_[taken_++ % items_.size()];
    }

private:
    void update(auto change) {
        const std::lock_guard lock(mutex_);
        change();
        changed_.notify_one();
    }

    bool wait_for_room() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return is_stopping_ || made_ - released_ < items_.size(); });
        return !is_stopping_;
    }

    void run() {
        try {
            for (bool goes_on = true; goes_on && wait_for_room();) {
                goes_on = make_(items_[made_ % items_.size()]);
                update([&] { ++made_; });
            }
        } catch (...) {
            update([&] { failure_ = std::current_exception(); });
        }
    }

    std::vector<Item> items_;
    Make make_;
    std::mutex mutex_;
    std::condition_variable changed_;
    size_t made_ = 0, taken_ = 0, released_ = 0;
    bool is_stopping_ = false;
    std::exception_ptr failure_;
    std::future<void> maker_;  // last, since it is waited for as it goes
};

}  // namespace numatop
