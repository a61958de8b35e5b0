#include "amd/gpu/object/target.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/base/text.h"

namespace numatop::gpu {
namespace {

constexpr uint32_t kKiB = 1024;
constexpr Resources kGcn1{10, 256, 4, 32 * kKiB, 256};
constexpr Resources kGcn{10, 256, 4, 64 * kKiB, 512};
constexpr Resources kCdna2{8, 512, 8, 64 * kKiB, 512};
constexpr Resources kCdna4{8, 512, 8, 160 * kKiB, 1280};
constexpr Resources kRdna1{20, 1024, 8, 64 * kKiB, 512};
constexpr Resources kRdna2{16, 1024, 16, 64 * kKiB, 1024};
constexpr Resources kRdna3Large{16, 1536, 24, 64 * kKiB, 1024};
constexpr Resources kGfx125{16, 1024, 16, 320 * kKiB, 2048};

constexpr Processor kProcessors[] = {
    {0x20, "gfx600", 6, false, kGcn1},
    {0x21, "gfx601", 6, false, kGcn1},
    {0x3a, "gfx602", 6, false, kGcn1},
    {0x22, "gfx700", 7, false, kGcn},
    {0x23, "gfx701", 7, false, kGcn},
    {0x24, "gfx702", 7, false, kGcn},
    {0x25, "gfx703", 7, false, kGcn},
    {0x26, "gfx704", 7, false, kGcn},
    {0x3b, "gfx705", 7, false, kGcn},
    {0x28, "gfx801", 8, false, kGcn},
    {0x29, "gfx802", 8, false, kGcn},
    {0x2a, "gfx803", 8, false, kGcn},
    {0x3c, "gfx805", 8, false, kGcn},
    {0x2b, "gfx810", 8, false, kGcn},
    {0x2c, "gfx900", 9, false, kGcn},
    {0x2d, "gfx902", 9, false, kGcn},
    {0x2e, "gfx904", 9, false, kGcn},
    {0x2f, "gfx906", 9, false, kGcn},
    {0x30, "gfx908", 9, false, kGcn},
    {0x31, "gfx909", 9, false, kGcn},
    {0x32, "gfx90c", 9, false, kGcn},
    {0x51, "gfx9-generic", 9, false, kGcn},
    {0x3f, "gfx90a", 9, true, kCdna2},
    {0x40, "gfx940", 9, true, kCdna2},
    {0x4b, "gfx941", 9, true, kCdna2},
    {0x4c, "gfx942", 9, true, kCdna2},
    {0x5f, "gfx9-4-generic", 9, true, kCdna2},
    {0x4f, "gfx950", 9, true, kCdna4},
    {0x33, "gfx1010", 10, false, kRdna1},
    {0x34, "gfx1011", 10, false, kRdna1},
    {0x35, "gfx1012", 10, false, kRdna1},
    {0x42, "gfx1013", 10, false, kRdna1},
    {0x52, "gfx10-1-generic", 10, false, kRdna1},
    {0x36, "gfx1030", 10, false, kRdna2},
    {0x37, "gfx1031", 10, false, kRdna2},
    {0x38, "gfx1032", 10, false, kRdna2},
    {0x39, "gfx1033", 10, false, kRdna2},
    {0x3e, "gfx1034", 10, false, kRdna2},
    {0x3d, "gfx1035", 10, false, kRdna2},
    {0x45, "gfx1036", 10, false, kRdna2},
    {0x53, "gfx10-3-generic", 10, false, kRdna2},
    {0x41, "gfx1100", 11, false, kRdna3Large},
    {0x46, "gfx1101", 11, false, kRdna3Large},
    {0x4a, "gfx1151", 11, false, kRdna3Large},
    {0x47, "gfx1102", 11, false, kRdna2},
    {0x44, "gfx1103", 11, false, kRdna2},
    {0x43, "gfx1150", 11, false, kRdna2},
    {0x55, "gfx1152", 11, false, kRdna2},
    {0x58, "gfx1153", 11, false, kRdna2},
    {0x5d, "gfx1170", 11, false, kRdna2},
    {0x5e, "gfx1171", 11, false, kRdna2},
    {0x5c, "gfx1172", 11, false, kRdna2},
    {0x54, "gfx11-generic", 11, false, kRdna2},
    {0x48, "gfx1200", 12, false, kRdna3Large},
    {0x4e, "gfx1201", 12, false, kRdna3Large},
    {0x59, "gfx12-generic", 12, false, kRdna3Large},
    {0x49, "gfx1250", 12, false, kGfx125},
    {0x5a, "gfx1251", 12, false, kGfx125},
    {0x5b, "gfx12-5-generic", 12, false, kGfx125},
    {0x50, "gfx1310", 13, false, {}},  // LLVM's figures for it are not settled
};

}  // namespace

const Processor* processor_named(std::string_view name) {
    const Processor* known = std::ranges::find(kProcessors, name, &Processor::name);
    return known != std::end(kProcessors) ? known : nullptr;
}

Target target_of(uint32_t elf_flags, unsigned code_object_version) {
    const uint8_t machine = elf_flags & 0xff;
    if (machine == 0) return {nullptr, "none"};
    const Processor* known = std::ranges::find(kProcessors, machine, &Processor::machine);
    Target target = known != std::end(kProcessors)
                        ? Target{known, std::string(known->name)}
                        : Target{nullptr, fmt::format("unknown-{:#x}", machine)};
    if (code_object_version < 4) {
        if ((elf_flags & 0x200) != 0) target.name += ":sramecc+";
        if ((elf_flags & 0x100) != 0) target.name += ":xnack+";
        return target;
    }
    // Two bits each: unsupported, any, off, on.
    for (const auto& [feature, shift] : {std::pair{"sramecc", 10}, std::pair{"xnack", 8}}) {
        const uint32_t setting = (elf_flags >> shift) & 3;
        if (setting >= 2) target.name += fmt::format(":{}{}", feature, setting == 3 ? '+' : '-');
    }
    return target;
}

bool target_matches(std::string_view name, std::string_view wanted) {
    std::string lower = absl::AsciiStrToLower(std::string(trimmed(wanted)));
    // A bundle's id, and the metadata, put the triple first.
    lower.erase(0, lower.find("gfx") == std::string::npos ? 0 : lower.find("gfx"));
    const auto parts = split(name, ":");
    return std::ranges::all_of(split(lower, ":"), [&](std::string_view part) {
        return std::ranges::count(parts, part) > 0;
    });
}

}  // namespace numatop::gpu
