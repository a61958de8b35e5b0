#include "cli/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace numatop::cli {
namespace {

constexpr size_t kHugePageBytes = 2 << 20, kOwnMappingBytes = 2 * kHugePageBytes;
// A small input is not worth rounding up.
constexpr size_t kPlainHeapBytes = 4 << 20;

std::atomic<char*> advised_heap_end = nullptr;  // null until huge pages are preferred

char* huge_page_of(char* address) {
    return address - reinterpret_cast<uintptr_t>(address) % kHugePageBytes;
}

void advise_huge(char* start, char* end) {
    start = huge_page_of(start + kHugePageBytes - 1);
    end = huge_page_of(end);
    if (start < end) ::madvise(start, end - start, MADV_HUGEPAGE);
}

void* allocate_block(size_t size) noexcept {
    constexpr size_t kWorthALook = 4096;
    auto* block = static_cast<char*>(std::malloc(size));
    if (size < kWorthALook || block == nullptr || advised_heap_end == nullptr) return block;
    if (size >= kOwnMappingBytes) advise_huge(block, block + size);
    if (char* end = huge_page_of(static_cast<char*>(::sbrk(0))); end > advised_heap_end) {
        advise_huge(advised_heap_end.exchange(end), end);
    }
    return block;
}

}  // namespace

// The C library does this by itself only if told so in the environment.
void prefer_huge_pages() {
    ::mallopt(M_ARENA_MAX, 1);
    // The heap must grow in large steps, for which a limit may leave no room.
    if (rlimit limit{}; ::getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY)
        return;
    ::mallopt(M_MMAP_THRESHOLD, kOwnMappingBytes);
    ::mallopt(M_TOP_PAD, 32 << 20);
    ::mallopt(M_TRIM_THRESHOLD, INT_MAX);
    advised_heap_end = static_cast<char*>(::sbrk(0)) + kPlainHeapBytes;
}

}  // namespace numatop::cli

// Weak, so that a sanitizer's own take their place.
[[gnu::weak]] void* operator new(size_t size) {
    void* block = numatop::cli::allocate_block(size);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}

[[gnu::weak]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
    return numatop::cli::allocate_block(size);
}

[[gnu::weak]] void operator delete(void* block) noexcept {
    std::free(block);
}

[[gnu::weak]] void operator delete(void* block, size_t /*size*/) noexcept {
    std::free(block);
}
