#pragma once

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <nlohmann/json.hpp>

#include "common/base/files.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {

using nlohmann::json;
using testing::HasSubstr;

constexpr const char* kBalancing = "/proc/sys/kernel/numa_balancing";
constexpr const char* kZoneReclaim = "/proc/sys/vm/zone_reclaim_mode";
constexpr const char* kLargeFileOnDisk = "/usr/lib/x86_64-linux-gnu/libLLVM.so.19.1";

std::string must_run(const std::string& command);
std::string text_at(const json& finding, const char* key);

// In the cxl layout CPUs 0 and 1 are on nodes 0 and 1, CPU 2 has no memory and is nearest to node
// 1, and node 3 has no CPU.
class Scenario : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;

    pid_t start(const std::string& launcher, const std::string& settings = "");

    // Yields a launcher that starts programs in the new cgroup. Its parents set no limits.
    std::string make_cgroup(const std::string& path, const std::string& cpus,
                            const std::string& nodes);

    // Until this counter of /proc/vmstat has grown.
    static void wait_for_counter(const std::string& name);

    // Of the workloads, or of another INPUT. It is recorded once, until each busy thread has enough
    // samples or COMMAND has ended, and no answer is looked at before that.
    json report(const std::string& input = "") const;
    json first_finding(const std::string& kind, const std::string& input = "") const;
    // Of a COMMAND that never ends. One that did could be gone while numatop reads debug files.
    json first_finding_of_command(const std::string& kind, const std::string& command,
                                  size_t threads);
    json healthy_report() const;

    void apply_command(const json& finding) const;
    void expect_cure(const json& finding) const;
    void expect_remote_share_to_have_fallen() const;
    // For a problem that is not one of remote accesses.
    void expect_gone_after_its_command(const json& finding) const;

    Scratch scratch_;
    std::string launcher_;             // of numatop record
    bool with_chains_ = false;         // they double the time that a recording takes here
    uint64_t awaited_migrations_ = 0;  // a recording also lasts until so many pages have moved
    std::list<Background> workloads_;
    size_t busy_threads_ = 0;
    std::filesystem::path cgroup_mount_ = "/sys/fs/cgroup";

private:
    void with_workloads_paused(const std::function<void()>& action) const;
    std::string record(const std::string& name, const std::string& input) const;

    std::map<std::string, std::string> settings_;
    std::vector<std::filesystem::path> cgroups_;  // parents first
};

}  // namespace numatop::test
