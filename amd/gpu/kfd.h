#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <string_view>

#include "amd/gpu/inventory.h"
#include "common/base/text.h"
#include "common/os/root.h"

// The sysfs files of KFD, the kernel's compute driver for AMD GPUs.
namespace numatop::gpu::kfd {

constexpr std::string_view kNodes = "sys/class/kfd/kfd/topology/nodes";
constexpr std::string_view kProcesses = "sys/class/kfd/kfd/proc";

inline std::string node_path(AgentId id, std::string_view file) {
    return fmt::format("{}/{}/{}", kNodes, raw(id), file);
}

inline std::optional<uint64_t> read_count(const os::Root& root, std::string_view path) {
    const auto text = root.read(path);
    return text ? parse_integer(*text) : std::nullopt;
}

// A file of "key decimal" lines. Any key may be missing, and so may the file.
class Properties {
public:
    Properties(const os::Root& root, std::string_view path) : text_(root.read(path).value_or("")) {}

    std::optional<uint64_t> operator[](std::string_view key) const {
        const auto value = field_of(text_, key);
        return value ? parse_integer(*value) : std::nullopt;
    }

private:
    std::string text_;
};

// 90010 is gfx90a. Empty for 0.
inline std::string target_name(uint64_t version) {
    if (version == 0) return {};
    return fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
}

// The low bits of a location hold the PCI function, or else the index of a partition.
constexpr uint64_t kFunctionBits = 7;

inline std::string device_address(uint64_t domain, uint64_t location) {
    return fmt::format("{:04x}:{:02x}:{:02x}.0", domain, location >> 8, (location >> 3) & 31);
}

}  // namespace numatop::gpu::kfd
