#include "common/perf/pmu.h"

#include <algorithm>

#include "common/base/real_number.h"
#include "common/base/text.h"
#include "common/perf/kernel.h"

namespace numatop::perf {
namespace {

constexpr std::string_view kPmuFolder = "sys/bus/event_source/devices";

uint64_t* config_word(std::string_view name, EventCode& code) {
    if (name == "config") return &code.config;
    if (name == "config1") return &code.config1;
    return name == "config2" ? &code.config2 : nullptr;
}

}  // namespace

perf_event_attr EventCode::attr() const {
    perf_event_attr attr{};
    attr.size = sizeof attr;
    attr.type = type;
    attr.config = config;
    attr.config1 = config1;
    attr.config2 = config2;
    attr.read_format = kReadFormat;
    return attr;
}

Pmu::Pmu(os::Root directory, std::string_view name, uint32_t type)
    : directory_(std::move(directory)), name_(name), type_(type) {
    for (const char* file : {"cpumask", "cpus"}) {
        if (auto cpus = parse_id_list<CpuId>(directory_.read_line(file).value_or("?"))) {
            cpus_ = *std::move(cpus);
        }
    }
}

std::optional<Pmu> Pmu::find(const os::Root& root, std::string_view name) {
    os::Root directory(root.path(fmt::format("{}/{}", kPmuFolder, name)));
    const auto type = directory.read_integer("type");
    if (!type) return std::nullopt;
    return Pmu(std::move(directory), name, *type);
}

std::vector<Pmu> Pmu::find_numbered(const os::Root& root, std::string_view prefix) {
    std::vector<Pmu> found;
    for (const int number : root.list_numbered(kPmuFolder, prefix)) {
        if (auto pmu = find(root, fmt::format("{}{}", prefix, number))) found.push_back(*pmu);
    }
    return found;
}

std::vector<Pmu> Pmu::find_cores(const os::Root& root) {
    std::vector<Pmu> found;
    for (const std::string& name : root.list(kPmuFolder)) {
        if (name != "cpu" && !name.starts_with("cpu_")) continue;
        if (auto pmu = find(root, name)) found.push_back(*pmu);
    }
    return found;
}

bool Pmu::has_event(std::string_view alias) const {
    return directory_.exists(fmt::format("events/{}", alias));
}

bool Pmu::has_format(std::string_view field) const {
    return directory_.exists(fmt::format("format/{}", field));
}

std::optional<int64_t> Pmu::capability(std::string_view name) const {
    return directory_.read_integer(fmt::format("caps/{}", name));
}

std::optional<double> Pmu::bytes_per_count(std::string_view alias) const {
    const auto scale =
        parse_real(directory_.read_line(fmt::format("events/{}.scale", alias)).value_or(""));
    if (!scale || directory_.read_line(fmt::format("events/{}.unit", alias)) != "MiB") {
        return std::nullopt;
    }
    return *scale * (1 << 20);
}

Result<EventCode> Pmu::encode(std::string_view terms) const {
    std::string expanded;
    for (const std::string_view term : split(terms, ",")) {
        expanded +=
            directory_.read_line(fmt::format("events/{}", term)).value_or(std::string(term));
        expanded += ',';
    }
    EventCode code{.type = type_, .cpus = cpus_};
    for (const std::string_view term : split(expanded, ", ")) {
        const size_t equals = term.find('=');
        const std::optional<uint64_t> value =
            equals == std::string_view::npos ? 1 : parse_number(term.substr(equals + 1));
        if (!value) return fail("the {} PMU's term '{}' has no number", name_, term);
        TRY(set_field(term.substr(0, equals), *value, code));
    }
    return code;
}

// A format reads "config:0-7,32-35": the value's bits are dealt out to these, lowest first.
Status Pmu::set_field(std::string_view field, uint64_t value, EventCode& code) const {
    const auto format = directory_.read_line(fmt::format("format/{}", field));
    if (!format) return fail("the {} PMU has no '{}'", name_, field);
    const std::vector<std::string_view> parts = split(*format, ":");
    uint64_t* word = parts.size() == 2 ? config_word(parts[0], code) : nullptr;
    const auto bits = word != nullptr ? parse_ranges(parts[1]) : std::nullopt;
    if (!bits || std::ranges::any_of(*bits, [](int bit) { return bit > 63; })) {
        return fail("the {} PMU's '{}' has the unknown format '{}'", name_, field, *format);
    }
    uint64_t rest = value;
    for (const int bit : *bits) {
        *word = (*word & ~(uint64_t{1} << bit)) | (rest & 1) << bit;
        rest >>= 1;
    }
    if (rest != 0) return fail("{:#x} is too wide for the {} PMU's '{}'", value, name_, field);
    return {};
}

}  // namespace numatop::perf
