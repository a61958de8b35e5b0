#include "sym/moved_text.h"

#include <array>
#include <numeric>
#include <set>

#include "common/base/range_map.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kHugePageBytes = 2 << 20;

// A page may hold the ends of two segments, which lie at different distances from their addresses.
std::set<uint64_t> possible_biases(const ElfImage& image, const os::MemoryMapping& mapping) {
    const Range<FileOffset> mapped{mapping.offset, mapping.offset + mapping.range.size()};
    std::set<uint64_t> biases;
    for (const Segment& segment : image.segments()) {
        if (segment.type == PT_LOAD && ((segment.flags & PF_X) != 0) == mapping.executable &&
            mapped.overlaps({segment.offset, segment.offset + segment.file_size})) {
            biases.insert(raw(mapping.range.start) + (segment.offset - mapping.offset) -
                          raw(segment.address));
        }
    }
    return biases;
}

// At its start, middle and end, but for a few bytes that breakpoints may have changed. Nothing
// where the process cannot be read.
std::optional<bool> has_bytes_of(const os::MemoryMapping& copy, const ElfImage& image,
                                 const ReadCode& memory) {
    std::array<std::byte, 512> buffer;
    const auto seen = std::span(buffer).first(std::min(buffer.size(), copy.range.size()));
    const uint64_t last = copy.range.size() - seen.size();
    for (const uint64_t position : {uint64_t{0}, last / 2, last}) {
        if (memory(FileOffset{raw(copy.range.start + position)}, seen) != seen.size()) return {};
        const auto file = image.read(copy.offset + position, seen.size());
        if (!file) return false;
        const size_t changed = std::inner_product(seen.begin(), seen.end(), file->bytes().begin(),
                                                  size_t{0}, std::plus{}, std::not_equal_to{});
        if (changed > seen.size() / 16) return false;
    }
    return true;
}

// All that tells it from generated code in the place of a library that was unloaded unseen.
bool is_huge_pages_of(AddressRange code, AddressRange segment) {
    return (raw(code.start) | raw(code.end)) % kHugePageBytes == 0 &&
           code.start + kHugePageBytes > segment.start && code.end < segment.end + kHugePageBytes;
}

}  // namespace

std::optional<os::MemoryMapping> moved_text_in(AddressRange code, const ElfImage& image,
                                               const os::MemoryMapping& original,
                                               const ReadCode& memory) {
    const std::set<uint64_t> biases = possible_biases(image, original);
    for (const Segment& segment : image.segments()) {
        if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
        for (const uint64_t bias : biases) {
            const VirtualAddress start{raw(segment.address) + bias};
            const AddressRange text{start, start + segment.file_size};
            if (text.start >= text.end || !text.overlaps(code)) continue;
            os::MemoryMapping copy = original;
            copy.range = common_part(text, code);
            copy.offset = segment.offset + (copy.range.start - start);
            copy.executable = true;
            if (has_bytes_of(copy, image, memory)
                    .value_or(biases.size() == 1 && is_huge_pages_of(code, text))) {
                return copy;
            }
        }
    }
    return std::nullopt;
}

}  // namespace numatop::sym
