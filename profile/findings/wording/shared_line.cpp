#include <fmt/ranges.h>

#include <bit>
#include <map>
#include <set>

#include "profile/findings/wording/phrases.h"
#include "profile/findings/wording/wording.h"
#include "profile/snapshot/fields.h"

namespace numatop::findings {
namespace {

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

// The member written, else the variable. Empty where neither is known.
std::string name_written(const Code& code, const LineWrite& write) {
    const FieldId field = field_of(code, write.writer->stack);
    if (field != kNoField && !code[field].path.empty()) return name_of(code, field);
    const Region* region = write.region();
    return region && region->kind == RegionKind::variable ? region->name : "";
}

// What is written at some offsets of the line. None unless all of it has a name.
std::vector<std::string> names_at(const Code& code, const ContendedLine& line, uint64_t offsets) {
    std::map<std::string, double> seconds;
    double total = 0;
    for (const LineWrite& write : line.writes) {
        if ((write.writer->offsets & offsets) == 0) continue;
        seconds[name_written(code, write)] += write.seconds;
        total += write.seconds;
    }
    std::vector<std::string> names;
    for (const auto& [name, own] : seconds) {
        if (own < kLeastShareOfWrites * total) continue;
        if (name.empty()) return {};
        names.push_back(name);
    }
    return names;
}

std::string listed(std::span<const std::string> names) {
    if (names.size() == 1) return names[0];
    return fmt::format("{} and {}", fmt::join(names.first(names.size() - 1), ", "), names.back());
}

void describe_sharing(const Code& code, const ContendedLine& line, uint64_t line_bytes,
                      Finding& finding) {
    const std::vector<std::string> own = names_at(code, line, line.own_offsets),
                                   common = names_at(code, line, line.common_offsets);
    const std::string how = fmt::format("(alignas({}))", line_bytes);
    const std::string separate =
        own.empty() ? "Give what each thread uses a cache line of its own " + how
        : own.size() == 1 && line.common_offsets == 0
            ? fmt::format(
                  "Each thread uses another {}, so pad the elements that hold it to a cache line "
                  "each {}",
                  own[0], how)
            : fmt::format("Give {} a cache line {} {}", listed(own),
                          own.size() == 1 ? "of its own" : "each", how);
    const std::string copy =
        line.sole_writer
            ? fmt::format("a copy of {} for its writer, and publish that less often",
                          common.empty() ? "what is written" : listed(common))
            : fmt::format(
                  "a copy of {} for each thread or node, and combine the copies when reading",
                  common.empty() ? "what they all write" : listed(common));
    const auto of = [](const std::vector<std::string>& names) {
        return names.empty() ? "" : " of " + listed(names);
    };
    if (line.common_offsets != 0 && line.own_offsets != 0) {
        finding.text += fmt::format(": true sharing{}, and false sharing{}", of(common), of(own));
        finding.advice = separate + ", and keep " + copy;
    } else if (line.common_offsets != 0) {
        finding.text += ": true sharing" + of(common);
        finding.advice = "Keep " + copy;
    } else if (line.own_offsets != 0) {
        finding.text += ": false sharing" + of(own);
        finding.advice = separate;
    } else if (line.sole_writer) {
        finding.advice =
            "Give what is written a cache line of its own " + how + ", or write it less often";
    } else {
        finding.advice = "Give each field that the threads write a cache line of its own " + how +
                         " or, if they write the same one, keep a copy for each thread or node";
    }
    finding.advice += "; moving the page does not help";
}

// "struct queue.head (byte 8 of the line)", or "it".
std::string name_target(const Code& code, const LineWrite& write, const os::MemoryUnits& units) {
    const std::string name = name_written(code, write);
    if (!std::has_single_bit(write.writer->offsets)) return name.empty() ? "it" : name;
    const std::string byte =
        fmt::format("byte {} of the line",
                    std::countr_zero(write.writer->offsets) * units.bytes_per_line_bit());
    return name.empty() ? "at " + byte : fmt::format("{} ({})", name, byte);
}

}  // namespace

void describe(const Story& story, const ContendedLine& line, Finding& finding) {
    constexpr size_t kMostWriters = 4;
    const Problem& problem = story.problem;
    const Code& code = story.snapshot.code;
    finding.text =
        fmt::format("Threads of {} on {} all {} the cache line {}",
                    name_processes(story.snapshot, problem.processes), name_nodes(line.nodes),
                    line.sole_writer ? "use" : "write", name_line(line.writes));
    if (line.sole_writer)
        finding.text += fmt::format(", which node {} writes", raw(*line.sole_writer));
    const os::MemoryUnits& units = story.snapshot.machine.topology.units;
    describe_sharing(code, line, units.line_bytes, finding);
    finding.evidence = {fmt::format("{} of their samples are {} this one line; {} samples",
                                    percent(problem.share_of_cpu_time),
                                    line.sole_writer ? "on" : "writes to", line.samples)};
    std::set<ThreadId> named;
    for (const LineWrite& write : line.writes) {
        if (named.size() == kMostWriters || !named.insert(write.writer->tid).second) continue;
        finding.evidence.push_back(
            fmt::format("thread {} on node {} {} {} in {}", raw(write.writer->tid),
                        raw(write.writer->node), write.writer->only_reads ? "reads" : "writes",
                        name_target(code, write, units), name_chain(code, write.writer->stack)));
    }
}

}  // namespace numatop::findings
