#include "profile/timer/calibration/flushed_chain.h"

#include <sys/mman.h>

#include <algorithm>
#include <random>

extern "C" void numatop_chase(const void* first, size_t loads);
extern "C" const char numatop_chase_loop[], numatop_chase_load[], numatop_chase_after[],
    numatop_chase_end[];

#if defined(__x86_64__)
#include <emmintrin.h>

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
#elif defined(__aarch64__)
// The load's neighbours are no nops, since Neoverse cores fuse a nop with what follows it. Its
// result is used apart from it, so that a core which stalls only at the use passes for neither
// kind.
asm(R"(
    .pushsection .text
    .balign 4
    .type numatop_chase, %function
numatop_chase:
    .cfi_startproc
    mov x5, #0
    isb
numatop_chase_loop:
    .rept 8; add x2, x3, #1; .endr
numatop_chase_load:
    ldr x4, [x0]
numatop_chase_after:
    .rept 8; add x2, x3, #1; .endr
    eor x0, x4, x5
    subs x1, x1, #1
    b.ne numatop_chase_loop
numatop_chase_end:
    dsb ld
    isb
    ret
    .cfi_endproc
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

FlushedChain::FlushedChain(std::span<std::byte> pages, size_t lane, size_t line_bytes) {
    const size_t lanes = ProbePages::kBytesEach / line_bytes;
    // Each page shuffles the lanes in its own way, so that a chain has no stride.
    std::minstd_rand random;  // NOLINT(cert-msc51-cpp): every lane must draw the same numbers
    for (size_t page = 0; page < pages.size(); page += ProbePages::kBytesEach) {
        const size_t line = (lane * 5 + random()) % lanes;
        links_.push_back(reinterpret_cast<void**>(&pages[page + line * line_bytes]));
    }
    std::ranges::shuffle(links_, random);
    for (size_t i = 0; i < links_.size(); ++i)
        *links_[i] = static_cast<void*>(links_[(i + 1) % links_.size()]);
}

#if defined(__x86_64__) || defined(__aarch64__)

const bool FlushedChain::kIsSupported = true;

void FlushedChain::flush() const {
#ifdef __x86_64__
    for (void** link : links_) _mm_clflush(static_cast<void*>(link));
    _mm_mfence();
#else
    for (void** link : links_) asm volatile("dc civac, %0" : : "r"(link) : "memory");
    asm volatile("dsb sy" : : : "memory");
#endif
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
