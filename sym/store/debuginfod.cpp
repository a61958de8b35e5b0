#include "sym/store/debuginfod.h"

#include <dlfcn.h>

#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "common/base/unique_fd.h"

namespace numatop::sym {

struct Debuginfod::Queue {
    // Loaded at run time, since it brings some thirty libraries with it.
    void* (*begin)() = nullptr;
    int (*find)(void* client, const void* build_id, int size, char** path) = nullptr;
    void (*end)(void* client) = nullptr;
    void (*set_progress)(void* client, int (*should_stop)(void*, long, long)) = nullptr;

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::string> waiting;
    bool has_arrival = false, is_downloading = false;
    std::atomic<bool> is_closed = false;

    void serve() {
        const std::unique_ptr<void, void (*)(void*)> client(begin(), end);
        if (!client) return;
        static thread_local const Queue* served = this;
        set_progress(client.get(), [](void*, long, long) { return served->is_closed ? 1 : 0; });
        for (std::unique_lock lock(mutex);;) {
            changed.wait(lock, [&] { return is_closed || !waiting.empty(); });
            if (is_closed) return;
            const std::string build_id = std::move(waiting.front());
            waiting.pop_front();
            is_downloading = true;
            lock.unlock();
            const UniqueFd file(
                find(client.get(), build_id.data(), static_cast<int>(build_id.size()), nullptr));
            lock.lock();
            if (file) has_arrival = true;
            is_downloading = false;
            changed.notify_one();
        }
    }
};

Debuginfod::Debuginfod() {
    const char* servers = std::getenv("DEBUGINFOD_URLS");
    if (!servers || *servers == '\0') {
        problem_ = "--debuginfod has no server: set DEBUGINFOD_URLS (sudo drops it unless told)";
        return;
    }
    auto queue = std::make_shared<Queue>();
    void* library = ::dlopen("libdebuginfod.so.1", RTLD_NOW);
    const auto load = [&]<typename Function>(Function& function, const char* name) {
        function = reinterpret_cast<Function>(::dlsym(library, name));
        return function != nullptr;
    };
    if (!library || !load(queue->begin, "debuginfod_begin") ||
        !load(queue->find, "debuginfod_find_debuginfo") || !load(queue->end, "debuginfod_end") ||
        !load(queue->set_progress, "debuginfod_set_progressfn")) {
        problem_ = "--debuginfod needs libdebuginfod.so.1: install libdebuginfod1";
        return;
    }
    queue_ = queue;
    std::thread([queue] { queue->serve(); }).detach();
}

Debuginfod::~Debuginfod() {
    if (!queue_) return;
    std::unique_lock lock(queue_->mutex);
    queue_->is_closed = true;
    queue_->changed.notify_one();
    // A download notices within a second, and removes its half-written file.
    queue_->changed.wait_for(lock, std::chrono::seconds(2),
                             [&] { return !queue_->is_downloading; });
}

void Debuginfod::request(const std::string& build_id) {
    if (!queue_ || !requested_.insert(build_id).second) return;
    const std::lock_guard lock(queue_->mutex);
    queue_->waiting.push_back(build_id);
    queue_->changed.notify_one();
}

bool Debuginfod::take_arrival() {
    if (!queue_) return false;
    const std::lock_guard lock(queue_->mutex);
    return std::exchange(queue_->has_arrival, false);
}

}  // namespace numatop::sym
