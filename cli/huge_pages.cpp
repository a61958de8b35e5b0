#include "cli/huge_pages.h"

#include <malloc.h>
#include <sys/mman.h>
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

void advise_huge(char* start, const char* end) {
    start += -reinterpret_cast<uintptr_t>(start) % kHugePageBytes;
    if (start < end) ::madvise(start, end - start, MADV_HUGEPAGE);
}

void* allocate_block(size_t size) noexcept {
    constexpr size_t kWorthALook = 4096;
    auto* block = static_cast<char*>(std::malloc(size));
    if (size < kWorthALook || block == nullptr || advised_heap_end == nullptr) return block;
    if (size >= kOwnMappingBytes) advise_huge(block, block + size);
    if (auto* end = static_cast<char*>(::sbrk(0)); end > advised_heap_end) {
        advise_huge(advised_heap_end.exchange(end), end);
    }
    return block;
}

}  // namespace

// The C library does this by itself only if told so in the environment.
void prefer_huge_pages() {
    ::mallopt(M_ARENA_MAX, 1);
    ::mallopt(M_MMAP_THRESHOLD, kOwnMappingBytes);
    ::mallopt(M_TOP_PAD, 32 << 20);
    ::mallopt(M_TRIM_THRESHOLD, INT_MAX);
    advised_heap_end = static_cast<char*>(::sbrk(0)) + kPlainHeapBytes;
}

}  // namespace numatop::cli

void* operator new(size_t size) {
    void* block = numatop::cli::allocate_block(size);
    if (block == nullptr) throw std::bad_alloc();
    return block;
}

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
    return numatop::cli::allocate_block(size);
}

// Inlined, these would look to GCC like a mismatch with `new`.
[[gnu::noinline]] void operator delete(void* block) noexcept {
    std::free(block);
}

[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept {
    std::free(block);
}
