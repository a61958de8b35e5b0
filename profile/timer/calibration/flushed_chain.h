#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/base/ids.h"

namespace numatop::timer {

// Anonymous memory in pieces of 4 KiB, not yet touched. Empty where they cannot be had.
class ProbePages {
public:
    static constexpr size_t kBytesEach = 4096;

    explicit ProbePages(size_t count);
    ProbePages(const ProbePages&) = delete;
    ProbePages& operator=(const ProbePages&) = delete;
    ~ProbePages();

    std::span<std::byte> bytes() const { return bytes_; }

private:
    std::span<std::byte> bytes_;
};

// A cycle of pointers through one line of each page, in an order that no prefetcher follows.
class FlushedChain {
public:
    // False on an architecture for which the loop has not been written.
    static const bool kIsSupported;

    // Chains with different `lane`s share no line. There are as many as a page has lines.
    FlushedChain(std::span<std::byte> pages, size_t lane, size_t line_bytes = 64);

    size_t length() const { return links_.size(); }

    // Takes every link out of every cache.
    void flush() const;
    // Once around.
    void chase() const;

    // The loop of chase(). Its load lies inside a basic block, where an emulator never interrupts.
    struct Loop {
        AddressRange code;
        VirtualAddress load, after_load;
    };
    static Loop loop();

private:
    std::vector<void**> links_;
};

}  // namespace numatop::timer
