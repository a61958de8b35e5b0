#include "amd/gpu/object/container.h"

#include <zstd.h>

#include <array>
#include <filesystem>

#include "amd/gpu/object/kpack.h"
#include "amd/gpu/uri.h"
#include "sym/elf/compression.h"

namespace numatop::gpu {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__", kCompressedMagic = "CCOB";
constexpr std::string_view kBitcodeMagic = "BC\xc0\xde", kSpirvMagic = "\x03\x02\x23\x07";
constexpr std::string_view kOffloadBinaryMagic = "\x10\xff\x10\xad";
constexpr uint64_t kMostBundleEntries = 1024, kLongestBundleId = 1024;
constexpr uint64_t kLargestCompressedBundle = uint64_t{4} << 30;
constexpr uint64_t kBundleAlignment = 4096;

// Up to `count` bytes.
Result<sym::Buffer> peek(const Source& source, FileOffset at, uint64_t count) {
    return source->read(at, std::min(count, source->size() - std::min(source->size(), raw(at))));
}

bool has_magic(const Source& source, FileOffset at, std::string_view magic) {
    return text_of(peek(source, at, magic.size()).value_or(sym::Buffer{}).bytes()) == magic;
}

bool is_portable_code(const Source& source) {
    return has_magic(source, FileOffset{}, kBitcodeMagic) ||
           has_magic(source, FileOffset{}, kSpirvMagic);
}

bool is_amdgpu_elf(const Source& source) {
    const auto header = peek(source, FileOffset{}, sizeof(Elf64_Ehdr)).value_or(sym::Buffer{});
    return text_of(header.bytes()).starts_with(ELFMAG) &&
           ByteCursor(header.bytes()).read<Elf64_Ehdr>().e_machine == EM_AMDGPU;
}

Status check_entry_count(uint64_t count) {
    if (count <= kMostBundleEntries) return {};
    return fail("it claims {} entries; the limit is {}", count, kMostBundleEntries);
}

struct BundleEntry {
    std::string id;
    FileOffset start{};  // in the bundle's source
    Source bytes;
};

struct Bundle {
    std::vector<BundleEntry> entries;
    FileOffset end{};
    bool compressed = false;
};

Result<Bundle> read_plain_bundle(const Source& source, FileOffset start) {
    FileOffset at = start + kPlainMagic.size();
    const auto take = [&](uint64_t size) {
        return source->read(std::exchange(at, at + size), size);
    };
    const auto count = ByteCursor(TRY(take(sizeof(uint64_t))).bytes()).read<uint64_t>();
    TRY(check_entry_count(count));
    Bundle bundle;
    for (uint64_t index = 0; index < count; ++index) {
        struct Row {
            uint64_t offset, size, id_length;
        };
        const auto row = ByteCursor(TRY(take(sizeof(Row))).bytes()).read<Row>();
        if (row.id_length > kLongestBundleId) {
            return fail("an entry's id has {} bytes; the limit is {}", row.id_length,
                        kLongestBundleId);
        }
        std::string id(text_of(TRY(take(row.id_length)).bytes()));
        if (row.size == 0) continue;
        TRY(source->check_range(start, row.offset));
        const FileOffset first = start + row.offset;
        Source bytes = TRY(sym::source_within(source, first, row.size));
        bundle.end = std::max(bundle.end, first + row.size);
        if (!id.starts_with("host-"))
            bundle.entries.push_back({std::move(id), first, std::move(bytes)});
    }
    bundle.end = std::max(bundle.end, at);
    return bundle;
}

Result<Bundle> read_compressed_bundle(const Source& source, FileOffset start) {
    const sym::Buffer header = TRY(peek(source, start, 32));
    ByteCursor in(header.bytes());
    in.skip(kCompressedMagic.size());
    const auto version = in.read<uint16_t>();
    const auto method = in.read<uint16_t>();
    const auto read_size = [&] { return version < 3 ? in.read<uint32_t>() : in.read<uint64_t>(); };
    uint64_t total = version < 2 ? 0 : read_size();
    const uint64_t plain_size = read_size();
    in.skip(sizeof(uint64_t));  // a hash
    if (!in.ok()) return fail("it is cut short in its header");
    if (version < 1 || version > 3) return fail("its compressed format {} is not 1 to 3", version);
    if (method > 1) return fail("its compression method {} is neither zlib nor zstd", method);
    const sym::Codec codec = method == 0 ? sym::Codec::zlib : sym::Codec::zstd;
    if (version == 1) {  // it states no length, and runs to the next bundle
        do {
            total = std::min(total + kBundleAlignment, source->size() - raw(start));
        } while (raw(start) + total < source->size() &&
                 !has_magic(source, start + total, kCompressedMagic));
    }
    if (total < in.position()) return fail("it claims fewer bytes than its header has");
    if (std::max(total, plain_size) > kLargestCompressedBundle) {
        return fail("it claims {} bytes; the limit is {}", std::max(total, plain_size),
                    kLargestCompressedBundle);
    }
    const sym::Buffer stored = TRY(source->read(start + in.position(), total - in.position()));
    Bytes stream = stored.bytes();
    if (version == 1 && codec == sym::Codec::zstd) {
        stream = stream.first(
            std::min(stream.size(), ZSTD_findFrameCompressedSize(stream.data(), stream.size())));
    }
    const Source plain =
        sym::source_in_memory(TRY(sym::decompress(stream, codec, plain_size)), source->owner());
    if (!has_magic(plain, FileOffset{}, kPlainMagic)) return fail("its contents are not a bundle");
    return Bundle{TRY(read_plain_bundle(plain, FileOffset{})).entries, start + total, true};
}

// LLVM's newer container, in which OpenMP keeps an image for each kind of device.
Result<Bundle> read_offload_binary(const Source& source, FileOffset start) {
    struct Header {
        uint32_t magic, version;
        uint64_t size, entries_offset, entry_count;  // version 1 has one entry, and states its size
    };
    struct Entry {
        uint16_t image_kind, producer;
        uint32_t flags;
        uint64_t strings_offset, string_count, image_offset, image_size;
    };
    const auto header = ByteCursor(TRY(source->read(start, sizeof(Header))).bytes()).read<Header>();
    if (header.version < 1 || header.version > 2)
        return fail("its format {} is not 1 or 2", header.version);
    if (header.size < sizeof header) return fail("it claims fewer bytes than its header has");
    const uint64_t count = header.version == 1 ? 1 : header.entry_count;
    TRY(check_entry_count(count));
    const Source whole = TRY(sym::source_within(source, start, header.size));
    const sym::Buffer entries =
        TRY(whole->read(FileOffset{header.entries_offset}, count * sizeof(Entry)));
    Bundle bundle{.end = start + header.size};
    for (ByteCursor in(entries.bytes()); !in.at_end();) {
        const auto entry = in.read<Entry>();
        Source image =
            TRY(sym::source_within(whole, FileOffset{entry.image_offset}, entry.image_size));
        if (is_amdgpu_elf(image) || is_portable_code(image))
            bundle.entries.push_back({"", start + entry.image_offset, std::move(image)});
    }
    return bundle;
}

bool starts_as_bundle(const Source& source) {
    return std::ranges::any_of(std::array{kPlainMagic, kCompressedMagic, kOffloadBinaryMagic},
                               std::bind_front(has_magic, source, FileOffset{}));
}

Result<Bundle> read_bundle(const Source& source, FileOffset start) {
    if (has_magic(source, start, kOffloadBinaryMagic)) return read_offload_binary(source, start);
    if (has_magic(source, start, kPlainMagic)) return read_plain_bundle(source, start);
    if (has_magic(source, start, kCompressedMagic)) return read_compressed_bundle(source, start);
    return fail("it does not start as a bundle does");
}

Result<FileOffset> after_padding(const Source& source, FileOffset at) {
    while (raw(at) < source->size()) {
        const sym::Buffer chunk = TRY(peek(source, at, kBundleAlignment));
        const size_t used = text_of(chunk.bytes()).find_first_not_of('\0');
        if (used != std::string_view::npos) return at + used;
        at = at + chunk.size();
    }
    return at;
}

std::string uri_in_file(const std::string& path, FileOffset start, uint64_t size) {
    std::error_code ignored;
    return format_uri(
        {.path = std::filesystem::absolute(path, ignored), .offset = raw(start), .size = size});
}

Found found_in(const Source& bytes, const std::string& name) {
    if (!is_portable_code(bytes)) return {CodeObject::open(bytes, name)};
    return {.object = fail("{} is LLVM IR or SPIR-V, not yet machine code", name),
            .is_portable = true};
}

// `bundles` lies at `origin` in the file.
Status for_each_bundled(const Source& bundles, const std::string& path, FileOffset origin,
                        const VisitFound& visit) {
    for (FileOffset at{}; raw(at) < bundles->size();) {
        const std::string name =
            fmt::format("the offload bundle at offset {} of {}", raw(origin) + raw(at), path);
        const Result<Bundle> bundle = read_bundle(bundles, at);
        if (!bundle) return fail("cannot read {}: {}", name, bundle.error().message);
        for (const BundleEntry& entry : bundle->entries) {
            const std::string id = entry.id.empty() ? "the image" : entry.id;
            Found found = found_in(entry.bytes, fmt::format("{} in {}", id, name));
            found.bundle_id = entry.id;
            if (!bundle->compressed)
                found.uri = uri_in_file(path, origin + raw(entry.start), entry.bytes->size());
            TRY(visit(found));
        }
        at = TRY(after_padding(bundles, bundle->end));
    }
    return {};
}

// Only the objects of `binary`, unless that is empty.
Status for_each_packed(const Source& source, const std::string& path, std::string_view binary,
                       const VisitFound& visit) {
    const auto packed = kpack::read_contents(source, binary);
    if (!packed) return fail("cannot read the archive {}: {}", path, packed.error().message);
    for (const kpack::Entry& entry : *packed) {
        const std::string name = fmt::format("{} in {}", entry.name, path);
        const Result<Source> bytes = kpack::unpack(source, entry);
        Found found = bytes ? found_in(*bytes, name)
                            : Found{fail("cannot read {}: {}", name, bytes.error().message)};
        found.bundle_id = entry.name;
        if (!entry.plain_size) found.uri = uri_in_file(path, entry.start, entry.size);
        TRY(visit(found));
    }
    return {};
}

Status for_each_referred_to(const sym::ElfImage& host, const sym::Section& section,
                            const VisitFound& visit, const OpenSource& open) {
    const kpack::Reference reference =
        TRY(kpack::read_reference(TRY(host.read(section)).bytes(), host.name()));
    bool found_any = false;
    const auto note_and_visit = [&](const Found& found) {
        found_any = true;
        return visit(found);
    };
    for (const std::string& path : kpack::find_archives(reference)) {
        TRY(for_each_packed(TRY(open(path)), path, reference.binary, note_and_visit));
    }
    if (found_any) return {};
    return fail(
        "the GPU code of {} was moved to a kpack archive, and none at {} has it; install "
        "the package for your GPU, or give the archive itself",
        host.name(), fmt::to_string(fmt::join(reference.patterns, " or ")));
}

}  // namespace

Status for_each_code_object(const Source& source, const std::string& path, const VisitFound& visit,
                            const OpenSource& open) {
    if (starts_as_bundle(source)) return for_each_bundled(source, path, FileOffset{}, visit);
    if (has_magic(source, FileOffset{}, kpack::kMagic))
        return for_each_packed(source, path, "", visit);
    const auto opened = sym::ElfImage::open(source, path);
    if (!opened && opened.error().code == ENOEXEC) {
        return fail("{} is neither an ELF file nor an offload bundle", path);
    }
    const sym::ElfImage::Ptr image = TRY(opened);
    const sym::Section* reference = image->section(kpack::kReferenceSection);
    if (reference != nullptr && open) return for_each_referred_to(*image, *reference, visit, open);
    const std::vector<const sym::Section*> sections = sections_with_code_objects(*image);
    if (sections.empty()) {
        return visit({TRY(CodeObject::of(image)), uri_in_file(path, FileOffset{}, source->size())});
    }
    TRY(check_whole(*image));
    for (const sym::Section* section : sections) {
        TRY(for_each_bundled(TRY(sym::source_within(source, section->offset, section->size)), path,
                             section->offset, visit));
    }
    return {};
}

}  // namespace numatop::gpu
