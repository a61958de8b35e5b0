#include "profile/source/capabilities.h"

#include <numaif.h>

#include "common/os/direct_map.h"
#include "profile/snapshot/enum_names.h"
#include "profile/source/cache_monitor.h"
#include "profile/source/live/survey.h"
#include "profile/source/live/traffic_meter.h"
#include "profile/timer/calibration/calibration.h"

namespace numatop {
namespace {

template <typename T>
Status status_of(const Result<T>& result) {
    return result.map([](const T&) {});
}

Status traffic_status(const os::Root& root, const live::Survey& survey,
                      const os::Topology& topology, perf::Kernel* kernel, bool links) {
    std::vector<perf::TrafficCounter> counters = survey.traffic;
    std::erase_if(counters, [&](const auto& counter) { return counter.link.has_value() != links; });
    if (const auto remedy = live::traffic_remedy(survey, topology); remedy && !links)
        return Failure(*remedy);
    if (counters.empty()) return fail("the kernel offers no PMU that is known to count it");
    if (kernel == nullptr) return {};
    return status_of(live::TrafficMeter::open(*kernel, counters, topology))
        .map_error([&](const Error& error) { return live::explain_refusal(root, error); });
}

Status kernel_copy_status(const os::Root& root, const live::Survey& survey,
                          const os::Topology& topology) {
    TRY(survey.permission);
    TRY(survey.kernel_registers);
    TRY(can_recover_addresses(live::native_architecture()));
    return topology.nodes.size() == 1 ? Status() : status_of(os::DirectMap::read(root));
}

Status page_lookup_status() {
    int node = 0;
    void* page = &node;
    if (::move_pages(0, 1, &page, nullptr, &node, 0) == 0) return {};
    if (errno == ENOSYS) return fail_errno("move_pages needs a kernel with CONFIG_NUMA");
    return fail_errno("move_pages is refused, as it is in Docker without --cap-add SYS_NICE");
}

}  // namespace

Capabilities find_capabilities(const os::Root& root, const os::Topology& topology,
                               perf::Kernel* kernel) {
    live::raise_descriptor_limit();
    const live::Survey survey = live::take_survey(root, live::cpus_of(topology), kernel);
    const auto access = [&](Source source, const char* gives) {
        return Capability{std::string(name_of(source)), gives, status_of(survey.access.at(source))};
    };
    const auto counter = [&](Event event) { return status_of(survey.counters.at(event)); };
    Capabilities found{.cpu_name = survey.cpu.name, .tried = kernel != nullptr};
    found.sources = {
        access(Source::timer, "remote share of CPU time, and call chains"),
        access(Source::pebs, "origin and latency of loads"),
        access(Source::ibs, "origin and latency of loads and stores"),
        access(Source::power, "origin and latency of loads"),
        {"first-touch", "the call chains that placed pages", status_of(survey.first_touch)},
        {"cycles", "CPI, and chains by cycles", counter(Event::cycles)},
        {"instructions", "CPI, RPI and LPI", counter(Event::instructions)},
        {"local-dram", "LMA", counter(Event::local_dram)},
        {"remote-dram", "RMA", counter(Event::remote_dram)},
        {"memory-bandwidth", "bytes through each socket's memory controllers",
         traffic_status(root, survey, topology, kernel, false)},
        {"link-bandwidth", "bytes through each QPI or UPI link",
         traffic_status(root, survey, topology, kernel, true)},
        {"resctrl", "a process's cache occupancy and bandwidth", CacheMonitor::check(root)},
    };
    if (kernel != nullptr) {
        found.sources.push_back(
            {"page-nodes", "the node of each sampled page", page_lookup_status()});
        found.sources.push_back(
            {"wait", "the share of CPU time that waits for memory",
             found.sources.front().status.and_then([&] { return status_of(find_skid(*kernel)); })});
        found.sources.push_back({"kernel-copies", "the nodes of what the kernel copies and clears",
                                 kernel_copy_status(root, survey, topology)});
        found.notices = live::limits_of(root, survey);
    }
    if (topology.nodes.size() == 1) found.notices.push_back({NoticeKind::one_node});
    if (topology.virtualized) found.notices.push_back({NoticeKind::virtual_machine});
    return found;
}

}  // namespace numatop
