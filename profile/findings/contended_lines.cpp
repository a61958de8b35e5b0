#include <fmt/ranges.h>

#include <map>
#include <set>

#include "profile/findings/rules.h"
#include "profile/findings/wording.h"

namespace numatop::findings {
namespace {

// A line of shared memory is the same line in every process, wherever each maps it.
struct LineKey {
    std::optional<Backing> backing;
    const Process* process = nullptr;
    uint64_t position = 0;
    auto operator<=>(const LineKey&) const = default;
};

struct LineWrite {
    const Process* process = nullptr;
    const SharedLine* line = nullptr;
    const SharedLine::Writer* writer = nullptr;
    double seconds = 0;

    const Region* region() const {
        return line->region == kNoRegion ? nullptr : &(*process)[line->region];
    }
};

std::map<LineKey, std::vector<LineWrite>> gather_writes(const Snapshot& snapshot) {
    std::map<LineKey, std::vector<LineWrite>> lines;
    for (const Process& process : snapshot.processes) {
        for (const SharedLine& line : process.shared_lines) {
            const Region* region = LineWrite{&process, &line}.region();
            // Writes to a mapped file usually go to a private copy.
            const bool is_shared = shared_backing(region) && region->kind != RegionKind::file;
            const LineKey key =
                is_shared ? LineKey{region->backing, nullptr, line.address - region->range.start}
                          : LineKey{std::nullopt, &process, raw(line.address)};
            for (const SharedLine::Writer& writer : line.writers) {
                lines[key].push_back({&process, &line, &writer,
                                      writer.weight * seconds_per_weight(snapshot, process)});
            }
        }
    }
    return lines;
}

// The nodes that write it in earnest. One thread that moves does not fight itself.
std::vector<NodeId> contending_nodes(std::span<const LineWrite> writes) {
    constexpr uint64_t kFewestSamplesOfNode = 5;
    std::map<NodeId, uint64_t> samples;
    std::set<ThreadId> threads;
    for (const LineWrite& write : writes) {
        samples[write.writer->node] += write.writer->samples;
        threads.insert(write.writer->tid);
    }
    std::vector<NodeId> contenders;
    for (const auto& [node, count] : samples) {
        if (count >= kFewestSamplesOfNode && node != kNoNode) contenders.push_back(node);
    }
    return threads.size() > 1 ? contenders : std::vector<NodeId>{};
}

std::string name_line(std::span<const LineWrite> writes) {
    std::set<std::string_view> variables;
    for (const LineWrite& write : writes) {
        const Region* region = write.region();
        if (region && region->kind == RegionKind::variable) variables.insert(region->name);
    }
    const LineWrite& write = writes.front();
    const Region* region = write.region();
    const auto address = fmt::format("{:#x}", raw(write.line->address));
    if (!variables.empty())
        return fmt::format("of {} ({})", fmt::join(variables, " and "), address);
    if (!region) return "at " + address;
    return fmt::format("at {} in {}", address, name_region(*region));
}

std::optional<Finding> judge_line(const Snapshot& snapshot, const Nodes& nodes,
                                  std::vector<LineWrite>& writes) {
    constexpr size_t kMostWriters = 4;
    const std::vector<NodeId> contenders = contending_nodes(writes);
    if (contenders.size() < 2) return std::nullopt;
    std::ranges::stable_sort(writes, std::greater{}, &LineWrite::seconds);

    std::vector<const Process*> processes;
    absl::flat_hash_set<const Process*> seen;
    uint64_t samples = 0;
    double affected = 0;
    double cpu_seconds = 0;
    for (const LineWrite& write : writes) {
        samples += write.writer->samples;
        affected += write.seconds;
        if (!seen.insert(write.process).second) continue;
        processes.push_back(write.process);
        cpu_seconds += write.process->counts.weight * seconds_per_weight(snapshot, *write.process);
    }
    if (samples < kFewestSamples || affected <= kLeastShareOfCpuTime * cpu_seconds) return {};

    double farthest = 1;
    for (const NodeId node : contenders) {
        farthest = std::max(farthest, nodes.distance_factor(contenders.front(), node));
    }
    Finding finding{
        .kind = "shared-line",
        .text = fmt::format("Threads of {} on {} all write the cache line {}",
                            name_processes(snapshot, processes), name_nodes(contenders),
                            name_line(writes)),
        .evidence = {fmt::format("{} of their samples are writes to this one line; {} samples",
                                 percent(affected / std::max(cpu_seconds, affected)), samples)},
        .advice =
            "Each write fetches the line from the last writer's cache, so moving the page "
            "does not help. If the threads write different fields, put each in a cache line "
            "of its own (alignas(64)). If they write the same one, keep a copy for each "
            "thread or node, and combine the copies when reading.",
        .needs_restart = true,
        .cost = affected * farthest};
    std::set<ThreadId> named;
    for (const LineWrite& write : writes) {
        if (named.size() == kMostWriters || !named.insert(write.writer->tid).second) continue;
        finding.evidence.push_back(fmt::format("thread {} on node {} writes it in {}",
                                               raw(write.writer->tid), raw(write.writer->node),
                                               name_chain(snapshot.code, write.writer->stack)));
    }
    finding.evidence.push_back(explain_cost(finding.cost, affected, "CPU time on this line"));
    set_subject(snapshot, processes, finding);
    return finding;
}

}  // namespace

std::vector<Finding> find_contended_lines(const Snapshot& snapshot, const Nodes& nodes,
                                          Explained& explained) {
    std::vector<Finding> found;
    for (auto& [key, writes] : gather_writes(snapshot)) {
        auto finding = judge_line(snapshot, nodes, writes);
        if (!finding) continue;
        found.push_back(std::move(*finding));
        for (const LineWrite& write : writes) {
            explained.contended_samples[write.region()] += write.writer->samples;
        }
    }
    return found;
}

}  // namespace numatop::findings
