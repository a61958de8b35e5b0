// An archive is a header, the objects, and a MessagePack table at its end:
//
//     toc: {"LIBRARY#N": {TARGET: {ordinal, original_size}}}
//     compression_scheme: "none", with blobs: [{offset, size}]
//                      or "zstd-per-kernel", with a count and then sized frames at zstd_offset
#include "amd/gpu/object/kpack.h"

#include <absl/strings/str_replace.h>
#include <glob.h>

#include <filesystem>
#include <set>

#include "amd/gpu/object/metadata_node.h"
#include "sym/elf/compression.h"

namespace numatop::gpu::kpack {
namespace {

constexpr uint64_t kLargestTable = 16 << 20, kLargestObject = uint64_t{4} << 30;
constexpr uint32_t kMostFrames = 1 << 20;

Result<uint64_t> count_at(MetadataNode& map, std::string_view key) {
    const MetadataNode* value = map.find(key);
    if (value == nullptr || !value->as_count()) return fail("its table lacks a count, {}", key);
    return *value->as_count();
}

std::string text_at(MetadataNode& map, std::string_view key) {
    const MetadataNode* value = map.find(key);
    return value != nullptr ? value->as_text().value_or("") : "";
}

std::vector<MetadataNode*> items_at(MetadataNode& map, std::string_view key) {
    MetadataNode* value = map.find(key);
    return value != nullptr ? value->items() : std::vector<MetadataNode*>();
}

Result<MetadataNode> read_table(const Source& archive) {
    struct Header {
        uint32_t magic, version;
        FileOffset table;
    };
    const auto header =
        ByteCursor(TRY(archive->read(FileOffset{}, sizeof(Header))).bytes()).read<Header>();
    if (header.version != 1) return fail("its format {} is not 1", header.version);
    TRY(archive->check_range(header.table, 1));
    const uint64_t size = archive->size() - raw(header.table);
    if (size > kLargestTable)
        return fail("its table has {} bytes; the limit is {}", size, kLargestTable);
    auto table = MetadataNode::parse(text_of(TRY(archive->read(header.table, size)).bytes()));
    if (!table || table->find("toc") == nullptr) return fail("its table is malformed or cut short");
    return *std::move(table);
}

// By ordinal, without names.
Result<std::vector<Entry>> read_blobs(MetadataNode& table) {
    std::vector<Entry> blobs;
    for (MetadataNode* blob : items_at(table, "blobs")) {
        const FileOffset start{TRY(count_at(*blob, "offset"))};
        blobs.push_back({.start = start, .size = TRY(count_at(*blob, "size"))});
    }
    return blobs;
}

Result<std::vector<Entry>> read_frames(const Source& archive, MetadataNode& table) {
    FileOffset at{TRY(count_at(table, "zstd_offset"))};
    const auto next_word = [&]() -> Result<uint32_t> {
        const FileOffset word = std::exchange(at, at + sizeof(uint32_t));
        return ByteCursor(TRY(archive->read(word, sizeof(uint32_t))).bytes()).read<uint32_t>();
    };
    const uint32_t count = TRY(next_word());
    if (count > kMostFrames)
        return fail("it claims {} objects; the limit is {}", count, kMostFrames);
    std::vector<Entry> frames;
    while (frames.size() < count) {
        const uint32_t size = TRY(next_word());
        frames.push_back({.start = std::exchange(at, at + size), .size = size});
    }
    return frames;
}

}  // namespace

Result<Reference> read_reference(Bytes section, const std::string& library) {
    auto map = MetadataNode::parse(text_of(section));
    Reference reference{map ? text_at(*map, "kernel_name") : ""};
    if (reference.binary.empty())
        return fail("the section {} of {} is malformed", kReferenceSection, library);
    std::error_code ignored;
    const auto folder = std::filesystem::weakly_canonical(library, ignored).parent_path();
    for (const MetadataNode* path : items_at(*map, "kpack_search_paths")) {
        if (const auto text = path->as_text())
            reference.patterns.push_back((folder / *text).lexically_normal());
    }
    return reference;
}

std::vector<std::string> find_archives(const Reference& reference) {
    std::set<std::string> paths;
    for (const std::string& pattern : reference.patterns) {
        const std::string wildcards = absl::StrReplaceAll(
            pattern,
            {{"@GFXARCH@", "gfx*"}, {"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}});
        glob_t matches{};
        if (::glob(wildcards.c_str(), 0, nullptr, &matches) == 0)
            paths.insert(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
        ::globfree(&matches);
    }
    return {paths.begin(), paths.end()};
}

Result<std::vector<Entry>> read_contents(const Source& archive, std::string_view binary) {
    MetadataNode table = TRY(read_table(archive));
    const std::string scheme = text_at(table, "compression_scheme");
    const bool compressed = scheme == "zstd-per-kernel";
    if (!compressed && scheme != "none")
        return fail("its compression '{}' is neither none nor zstd-per-kernel", scheme);
    const std::vector<Entry> stored =
        TRY(compressed ? read_frames(archive, table) : read_blobs(table));

    std::vector<Entry> entries;
    for (const auto& [unit, targets] : table.find("toc")->entries()) {
        if (!binary.empty() && unit != binary && unit.substr(0, unit.rfind('#')) != binary)
            continue;
        for (const auto& [target, facts] : targets->entries()) {
            const uint64_t ordinal = TRY(count_at(*facts, "ordinal"));
            if (ordinal >= stored.size())
                return fail("its table names object {} of only {}", ordinal, stored.size());
            Entry& entry = entries.emplace_back(stored[ordinal]);
            entry.name = fmt::format("{}:{}", unit, target);
            if (compressed) entry.plain_size = TRY(count_at(*facts, "original_size"));
        }
    }
    return entries;
}

Result<Source> unpack(const Source& archive, const Entry& entry) {
    if (!entry.plain_size) return sym::source_within(archive, entry.start, entry.size);
    if (*entry.plain_size > kLargestObject)
        return fail("it claims {} bytes; the limit is {}", *entry.plain_size, kLargestObject);
    const sym::Buffer frame = TRY(archive->read(entry.start, entry.size));
    return sym::source_in_memory(
        TRY(sym::decompress(frame.bytes(), sym::Codec::zstd, *entry.plain_size)), archive->owner());
}

}  // namespace numatop::gpu::kpack
