#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "common/base/result.h"
#include "common/base/unique_fd.h"

namespace numatop {

// Where the path of an output leads. The folder is held open, so nobody can redirect it later.
struct OutputPlace {
    UniqueFd folder;
    std::string name;

    // What has the name now. A link is not followed.
    std::optional<struct stat> entry() const;
};

// Follows symbolic links one by one, and refuses any that another user could have laid in the way.
// The name that is left is no link, unless it is one of the kernel's in /proc. Where folders are
// made, they go to the invoking user.
enum class MissingFolders : bool { refuse, make };
Result<OutputPlace> find_output_place(const std::string& path,
                                      MissingFolders missing = MissingFolders::refuse);

}  // namespace numatop
