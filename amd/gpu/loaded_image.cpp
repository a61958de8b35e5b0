#include "amd/gpu/loaded_image.h"

#include <algorithm>

#include "common/base/files.h"

namespace numatop::gpu {
namespace {

constexpr uint64_t kLargestImage = uint64_t{4} << 30;
constexpr uint64_t kComparedPage = 4096, kComparedPages = 16, kDigestedBytes = 16 << 10;

bool is_loaded(const sym::Segment& segment) {
    return segment.type == PT_LOAD;
}

bool is_constant(const sym::Segment& segment) {
    return is_loaded(segment) && (segment.flags & PF_W) == 0;
}

// The file, as far as the loaded segments tell it. All else is zeros, and it has no sections.
class FileFromSegments final : public sym::ByteSource {
public:
    FileFromSegments(Source memory, std::vector<sym::Segment> parts)
        : memory_(std::move(memory)), parts_(std::move(parts)) {}
    uint64_t size() const override {
        uint64_t end = 0;
        for (const sym::Segment& part : parts_)
            end = std::max(end, raw(part.offset) + part.file_size);
        return std::min(end, kLargestImage);
    }
    std::optional<uid_t> owner() const override { return memory_->owner(); }

private:
    Result<sym::Buffer> read_within_bounds(FileOffset offset, uint64_t count) override {
        sym::Buffer buffer = TRY(sym::Buffer::allocate(count));
        const auto overlap = [&](uint64_t start, uint64_t size) {
            const uint64_t first = std::clamp(start, raw(offset), raw(offset) + count);
            const uint64_t end = std::clamp(start + size, first, raw(offset) + count);
            return buffer.writable().subspan(first - raw(offset), end - first);
        };
        std::ranges::fill(buffer.writable(), std::byte{});
        for (const sym::Segment& part : parts_) {
            const auto into = overlap(raw(part.offset), part.file_size);
            if (into.empty() || !(is_constant(part) || part.type == PT_DYNAMIC)) continue;
            const uint64_t skipped = std::max(offset, part.offset) - part.offset;
            const sym::Buffer loaded =
                TRY(memory_->read(FileOffset{raw(part.address) + skipped}, into.size()));
            std::ranges::copy(loaded.bytes(), into.begin());
        }
        std::ranges::fill(overlap(offsetof(Elf64_Ehdr, e_shoff), sizeof(Elf64_Off)), std::byte{});
        std::ranges::fill(overlap(offsetof(Elf64_Ehdr, e_shnum), 2 * sizeof(Elf64_Half)),
                          std::byte{});
        return buffer;
    }

    Source memory_;
    std::vector<sym::Segment> parts_;
};

}  // namespace

ReadMemory gpu_memory_reader(ProcessId pid) {
    const auto file =
        std::make_shared<Result<UniqueFd>>(open_for_reading(fmt::format("/proc/{}/mem", raw(pid))));
    return [file](VirtualAddress from, std::span<std::byte> into) -> Result<size_t> {
        if (!*file) return Failure(file->error());
        TRY(read_at((*file)->get(), FileOffset{raw(from)}, into));
        return into.size();
    };
}

// A linker puts the headers at address 0, and the runtime allocates whole pages.
Result<LoadedImage> LoadedImage::read(ProcessId pid, const ReadMemory& memory, uint64_t load_bias) {
    Source bytes = TRY(
        while_unchanged(source_in_process(pid, memory, VirtualAddress{load_bias}, kLargestImage)));
    if (text_of(TRY(bytes->read(FileOffset{}, SELFMAG)).bytes()) != ELFMAG)
        return fail("no ELF header lies at {:#x}", load_bias);
    return LoadedImage(std::move(bytes));
}

Result<std::vector<sym::Segment>> LoadedImage::read_segments() const {
    const std::vector<sym::Segment> first_page{{.type = PT_LOAD, .file_size = kComparedPage}};
    const auto start =
        sym::ElfImage::open(std::make_shared<FileFromSegments>(memory_, first_page), "");
    const sym::Segment* first = start ? (*start)->segment_of_type(PT_LOAD) : nullptr;
    if (first == nullptr || raw(first->offset) != 0 || raw(first->address) != 0)
        return fail("the loaded copy does not start with its program headers");
    return (*start)->segments();
}

bool LoadedImage::came_from(const CodeObject& object) const {
    const auto agree = [&](LinkAddress address, FileOffset offset, uint64_t size) {
        const auto loaded = memory_->read(FileOffset{raw(address)}, size);
        const auto stored = object.image->read(offset, size);
        return loaded && stored && text_of(loaded->bytes()) == text_of(stored->bytes());
    };
    if (!agree({}, {}, sizeof(Elf64_Ehdr))) return false;
    for (const sym::Segment& segment : object.image->segments()) {
        if (!is_constant(segment)) continue;
        const uint64_t stride = std::max(kComparedPage, segment.file_size / kComparedPages);
        for (uint64_t at = 0; at < segment.file_size; at += stride) {
            const uint64_t size = std::min(kComparedPage, segment.file_size - at);
            if (!agree(segment.address + at, segment.offset + at, size)) return false;
        }
    }
    return true;
}

// The first segment has the kernels' names and figures.
size_t LoadedImage::digest() const {
    const auto segments = read_segments();
    const uint64_t size =
        segments ? std::ranges::find_if(*segments, is_loaded)->file_size : kComparedPage;
    const auto start = memory_->read(FileOffset{}, std::min(size, kDigestedBytes));
    return start ? std::hash<std::string_view>()(text_of(start->bytes())) : 0;
}

Result<CodeObject> LoadedImage::as_object(const std::string& name) const {
    return CodeObject::open(std::make_shared<FileFromSegments>(memory_, TRY(read_segments())),
                            name);
}

}  // namespace numatop::gpu
