// The layouts are those of the kernel's kgd_pp_interface.h. Each has gfx_busy_inst, a percentage
// for each compute die, which is all ones where the firmware gave none.
#include "amd/gpu/gpu_metrics.h"

namespace numatop::gpu {
namespace {

struct MetricsHeader {
    uint16_t size;
    uint8_t format, revision;
};

// Up to 1.8 the file is a struct, with an array xcp_stats whose rows start with gfx_busy_inst.
struct MetricsLayout {
    uint8_t revision;
    uint16_t size, first_partition, partition_bytes;
};
constexpr MetricsLayout kMetricsLayouts[] = {
    {6, 1664, 312, 168}, {7, 2208, 344, 232}, {8, 3872, 344, 440}};
constexpr uint8_t kAttributeListRevision = 9;
constexpr uint32_t kMostPartitions = 8, kMostDies = 8;

// From 1.9 on it is a list of attributes, each after a word that says what it is. There,
// gfx_busy_inst has all the device's dies in order.
Bytes busy_attribute(ByteCursor in) {
    constexpr uint64_t kBusyId = 40, kTypeU32 = 4;
    for (auto count = in.read<uint32_t>(); count > 0 && in.ok(); --count) {
        const auto word = in.read<uint64_t>();
        const uint64_t length = word & 0x3ff, id = word >> 10 & 0x3ff, type = word >> 20 & 0xf;
        // The types are an unsigned and a signed one of each width.
        const Bytes values = in.take(length << (type / 2));
        if (id == kBusyId && type == kTypeU32) return values;
    }
    return {};
}

std::optional<double> mean_share(Bytes percentages, uint64_t first_byte, uint32_t count) {
    ByteCursor in(percentages);
    in.skip(first_byte);
    double sum = 0;
    for (uint32_t die = 0; die < count; ++die) {
        const auto percent = in.read<uint32_t>();
        if (!in.ok() || percent > 100) return std::nullopt;
        sum += percent;
    }
    return sum / count / 100;
}

}  // namespace

std::optional<double> partition_busy_share(Bytes metrics, uint32_t partition, uint32_t dies) {
    ByteCursor in(metrics);
    const auto header = in.read<MetricsHeader>();
    if (header.format != 1 || partition >= kMostPartitions || dies == 0 || dies > kMostDies)
        return std::nullopt;
    if (header.revision == kAttributeListRevision)
        return mean_share(busy_attribute(in), sizeof(uint32_t) * partition * dies, dies);
    for (const MetricsLayout& layout : kMetricsLayouts) {
        if (layout.revision == header.revision && layout.size == header.size)
            return mean_share(metrics, layout.first_partition + partition * layout.partition_bytes,
                              dies);
    }
    return std::nullopt;
}

}  // namespace numatop::gpu
