#pragma once

#include <optional>
#include <string>
#include <vector>

#include "amd/gpu/object/code_object.h"

namespace numatop::gpu {

struct Reservation {
    std::optional<uint64_t> vgprs, sgprs, lds_bytes;
    bool asks_for_any() const { return vgprs || sgprs || lds_bytes; }
};

struct Patch {
    LinkAddress address{};
    std::string code;  // one or more instructions, as they lie in memory
};

struct AddedBytes {
    std::string section;
    std::string symbol;  // empty for none
    std::string bytes;
};

struct AddedNote {
    std::string owner;
    uint32_t type = 0;
    std::string bytes;
};

struct Edits {
    std::vector<std::string> kernels;  // none, or "all", means every one
    Reservation reserve;
    bool entry_stubs = false;
    std::vector<Patch> patches;
    // A key that starts with a dot is a kernel's, as in the note itself.
    std::vector<std::pair<std::string, std::string>> metadata;
    std::vector<AddedBytes> additions;
    std::vector<AddedNote> notes;
    std::string target;
    std::optional<uint16_t> type;
    std::optional<uint32_t> flags;
};

struct Edited {
    std::string bytes;
    std::vector<std::string> report;  // lines for the user, with names as the file has them
};

// A copy of the object with every edit made, or a failure.
Result<Edited> edit_code_object(const CodeObject& object, const Edits& edits);

// An OpenCL container with nothing in it.
Result<CodeObject> empty_container(bool is_64_bit);

}  // namespace numatop::gpu
