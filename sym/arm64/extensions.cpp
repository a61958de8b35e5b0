#include <fmt/format.h>

#include "sym/arm64/encoding.h"

namespace numatop::sym::arm64 {
namespace {

using Indexing = Memory::Indexing;

constexpr std::array kSizeSuffixes{"b", "h", "", ""};

uint8_t bytes_of_size(Encoding code) {
    return 1 << code.field(30, 2);
}

std::string address_text(const Memory& memory) {
    const std::string base = name_of(memory.base);
    const int64_t offset = memory.offset.constant;
    if (memory.indexing == Indexing::post) return fmt::format("[{}], #{}", base, offset);
    if (memory.indexing == Indexing::pre) return fmt::format("[{}, #{}]!", base, offset);
    return offset == 0 ? fmt::format("[{}]", base) : fmt::format("[{}, #{}]", base, offset);
}

// `text` is all but the address.
Decoded access(const Memory& memory, const std::string& text, Register written, Register read) {
    Decoded decoded{{.memory = memory, .work = Work::move}, text + ", " + address_text(memory)};
    decoded.instruction.written.set(written);
    decoded.instruction.read.set(read);
    return decoded;
}

Memory atomic_at(Register base, uint8_t bytes) {
    return {.base = base, .loads = true, .stores = true, .is_atomic = true, .bytes = bytes};
}

std::string ordering(bool acquires, bool releases) {
    return std::string(acquires ? "a" : "") + (releases ? "l" : "");
}

Decoded atomic_operation(Encoding code) {
    constexpr std::array kNames{"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                "ldsmin", "ldumax", "ldumin", "swp"};
    const bool is_wide = bytes_of_size(code) == 8;
    return access(
        atomic_at(code.rn(), bytes_of_size(code)),
        fmt::format("{}{}{} {}, {}", kNames[code.field(12, 4)],
                    ordering(code.bit(23), code.bit(22)), kSizeSuffixes[code.field(30, 2)],
                    name_of(code.rm(), is_wide), name_of(code.rt(), is_wide)),
        code.rt(), code.rm());
}

Decoded compare_and_swap(Encoding code) {
    const bool is_pair = !code.bit(23), is_wide = is_pair ? code.bit(30) : bytes_of_size(code) == 8;
    const auto second = [](Register first) -> Register {
        return first < kLink ? first + 1 : kZero;
    };
    const auto names = [&](Register first) {
        return name_of(first, is_wide) + (is_pair ? ", " + name_of(second(first), is_wide) : "");
    };
    Memory memory = atomic_at(code.rn(), is_pair ? 4 << code.field(30, 1) : bytes_of_size(code));
    memory.parts = is_pair ? 2 : 1;
    Decoded decoded = access(
        memory,
        fmt::format("cas{}{}{} {}, {}", is_pair ? "p" : "", ordering(code.bit(22), code.bit(15)),
                    is_pair ? "" : kSizeSuffixes[code.field(30, 2)], names(code.rm()),
                    names(code.rt())),
        code.rm(), code.rt());
    if (is_pair) decoded.instruction.written.set(second(code.rm()));
    return decoded;
}

// `form` is 0 for a store, 1 for a load, and 2 or 3 for one that extends its sign to 64 or 32 bits.
Decoded ordered_access(Encoding code, const char* name, int form, int offset) {
    const uint8_t bytes = bytes_of_size(code);
    const bool loads = form != 0;
    const char* size = form == 2 && bytes == 4 ? "w" : kSizeSuffixes[code.field(30, 2)];
    return access({.base = code.rn(),
                   .offset = {.constant = offset},
                   .loads = loads,
                   .stores = !loads,
                   .bytes = bytes,
                   .data = {code.rt(), kZero}},
                  fmt::format("{}{}{} {}", name, form >= 2 ? "s" : "", size,
                              name_of(code.rt(), bytes == 8 || form == 2)),
                  loads ? code.rt() : kZero, loads ? kZero : code.rt());
}

// Memory tags, which the C library's allocator can set.
Decoded tag_access(Encoding code) {
    constexpr int64_t kGranuleBytes = 16;
    constexpr std::array kIndexings{Indexing::offset, Indexing::post, Indexing::offset,
                                    Indexing::pre};
    constexpr std::array kStores{"stg", "stzg", "st2g", "stz2g"};
    constexpr std::array kOthers{"stzgm", "ldg", "stgm", "ldgm"};
    const bool is_other = code.field(10, 2) == 0, loads = is_other && code.bit(22);
    return access({.base = code.rn(),
                   .offset = {.constant = code.signed_field(12, 9) * kGranuleBytes},
                   .indexing = kIndexings[code.field(10, 2)],
                   .loads = loads,
                   .stores = !loads},
                  fmt::format("{} {}", (is_other ? kOthers : kStores)[code.field(22, 2)],
                              name_of(is_other ? code.rt() : code.field(0, 5))),
                  loads ? code.rt() : kZero, code.rt());
}

// Those that sign and check return addresses, and mark the targets of branches.
const char* name_of_hint(Encoding code) {
    switch (code.field(5, 7)) {
    case 7: return "xpaclri";
    case 25: return "paciasp";
    case 27: return "pacibsp";
    case 29: return "autiasp";
    case 31: return "autibsp";
    case 32: return "bti";
    case 34: return "bti c";
    case 36: return "bti j";
    case 38: return "bti jc";
    default: return "";
    }
}

Decoded system_instruction(Encoding code) {
    constexpr uint32_t kZeroBlock = 0xd50b7420, kTagBlock = 0xd50b7460, kBoth = 0xd50b7480;
    Decoded decoded;
    const uint32_t operation = code.word & ~uint32_t{31};
    if (operation == kZeroBlock || operation == kTagBlock || operation == kBoth) {
        decoded.instruction.memory = {.base = code.rt(), .stores = true};
        const char* name = operation == kZeroBlock ? "zva" : operation == kBoth ? "gzva" : "gva";
        decoded.text = fmt::format("dc {}, {}", name, name_of(code.rt()));
    } else if (code.matches(0xfffff01f, 0xd503201f)) {
        decoded.text = name_of_hint(code);
    } else if (code.bit(21)) {
        decoded.instruction.written.set(code.rt());
    }
    return decoded;
}

}  // namespace

std::string name_of(Register reg, bool is_wide) {
    if (reg == kStackPointer) return "sp";
    const char prefix = is_wide ? 'x' : 'w';
    return reg == kZero ? fmt::format("{}zr", prefix) : fmt::format("{}{}", prefix, reg);
}

std::optional<Decoded> decode_extension(Encoding code) {
    if (code.matches(0x1e000000, 0x04000000)) return decode_sve(code);
    if (code.matches(0xffc00000, 0xd5000000)) return system_instruction(code);
    if (code.matches(0xffe0001f, 0xd4000001)) return Decoded{{.written = 1}};  // svc sets x0
    if (code.matches(0xfffffbff, 0xd65f0bff)) return Decoded{{}, code.bit(10) ? "retab" : "retaa"};
    if (code.matches(0x3f200c00, 0x38200000) && code.field(12, 4) <= 8)
        return atomic_operation(code);
    if (code.matches(0x3fa07c00, 0x08a07c00) || code.matches(0xbfa17c01, 0x08207c00))
        return compare_and_swap(code);
    if (code.matches(0x3ffffc00, 0x38bfc000)) return ordered_access(code, "ldapr", 1, 0);
    if (code.matches(0x3f200c00, 0x19000000)) {
        const int form = code.field(22, 2);
        return ordered_access(code, form == 0 ? "stlur" : "ldapur", form, code.signed_field(12, 9));
    }
    if (code.matches(0xff200000, 0xd9200000)) return tag_access(code);
    return std::nullopt;
}

}  // namespace numatop::sym::arm64
