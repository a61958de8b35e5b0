// SVE's contiguous loads and stores, and the instructions that step through an array by vectors.

#include <fmt/format.h>

#include "sym/arm64/encoding.h"

namespace numatop::sym::arm64 {
namespace {

constexpr int64_t kBytesPerGranule = 8;
constexpr std::string_view kMemorySizes = "bhwd", kElementSizes = "bhsd";

// Sizes are powers of two, from 0 for a byte.
struct Elements {
    int in_memory = 0, in_register = 0;
    bool is_signed = false;
    int registers = 1;
};

Elements loaded_elements(int high, int low) {
    return high <= low ? Elements{high, low} : Elements{3 - high, 3 - low, true};
}

struct Offset {
    Input input;
    std::string text;
};

Offset in_vectors(int count, int64_t bytes_per_granule) {
    if (count == 0) return {};
    return {{.reg = kVectorGranules, .factor = count * bytes_per_granule},
            fmt::format(", #{}, mul vl", count)};
}

// A load that widens its elements reads less than a whole vector.
Offset in_vectors(Encoding code, const Elements& elements) {
    return in_vectors(code.signed_field(16, 4) * elements.registers,
                      kBytesPerGranule << elements.in_memory >> elements.in_register);
}

Offset in_elements(Encoding code, const Elements& elements) {
    const int shift = elements.in_memory;
    if (code.rm() == kZero) return {};
    return {{.reg = code.rm(), .factor = 1 << shift},
            ", " + name_of(code.rm()) + (shift == 0 ? "" : fmt::format(", lsl #{}", shift))};
}

Offset in_bytes(int bytes) {
    return {{.constant = bytes}, bytes == 0 ? "" : fmt::format(", #{}", bytes)};
}

Decoded vector_access(Encoding code, const std::string& text, const Offset& offset, int registers) {
    const bool stores = code.bit(30);
    Decoded decoded{
        {.memory =
             {{.base = code.rn(), .offset = offset.input, .loads = !stores, .stores = stores}},
         .work = Work::move},
        fmt::format("{}, [{}{}]", text, name_of(code.rn()), offset.text)};
    Instruction& instruction = decoded.instruction;
    for (int i = 0; i < registers; ++i)
        (stores ? instruction.read : instruction.written).set(kFirstVector + (code.word + i) % 32);
    return decoded;
}

// `form` is the part of the mnemonic between "ld" or "st" and the size.
Decoded predicated(Encoding code, std::string_view form, const Elements& elements,
                   const Offset& offset) {
    const bool stores = code.bit(30);
    std::string list;
    for (int i = 0; i < elements.registers; ++i) {
        list += fmt::format("{}z{}.{}", i == 0 ? "" : ", ", (code.word + i) % 32,
                            kElementSizes[elements.in_register]);
    }
    Decoded decoded =
        vector_access(code,
                      fmt::format("{}{}{}{} {{{}}}, p{}{}", stores ? "st" : "ld", form,
                                  elements.is_signed ? "s" : "", kMemorySizes[elements.in_memory],
                                  list, code.field(10, 3), stores ? "" : "/z"),
                      offset, elements.registers);
    decoded.instruction.memory->bytes = 1 << elements.in_memory;
    return decoded;
}

// Of two to four vectors, or of one that is to bypass the caches.
Decoded structures(Encoding code, bool has_constant) {
    const int size = code.field(23, 2), count = code.field(21, 2) + 1;
    const Elements elements{size, size, false, count};
    return predicated(code, count == 1 ? "nt1" : std::to_string(count), elements,
                      has_constant ? in_vectors(code, elements) : in_elements(code, elements));
}

std::optional<Decoded> contiguous_access(Encoding code) {
    const int high = code.field(23, 2), low = code.field(21, 2);
    const Elements loaded = loaded_elements(high, low), stored{high, low}, plain{high, high};
    if (code.matches(0xffc0a000, 0x85800000) || code.matches(0xffc0a000, 0xe5800000)) {
        const bool is_vector = code.bit(14);  // else a predicate, which has a bit for each byte
        return vector_access(code,
                             fmt::format("{} {}{}", code.bit(30) ? "str" : "ldr",
                                         is_vector ? 'z' : 'p', code.field(0, 5)),
                             in_vectors(code.signed_field(16, 6) * 8 + code.field(10, 3),
                                        is_vector ? kBytesPerGranule : 1),
                             is_vector ? 1 : 0);
    }
    if (code.matches(0xfe00e000, 0xa400a000))
        return predicated(code, code.bit(20) ? "nf1" : "1", loaded, in_vectors(code, loaded));
    if (code.matches(0xfe00c000, 0xa4004000))
        return predicated(code, code.bit(13) ? "ff1" : "1", loaded, in_elements(code, loaded));
    if (code.matches(0xfe10e000, 0xe400e000) && high <= low)
        return predicated(code, "1", stored, in_vectors(code, stored));
    if (code.matches(0xfe00e000, 0xe4004000) && high <= low)
        return predicated(code, "1", stored, in_elements(code, stored));
    if (code.matches(0xfe10e000, 0xa400e000) || code.matches(0xfe10e000, 0xe410e000))
        return structures(code, true);
    if (code.matches(0xfe00e000, 0xa400c000) || code.matches(0xfe00e000, 0xe4006000))
        return structures(code, false);

    // These repeat one element, or 16 or 32 bytes, throughout a vector.
    if (code.matches(0xfe408000, 0x84408000)) {
        const Elements one = loaded_elements(high, code.field(13, 2));
        return predicated(code, "1r", one, in_bytes(code.field(16, 6) << one.in_memory));
    }
    const char* form = code.bit(21) ? "1ro" : "1rq";
    if (code.matches(0xfe50e000, 0xa4002000))
        return predicated(code, form, plain, in_bytes(code.signed_field(16, 4) * (16 << low)));
    if (code.matches(0xfe40e000, 0xa4000000))
        return predicated(code, form, plain, in_elements(code, plain));
    return std::nullopt;
}

Decoded stepped(Register to, Register from, int64_t granules, std::string text) {
    Decoded decoded{.text = std::move(text)};
    const Input step{.reg = kVectorGranules, .factor = granules};
    if (to != kZero) decoded.instruction.arithmetic = {.left = {from}, .right = step, .to = to};
    decoded.instruction.written.set(to);
    decoded.instruction.read.set(from);
    return decoded;
}

std::optional<Decoded> step_by_vectors(Encoding code) {
    const int count = code.signed_field(5, 6);
    if (code.matches(0xffa0f800, 0x04205000)) {
        const Register to = code.field(0, 5), from = code.field(16, 5);
        return stepped(to, from, count * (code.bit(22) ? 1 : kBytesPerGranule),
                       fmt::format("add{}l {}, {}, #{}", code.bit(22) ? 'p' : 'v', name_of(to),
                                   name_of(from), count));
    }
    if (code.matches(0xfffff800, 0x04bf5000)) {
        return stepped(code.rt(), kZero, count * kBytesPerGranule,
                       fmt::format("rdvl {}, #{}", name_of(code.rt()), count));
    }
    // Counts of all the elements in some vectors.
    const bool accumulates = code.bit(20), subtracts = code.bit(10);
    if (!code.matches(0xff20fbe0, 0x0420e3e0) || (subtracts && !accumulates)) return std::nullopt;
    const int size = code.field(22, 2), vectors = code.field(16, 4) + 1;
    const char* name = subtracts ? "dec" : accumulates ? "inc" : "cnt";
    return stepped(code.rt(), accumulates ? code.rt() : kZero,
                   (subtracts ? -vectors : vectors) * (kBytesPerGranule >> size),
                   fmt::format("{}{} {}{}", name, kMemorySizes[size], name_of(code.rt()),
                               vectors == 1 ? "" : fmt::format(", all, mul #{}", vectors)));
}

// The other counts, and the moves of one element.
bool writes_general_register(Encoding code) {
    return code.matches(0xff20e000, 0x0420e000) || code.matches(0xffa0f000, 0x04205000) ||
           code.matches(0xffa0f000, 0x04a05000) || code.matches(0xff38c000, 0x25208000) ||
           code.matches(0xff38f800, 0x25288800) || code.matches(0xff2ee000, 0x0520a000);
}

}  // namespace

std::optional<Decoded> decode_sve(Encoding code) {
    if (auto known = code.bit(31) ? contiguous_access(code) : step_by_vectors(code)) return known;
    Decoded other;
    Instruction& instruction = other.instruction;
    if (code.bit(31)) {
        instruction.memory = {.indexing = Memory::Indexing::unknown, .loads = true};
    } else if (writes_general_register(code)) {
        instruction.written.set(code.field(0, 5));
    } else if (!code.matches(0xff000000, 0x25000000)) {  // which are mostly about predicates
        instruction.written.set(kFirstVector + code.field(0, 5));
        instruction.read.set(kFirstVector + code.field(5, 5));
    }
    return other;
}

}  // namespace numatop::sym::arm64
