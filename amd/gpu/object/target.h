#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace numatop::gpu {

// What a compute unit has to share out among waves. All zero where it is not known.
struct Resources {
    uint32_t max_waves = 0;  // per SIMD
    // Per lane of the family's narrowest wave: the register file, and its unit of allocation.
    uint32_t vgprs = 0, vgpr_unit = 0;
    uint32_t lds_bytes = 0, lds_unit = 0;
};

struct Processor {
    uint8_t machine = 0;  // the low byte of e_flags
    std::string_view name;
    uint8_t generation = 0;      // 9 for gfx90a, 11 for gfx1100
    bool unified_vgprs = false;  // AGPRs follow the VGPRs in one file
    Resources resources;

    // These keep gfx12's encodings, but have wave32 alone, 1,024 VGPRs to a wave, and four SIMDs
    // to a compute unit.
    bool is_gfx125() const { return name.starts_with("gfx125") || name == "gfx12-5-generic"; }
    // As on RDNA, where a workgroup may spread over two compute units of two SIMDs each.
    bool pairs_compute_units() const { return generation >= 10 && !is_gfx125(); }
    bool has_agprs() const { return unified_vgprs || name == "gfx908"; }
};

// Null where it is not in our table.
const Processor* processor_named(std::string_view name);

struct Target {
    const Processor* processor = nullptr;  // null for one that is newer than our table
    std::string name;                      // gfx90a:sramecc-:xnack+
};

Target target_of(uint32_t elf_flags, unsigned code_object_version);

// Whether `wanted`, such as gfx90a or gfx90a:xnack+, asks for nothing that `name` lacks.
bool target_matches(std::string_view name, std::string_view wanted);

}  // namespace numatop::gpu
