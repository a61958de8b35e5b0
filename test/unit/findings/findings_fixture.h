#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "profile/findings/findings.h"
#include "test/support/snapshot_builder.h"

namespace numatop {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint64_t kGiB = uint64_t{1} << 30;

// Two nodes: CPUs 0-1 and 2-3.
class Findings : public testing::Test, public test::SnapshotBuilder {
protected:
    Process& program(int pid = 10, const std::string& policy = "default") {
        Process& added = process(pid, "app");
        added.executable = "/usr/bin/app";
        added.policy = policy;
        region("[anon]").policy = policy;
        return added;
    }

    Process& misplaced_program(const std::string& policy = "default") {
        Process& added = program(10, policy);
        access({900, 0, 1, {"scan", "main"}});
        return added;
    }

    void two_threads_use(int memory_node, uint64_t samples = 900) {
        access({samples, 0, memory_node});
        thread(11, "worker");
        access({samples, 1, memory_node});
    }

    Machine& machine() { return snapshot().machine; }

    std::vector<std::string> kinds() const {
        std::vector<std::string> names;
        for (const Finding& finding : find_problems(build()))
            names.emplace_back(name_of(finding.kind));
        return names;
    }

    Finding only(const std::string& kind) const {
        EXPECT_THAT(kinds(), ElementsAre(kind));
        return find_problems(build()).at(0);
    }
};

}  // namespace numatop
