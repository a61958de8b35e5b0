#include "ui/export/metrics.h"

#include <algorithm>
#include <set>
#include <span>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/query.h"
#include "ui/views/sums.h"

namespace numatop::ui {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

constexpr std::string_view kSamplingErrorHelp =
    "Half the width of that share's 95% interval, from sampling alone.";

Labels with_label(Labels labels, std::string name, std::string value) {
    labels.push_back({std::move(name), std::move(value)});
    return labels;
}

template <typename Id>
std::string id_label(Id id) {
    return std::to_string(raw(id));
}

// One scrape's series. A value that is absent has none.
class SeriesSet {
public:
    void counter(std::string_view name, std::string_view help, const Labels& labels,
                 std::optional<double> value) {
        add(prometheus::MetricType::Counter, fmt::format("{}_total", name), help, labels, value);
    }

    void gauge(std::string_view name, std::string_view help, const Labels& labels,
               std::optional<double> value) {
        add(prometheus::MetricType::Gauge, name, help, labels, value);
    }

    std::vector<prometheus::MetricFamily> take() {
        std::vector<prometheus::MetricFamily> families;
        families.reserve(families_.size());
        for (auto& [name, family] : families_) families.push_back(std::move(family));
        return families;
    }

private:
    void add(prometheus::MetricType type, std::string_view name, std::string_view help,
             Labels labels, std::optional<double> value) {
        if (!value) return;
        for (auto& label : labels) label.value = printable(label.value);
        const std::string full_name = fmt::format("numatop_{}", name);
        // Prometheus refuses a series that comes twice, as after exec. The higher-ranked stays.
        if (!seen_.emplace(full_name, labels).second) return;
        prometheus::MetricFamily& family = families_[full_name];
        if (family.metric.empty()) family = {full_name, std::string(help), type};
        family.metric.push_back(
            {.label = std::move(labels), .counter = {*value}, .gauge = {*value}});
    }

    std::map<std::string, prometheus::MetricFamily> families_;
    std::set<std::pair<std::string, Labels>> seen_;
};

struct BasisWords {
    std::string_view stem, unit, help;
};

BasisWords words_of_basis(Basis basis) {
    switch (basis) {
    case Basis::cpu_time: return {"cpu_time", "_seconds", "CPU time that touched memory"};
    case Basis::sampled_loads: return {"sampled_loads", "", "Sampled loads from memory"};
    case Basis::sampled_ops: return {"sampled_ops", "", "Sampled ops on memory"};
    case Basis::samples:
    case Basis::other: break;
    }
    return {"samples", "", "Samples that touched memory"};
}

Metrics::Usage& operator+=(Metrics::Usage& sum, const Metrics::Usage& more) {
    sum.counts += more.counts;
    sum.cpu_seconds += more.cpu_seconds;
    return sum;
}

Metrics::Usage usage_of(const Process& process) {
    return {process.counts, process.cpu.total()};
}

// Adds one interval to the totals, and writes all series.
class IntervalWriter {
public:
    IntervalWriter(const Snapshot& interval, Metrics::Limits limits, Metrics::Totals& totals)
        : interval_(interval), limits_(limits), totals_(totals) {}

    std::vector<prometheus::MetricFamily> write() {
        // Each interval needs a time of its own, even a damaged one that has no length.
        totals_.elapsed += std::max(interval_.duration, Time{1});
        totals_.has_cpu_time |= interval_.measurement.has_cpu_time;
        write_measurement();
        write_kernel();
        write_nodes();
        write_cgroups();
        write_processes();
        write_gpus();
        write_gpu_users();
        write_findings();
        for (const Process& process : interval_.processes) {
            if (process.exited) totals_.processes.erase(process.key);
        }
        return series_.take();
    }

private:
    void write_usage(std::string_view subject, const Labels& labels, const Counts& latest,
                     const Metrics::Usage& total) {
        const auto name = [&](std::string_view rest) {
            return fmt::format("{}_{}", subject, rest);
        };
        if (totals_.has_cpu_time) {
            series_.counter(name("cpu_seconds"), "CPU time of the watched processes.", labels,
                            total.cpu_seconds);
        }
        if (interval_.measurement.source == Source::none) return;
        const Counts& sum = total.counts;
        for (const auto& [outcome, samples] : {std::pair("local", sum.local),
                                               {"remote", sum.remote},
                                               {"cached", sum.cached},
                                               {"kernel", sum.kernel},
                                               {"unknown", sum.unknown}}) {
            series_.counter(name("samples"), "Access samples, by the verdict on each.",
                            with_label(labels, "outcome", outcome), samples);
        }
        write_wait(subject, labels, latest, sum);
        if (!interval_.has_remote()) return;
        const BasisWords basis = words_of_basis(interval_.measurement.basis);
        for (const auto& [locality, weight] : {std::pair("local", sum.local_weight),
                                               {"same_socket", sum.same_socket_weight},
                                               {"other_socket", sum.other_socket_weight},
                                               {"cpuless", sum.cpuless_weight}}) {
            series_.counter(name(fmt::format("memory_{}{}", basis.stem, basis.unit)),
                            fmt::format("{}, by where the memory was.", basis.help),
                            with_label(labels, "locality", locality), weight);
        }
        if (const auto share = interval_.remote_share(latest)) {
            series_.gauge(name(fmt::format("remote_{}_ratio", basis.stem)),
                          fmt::format("{}: the remote share in the last interval.", basis.help),
                          labels, share->value);
            series_.gauge(name(fmt::format("remote_{}_error_ratio", basis.stem)),
                          kSamplingErrorHelp, labels, share->error);
        }
    }

    void write_wait(std::string_view subject, const Labels& labels, const Counts& latest,
                    const Counts& sum) {
        if (!interval_.measurement.has_wait) return;
        const auto write = [&](std::string_view stem, std::string_view memory, double total,
                               std::optional<Estimate> share) {
            const std::string name = fmt::format("{}_{}", subject, stem);
            series_.counter(name + "_seconds",
                            fmt::format("CPU time spent waiting for {}.", memory), labels, total);
            if (!share) return;
            series_.gauge(
                name + "_ratio",
                fmt::format("The share of CPU time that waited for {} in the last interval.",
                            memory),
                labels, share->value);
            series_.gauge(name + "_error_ratio", kSamplingErrorHelp, labels, share->error);
        };
        write("wait", "memory", sum.wait_seconds, latest.wait_share());
        if (interval_.has_remote())
            write("remote_wait", "remote memory", sum.remote_wait_seconds,
                  latest.remote_wait_share());
    }

    void write_measurement() {
        const Measurement& measurement = interval_.measurement;
        series_.gauge("info", "How the figures are taken.",
                      {{"version", NUMATOP_VERSION},
                       {"source", std::string(name_of(measurement.source))},
                       {"basis", std::string(name_of(measurement.basis))},
                       {"virtualized", interval_.machine.topology.virtualized ? "true" : "false"}},
                      1);
        series_.counter("intervals", "Intervals that have ended.", {}, ++totals_.intervals);
        series_.gauge("interval_seconds", "Length of the last interval.", {},
                      seconds(interval_.duration));
        if (measurement.source == Source::none) return;
        series_.gauge("sampling_rate_hertz", "Access samples a second on a busy CPU.", {},
                      measurement.rate_hz);
        Quality& quality = totals_.quality;
        series_.counter("samples", "Samples read, of every event.", {},
                        quality.samples += interval_.quality.samples);
        series_.counter("lost_samples", "Samples that were dropped before they were read.", {},
                        quality.lost += interval_.quality.lost);
        series_.counter("throttles", "Times that the kernel throttled sampling.", {},
                        quality.throttled += interval_.quality.throttled);
    }

    void write_kernel() {
        const Machine& machine = interval_.machine;
        const os::SystemCounters& sum = totals_.system = totals_.system + machine.counters;
        series_.gauge("numa_balancing_mode", "The setting kernel.numa_balancing.", {},
                      machine.settings.numa_balancing);
        series_.gauge("zone_reclaim_mode", "The setting vm.zone_reclaim_mode.", {},
                      machine.settings.zone_reclaim_mode);
        series_.counter("balancing_hint_faults", "Hinting faults of automatic NUMA balancing.", {},
                        sum.hint_faults);
        series_.counter("balancing_local_hint_faults", "Hinting faults that found a local page.",
                        {}, sum.hint_faults_local);
        series_.counter("balancing_migrated_pages", "Pages that automatic NUMA balancing moved.",
                        {}, sum.pages_migrated);
        series_.counter("direct_reclaimed_pages", "Pages that allocating threads had to reclaim.",
                        {}, sum.direct_reclaimed_pages);
    }

    void write_nodes() {
        std::map<NodeId, double> cpu_seconds;
        for (const Process& process : interval_.processes) {
            for (const auto& [node, time] : process.cpu.nodes) cpu_seconds[node] += time;
        }
        const auto& nodes = interval_.machine.topology.nodes;
        const std::vector<Counts> counts = counts_by_cpu_node(interval_);
        for (size_t index = 0; index < nodes.size(); ++index) {
            const os::Node& node = nodes[index];
            const NodeState& state = state_of(interval_.machine, node.id);
            const Labels labels{{"node", id_label(node.id)}};
            series_.gauge("node_info", "A node and its online CPUs.",
                          with_label(labels, "cpus", format_id_list(node.cpus)), 1);
            series_.gauge("node_memory_bytes", "Memory of the node.", labels, node.memory_bytes);
            series_.gauge("node_free_bytes", "Free memory of the node.", labels, state.memory.free);
            series_.gauge("node_page_cache_bytes", "Page cache and shared memory on the node.",
                          labels, state.memory.file_pages);
            os::NodeCounters& counters = totals_.node_counters[node.id];
            counters = counters + state.counters;
            series_.counter(
                "node_spilled_pages",
                "Allocations meant for this node but placed on another; a huge page is one.",
                labels, counters.spilled_out);
            if (node.cpus.empty()) continue;
            write_usage("node", labels, counts[index],
                        totals_.nodes[node.id] += {counts[index], cpu_seconds[node.id]});
        }
    }

    // An account, and what it used in this interval.
    struct Row {
        Metrics::Account* account = nullptr;
        Metrics::Usage latest;
    };

    Row charge(Metrics::Account& account, Labels labels, const Metrics::Usage& usage) const {
        account.labels = std::move(labels);
        account.total += usage;
        account.last_seen = totals_.elapsed;
        if (!account.first_seen) account.first_seen = totals_.elapsed;
        return {&account, usage};
    }

    // Appends the accounts that this interval left out, latest first, or forgets them.
    template <typename Key>
    void add_sleepers(std::map<Key, Metrics::Account>& accounts, std::vector<Row>& rows) const {
        constexpr Time kLongestSleep = std::chrono::minutes(10);
        std::erase_if(accounts, [&](const auto& entry) {
            const Metrics::Account& account = entry.second;
            const bool is_remembered = account.had_series || !account.lasts;
            return totals_.elapsed - account.last_seen > (is_remembered ? kLongestSleep : Time{});
        });
        const auto awake = std::ssize(rows);
        for (auto& [key, account] : accounts) {
            if (account.lasts && account.last_seen != totals_.elapsed)
                rows.push_back({&account, {}});
        }
        std::ranges::stable_sort(rows.begin() + awake, rows.end(), std::greater{},
                                 [](const Row& row) { return row.account->last_seen; });
    }

    void write_rows(std::string_view subject, std::span<const Row> rows) {
        for (const auto& [account, latest] : rows) {
            account->had_series = true;
            write_usage(subject, account->labels, latest.counts, account->total);
        }
    }

    void write_cgroups() {
        std::map<std::string_view, std::pair<const os::Cgroup*, Metrics::Usage>> by_path;
        for (const Process& process : interval_.processes) {
            if (!process.cgroup) continue;
            const os::Cgroup& cgroup = interval_.cgroups[*process.cgroup];
            by_path[cgroup.path].first = &cgroup;
            by_path[cgroup.path].second += usage_of(process);
        }
        std::vector<Row> rows;
        for (const auto& [path, entry] : by_path) {
            const auto& [cgroup, usage] = entry;
            Metrics::Account& account = totals_.cgroups[cgroup->path];
            account.lasts = true;
            rows.push_back(
                charge(account, {{"cgroup", cgroup->path}, {"name", cgroup->name}}, usage));
            account.info_labels =
                with_label(with_label(account.labels, "cpus", format_id_list(cgroup->cpus)),
                           "memory_nodes", format_id_list(cgroup->memory_nodes));
        }
        std::ranges::stable_sort(rows, {}, [](const Row& row) {
            return std::tuple(rank_of(row.latest.counts), -row.latest.cpu_seconds);
        });
        series_.gauge("cgroups_left_out", "Cgroups with processes that rank too low for series.",
                      {}, rows.size() - std::min(rows.size(), limits_.cgroups));
        add_sleepers(totals_.cgroups, rows);
        rows.resize(std::min(rows.size(), limits_.cgroups));
        write_rows("cgroup", rows);
        for (const Row& row : rows) {
            series_.gauge("cgroup_info", "A cgroup and its effective cpuset.",
                          row.account->info_labels, 1);
        }
    }

    Labels labels_of(const Process& process) const {
        return {{"pid", id_label(process.key.pid)},
                {"comm", process.comm},
                {"cgroup", process.cgroup ? interval_.cgroups[*process.cgroup].path : ""}};
    }

    bool lasts(const Process& process) const {
        const auto account = totals_.processes.find(process.key);
        return account != totals_.processes.end() && account->second.lasts;
    }

    void write_processes() {
        constexpr Time kShortestLife = std::chrono::seconds(30);
        std::vector<Row> rows;
        for (const Process* process : ranked_processes(interval_)) {
            const bool is_new = !totals_.processes.contains(process->key);
            const bool is_idle =
                process->counts.samples == 0 && process->cpu.total() == 0 && process->gpus.empty();
            // Those of the first interval were there before us.
            const bool is_old = totals_.intervals == 1;
            if (process->key.pid == kOtherProcesses || (is_new && is_idle && !is_old)) continue;
            Metrics::Account& account = totals_.processes[process->key];
            const Row row = charge(account, labels_of(*process), usage_of(*process));
            account.lasts |= !process->exited &&
                             (is_old || totals_.elapsed - *account.first_seen >= kShortestLife);
            if (account.lasts) rows.push_back(row);
        }
        add_sleepers(totals_.processes, rows);
        rows.resize(std::min(rows.size(), limits_.processes));
        write_rows("process", rows);
    }

    void write_gpus() {
        for (const gpu::Agent& agent : interval_.machine.gpus) {
            const Labels labels{
                {"agent", id_label(agent.id)},
                {"target", agent.target},
                {"pci_address", agent.pci_address},
                {"node", agent.numa_node == kNoNode ? "" : id_label(agent.numa_node)}};
            series_.gauge("gpu_suspended", "1 while the GPU sleeps; it is then not asked for more.",
                          labels, agent.suspended ? 1 : 0);
            series_.gauge("gpu_compute_units", "Compute units of the agent.", labels,
                          agent.compute_units);
            series_.gauge("gpu_vram_bytes", "Video memory.", labels, agent.vram_bytes);
            series_.gauge("gpu_vram_used_bytes", "Video memory in use.", labels,
                          agent.vram_used_bytes);
            series_.gauge("gpu_busy_ratio", "Busy share of the whole device.", labels,
                          agent.busy_share);
        }
    }

    void write_gpu_users() {
        using User = std::pair<const Process*, const gpu::AgentUse*>;
        std::vector<User> users;
        for (const Process& process : interval_.processes) {
            if (!lasts(process)) continue;
            for (const gpu::AgentUse& use : process.gpus) users.emplace_back(&process, &use);
        }
        std::ranges::stable_sort(users, std::greater{},
                                 [](const User& user) { return user.second->vram_bytes; });
        users.resize(std::min(users.size(), limits_.processes));
        for (const auto& [process, use] : users) {
            const Labels labels = with_label(labels_of(*process), "agent", id_label(use->agent));
            series_.gauge("process_gpu_vram_bytes", "Video memory of a process on an agent.",
                          labels, use->vram_bytes);
            series_.gauge("process_gpu_queues", "Queues of a process on an agent.", labels,
                          use->queues);
            if (!use->evicted_ms) continue;
            series_.counter("process_gpu_evicted_seconds",
                            "Time for which its queues were evicted.", labels,
                            static_cast<double>(*use->evicted_ms) / 1000);
        }
    }

    void write_findings() {
        if (interval_.duration <= Time{}) return;
        std::map<Labels, std::vector<const Finding*>> groups;
        for (const Finding& finding : interval_.findings) {
            const Process* process = finding.process ? interval_.find(*finding.process) : nullptr;
            // The costliest process of a cgroup changes, and would start a new series each time.
            Labels labels = finding.cgroup
                                ? Labels{{"cgroup", interval_.cgroups[*finding.cgroup].path}}
                            : process ? labels_of(*process)
                                      : Labels{};
            if (process != nullptr && !lasts(*process))
                std::erase_if(labels, [](const auto& label) { return label.name == "pid"; });
            groups[with_label(labels, "kind", std::string(name_of(finding.kind)))].push_back(
                &finding);
        }
        for (const auto& [labels, findings] : groups) {
            series_.gauge("findings", "Findings of the last interval.", labels, findings.size());
            if (!findings.front()->gain) continue;
            double saved = 0;
            for (const Finding* finding : findings) saved += finding->gain ? finding->cost : 0;
            series_.gauge(
                "finding_gain_ratio",
                "The share of its subject's CPU time that mending the first of them would save.",
                labels, findings.front()->gain->value);
            series_.gauge("finding_saved_cpus",
                          "The CPUs' worth of time that mending them would save.", labels,
                          saved / seconds(interval_.duration));
        }
    }

    const Snapshot& interval_;
    Metrics::Limits limits_;
    Metrics::Totals& totals_;
    SeriesSet series_;
};

}  // namespace

void Metrics::add(const Snapshot& interval) {
    auto families = IntervalWriter(interval, limits_, totals_).write();
    const std::lock_guard lock(mutex_);
    families_.swap(families);
}

std::vector<prometheus::MetricFamily> Metrics::Collect() const {
    const std::lock_guard lock(mutex_);
    return families_;
}

}  // namespace numatop::ui
