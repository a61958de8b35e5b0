#include "sym/elf/debug_files.h"

#include <absl/strings/escaping.h>
#include <libdeflate.h>

#include <cstdlib>
#include <filesystem>

#include "sym/elf/compression.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxMiniDebugInfoBytes = 256 << 20;
constexpr uint64_t kMaxLinkBytes = 8192;

std::string folder_of(const std::string& path) {
    return path.substr(0, path.rfind('/') + 1);
}

std::string link_section(const ElfImage& image, std::string_view name) {
    const Section* section = image.section(name);
    if (!section || section->size > kMaxLinkBytes) return {};
    return std::string(
        text_of(image.read(section->offset, section->size).value_or(Buffer{}).bytes()));
}

// DWARF 5's form of .gnu_debugaltlink. The shared file has one too, with the same checksum.
struct SupplementLink {
    std::string path, checksum;
};

SupplementLink supplement_link_of(const ElfImage& image) {
    const std::string link = link_section(image, ".debug_sup");
    ByteCursor in(bytes_of(link));
    in.skip(3);  // the version, and whether this is the shared file
    return {std::string(in.read_c_string()), std::string(text_of(in.take(in.read_uleb128())))};
}

ElfImage::Ptr find_supplement(const ElfImage& debug_file, const std::string& own_path,
                              const DebugPlaces& places) {
    const auto [path, checksum] = supplement_link_of(debug_file);
    if (path.empty() || checksum.empty()) return nullptr;
    for (const auto& file :
         places.open(path.starts_with('/') ? path : folder_of(own_path) + path)) {
        const SupplementLink own = supplement_link_of(*file);
        if (own.path.empty() && own.checksum == checksum) return file;
    }
    return nullptr;
}

std::optional<uint32_t> checksum_of(const ElfImage& image) {
    constexpr uint64_t kPiece = 128 << 10;
    if (image.size() > kMaxSectionBytes) return std::nullopt;
    uint32_t checksum = 0;
    for (uint64_t offset = 0; offset < image.size(); offset += kPiece) {
        const auto piece = image.read(FileOffset{offset}, std::min(kPiece, image.size() - offset));
        if (!piece) return std::nullopt;
        checksum = libdeflate_crc32(checksum, piece->bytes().data(), piece->size());
    }
    return checksum;
}

// As libdebuginfod chooses it.
std::vector<std::string> debuginfod_caches() {
    if (const char* path = std::getenv("DEBUGINFOD_CACHE_PATH")) return {path};
    const char* home_variable = std::getenv("HOME");
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const std::string home = home_variable ? home_variable : "";
    return {(cache ? cache : home + "/.cache") + "/debuginfod_client",
            home + "/.debuginfod_client_cache"};
}

ElfImage::Ptr with_build_id(const std::string& path, const std::string& build_id,
                            const DebugPlaces& places) {
    for (const ElfImage::Ptr& file : places.open(path)) {
        if (file->build_id() == build_id) return file;
    }
    return nullptr;
}

ElfImage::Ptr installed_by_build_id(const std::string& build_id, const DebugPlaces& places) {
    if (build_id.empty()) return nullptr;
    return with_build_id(fmt::format("/usr/lib/debug/.build-id/{}.debug", build_id_path(build_id)),
                         build_id, places);
}

ElfImage::Ptr downloaded(const std::string& build_id, const DebugPlaces& places) {
    if (build_id.empty()) return nullptr;
    for (const std::string& cache : debuginfod_caches()) {
        const auto path = fmt::format("{}/{}/debuginfo", cache, absl::BytesToHexString(build_id));
        if (auto file = with_build_id(path, build_id, places)) return file;
    }
    places.request(build_id);
    return nullptr;
}

ElfImage::Ptr by_debug_link(const ElfImage& image, const std::string& path,
                            const DebugPlaces& places) {
    const std::string link = link_section(image, ".gnu_debuglink");
    ByteCursor in(bytes_of(link));
    const std::string name(in.read_c_string());
    in.seek((in.position() + 3) / 4 * 4);
    const auto checksum = in.read<uint32_t>();
    if (!in.ok() || name.find('/') != std::string::npos) return nullptr;
    const std::string folder = folder_of(path), build_id = image.build_id();
    for (const std::string& place : {folder, folder + ".debug/", "/usr/lib/debug" + folder}) {
        for (const ElfImage::Ptr& file : places.open(place + name)) {
            // The link may name the stripped file itself.
            if (file->section(".gnu_debuglink") && !file->section(".debug_info") &&
                file->size() == image.size()) {
                continue;
            }
            if (build_id.empty() ? checksum_of(*file) == checksum : file->build_id() == build_id) {
                return file;
            }
        }
    }
    return nullptr;
}

std::vector<ElfImage::Ptr> open_each(std::initializer_list<std::string> paths,
                                     const DebugPlaces& places) {
    std::vector<ElfImage::Ptr> files;
    for (const std::string& path : paths)
        std::ranges::move(places.open(path), std::back_inserter(files));
    return files;
}

}  // namespace

std::vector<ElfImage::Ptr> DebugPlaces::open(const std::string& path) const {
    const auto file = ElfImage::open(path);
    return file ? std::vector{*file} : std::vector<ElfImage::Ptr>{};
}

std::string build_id_path(const std::string& build_id) {
    std::string digits = absl::BytesToHexString(build_id);
    return digits.insert(std::min<size_t>(2, digits.size()), "/");
}

ElfImage::Ptr find_debug_file(const ElfImage& image, const std::string& path,
                              const DebugPlaces& places) {
    const std::string build_id = image.build_id();
    if (auto file = installed_by_build_id(build_id, places)) return file;
    if (auto file = by_debug_link(image, path, places)) return file;
    return downloaded(build_id, places);
}

ElfImage::Ptr find_alternate_debug_file(const ElfImage& debug_file, const std::string& own_path,
                                        const DebugPlaces& places) {
    const std::string link = link_section(debug_file, ".gnu_debugaltlink");
    ByteCursor in(bytes_of(link));
    std::string path(in.read_c_string());
    const std::string build_id(text_of(in.rest()));
    if (build_id.empty()) return find_supplement(debug_file, own_path, places);
    if (!path.starts_with('/')) path = folder_of(own_path) + path;
    if (auto file = with_build_id(path, build_id, places)) return file;
    if (auto file = installed_by_build_id(build_id, places)) return file;
    return downloaded(build_id, places);
}

std::vector<ElfImage::Ptr> find_split_packages(const std::string& path, const DebugPlaces& places) {
    return open_each({path + ".dwp", "/usr/lib/debug" + path + ".dwp"}, places);
}

std::vector<ElfImage::Ptr> find_split_objects(const std::string& path, std::string_view directory,
                                              std::string_view name, const DebugPlaces& places) {
    // Where it was compiled, else beside a program that has been moved since.
    const std::filesystem::path folder = folder_of(path), object = name;
    return open_each({folder / directory / object, folder / object.filename()}, places);
}

ElfImage::Ptr read_mini_debug_info(const ElfImage& image) {
    const Section* section = image.section(".gnu_debugdata");
    if (!section || section->size > kMaxMiniDebugInfoBytes) return nullptr;
    const auto stored = image.read(section->offset, section->size);
    const auto plain = stored ? decompress_xz(stored->bytes(), kMaxMiniDebugInfoBytes) : stored;
    if (!plain) return nullptr;
    return ElfImage::open(source_in_memory(*plain), image.name()).value_or(nullptr);
}

}  // namespace numatop::sym
