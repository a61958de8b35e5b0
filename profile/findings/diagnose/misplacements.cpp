// Sorts remote accesses by their cause.
#include <array>
#include <map>

#include "profile/findings/diagnose/diagnose.h"
#include "profile/snapshot/objects.h"

namespace numatop::findings {
namespace {

// Of the accesses that left the caches, after taking off the sampling error. Where wait was
// measured, the gain decides instead.
constexpr double kLeastRemoteShare = 0.15;

// Who a finding is about: a process, those of a service that run on one node, or those of a
// program.
struct Owner {
    const Process* process = nullptr;
    std::optional<uint32_t> service;
    std::string_view program;
    NodeId home = kNoNode;
    auto operator<=>(const Owner&) const = default;
};

// Memory that is judged as a whole: a shared object or a private region, or, where those have too
// few samples each, all such memory of one owner.
struct MemoryKey {
    std::optional<Backing> backing;
    const Region* region = nullptr;
    Owner owner;
    bool is_file = false;
    auto operator<=>(const MemoryKey&) const = default;
};

struct CaseKey {
    FindingKind kind{};
    std::optional<Backing> shared_object;
    Owner owner;
    auto operator<=>(const CaseKey&) const = default;
};

bool is_in_file(const Flow& flow) {
    return flow.is_in(RegionKind::file) || flow.reads_file;
}

bool passes_through_page_cache(const Code& code, StackId stack) {
    constexpr std::string_view kCopiers[] = {"filemap_read", "shmem_file_read_iter",
                                             "generic_perform_write", "iomap_write_iter"};
    return std::ranges::any_of(code.frames_of(stack), [&](FrameId id) {
        return std::ranges::count(kCopiers, code[code[id].function].name) > 0;
    });
}

// A process may close a file, or end, before its descriptor has been looked up. Such a copy is from
// a file if its chain says so, or if that node holds files that the program was seen to read.
void mark_file_reads(const Code& code, Flows& flows) {
    absl::flat_hash_set<std::pair<std::string_view, NodeId>> readers;
    for (const Flow& flow : flows) {
        if (flow.is_in(RegionKind::cached_file)) readers.emplace(flow.process->comm, flow.memory);
    }
    for (Flow& flow : flows) {
        const bool is_unnamed =
            flow.is_in(RegionKind::kernel_buffer) && flow.mapping()->name == "[kernel buffer]";
        flow.reads_file = flow.is_in(RegionKind::cached_file) ||
                          (is_unnamed && (readers.contains(std::pair<std::string_view, NodeId>(
                                              flow.process->comm, flow.memory)) ||
                                          passes_through_page_cache(code, flow.stack)));
    }
}

// A policy places only new pages. A file that was cached before stays where it is.
bool is_interleaved(const Flow& flow) {
    if (flow.policy().find("interleave") == std::string::npos) return false;
    if (flow.reads_file) return false;
    constexpr uint64_t kSmallestSpreadFile = 16 << 20;
    const Region* file = is_in_file(flow) ? flow.mapping() : nullptr;
    return !file || !file->residency || file->residency->nodes.size() != 1 ||
           file->residency->nodes.front().bytes < kSmallestSpreadFile;
}

// Whether most slices of its strip lie on a single node each, as interleaved pages do not.
bool lies_in_runs(const Region& region) {
    std::array<unsigned, kStripSlices> nodes{};
    for (const SliceUse& use : region.strip) {
        if (use.slice < kStripSlices && use.probed_pages > 0) ++nodes[use.slice];
    }
    const auto pure = std::ranges::count(nodes, 1U);
    return pure > std::ranges::count_if(nodes, [](unsigned count) { return count > 1; });
}

// Of a process too large to walk only its own policy is known, which mbind may have overridden.
bool is_known_not_interleaved(const Region* region, const Process& process) {
    return region &&
           (!region->policy.empty() || (!process.policy.empty() && lies_in_runs(*region)));
}

bool is_on_one_node(std::span<const Flow> flows) {
    return parts_by(flows, &Flow::memory).front().share >= kDominantShare;
}

uint64_t resident_bytes(const Region& region) {
    if (!region.residency) return bytes_of(region).value_or(0);
    uint64_t sum = 0;
    for (const NodeBytes& entry : region.residency->nodes) sum += entry.bytes;
    return sum;
}

std::optional<Placer> find_placer(const Nodes& nodes, std::span<const Region* const> regions) {
    constexpr uint64_t kSmallestPage = 4096, kHugePage = 2 << 20;
    std::map<ThreadId, std::pair<Placer, uint64_t>> by_thread;
    uint64_t pages = 0;
    uint64_t touched_bytes = 0, bytes = 0;
    for (const Region* region : regions) {
        if (faults_name_no_placer(*region)) return std::nullopt;
        bytes = std::max(bytes, resident_bytes(*region));
        const uint64_t likely_page = region->predates_attach ? kSmallestPage : kHugePage;
        for (const FirstTouch& touch : region->first_touches) {
            pages += touch.pages;
            touched_bytes += touch.bytes > 0 ? touch.bytes : touch.pages * likely_page;
            // Otherwise a policy or a full node chose the place, and not this thread.
            if (touch.memory_node != nodes.home(touch.cpu_node) && touch.memory_node != kNoNode) {
                continue;
            }
            auto& [placer, placed] = by_thread[touch.tid];
            if (!placer.touch || touch.pages > placer.touch->pages) placer.touch = &touch;
            placed += touch.pages;
        }
    }
    // A few faults, such as for malloc's header, say nothing of who placed the bulk.
    if (pages == 0 || touched_bytes < bytes / 4) return std::nullopt;
    for (auto& [tid, entry] : by_thread) {
        entry.first.share = static_cast<double>(entry.second) / static_cast<double>(pages);
        if (entry.first.share >= kDominantShare) return entry.first;
    }
    return std::nullopt;
}

// Whether the remote accesses are by other threads, to the node that it ran on.
bool placed_for_others(const Nodes& nodes, const Placer& placer, std::span<const Flow> remote) {
    const Flows by_others = flows_where(remote, [&](const Flow& flow) {
        return (*flow.process)[flow.thread].tid != placer.touch->tid &&
               flow.memory == nodes.home(placer.touch->cpu_node);
    });
    return seconds_in(by_others) >= kDominantShare * seconds_in(remote);
}

bool keeps_moving(const Nodes& nodes, const Thread& thread) {
    constexpr uint32_t kFewestChanges = 4;
    constexpr double kFewestChangesPerCpuSecond = 1;
    constexpr double kLeastShareAway = 0.1;
    const double total = thread.cpu.total();
    if (thread.node_changes < kFewestChanges || thread.cpu.nodes.empty() ||
        thread.node_changes < kFewestChangesPerCpuSecond * total) {
        return false;
    }
    const NodeId usual = std::ranges::max(thread.cpu.nodes, {}, &NodeSeconds::seconds).node;
    double away = 0;
    for (const auto& [node, seconds] : thread.cpu.nodes) {
        if (nodes.home(node) != nodes.home(usual)) away += seconds;
    }
    return away >= kLeastShareAway * total;
}

class CauseFinder {
public:
    explicit CauseFinder(Diagnosis& diagnosis)
        : diagnosis_(diagnosis), snapshot_(diagnosis.snapshot), nodes_(diagnosis.nodes) {
        for (const Process& process : snapshot_.processes) {
            programs_[process.comm].push_back(&process);
            if (process.exited) {
                double& longest = longest_runs_[process.comm];
                longest = std::max(longest, process.cpu.total());
            }
            for (const Region& region : process.regions) {
                if (const auto backing = shared_backing(&region))
                    mappings_[*backing].push_back(&region);
            }
        }
    }

    void run() {
        for (const auto& [key, flows] : gather_memory()) {
            if (std::ranges::any_of(flows, &Flow::remote)) judge(key, flows);
        }
        for (auto& [key, found] : cases_) {
            if (weigh(key, found)) diagnosis_.problems.push_back(std::move(found));
        }
    }

private:
    // The processes of one program read the same files, and what cures one cures them all.
    Owner owner_of(const Process& process, bool reads_file = false) const {
        const auto service = service_of(snapshot_, process);
        if (!service && is_one_of_many_runs(process)) return {.program = process.comm};
        if ((!service && !reads_file) || process.cpu.nodes.empty()) return {.process = &process};
        const NodeId node = std::ranges::max(process.cpu.nodes, {}, &NodeSeconds::seconds).node;
        return {.service = service,
                .program = service ? std::string_view() : process.comm,
                .home = nodes_.home(node)};
    }

    // One that still runs stands alone once it has samples enough, and has outlasted those that
    // ended.
    bool is_one_of_many_runs(const Process& process) const {
        const auto longest = longest_runs_.find(process.comm);
        return longest != longest_runs_.end() && (process.counts.remote < kFewestSamples ||
                                                  process.cpu.total() <= 2 * longest->second);
    }

    // The arrays in one mapping may each have been placed in another way. One that nobody was seen
    // to place, and that one node uses, tells more together with its neighbours.
    absl::flat_hash_set<const Region*> objects_to_judge_alone(const Flows& flows) const {
        absl::flat_hash_map<const Region*, Flows> uses;
        for (const Flow& flow : flows) {
            if (flow.object != kNoObject && has_blocks(*flow.data()))
                uses[flow.data()].push_back(flow);
        }
        absl::flat_hash_set<const Region*> alone;
        for (const auto& [object, own] : uses) {
            if (samples_in(own) >= kFewestSamples && (find_placer(nodes_, std::span(&object, 1)) ||
                                                      main_nodes(own, &Flow::home).size() > 1)) {
                alone.insert(object);
            }
        }
        return alone;
    }

    std::map<MemoryKey, Flows> gather_memory() {
        Flows flows;
        for (const Process& process : snapshot_.processes) {
            // We run on any node, and would otherwise be a healthy machine's only finding.
            const bool is_exempt = process.key.pid == kOtherProcesses || process.comm == "numatop";
            if (is_exempt || diagnosis_.explained.contains(&process)) continue;
            append_flows(snapshot_, nodes_, process, flows);
        }
        for (const Flow& flow : flows) {
            if (const auto backing = shared_backing(flow.mapping()))
                diagnosis_.uses[*backing].push_back(flow);
        }
        mark_file_reads(snapshot_.code, flows);
        std::erase_if(flows, is_interleaved);

        const auto alone = objects_to_judge_alone(flows);
        const auto unit_of = [&](const Flow& flow) {
            return alone.contains(flow.data()) ? flow.data() : flow.mapping();
        };
        absl::flat_hash_map<const Region*, uint64_t> region_samples;
        std::map<Backing, uint64_t> backing_samples;
        for (const Flow& flow : flows) {
            const Region* region = unit_of(flow);
            const auto backing = shared_backing(region);
            (backing ? backing_samples[*backing] : region_samples[region]) += flow.samples;
        }
        std::map<MemoryKey, Flows> memory;
        for (const Flow& flow : flows) {
            const Region* region = unit_of(flow);
            MemoryKey key{.is_file = is_in_file(flow)};
            const auto backing = shared_backing(region);
            if (backing && backing_samples[*backing] >= kFewestSamples) {
                key.backing = backing;
            } else if (region && !backing && region_samples[region] >= kFewestSamples) {
                key.region = region;
            } else {
                key.owner = owner_of(*flow.process, flow.reads_file);
            }
            memory[key].push_back(flow);
        }
        return memory;
    }

    bool is_mostly_contended_lines(std::span<const Flow> flows) const {
        if (diagnosis_.contended_samples.empty()) return false;
        uint64_t contended = 0;
        for (const auto& part : parts_by(flows, &Flow::mapping)) {
            const auto it = diagnosis_.contended_samples.find(part.key);
            if (it != diagnosis_.contended_samples.end()) contended += it->second;
        }
        return 2 * contended >= samples_in(flows);
    }

    bool is_forced(const Flow& flow) const {
        return names_nodes(flow.policy()) || !may_allocate_on(snapshot_, *flow.process, flow.home);
    }

    // The remote flows that a better placement would make local, or at least nearer.
    Flows misplaced(std::span<const Flow> flows, bool is_shared) {
        const bool one_user_node = main_nodes(flows, &Flow::home).size() == 1;
        const bool is_accident = std::ranges::any_of(
            parts_by(flows,
                     [](const Flow& flow) { return std::pair(flow.mapping(), flow.process); }),
            [](const auto& part) {
                return is_known_not_interleaved(part.key.first, *part.key.second);
            });
        Flows result;
        Flows scattered;
        for (const auto& home : parts_by(flows, &Flow::home)) {
            const Flows own = flows_where(flows, [&](auto& flow) { return flow.home == home.key; });
            const bool on_one_node = is_on_one_node(own);
            for (const Flow& flow : own) {
                if (!flow.remote) continue;
                // If several nodes use all of the scattered pages, no placement is better.
                const bool curable = one_user_node || flow.to_slow_tier || wanders(flow, is_shared);
                (on_one_node || (is_accident && curable) ? result : scattered).push_back(flow);
            }
        }
        diagnosis_.remote.insert(diagnosis_.remote.end(), scattered.begin(), scattered.end());
        if (main_nodes(scattered, &Flow::home).size() > 1) {
            diagnosis_.homeless.insert(diagnosis_.homeless.end(), scattered.begin(),
                                       scattered.end());
        }
        return result;
    }

    // Where a shared object lies does not depend on where one of its users runs.
    bool wanders(const Flow& flow, bool is_shared) const {
        return !is_shared && keeps_moving(nodes_, (*flow.process)[flow.thread]);
    }

    // The process that placed a shared object may never use it.
    std::optional<Placer> placer_of(const MemoryKey& key) const {
        if (key.backing) return find_placer(nodes_, mappings_.at(*key.backing));
        return key.region ? find_placer(nodes_, std::span(&key.region, 1)) : std::nullopt;
    }

    void judge(const MemoryKey& key, const Flows& flows) {
        if (is_mostly_contended_lines(flows)) return;
        // A program may read hundreds of files, so those make one finding for each reader.
        const bool is_read = std::ranges::any_of(flows, &Flow::reads_file);
        const bool is_shared =
            key.backing && !is_read && parts_by(flows, &Flow::process).size() > 1;
        const Flows remote = misplaced(flows, is_shared);
        if (remote.empty()) return;

        const auto placer = placer_of(key);
        const bool is_one_object = key.backing || key.region;
        const bool first_touch = placer ? placed_for_others(nodes_, *placer, remote)
                                        : is_one_object && is_on_one_node(flows) &&
                                              main_nodes(flows, &Flow::home).size() > 1;
        for (const Flow& flow : remote) {
            FindingKind kind = FindingKind::remote_memory;
            if (flow.to_slow_tier) {
                kind = FindingKind::slow_tier;
            } else if (wanders(flow, is_shared)) {
                kind = FindingKind::thread_migration;
                diagnosis_.homeless.push_back(flow);
            } else if (!is_forced(flow)) {
                if (first_touch && !flow.is_unmapped()) kind = FindingKind::first_touch;
                if (key.is_file) kind = FindingKind::page_cache;
            }
            Problem& found =
                cases_[is_shared ? CaseKey{kind, key.backing}
                                 : CaseKey{kind, {}, owner_of(*flow.process, is_read)}];
            auto& details = std::get<Misplacement>(found.details);
            found.kind = kind;
            details.is_shared_object = is_shared;
            found.flows.push_back(flow);
            diagnosis_.remote.push_back(flow);
            if (placer) placers_[flow.data()] = *placer;
        }
    }

    // Worst first. A short process may have no remote sample by chance, and still counts.
    std::vector<const Process*> subject_of(const CaseKey& key, const Flows& flows) const {
        std::vector<const Process*> processes;
        for (const auto& part : parts_by(flows, &Flow::process)) processes.push_back(part.key);
        absl::flat_hash_set<const Process*> seen(processes.begin(), processes.end());
        absl::flat_hash_set<std::string_view> programs;
        for (size_t index = 0, known = processes.size(); index < known; ++index) {
            const Process& process = *processes[index];
            if (!is_one_of_many_runs(process) || !programs.insert(process.comm).second) continue;
            for (const Process* other : programs_.at(process.comm)) {
                const bool belongs = other->counts.samples > 0 && is_one_of_many_runs(*other) &&
                                     (key.shared_object || owner_of(*other) == key.owner);
                if (belongs && seen.insert(other).second) processes.push_back(other);
            }
        }
        return processes;
    }

    // Fills in its figures, and says whether they are large and certain enough.
    bool weigh(const CaseKey& key, Problem& found) const {
        if (samples_in(found.flows) < kFewestSamples) return false;
        found.processes = subject_of(key, found.flows);
        double cpu_seconds = 0;
        double memory_seconds = 0;
        uint64_t memory_samples = 0;
        for (const Process* process : found.processes) {
            const Counts& counts = process->counts;
            const double scale = seconds_per_weight(snapshot_, *process);
            cpu_seconds += counts.weight * scale;
            memory_seconds += (counts.local_weight + counts.remote_weight) * scale;
            memory_samples += counts.local + counts.remote;
        }
        found.seconds = seconds_in(found.flows);
        found.share_of_cpu_time = found.seconds / cpu_seconds;
        auto& details = std::get<Misplacement>(found.details);
        const auto samples = static_cast<double>(memory_samples);
        details.share = share_of(std::min(found.seconds / memory_seconds, 1.0) * samples, samples);
        const auto placer = placers_.find(parts_by(found.flows, &Flow::data).front().key);
        if (placer != placers_.end()) details.placer = placer->second;
        return snapshot_.measurement.has_wait ||
               details.share.value - details.share.error >= kLeastRemoteShare;
    }

    Diagnosis& diagnosis_;
    const Snapshot& snapshot_;
    const Nodes& nodes_;
    std::map<Backing, std::vector<const Region*>> mappings_;
    absl::flat_hash_map<std::string_view, std::vector<const Process*>> programs_;
    absl::flat_hash_map<std::string_view, double>
        longest_runs_;  // in CPU seconds, of those that ended
    absl::flat_hash_map<const Region*, Placer> placers_;
    std::map<CaseKey, Problem> cases_;
};

}  // namespace

void find_misplacements(Diagnosis& diagnosis) {
    CauseFinder(diagnosis).run();
}

}  // namespace numatop::findings
