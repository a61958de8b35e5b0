#include "sym/dwarf/storage.h"

#include <dwarf.h>

namespace numatop::sym::dwarf {
namespace {

constexpr size_t kMaxLocationBytes = 256;

// The operations that a location may start with.
std::optional<Storage> read_start(uint8_t operation, ByteCursor& in, const Unit& unit) {
    using enum Storage::Base;
    using enum Storage::Holds;
    if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31) {
        return Storage{reg, value, static_cast<uint8_t>(operation - int{DW_OP_reg0})};
    }
    if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
        return Storage{reg, address, static_cast<uint8_t>(operation - int{DW_OP_breg0}),
                       in.read_sleb128()};
    }
    const auto fixed = [](uint64_t at) { return Storage{.offset = static_cast<int64_t>(at)}; };
    switch (operation) {
    case DW_OP_fbreg: return Storage{.base = frame_base, .offset = in.read_sleb128()};
    case DW_OP_call_frame_cfa: return Storage{.base = call_frame};
    case DW_OP_addr: return fixed(read_sized(in, unit.header().encoding.address_size));
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index: return fixed(raw(unit.indexed_address(in.read_uleb128())));
    default: return std::nullopt;
    }
}

// Says whether the location is still a plain one. Where it cannot tell the operation's length, it
// fails the cursor.
bool apply_operation(uint8_t operation, ByteCursor& in, Storage& storage) {
    using enum Storage::Holds;
    switch (operation) {
    case DW_OP_plus_uconst:
        storage.offset = static_cast<int64_t>(storage.offset + in.read_uleb128());
        return storage.holds == address;
    case DW_OP_deref: return std::exchange(storage.holds, address_of_address) == address;
    case DW_OP_stack_value:
        storage.holds = storage.holds == address_of_address ? address : value;
        return true;
    case DW_OP_constu:
    case DW_OP_consts:
    case DW_OP_regx: in.read_uleb128(); break;
    case DW_OP_const1u:
    case DW_OP_const1s: in.skip(1); break;
    case DW_OP_implicit_value:
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value: in.skip(in.read_uleb128()); break;
    default:
        const bool is_arithmetic = operation >= DW_OP_abs && operation <= DW_OP_xor;
        if (!is_arithmetic && (operation < DW_OP_lit0 || operation > DW_OP_lit31)) in.invalidate();
    }
    return false;
}

}  // namespace

absl::InlinedVector<Storage, 2> storage_of(Bytes expression, const Unit& unit) {
    absl::InlinedVector<Storage, 2> pieces;
    if (expression.size() > kMaxLocationBytes) return pieces;
    Storage piece;
    uint32_t start = 0;
    bool is_first = true, is_plain = false;
    ByteCursor in(expression);
    while (!in.at_end()) {
        const auto operation = in.read<uint8_t>();
        if (operation == DW_OP_piece) {
            piece.piece_start = start;
            piece.piece_size = static_cast<uint32_t>(in.read_uleb128());
            start += piece.piece_size;
            if (is_plain && piece.piece_size != 0) pieces.push_back(piece);
            is_first = true;
            is_plain = false;
            continue;
        }
        if (const auto started = read_start(operation, in, unit)) {
            piece = *started;
            is_plain = is_first;
        } else {
            is_plain &= apply_operation(operation, in, piece);
        }
        is_first = false;
    }
    if (is_plain && in.ok() && start == 0) pieces.push_back(piece);
    return pieces;
}

}  // namespace numatop::sym::dwarf
