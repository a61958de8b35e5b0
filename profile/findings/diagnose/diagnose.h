#pragma once

#include <absl/container/flat_hash_set.h>

#include <map>

#include "profile/findings/diagnose/problem.h"

// The families of problem. Each remote access has one cause at most, so no time is blamed twice.
namespace numatop::findings {

// Fewer samples than this prove nothing.
constexpr uint64_t kFewestSamples = 25;
// Less than this share of a program's CPU time is not worth a finding.
constexpr double kLeastShareOfCpuTime = 0.03;

// Each family adds to this, and learns from it what earlier ones account for.
struct Diagnosis {
    const Snapshot& snapshot;
    const Nodes& nodes;
    std::vector<Problem> problems;
    absl::flat_hash_set<const Process*> explained;
    absl::flat_hash_map<const Region*, uint64_t> contended_samples;
    Flows remote;  // all but those that are interleaved, exempt or explained
    // Remote accesses to memory that has no right node: several use it, or its user keeps moving.
    Flows homeless;
    std::map<Backing, Flows> uses;  // of each shared object, local ones too
};

// In this order.
void find_far_gpus(Diagnosis& diagnosis);
void find_contended_lines(Diagnosis& diagnosis);
void find_misplacements(Diagnosis& diagnosis);
void find_machine_problems(Diagnosis& diagnosis);

}  // namespace numatop::findings
