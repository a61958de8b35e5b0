#include "test/support/split_runs.h"

#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

void add_counts(SampleCounts& sum, const nlohmann::json& counts) {
    sum.samples += counts.at("samples").get<double>();
    sum.local += counts.at("local").get<double>();
    sum.remote += counts.at("remote").get<double>();
    sum.cached += counts.at("cached").get<double>();
    sum.kernel += counts.at("kernel").get<double>();
    sum.unknown += counts.at("unknown").get<double>();
}

SampleCounts counts_in_array(const nlohmann::json& process, const nlohmann::json& array) {
    const VirtualAddress start{array.at("start").get<uint64_t>()};
    const AddressRange range{start, start + array.at("bytes").get<uint64_t>()};
    SampleCounts sum;
    for (const auto& region : process.at("regions")) {
        const VirtualAddress region_start{parse_hex(region.at("start").get<std::string>()).value()};
        if (range.contains(region_start)) add_counts(sum, region);
    }
    return sum;
}

SplitRun compare(const nlohmann::json& truth, const nlohmann::json& process) {
    SplitRun result{.a_seconds = truth.at("a").at("seconds"),
                    .b_seconds = truth.at("b").at("seconds"),
                    .a = counts_in_array(process, truth.at("a")),
                    .b = counts_in_array(process, truth.at("b"))};
    add_counts(result.process, process);
    // Clearing the new pages is the kernel's work too, though its data is placed.
    for (const auto& region : process.at("regions")) {
        if (region.at("kind") == "kernel") {
            result.process.kernel +=
                region.at("samples").get<double>() - region.at("kernel").get<double>();
        }
    }
    if (!process.at("remote_share").is_null()) result.remote_share = process.at("remote_share");
    const double remote_weight = process.at("remote_weight");
    result.other_socket_share = process.at("other_socket_weight").get<double>() / remote_weight;
    result.cpuless_share = process.at("cpuless_weight").get<double>() / remote_weight;
    return result;
}

}  // namespace

std::vector<SplitRun> profile_splits(const std::string& options,
                                     const std::vector<std::string>& commands,
                                     const std::string& launcher) {
    // The programs are copied to where any user can run them.
    const Scratch scratch;
    std::filesystem::permissions(scratch.path(), std::filesystem::perms::all);
    std::filesystem::copy(workload_path("split"), scratch / "split");
    const std::string numatop = launcher.empty() ? numatop_path() : scratch / "numatop";
    if (!launcher.empty()) std::filesystem::copy(numatop_path(), numatop);

    std::string script = "set -e; PATH=.:$PATH; exec >truths\n";
    for (const std::string& command : commands) script += command + "\n";
    const Ran ran =
        run(fmt::format("cd {} && {} {} report --format json --source timer {} -- sh -c {}",
                        shell_word(scratch.path()), launcher, shell_word(numatop), options,
                        shell_word(script)),
            600);
    if (ran.status != 0)
        throw std::runtime_error(fmt::format("status {}: {}", ran.status, ran.err));

    const auto report = nlohmann::json::parse(ran.out);
    const std::string truths = scratch.read("truths");
    std::vector<SplitRun> runs;
    for (const std::string_view line : lines_of(truths)) {
        const auto truth = nlohmann::json::parse(line);
        const auto& processes = report.at("processes");
        const auto process =
            std::find_if(processes.begin(), processes.end(), [&](const auto& each) {
                return each.at("pid") == truth.at("pid") && each.at("comm") == "split";
            });
        if (process == processes.end()) break;
        runs.push_back(compare(truth, *process));
        runs.back().command = commands.at(runs.size() - 1);
    }
    if (runs.size() != commands.size())
        throw std::runtime_error("not in the report: " + commands[runs.size()]);
    return runs;
}

}  // namespace numatop::test
