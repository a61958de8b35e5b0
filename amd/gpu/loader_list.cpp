#include "amd/gpu/loader_list.h"

#include <array>
#include <thread>

#include "common/os/process_memory.h"
#include "sym/exports.h"

namespace numatop::gpu {
namespace {

// PyTorch with all its libraries loads a few thousand.
constexpr size_t kMostEntries = 1 << 16;
constexpr size_t kLongestUri = 16 << 10, kMostUriBytes = 32 << 20;

// r_debug and link_map of <link.h>, in a 64-bit process.
struct ListHead {
    int32_t version;
    VirtualAddress first, breakpoint;
    int32_t state;  // 0 between changes
};
struct ListNode {
    uint64_t load_bias;
    VirtualAddress uri, unused, next, previous;
};

template <typename T>
Result<T> read_whole(const ReadMemory& read, VirtualAddress address) {
    T value{};
    if (TRY(read(address, std::as_writable_bytes(std::span(&value, 1)))) != sizeof value) {
        return fail("it points outside the process's memory, to {:#x}", raw(address));
    }
    return value;
}

Result<std::string> read_uri_text(const ReadMemory& read, VirtualAddress address) {
    std::string text;
    std::array<char, 512> chunk{};
    while (text.size() < kLongestUri) {
        const size_t got =
            TRY(read(address + text.size(), std::as_writable_bytes(std::span(chunk))));
        const std::string_view piece(chunk.data(), got);
        const size_t end = piece.find('\0');
        text += piece.substr(0, end);
        if (end != std::string_view::npos) return text;
        if (got < chunk.size()) break;
    }
    return fail("the URI at {:#x} has no end within {} bytes", raw(address), text.size());
}

Result<std::vector<LoaderEntry>> walk_once(const ReadMemory& read, VirtualAddress r_debug) {
    const auto head = TRY(read_whole<ListHead>(read, r_debug));
    if (head.state != 0) return fail("the runtime is in the middle of changing it");
    std::vector<LoaderEntry> entries;
    size_t uri_bytes = 0;
    // Checking each back link also ends a cycle at its first repeat.
    for (VirtualAddress at = head.first, previous{}; at != VirtualAddress{};) {
        const auto node = TRY(read_whole<ListNode>(read, at));
        if (node.previous != previous) {
            return fail("entry {} does not point back to the one before it", entries.size());
        }
        entries.push_back({TRY(read_uri_text(read, node.uri)), node.load_bias});
        uri_bytes += entries.back().uri.size();
        if (entries.size() > kMostEntries || uri_bytes > kMostUriBytes) {
            errno = E2BIG;
            return fail_errno("it is over the limit of {} entries or {} bytes", kMostEntries,
                              kMostUriBytes);
        }
        previous = std::exchange(at, node.next);
    }
    return entries;
}

}  // namespace

Result<std::vector<LoaderEntry>> walk_loader_list(const ReadMemory& read, VirtualAddress r_debug,
                                                  Time patience) {
    const Time deadline = monotonic_now() + patience;
    while (true) {
        auto entries = walk_once(read, r_debug);
        if (entries) {
            const auto again = walk_once(read, r_debug);
            if (again && *again == *entries) return entries;
            entries = fail("it keeps changing; try again");
        }
        const int code = entries.error().code;
        if ((code != 0 && code != EFAULT) || monotonic_now() >= deadline) return entries;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

Result<std::vector<LoaderEntry>> read_loader_list(const os::Root& root, ProcessId pid,
                                                  std::string_view library,
                                                  std::string_view symbol) {
    return walk_loader_list(std::bind_front(os::read_process_memory, pid),
                            TRY(sym::look_up_export(root, pid, library, symbol)));
}

}  // namespace numatop::gpu
