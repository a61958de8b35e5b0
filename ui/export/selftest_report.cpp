#include "ui/export/selftest_report.h"

#include <absl/strings/ascii.h>

#include "profile/snapshot/enum_names.h"
#include "ui/export/info_report.h"
#include "ui/export/json_machine.h"

namespace numatop::ui {
namespace {

std::vector<std::string_view> flags_of(const perf_event_attr& attr) {
    const std::pair<std::string_view, uint64_t> all[] = {
        {"disabled", attr.disabled},
        {"inherit", attr.inherit},
        {"exclude_user", attr.exclude_user},
        {"exclude_kernel", attr.exclude_kernel},
        {"exclude_hv", attr.exclude_hv},
        {"exclude_idle", attr.exclude_idle},
        {"exclude_guest", attr.exclude_guest},
        {"exclude_callchain_kernel", attr.exclude_callchain_kernel},
        {"exclude_callchain_user", attr.exclude_callchain_user},
        {"freq", attr.freq},
        {"task", attr.task},
        {"comm", attr.comm},
        {"comm_exec", attr.comm_exec},
        {"mmap", attr.mmap},
        {"mmap2", attr.mmap2},
        {"mmap_data", attr.mmap_data},
        {"ksymbol", attr.ksymbol},
        {"sample_id_all", attr.sample_id_all},
        {"use_clockid", attr.use_clockid},
        {"watermark", attr.watermark},
    };
    std::vector<std::string_view> names;
    for (const auto& [name, bit] : all) {
        if (bit != 0) names.push_back(name);
    }
    return names;
}

void write_opened_event(JsonWriter& json, const EventLog::Entry& entry) {
    const perf_event_attr& attr = entry.attr;
    const auto bits = [&](std::string_view name, uint64_t value) {
        json.field(name, fmt::format("{:#x}", value));
    };
    json.field("type", attr.type);
    bits("config", attr.config);
    bits("config1", attr.config1);
    bits("config2", attr.config2);
    json.field("sample_period", attr.sample_period);
    bits("sample_type", attr.sample_type);
    bits("read_format", attr.read_format);
    bits("sample_regs_user", attr.sample_regs_user);
    bits("sample_regs_intr", attr.sample_regs_intr);
    json.field("sample_stack_user", attr.sample_stack_user);
    json.field("precise_ip", uint64_t{attr.precise_ip});
    json.field("flags", flags_of(attr));
    json.field("target", std::string_view(entry.follows_thread ? "thread" : "cpu"));
    json.field("has_leader", entry.has_leader);
    json.field("calls", entry.calls);
    json.field("errno", entry.error != 0 ? std::optional(entry.error) : std::nullopt);
}

void write_check(JsonWriter& json, const SelftestCheck& check) {
    const auto& measured = check.measured;
    json.field("figure", check.figure);
    json.field("expected", check.expected);
    json.field("measured", measured ? std::optional(measured->value) : std::nullopt);
    json.field("error", measured ? std::optional(measured->error) : std::nullopt);
    json.field("tolerance", check.tolerance);
    json.field("verdict", absl::AsciiStrToLower(std::string(check.verdict())));
}

}  // namespace

void write_selftest_json(TextSink& out, const SelftestReport& report) {
    JsonWriter json(out);
    json.object([&] {
        json.field("version", kJsonVersion);
        json.field("numatop", std::string_view(NUMATOP_VERSION));
        json.field("passed", report.passed());
        json.field("problem",
                   report.finished ? std::nullopt : std::optional(report.finished.error().message));
        json.key("cpu").object([&] {
            json.field("name", report.cpu.name);
            json.field("family", report.cpu.family);
            json.field("model", report.cpu.model);
            json.field("nominal_hz", report.cpu.nominal_hz);
        });
        json.field("kernel", report.kernel_release);
        json.field("virtualized", report.topology.virtualized);
        json.objects("nodes", report.topology.nodes, [&](const os::Node& node) {
            json.field("id", node.id);
            json.field("cpus", node.cpus);
            json.field("memory_bytes", node.memory_bytes);
            json.field("distances", node.distances);
            json.field("socket", node.socket);
        });
        write_capability_fields(json, report.capabilities);
        json.key("workload");
        if (const auto& plan = report.plan) {
            json.object([&] {
                json.field("cpu", plan->cpu);
                json.field("array_nodes", std::vector(plan->nodes.begin(), plan->nodes.end()));
                json.field("array_bytes", plan->array_bytes);
            });
        } else {
            json.null();
        }
        json.objects("trials", report.trials, [&](const SelftestTrial& trial) {
            json.field("source", name_of(trial.source));
            json.objects("checks", trial.checks,
                         [&](const SelftestCheck& check) { write_check(json, check); });
            json.field("notices", texts_of(trial.notices));
        });
        json.objects("events", report.events,
                     [&](const EventLog::Entry& entry) { write_opened_event(json, entry); });
    });
}

}  // namespace numatop::ui
