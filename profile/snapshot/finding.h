#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/period.h"
#include "profile/snapshot/process.h"

namespace numatop {

enum class FindingKind : uint8_t {
    remote_memory,
    first_touch,
    page_cache,
    thread_migration,
    slow_tier,
    shared_line,
    far_gpu,
    node_full,
    zone_reclaim,
    autonuma_thrashing,
};

constexpr std::string_view name_of(FindingKind kind) {
    switch (kind) {
    case FindingKind::remote_memory: return "remote-memory";
    case FindingKind::first_touch: return "first-touch";
    case FindingKind::page_cache: return "page-cache";
    case FindingKind::thread_migration: return "thread-migration";
    case FindingKind::slow_tier: return "slow-tier";
    case FindingKind::shared_line: return "shared-line";
    case FindingKind::far_gpu: return "far-gpu";
    case FindingKind::node_full: return "node-full";
    case FindingKind::zone_reclaim: return "zone-reclaim";
    case FindingKind::autonuma_thrashing: return "autonuma-thrashing";
    }
    return {};
}

// The share of its subject's CPU time that an action would save, and the range that should hold it.
struct Gain {
    double value = 0, low = 0, high = 0;
    bool operator==(const Gain&) const = default;
};

// Drawn from a snapshot whenever one is read, and never stored.
struct Finding {
    FindingKind kind{};
    std::optional<ProcessKey> process;  // neither this nor a cgroup: the whole machine
    std::optional<uint32_t> cgroup;     // an index into Snapshot::cgroups
    std::string text;
    std::vector<std::string> evidence;
    std::string advice;
    std::string command;  // for the user's shell; empty where no command would help
    bool needs_restart = false;
    double cost = 0;  // in CPU seconds; it ranks them
    std::optional<Gain> gain;
    std::string why_no_gain;       // a sentence, to stand in its place
    std::vector<Period> episodes;  // when it held
    bool holds_on_average = true;
    bool operator==(const Finding&) const = default;
};

}  // namespace numatop
