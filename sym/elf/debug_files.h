#pragma once

#include <string>
#include <vector>

#include "sym/elf/image.h"

namespace numatop::sym {

// Where the debug files of one module may be.
class DebugPlaces {
public:
    virtual ~DebugPlaces() = default;

    // The ELF files at an absolute path, under each root that the module may have come from.
    virtual std::vector<ElfImage::Ptr> open(const std::string& path) const;

    // Starts a download into the debuginfod cache, where the user has asked for that.
    virtual void request(const std::string& /*build_id*/) const {}
};

// By build id, then by .gnu_debuglink, then in the debuginfod cache. A file is accepted only if its
// build id, or else its checksum, matches. `path` is the image's own, without symbolic links.
ElfImage::Ptr find_debug_file(const ElfImage& image, const std::string& path,
                              const DebugPlaces& places);

// The file that dwz moved the shared part of `debug_file`, which lies at `own_path`, to.
ElfImage::Ptr find_alternate_debug_file(const ElfImage& debug_file, const std::string& own_path,
                                        const DebugPlaces& places);

// What may be the .dwp package of the file at `path`, or the .dwo file that one of its units names.
std::vector<ElfImage::Ptr> find_split_packages(const std::string& path, const DebugPlaces& places);
std::vector<ElfImage::Ptr> find_split_objects(const std::string& path, std::string_view directory,
                                              std::string_view name, const DebugPlaces& places);

// The symbols that a distribution keeps compressed in .gnu_debugdata.
ElfImage::Ptr read_mini_debug_info(const ElfImage& image);

// "ab/cdef..."
std::string build_id_path(const std::string& build_id);

}  // namespace numatop::sym
