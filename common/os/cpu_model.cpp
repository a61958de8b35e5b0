#include "common/os/cpu_model.h"

#include "common/base/real_number.h"
#include "common/base/text.h"

namespace numatop::os {
namespace {

std::string_view cpuinfo_value(std::string_view cpuinfo, std::string_view key) {
    for (const std::string_view line : lines_of(cpuinfo)) {
        const size_t colon = line.find(':');
        if (colon != std::string_view::npos && trimmed(line.substr(0, colon)) == key) {
            return trimmed(line.substr(colon + 1));
        }
    }
    return {};
}

std::string_view text_between(std::string_view text, std::string_view open, std::string_view end) {
    const size_t start = text.find(open);
    if (start == std::string_view::npos) return {};
    text.remove_prefix(start + open.size());
    return text.substr(0, text.find(end));
}

std::optional<double> nominal_hz_of(const Root& root, std::string_view cpuinfo) {
    const std::string cpu = "sys/devices/system/cpu/cpu0/";
    if (const auto khz = root.read_integer(cpu + "cpufreq/base_frequency"); khz > 0) {
        return 1e3 * static_cast<double>(*khz);
    }
    if (const auto mhz = root.read_integer(cpu + "acpi_cppc/nominal_freq"); mhz > 0) {
        return 1e6 * static_cast<double>(*mhz);
    }
    const auto value = [&](std::string_view key) { return cpuinfo_value(cpuinfo, key); };
    if (const auto ghz = parse_real(text_between(value("model name"), "@", "GHz")))
        return 1e9 * *ghz;
    // On x86 this is twice the rate of the time stamp counter, which runs at the nominal speed.
    if (const auto bogomips = parse_real(value("bogomips"))) return 1e6 * *bogomips / 2;
    if (const auto mhz = parse_real(text_between(value("clock"), "", "MHz"))) return 1e6 * *mhz;
    return std::nullopt;
}

}  // namespace

std::string read_start_of_cpuinfo(const Root& root) {
    std::string text(8192, '\0');
    const auto file = open_for_reading(root.path("proc/cpuinfo"));
    if (!file) return {};
    text.resize(read_up_to(file->get(), std::as_writable_bytes(std::span(text))).value_or(0));
    return text;
}

Vendor vendor_named(std::string_view text) {
    if (text.starts_with("GenuineIntel")) return Vendor::intel;
    return text.starts_with("AuthenticAMD") ? Vendor::amd : Vendor::other;
}

CpuModel read_cpu_model(const Root& root) {
    const std::string cpuinfo = read_start_of_cpuinfo(root);
    const auto value = [&](std::string_view key) { return cpuinfo_value(cpuinfo, key); };
    CpuModel cpu{.nominal_hz = nominal_hz_of(root, cpuinfo)};
    if (value("cpu").starts_with("POWER") || value("cpu").starts_with("Power")) {
        cpu.vendor = Vendor::ibm;
        cpu.name = value("cpu");
        cpu.model = parse_hex(text_between(value("revision"), "pvr ", " ")).value_or(0);
    } else {
        cpu.vendor = vendor_named(value("vendor_id"));
        cpu.name = value("model name");
        cpu.family = parse_integer<uint32_t>(value("cpu family")).value_or(0);
        cpu.model = parse_integer<uint32_t>(value("model")).value_or(0);
    }
    return cpu;
}

}  // namespace numatop::os
