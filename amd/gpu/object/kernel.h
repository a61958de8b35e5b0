#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "amd/gpu/object/target.h"
#include "common/base/byte_cursor.h"
#include "common/base/ids.h"

namespace numatop::gpu {

using Dimensions = std::array<uint32_t, 3>;

// What a kernel needs to run. A figure that the code object does not state is absent.
struct KernelNeeds {
    std::optional<uint32_t> vgprs, agprs, sgprs;  // where AGPRs share the file, vgprs counts both
    std::optional<uint32_t> vgpr_spills, sgpr_spills;
    std::optional<uint32_t> lds_bytes;      // per workgroup
    std::optional<uint32_t> scratch_bytes;  // per work-item
    std::optional<uint32_t> kernarg_bytes, wavefront_size, max_workgroup_size;
    std::optional<Dimensions> workgroup_size, cluster_dimensions;
    std::optional<bool> dynamic_stack, workgroup_processor_mode;

    std::optional<uint32_t> spills() const {
        if (!vgpr_spills && !sgpr_spills) return std::nullopt;
        return vgpr_spills.value_or(0) + sgpr_spills.value_or(0);
    }
    bool operator==(const KernelNeeds&) const = default;
};

// One entry of amdhsa.kernels. Its names point into the note.
struct KernelMetadata {
    std::string_view name, descriptor_symbol;
    KernelNeeds needs;
};

// Appends the kernels of a MessagePack note. A field of the wrong type is left out. False if the
// note is malformed as a whole; what came before the damage is still appended.
bool parse_kernel_metadata(Bytes note, std::vector<KernelMetadata>& kernels);

// The 64 bytes that the hardware launches a kernel from. Register counts are rounded up.
constexpr size_t kDescriptorBytes = 64;
constexpr uint32_t kSgprBlock = 8;
struct KernelDescriptor {
    int64_t entry_offset = 0;  // from the descriptor to the code
    KernelNeeds needs;
    std::optional<uint32_t> first_agpr;  // where AGPRs share the file
};
KernelDescriptor parse_kernel_descriptor(Bytes bytes, const Processor* processor);
// The unit in which a descriptor counts VGPRs.
uint32_t vgpr_block_size(const Processor& processor, bool wave32);

enum class Limit : uint8_t { waves, vgprs, sgprs, lds, workgroup };

constexpr std::string_view name_of(Limit limit) {
    switch (limit) {
    case Limit::waves: return "waves";
    case Limit::vgprs: return "vgprs";
    case Limit::sgprs: return "sgprs";
    case Limit::lds: return "lds";
    case Limit::workgroup: return "workgroup";
    }
    return {};
}

// An upper bound: the launch size and dynamic LDS are not in the file.
struct Occupancy {
    uint32_t waves = 0;  // per SIMD
    Limit limit = Limit::waves;
    bool operator==(const Occupancy&) const = default;
};
std::optional<Occupancy> occupancy_of(const KernelNeeds& needs, const Processor* processor);
// The SIMDs that one workgroup may spread over.
uint32_t simds_for_workgroup(const KernelNeeds& needs, const Processor& processor);

struct Kernel {
    std::string symbol;                            // mangled
    std::optional<LinkAddress> descriptor, entry;  // absent if only the metadata names it
    KernelNeeds needs;
    std::optional<Occupancy> occupancy;
    // The descriptor's. To hold occupancy down, a compiler may reserve more than the code uses.
    std::optional<uint32_t> reserved_vgprs, reserved_sgprs, first_agpr;
    bool is_sizeless = false;  // its symbol is, which shows that no compiler wrote it
};

}  // namespace numatop::gpu
