#include <map>
#include <set>

#include "profile/findings/diagnose/diagnose.h"

namespace numatop::findings {
namespace {

// A line of shared memory is the same line in every process, wherever each maps it.
struct LineKey {
    std::optional<Backing> backing;
    const Process* process = nullptr;
    uint64_t position = 0;
    auto operator<=>(const LineKey&) const = default;
};

std::map<LineKey, std::vector<LineWrite>> gather_writes(const Snapshot& snapshot) {
    std::map<LineKey, std::vector<LineWrite>> lines;
    for (const Process& process : snapshot.processes) {
        for (const SharedLine& line : process.shared_lines) {
            const Region* region = LineWrite{&process, &line}.region();
            // Writes to a mapped file usually go to a private copy.
            const bool is_shared = shared_backing(region) && region->kind != RegionKind::file;
            const LineKey key =
                is_shared ? LineKey{region->backing, nullptr,
                                    raw(region->offset + (line.address - region->range.start))}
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

std::optional<Problem> judge_line(const Snapshot& snapshot, const std::vector<LineWrite>& writes) {
    ContendedLine line{.writes = writes, .nodes = contending_nodes(writes)};
    if (line.nodes.size() < 2) return std::nullopt;
    std::ranges::stable_sort(line.writes, std::greater{}, &LineWrite::seconds);

    Problem problem{.kind = FindingKind::shared_line};
    absl::flat_hash_set<const Process*> seen;
    double cpu_seconds = 0;
    for (const LineWrite& write : line.writes) {
        line.samples += write.writer->samples;
        problem.seconds += write.seconds;
        if (!seen.insert(write.process).second) continue;
        problem.processes.push_back(write.process);
        cpu_seconds += write.process->counts.weight * seconds_per_weight(snapshot, *write.process);
    }
    if (line.samples < kFewestSamples || problem.seconds <= kLeastShareOfCpuTime * cpu_seconds) {
        return std::nullopt;
    }
    problem.share_of_cpu_time = problem.seconds / std::max(cpu_seconds, problem.seconds);
    problem.details = std::move(line);
    return problem;
}

}  // namespace

void find_contended_lines(Diagnosis& diagnosis) {
    for (const auto& [key, writes] : gather_writes(diagnosis.snapshot)) {
        auto problem = judge_line(diagnosis.snapshot, writes);
        if (!problem) continue;
        diagnosis.problems.push_back(*std::move(problem));
        for (const LineWrite& write : writes) {
            diagnosis.contended_samples[write.region()] += write.writer->samples;
        }
    }
}

}  // namespace numatop::findings
