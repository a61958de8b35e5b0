// Only attributes that the kernel answers from its own memory are read. Others, such as config
// and current_link_speed, wake a suspended device.
#include "common/os/pci_devices.h"

#include <fmt/ranges.h>

#include "common/base/text.h"

namespace numatop::os {
namespace {

constexpr std::string_view kPciFolder = "sys/bus/pci/devices";
constexpr uint64_t kAmdVendor = 0x1002;

std::optional<std::string_view> gpu_vendor_name(uint64_t vendor) {
    switch (vendor) {
    case kAmdVendor: return "AMD";
    case 0x10de: return "NVIDIA";
    case 0x8086: return "Intel";
    default: return std::nullopt;
    }
}

std::optional<PciDevice::Kind> kind_of_device(uint64_t class_code, uint64_t vendor) {
    const uint64_t base = class_code >> 16;
    const uint64_t subclass = class_code >> 8;
    if (base == 0x02 || subclass == 0x0c06) return PciDevice::Kind::network;  // 0c06: InfiniBand
    if (subclass == 0x0108) return PciDevice::Kind::nvme;
    // Other vendors' displays are the consoles of management controllers and virtual machines.
    const bool displays_or_accelerates = base == 0x03 || base == 0x12;
    if (subclass == 0x0302 || (displays_or_accelerates && gpu_vendor_name(vendor))) {
        return PciDevice::Kind::gpu;
    }
    return std::nullopt;
}

// What its driver calls the device; nothing where it has no driver.
std::vector<std::string> kernel_names(const Root& root, const std::string& folder) {
    for (const std::string& entry : root.list(folder)) {
        if (entry.starts_with("virtio")) return root.list(folder + entry + "/net");
    }
    for (const char* subsystem : {"net", "infiniband", "nvme"}) {
        if (auto names = root.list(folder + subsystem); !names.empty()) return names;
    }
    return {};
}

std::string name_of_device(const Root& root, const std::string& folder, uint64_t vendor) {
    const auto names = kernel_names(root, folder);
    if (!names.empty()) return fmt::to_string(fmt::join(names, ","));
    if (const auto name = gpu_vendor_name(vendor)) return std::string(*name);
    return fmt::format("vendor {:04x}", vendor);
}

bool is_kfd_agent(const Root& root, const std::string& folder) {
    return root.read_link(folder + "driver").value_or("").ends_with("/amdgpu") &&
           root.exists("sys/class/kfd/kfd");
}

}  // namespace

std::vector<PciDevice> read_pci_devices(const Root& root) {
    std::vector<PciDevice> devices;
    for (const std::string& address : root.list(kPciFolder)) {
        const auto folder = fmt::format("{}/{}/", kPciFolder, address);
        const auto read_hex = [&](const char* file) {
            return parse_hex(root.read_line(folder + file).value_or("")).value_or(0);
        };
        const uint64_t vendor = read_hex("vendor");
        const auto kind = kind_of_device(read_hex("class"), vendor);
        // A card may have hundreds of virtual functions, all on its own node.
        if (!kind || root.exists(folder + "physfn") || is_kfd_agent(root, folder)) continue;
        const int64_t node = root.read_integer(folder + "numa_node").value_or(-1);
        devices.push_back(
            {.kind = *kind,
             .address = address,
             .name = name_of_device(root, folder, vendor),
             .node = node >= 0 && node < kMaxListedId ? static_cast<NodeId>(node) : kNoNode});
    }
    return devices;
}

}  // namespace numatop::os
