#pragma once

#include <string>
#include <string_view>

#include "amd/gpu/object/code_object.h"

// The bytes of one named part of a code object.
namespace numatop::gpu {

// Decompressed.
Result<sym::Buffer> section_bytes(const CodeObject& object, std::string_view name);

// `name` is mangled or demangled.
Result<sym::Buffer> symbol_bytes(const CodeObject& object, std::string_view name);

// `name` is OWNER, or OWNER:TYPE where an owner has several.
Result<sym::Buffer> note_bytes(const CodeObject& object, std::string_view name);

// Whether a user who types `wanted` means this symbol: mangled, demangled, or without parameters.
bool is_called(const std::string& mangled, std::string_view wanted);

// A name of letters, digits and "._+-" that no shell, path or option parser reads anything into.
std::string safe_file_name(std::string_view origin, size_t index, const Target& target);

}  // namespace numatop::gpu
