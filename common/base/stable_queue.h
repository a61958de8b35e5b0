#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace numatop {

// A queue whose items stay where they are, as in a std::deque, whose blocks of 512 bytes cost a
// tenth of the time that a large perf.data takes.
template <typename T>
class StableQueue {
public:
    size_t size() const { return size_; }
    T& operator[](size_t at) { return blocks_[(first_ + at) / kBlock][(first_ + at) % kBlock]; }

    T& push_back(const T& item) {
        if ((first_ + size_++) % kBlock == 0) blocks_.emplace_back().reserve(kBlock);
        return blocks_.back().emplace_back(item);
    }

    void pop_front(size_t count) {
        size_ -= count;
        for (first_ += count; first_ >= kBlock; first_ -= kBlock) blocks_.pop_front();
    }

private:
    static constexpr size_t kBlock = 1024;

    std::deque<std::vector<T>> blocks_;
    size_t first_ = 0, size_ = 0;
};

}  // namespace numatop
