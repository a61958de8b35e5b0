#include "sym/dwarf/form.h"

#include <dwarf.h>

#include "sym/dwarf/limits.h"

namespace numatop::sym::dwarf {

uint64_t read_unit_length(ByteCursor& in, Encoding& encoding) {
    const auto length = in.read<uint32_t>();
    encoding.offset_size = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    return encoding.offset_size == 8 ? in.read<uint64_t>() : length;
}

std::optional<uint8_t> fixed_size_of(uint16_t form, Encoding encoding) {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const: return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1: return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2: return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3: return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4: return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8: return 8;
    case DW_FORM_addr: return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt: return encoding.offset_size;
    default: return std::nullopt;
    }
}

std::optional<uint64_t> Value::constant() const {
    switch (form) {
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_udata:
    case DW_FORM_sdata:
    case DW_FORM_implicit_const: return number;
    default: return std::nullopt;
    }
}

Value read_value(ByteCursor& in, uint16_t form, Encoding encoding) {
    const auto block = [&](uint64_t size) {
        const std::string_view bytes = text_of(in.take(size));
        return Value{form, bytes.size(), bytes.data()};
    };
    if (form == DW_FORM_indirect) form = static_cast<uint16_t>(in.read_uleb128());
    if (const auto size = fixed_size_of(form, encoding)) return {form, read_sized(in, *size)};
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index: return {form, in.read_uleb128()};
    case DW_FORM_sdata: return {form, static_cast<uint64_t>(in.read_sleb128())};
    case DW_FORM_string: {
        const std::string_view text = in.read_c_string();
        return {form, text.size() <= kMaxNameBytes ? text.size() : 0, text.data()};
    }
    case DW_FORM_exprloc:
    case DW_FORM_block: return block(in.read_uleb128());
    case DW_FORM_block1: return block(in.read<uint8_t>());
    case DW_FORM_block2: return block(in.read<uint16_t>());
    case DW_FORM_block4: return block(in.read<uint32_t>());
    case DW_FORM_data16: in.skip(16); break;
    default: in.invalidate();
    }
    return {form};
}

}  // namespace numatop::sym::dwarf
