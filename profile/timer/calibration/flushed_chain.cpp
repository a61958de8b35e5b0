#include "profile/timer/calibration/flushed_chain.h"

#include <sys/mman.h>

#include <algorithm>
#include <random>

#ifdef __x86_64__
#include <emmintrin.h>

extern "C" void numatop_chase(const void* first, size_t loads);
extern "C" const char numatop_chase_loop[], numatop_chase_load[], numatop_chase_after[],
    numatop_chase_end[];
asm(R"(
    .pushsection .text
    .type numatop_chase, @function
numatop_chase:
    lfence
numatop_chase_loop:
    .rept 8; nop; .endr
numatop_chase_load:
    mov (%rdi), %rdi
numatop_chase_after:
    .rept 8; nop; .endr
    dec %rsi
    jnz numatop_chase_loop
numatop_chase_end:
    lfence
    ret
    .size numatop_chase, . - numatop_chase
    .popsection
)");
#endif

namespace numatop::timer {

ProbePages::ProbePages(size_t count) {
    const size_t size = count * kBytesEach;
    void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return;
    ::madvise(start, size, MADV_NOHUGEPAGE);  // neighbours could merge into a huge page
    bytes_ = {static_cast<std::byte*>(start), size};
}

ProbePages::~ProbePages() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
}

FlushedChain::FlushedChain(std::span<std::byte> pages, size_t lane) {
    constexpr size_t kLineBytes = 64, kLanes = ProbePages::kBytesEach / kLineBytes;
    // Each page shuffles the lanes in its own way, so that a chain has no stride.
    std::minstd_rand random;  // NOLINT(cert-msc51-cpp): every lane must draw the same numbers
    for (size_t page = 0; page < pages.size(); page += ProbePages::kBytesEach) {
        const size_t line = (lane * 5 + random()) % kLanes;
        links_.push_back(reinterpret_cast<void**>(&pages[page + line * kLineBytes]));
    }
    std::ranges::shuffle(links_, random);
    for (size_t i = 0; i < links_.size(); ++i)
        *links_[i] = static_cast<void*>(links_[(i + 1) % links_.size()]);
}

#ifdef __x86_64__

const bool FlushedChain::kIsSupported = true;

void FlushedChain::flush() const {
    for (void** link : links_) _mm_clflush(static_cast<void*>(link));
    _mm_mfence();
}

void FlushedChain::chase() const {
    numatop_chase(static_cast<void*>(links_.front()), links_.size());
}

FlushedChain::Loop FlushedChain::loop() {
    const auto at = [](const char* label) {
        return VirtualAddress{reinterpret_cast<uintptr_t>(label)};
    };
    return {{at(numatop_chase_loop), at(numatop_chase_end)},
            at(numatop_chase_load),
            at(numatop_chase_after)};
}

#else

const bool FlushedChain::kIsSupported = false;
void FlushedChain::flush() const {}
void FlushedChain::chase() const {}
FlushedChain::Loop FlushedChain::loop() {
    return {};
}

#endif

}  // namespace numatop::timer
