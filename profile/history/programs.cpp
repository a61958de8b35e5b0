#include "profile/history/programs.h"

#include <map>

#include "common/base/hash.h"
#include "profile/snapshot/merge_sum.h"
#include "profile/snapshot/objects.h"

namespace numatop {
namespace {

ProcessKey key_of_program(std::string_view name) {
    const uint64_t hash = stable_hash(bytes_of(name));
    return {ProcessId{raw(kOtherProcesses) - 1 - static_cast<int32_t>(hash >> 34)},
            static_cast<uint32_t>(hash)};
}

// Addresses differ from one process to the next, so areas of one name become one, and take the
// place of the largest.
void unite_regions(std::span<Process* const> members) {
    std::map<std::pair<std::string, std::optional<Backing>>, std::vector<Region*>> by_name;
    for (Process* member : members) {
        for (Region& region : member->regions)
            by_name[{region.name, region.backing}].push_back(&region);
    }
    for (const auto& [name, regions] : by_name) {
        const AddressRange range = std::ranges::max(regions, {}, [](const Region* region) {
                                       return region->range.size();
                                   })->range;
        const uint64_t serial =
            stable_hash(bytes_of(name.first), name.second.value_or(Backing{}).inode);
        std::vector<FirstTouch> touches;
        for (Region* region : regions) {
            std::ranges::copy(std::exchange(region->first_touches, {}),
                              std::back_inserter(touches));
            region->serial = serial;
            region->range = range;
            region->residency.reset();
            region->strip.clear();
        }
        regions.back()->first_touches = std::move(touches);
    }
}

void unite_objects(std::span<Process* const> members) {
    for (Process* member : members) {
        for (Region& object : member->objects) {
            object.serial = stable_hash(bytes_of(name_with_site(object)));
            object.residency.reset();
        }
    }
}

// Gives all of them one identity and one state, so that a sum makes one row of them.
void unite(std::span<Process* const> members, ProcessKey key) {
    const auto keep_if_common = [&](auto field) {
        const auto differs = [&](const Process* member) {
            return member->*field != members[0]->*field;
        };
        if (std::ranges::none_of(members, differs)) return;
        for (Process* member : members) member->*field = {};
    };
    keep_if_common(&Process::executable);
    keep_if_common(&Process::exited);
    keep_if_common(&Process::cgroup);
    keep_if_common(&Process::allowed_cpus);
    keep_if_common(&Process::allowed_nodes);
    keep_if_common(&Process::policy);
    uint32_t threads = 0;
    for (const Process* member : members)
        threads += member->thread_count.value_or(member->threads.size());
    for (Process* member : members) {
        member->key = key;
        member->thread_count = threads;
        member->residency.reset();  // shared pages would count once for each
        member->shared_lines.clear();
    }
    unite_regions(members);
    unite_objects(members);
}

}  // namespace

Snapshot grouped_by_program(Snapshot snapshot) {
    std::map<ProcessKey, std::vector<Process*>> programs;
    for (Process& process : snapshot.processes) {
        const bool uses_gpu = !process.gpus.empty() || process.sampled_agent;
        if (!uses_gpu) programs[key_of_program(process.comm)].push_back(&process);
    }
    std::erase_if(programs, [](const auto& program) { return program.second.size() == 1; });
    if (programs.empty()) return snapshot;

    std::vector<Finding> findings = std::exchange(snapshot.findings, {});
    for (Finding& finding : findings) {
        const Process* process = finding.process ? snapshot.find(*finding.process) : nullptr;
        const auto program =
            process ? programs.find(key_of_program(process->comm)) : programs.end();
        if (program != programs.end() && std::ranges::count(program->second, process) > 0)
            finding.process = program->first;
    }
    for (const auto& [key, members] : programs) unite(members, key);
    std::vector<os::Cgroup> cgroups = snapshot.cgroups;
    SnapshotSum sum;
    sum.add(std::move(snapshot));
    Snapshot grouped = sum.take();
    for (Process& process : grouped.processes) {
        if (const auto it = programs.find(process.key); it != programs.end())
            process.grouped = it->second.size();
        if (!process.cgroup) continue;
        const std::string& path = grouped.cgroups[*process.cgroup].path;
        process.cgroup = std::ranges::find(cgroups, path, &os::Cgroup::path) - cgroups.begin();
    }
    grouped.cgroups = std::move(cgroups);  // which the findings point into
    grouped.findings = std::move(findings);
    return grouped;
}

}  // namespace numatop
