#pragma once

#include <optional>

#include "common/base/byte_cursor.h"

// How DWARF encodes single values.
namespace numatop::sym::dwarf {

struct Encoding {
    uint16_t version = 0;
    uint8_t offset_size = 4;
    uint8_t address_size = 8;
    auto operator<=>(const Encoding&) const = default;
};

// A value as it is stored. Its form says whether the number is an index, an offset or the thing.
struct Value {
    uint16_t form = 0;  // 0: the attribute is absent
    uint64_t number = 0;
    const char* text = nullptr;  // of DW_FORM_string or a block; `number` is then its length

    explicit operator bool() const { return form != 0; }
    // Empty for any other form.
    Bytes block() const { return text ? bytes_of({text, number}) : Bytes{}; }
    // Nothing for an expression or a reference, whose value only the running program has.
    std::optional<uint64_t> constant() const;
};

// An unsigned number of up to 8 bytes.
inline uint64_t read_sized(ByteCursor& in, size_t size) {
    if (size == 4) return in.read<uint32_t>();
    if (size == 8) return in.read<uint64_t>();
    uint64_t number = 0;
    for (size_t byte = 0; byte < size; ++byte) number |= uint64_t{in.read<uint8_t>()} << 8 * byte;
    return number;
}

// The length that starts every unit. It also tells 32-bit from 64-bit DWARF.
uint64_t read_unit_length(ByteCursor& in, Encoding& encoding);

// Nothing for a form whose size depends on its value.
std::optional<uint8_t> fixed_size_of(uint16_t form, Encoding encoding);

// An unknown form fails the cursor, since nothing after it can be found.
Value read_value(ByteCursor& in, uint16_t form, Encoding encoding);

}  // namespace numatop::sym::dwarf
