#include "ui/export/json_report.h"

#include "profile/findings/findings.h"
#include "profile/snapshot/fields.h"
#include "profile/snapshot/objects.h"
#include "profile/snapshot/periods.h"
#include "profile/snapshot/query.h"
#include "ui/export/json_machine.h"
#include "ui/views/names.h"
#include "ui/views/sums.h"

namespace numatop::ui {
namespace {

template <typename T>
std::optional<T> only_if(bool measured, T value) {
    return measured ? std::optional(value) : std::nullopt;
}

class JsonReport {
public:
    JsonReport(TextSink& out, const Snapshot& snapshot, size_t most_chains)
        : json_(out), snapshot_(snapshot), code_(snapshot.code), most_chains_(most_chains) {}

    void write() {
        json_.object([&] {
            write_machine_fields(json_, snapshot_.machine);
            write_measurement();
            write_machine_flows();
            json_.objects("cgroups", snapshot_.cgroups, [&](const os::Cgroup& cgroup) {
                json_.field("path", cgroup.path);
                json_.field("name", cgroup.name);
                json_.field("cpus", cgroup.cpus);
                json_.field("memory_nodes", cgroup.memory_nodes);
            });
            json_.objects("processes", ranked_processes(snapshot_),
                          [&](const Process* process) { write_process(*process); });
            json_.objects("findings", snapshot_.findings,
                          [&](const Finding& finding) { write_finding(finding); });
            json_.field("why_no_findings",
                        only_if(snapshot_.findings.empty(), why_no_findings(snapshot_)));
        });
    }

private:
    void write_measurement() {
        const Measurement& measurement = snapshot_.measurement;
        const Quality& quality = snapshot_.quality;
        json_.field("host", known(snapshot_.machine.host_name));
        json_.field("kernel", known(snapshot_.machine.kernel_release));
        json_.field("source", name_of(measurement.source));
        json_.field("basis", name_of(measurement.basis));
        json_.field("rate_hz", measurement.rate_hz);
        json_.field("seconds", seconds(snapshot_.duration));
        json_.field("unix_start", only_if(snapshot_.unix_start.has_value(),
                                          seconds(snapshot_.unix_start.value_or(Time{}))));
        json_.field("samples", quality.samples);
        json_.field("lost", quality.lost);
        json_.field("throttled", quality.throttled);
        json_.field("whole_stacks", quality.whole_stacks);
        json_.field("cut_stacks", quality.cut_stacks);
        json_.field("notices", texts_of(measurement.notices));
    }

    void write_machine_flows() {
        const os::SystemCounters& counters = snapshot_.machine.counters;
        json_.field("hint_faults", counters.hint_faults);
        json_.field("pages_migrated", counters.pages_migrated);
        json_.objects("traffic", snapshot_.machine.traffic, [&](const Traffic& traffic) {
            const bool is_link = traffic.kind == Traffic::Kind::link;
            json_.field("kind", name_of(traffic.kind));
            json_.field("link", only_if(is_link, traffic.link));
            json_.field("nodes", traffic.nodes);
            json_.field("bytes", traffic.bytes);
        });
    }

    void write_counts(const Counts& counts) {
        json_.field("samples", counts.samples);
        json_.field("local", counts.local);
        json_.field("remote", counts.remote);
        json_.field("cached", counts.cached);
        json_.field("kernel", counts.kernel);
        json_.field("unknown", counts.unknown);
        json_.field("local_weight", counts.local_weight);
        json_.field("remote_weight", counts.remote_weight);
        write_wait(counts);
        if (!snapshot_.measurement.has_latency) return;
        json_.field("latency_samples", counts.latency_samples);
        json_.field("latency_cycles", counts.latency_cycles);
    }

    void write_wait(const Counts& counts) {
        const bool measured = snapshot_.measurement.has_wait;
        json_.field("wait_seconds", only_if(measured, counts.wait_seconds));
        json_.field("remote_wait_seconds", only_if(measured, counts.remote_wait_seconds));
        if (measured) write_wait_share(counts);
    }

    void write_wait_share(const Counts& counts) {
        const std::optional<Estimate> wait = counts.wait_share(),
                                      remote = counts.remote_wait_share();
        const auto write = [&](std::string_view name, const std::optional<Estimate>& estimate,
                               double Estimate::* part, double scale = 1) {
            json_.field(name, estimate ? std::optional((*estimate).*part * scale) : std::nullopt);
        };
        write("remote_wait_seconds_error", remote, &Estimate::error, counts.timed_seconds);
        write("wait_share", wait, &Estimate::value);
        write("wait_share_error", wait, &Estimate::error);
        write("wait_share_low", wait, &Estimate::low);
        write("wait_share_high", wait, &Estimate::high);
    }

    void write_share(const Counts& counts) {
        if (!snapshot_.measurement.has_wait) write_wait_share(counts);  // as nulls
        const std::optional<Share> share = snapshot_.remote_share(counts);
        json_.field("remote_share", only_if(share.has_value(), share.value_or(Share{}).value));
        json_.field("remote_share_error",
                    only_if(share.has_value(), share.value_or(Share{}).error));
        json_.field("coverage", counts.coverage());
    }

    void write_counters(const Counts& counts) {
        const auto write = [&](std::string_view name, Event event, double count) {
            json_.field(name, only_if(snapshot_.measurement.counts(event), count));
        };
        write("cycles", Event::cycles, counts.cycles);
        write("instructions", Event::instructions, counts.instructions);
        write("local_dram", Event::local_dram, counts.local_dram);
        write("remote_dram", Event::remote_dram, counts.remote_dram);
    }

    void write_cpu_time(const CpuTime& cpu) {
        json_.field("cpu_seconds", only_if(snapshot_.measurement.has_cpu_time, cpu.total()));
        json_.objects("cpu_by_node", cpu.nodes, [&](const NodeSeconds& entry) {
            json_.field("node", entry.node);
            json_.field("seconds", entry.seconds);
        });
    }

    void write_residency(const std::optional<Residency>& residency) {
        if (!residency) return json_.key("residency").null();
        json_.key("residency").object([&] {
            json_.field("estimated_from_pages",
                        only_if(residency->probed_pages > 0, residency->probed_pages));
            json_.objects("nodes", residency->nodes, [&](const NodeBytes& entry) {
                json_.field("node", entry.node);
                json_.field("bytes", entry.bytes);
            });
        });
    }

    void write_chain(StackId stack) {
        std::vector<std::string_view> names;
        std::vector<std::optional<std::string>> lines;
        for (const Call& call : calls_of(code_, stack)) {
            names.push_back(call.name);
            const std::string line = source_line(call.source);
            lines.push_back(only_if(!line.empty(), line));
        }
        json_.field("chain", names);
        json_.field("end", name_of(code_[stack].end));
        if (std::ranges::any_of(lines, [](const auto& line) { return line.has_value(); })) {
            json_.field("lines", lines);
        }
    }

    void write_process(const Process& process) {
        json_.field("pid",
                    process.grouped > 0 ? std::nullopt : std::optional(raw(process.key.pid)));
        if (process.grouped > 0) json_.field("process_count", process.grouped);
        json_.field("comm", process.comm);
        json_.field("executable", known(process.executable));
        json_.field("exited", process.exited);
        write_cgroup_path(process.cgroup);
        json_.field("policy", known(process.policy));
        json_.field("thread_count", process.thread_count);
        write_cpu_time(process.cpu);
        write_counts(process.counts);
        write_share(process.counts);
        json_.field("same_socket_weight", process.counts.same_socket_weight);
        json_.field("other_socket_weight", process.counts.other_socket_weight);
        json_.field("cpuless_weight", process.counts.cpuless_weight);
        write_counters(process.counts);
        write_residency(process.residency);
        write_doubts(process);
        write_matrix(process);
        write_threads(process);
        write_code(process);
        write_regions(process);
        write_objects(process);
        write_fields(process);
        if (snapshot_.measurement.has_latency) write_levels(process);
        if (!snapshot_.machine.gpus.empty() || process.sampled_agent) write_gpu_use(process);
    }

    void write_cgroup_path(std::optional<uint32_t> cgroup) {
        json_.field("cgroup", cgroup ? known(snapshot_.cgroups[*cgroup].path) : std::nullopt);
    }

    void write_doubts(const Process& process) {
        std::map<Doubt, uint64_t> samples;
        for (const auto& [key, sums] : process.tallies) {
            if (key.event == Event::access && key.outcome == Outcome::unknown &&
                key.mode != Mode::kernel) {
                samples[key.doubt] += sums.samples;
            }
        }
        json_.objects("unknown_by_reason", samples, [&](const auto& entry) {
            json_.field("reason", name_of(entry.first));
            json_.field("samples", entry.second);
        });
    }

    void write_matrix(const Process& process) {
        std::vector<Group<NodePair>> cells = by_node_pair(process);
        std::erase_if(cells, [](const Group<NodePair>& cell) {
            return cell.key.second == kNoNode || cell.counts.samples == 0;
        });
        json_.objects("matrix", cells, [&](const Group<NodePair>& cell) {
            json_.field("cpu_node", cell.key.first);
            json_.field("memory_node", cell.key.second);
            write_counts(cell.counts);
        });
    }

    void write_threads(const Process& process) {
        json_.objects("threads", ranked_threads(process), [&](const Group<ThreadIndex>& group) {
            const Thread& thread = process[group.key];
            json_.field("tid", raw(thread.tid));
            json_.field("comm", thread.comm);
            write_cpu_time(thread.cpu);
            json_.field("node_changes", thread.node_changes);
            write_counts(group.counts);
            write_share(group.counts);
        });
    }

    void write_code(const Process& process) {
        json_.objects("functions", by_function(code_, process),
                      [&](const Group<FunctionId>& group) {
                          const Function& function = code_[group.key];
                          json_.field("name", function.name);
                          json_.field("module", known(code_[function.module].path));
                          write_counts(group.counts);
                      });
        std::vector<Group<StackId>> chains = by_chain(code_, process);
        json_.field("chain_count", chains.size());
        chains.resize(std::min(chains.size(), most_chains_));
        json_.objects("chains", chains, [&](const Group<StackId>& chain) {
            write_chain(chain.key);
            write_counts(chain.counts);
        });
    }

    void write_regions(const Process& process) {
        std::vector<Group<RegionIndex>> regions = ranked_regions(process);
        std::erase_if(regions, [](const auto& group) { return group.key == kNoRegion; });
        json_.objects("regions", regions, [&](const Group<RegionIndex>& group) {
            const Region& region = process[group.key];
            json_.field("name", region.name);
            json_.field("start", region.range.start);
            json_.field("end", region.range.end);
            json_.field("kind", name_of(region.kind));
            json_.field("policy", known(region.policy));
            json_.field("page_bytes", region.page_bytes);
            json_.field("predates_attach", region.predates_attach);
            write_counts(group.counts);
            write_share(group.counts);
            write_residency(region.residency);
            write_first_touch(region);
        });
    }

    void write_first_touch(const Region& region) {
        json_.objects("first_touch", placements_of(code_, region), [&](const Placement& placed) {
            write_chain(placed.stack);
            json_.field("pages", placed.pages);
            json_.field("bytes", placed.bytes);
            json_.field("samples", placed.samples);
            json_.field("cpu_node", placed.cpu_node);
            json_.field("memory_node", placed.memory_node);
        });
    }

    void write_objects(const Process& process) {
        const auto tallies =
            tallies_by(process, [&](const TallyKey& key) { return data_index(process, key); });
        json_.objects("objects", by_data(process), [&](const Group<DataIndex>& group) {
            const Region data =
                with_footprint(process, data_at(process, group.key), tallies.at(group.key));
            json_.field("name", data.name);
            json_.field("named_by", naming_of(data));
            json_.field("bytes", bytes_of(data));
            const bool is_allocated = has_blocks(data) && data.object->origin;
            json_.field("site", is_allocated ? known(data.object->site) : std::nullopt);
            json_.field("site_may_be_earlier", is_allocated && data.object->may_be_reused);
            if (is_allocated) {
                json_.key("allocated_at").object([&] { write_chain(*data.object->origin); });
            } else {
                json_.key("allocated_at").null();
            }
            std::vector<AddressRange> ranges =
                data.object ? data.object->blocks : std::vector{data.range};
            std::erase(ranges, AddressRange{});
            json_.objects("ranges", ranges, [&](AddressRange range) {
                json_.field("start", range.start);
                json_.field("end", range.end);
            });
            write_counts(group.counts);
            write_share(group.counts);
            write_residency(data.residency);
            write_first_touch(data);
        });
    }

    void write_fields(const Process& process) {
        const auto tallies =
            tallies_by(process, [&](const TallyKey& key) { return field_of(code_, key); });
        json_.objects("fields", by_field(code_, process), [&](const Group<FieldId>& group) {
            const DataField& field = code_[group.key];
            json_.field("type", code_[field.type].name);
            json_.field("field", known(field.path));
            json_.field("offset", field.offset);
            json_.field("bytes", field.size);
            json_.field("type_bytes", code_[field.type].size);
            write_counts(group.counts);
            write_share(group.counts);
            write_first_touch(footprint_of(process, tallies.at(group.key)));
        });
    }

    void write_levels(const Process& process) {
        const auto levels =
            group_tallies(process, {}, [](const TallyKey& key) { return key.level; });
        json_.objects("levels", levels, [&](const Group<perf::MemoryLevel>& level) {
            json_.field("level", name_of(level.key));
            write_counts(level.counts);
        });
    }

    void write_gpu_use(const Process& process) {
        json_.objects("gpus", process.gpus, [&](const gpu::AgentUse& use) {
            json_.field("id", use.agent);
            json_.field("vram_bytes", use.vram_bytes);
            json_.field("queues", use.queues);
            json_.field("evicted_ms", use.evicted_ms);
            json_.field("page_faults", use.page_faults);
            json_.field("pages_in", use.pages_in);
            json_.field("pages_out", use.pages_out);
        });
        json_.objects(
            "code_objects", process.code_objects, [&](const gpu::LoadedCodeObject& loaded) {
                json_.field("uri", loaded.uri);
                json_.field("target", known(loaded.target));
                json_.field("load_address", loaded.load_address);
                json_.field("kernel_count", only_if(loaded.problem.empty(), loaded.kernels.size()));
                json_.field("problem", known(loaded.problem));
            });
        json_.field("sampled_gpu", process.sampled_agent);
        json_.objects("stalls", by_stall(process), [&](const Group<uint32_t>& stall) {
            json_.field("reason", snapshot_.stall_reasons[stall.key - 1]);
            json_.field("samples", stall.counts.samples);
        });
    }

    void write_finding(const Finding& finding) {
        json_.field("kind", name_of(finding.kind));
        const bool has_pid = finding.process && finding.process->pid >= kOtherProcesses;
        json_.field("pid", has_pid ? std::optional(finding.process->pid) : std::nullopt);
        write_cgroup_path(finding.cgroup);
        json_.field("text", finding.text);
        json_.field("evidence", finding.evidence);
        json_.field("advice", finding.advice);
        json_.field("command", finding.command);
        json_.field("needs_restart", finding.needs_restart);
        const Gain gain = finding.gain.value_or(Gain{});
        const bool has_gain = finding.gain.has_value();
        json_.field("gain", only_if(has_gain, gain.value));
        json_.field("gain_low", only_if(has_gain, gain.low));
        json_.field("gain_high", only_if(has_gain, gain.high));
        json_.field("saved_seconds", only_if(has_gain, finding.cost));
        json_.field("holds_on_average", finding.holds_on_average);
        json_.objects("episodes", finding.episodes, [&](const Period& episode) {
            const auto write_time = [&](std::string_view name, Time time) {
                json_.field(name,
                            snapshot_.unix_start ? std::optional(seconds(time)) : std::nullopt);
                json_.field(fmt::format("{}_offset", name),
                            seconds(time - period_of(snapshot_).start));
            };
            write_time("start", episode.start);
            write_time("end", episode.end);
        });
    }

    JsonWriter json_;
    const Snapshot& snapshot_;
    const Code& code_;
    size_t most_chains_;
};

}  // namespace

void write_json_report(TextSink& out, const Snapshot& snapshot, size_t most_chains) {
    JsonReport(out, snapshot, most_chains).write();
}

}  // namespace numatop::ui
