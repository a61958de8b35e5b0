#include "amd/gpu/object/container.h"

#include <zstd.h>

#include <filesystem>

#include "amd/gpu/uri.h"
#include "sym/elf/compression.h"

namespace numatop::gpu {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__", kCompressedMagic = "CCOB";
constexpr std::string_view kBitcodeMagic = "BC\xc0\xde", kSpirvMagic = "\x03\x02\x23\x07";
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
    if (count > kMostBundleEntries) {
        return fail("it claims {} entries; the limit is {}", count, kMostBundleEntries);
    }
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

Result<Bundle> read_bundle(const Source& source, FileOffset start) {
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

// `bundles` lies at `origin` in the file.
Status for_each_bundled(const Source& bundles, const std::string& path, FileOffset origin,
                        const VisitFound& visit) {
    for (FileOffset at{}; raw(at) < bundles->size();) {
        const std::string name =
            fmt::format("the offload bundle at offset {} of {}", raw(origin) + raw(at), path);
        const Result<Bundle> bundle = read_bundle(bundles, at);
        if (!bundle) return fail("cannot read {}: {}", name, bundle.error().message);
        for (const BundleEntry& entry : bundle->entries) {
            Found found{CodeObject::open(entry.bytes, fmt::format("{} in {}", entry.id, name))};
            found.bundle_id = entry.id;
            found.is_portable = has_magic(entry.bytes, FileOffset{}, kBitcodeMagic) ||
                                has_magic(entry.bytes, FileOffset{}, kSpirvMagic);
            if (found.is_portable)
                found.object =
                    fail("{} in {} is LLVM IR or SPIR-V, not yet machine code", entry.id, name);
            if (!bundle->compressed)
                found.uri = uri_in_file(path, origin + raw(entry.start), entry.bytes->size());
            TRY(visit(found));
        }
        at = TRY(after_padding(bundles, bundle->end));
    }
    return {};
}

}  // namespace

Status for_each_code_object(const Source& source, const std::string& path,
                            const VisitFound& visit) {
    if (has_magic(source, FileOffset{}, kPlainMagic) ||
        has_magic(source, FileOffset{}, kCompressedMagic)) {
        return for_each_bundled(source, path, FileOffset{}, visit);
    }
    const auto image = sym::ElfImage::open(source, path);
    if (!image && image.error().code == ENOEXEC) {
        return fail("{} is neither an ELF file nor an offload bundle", path);
    }
    const sym::Section* bundles = TRY(image)->section(".hip_fatbin");
    if (bundles == nullptr) {
        return visit(
            {TRY(CodeObject::of(*image)), uri_in_file(path, FileOffset{}, source->size())});
    }
    TRY(check_whole(**image));
    return for_each_bundled(TRY(sym::source_within(source, bundles->offset, bundles->size)), path,
                            bundles->offset, visit);
}

}  // namespace numatop::gpu
