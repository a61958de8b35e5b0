#include <bit>
#include <map>
#include <set>

#include "profile/findings/diagnose/diagnose.h"

namespace numatop::findings {
namespace {

constexpr uint64_t kFewestSamplesOfNode = 5;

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

// The nodes that use it in earnest.
std::vector<NodeId> busy_nodes(std::span<const LineWrite> writes) {
    std::map<NodeId, uint64_t> samples;
    for (const LineWrite& write : writes) samples[write.writer->node] += write.writer->samples;
    std::vector<NodeId> nodes;
    for (const auto& [node, count] : samples) {
        if (count >= kFewestSamplesOfNode && node != kNoNode) nodes.push_back(node);
    }
    return nodes;
}

// One thread that moves does not fight itself.
bool has_several_threads(std::span<const LineWrite> writes) {
    return std::ranges::any_of(writes, [&](const LineWrite& write) {
        return write.writer->tid != writes.front().writer->tid;
    });
}

void find_common_offsets(ContendedLine& line) {
    constexpr unsigned kLineBytes = 64;
    const auto is_unknown = [](const LineWrite& write) { return write.writer->offsets == 0; };
    if (std::ranges::any_of(line.writes, is_unknown)) return;
    std::map<ThreadId, uint64_t> samples_of_thread;
    for (const LineWrite& write : line.writes)
        samples_of_thread[write.writer->tid] += write.writer->samples;
    for (unsigned byte = 0; byte < kLineBytes; ++byte) {
        const uint64_t bit = uint64_t{1} << byte;
        std::map<std::pair<ThreadId, NodeId>, double> samples;
        for (const LineWrite& write : line.writes) {
            const SharedLine::Writer& writer = *write.writer;
            if ((writer.offsets & bit) != 0) samples[{writer.tid, writer.node}] += writer.samples;
        }
        std::set<ThreadId> threads;
        std::set<NodeId> nodes;
        for (const auto& [writer, count] : samples) {
            if (count < kFewestSamplesOfNode ||
                count < kLeastShareOfWrites * samples_of_thread[writer.first])
                continue;
            threads.insert(writer.first);
            nodes.insert(writer.second);
        }
        if (threads.empty()) continue;
        (threads.size() > 1 && nodes.size() > 1 ? line.common_offsets : line.own_offsets) |= bit;
    }
    // One place alone cannot be falsely shared.
    if (line.common_offsets == 0 && std::has_single_bit(line.own_offsets)) line.own_offsets = 0;
}

// Readers count only where one node alone writes.
ContendedLine line_of(const std::vector<LineWrite>& uses) {
    ContendedLine line{.writes = uses};
    std::erase_if(line.writes, [](const LineWrite& use) { return use.writer->only_reads; });
    line.nodes = busy_nodes(line.writes);
    if (line.nodes.size() != 1) return line;
    line.sole_writer = line.nodes.front();
    std::ranges::copy_if(uses, std::back_inserter(line.writes), [&](const LineWrite& use) {
        return use.writer->only_reads && use.writer->node != line.sole_writer;
    });
    line.nodes = busy_nodes(line.writes);
    return line;
}

std::optional<Problem> judge_line(const Snapshot& snapshot, const std::vector<LineWrite>& uses) {
    ContendedLine line = line_of(uses);
    if (line.nodes.size() < 2 || !has_several_threads(line.writes)) return std::nullopt;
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
    find_common_offsets(line);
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
