#include "profile/findings/shared_memory.h"

#include <algorithm>
#include <map>

namespace numatop {
namespace {

using ObjectsByBacking = std::map<Backing, SharedObject>;

void add_user(const Process& process, ObjectsByBacking& objects) {
    std::map<Backing, uint64_t> mapped_bytes;
    for (const auto& [index, counts] : by_region(process)) {
        if (index == kNoRegion || !shared_backing(&process[index])) continue;
        const Region& region = process[index];
        SharedObject& object = objects[*region.backing];
        if (object.users.empty()) {
            object = {.backing = *region.backing, .kind = region.kind, .name = region.name};
        }
        if (object.users.empty() || object.users.back().process != &process) {
            object.users.push_back({&process, {}});
        }
        object.users.back().counts += counts;
        object.counts += counts;
        object.bytes = std::max(object.bytes, mapped_bytes[object.backing] += region.range.size());
    }
}

}  // namespace

std::vector<SharedObject> shared_objects(const Snapshot& snapshot) {
    ObjectsByBacking by_backing;
    for (const Process& process : snapshot.processes) add_user(process, by_backing);
    std::vector<SharedObject> objects;
    objects.reserve(by_backing.size());
    for (auto& [backing, object] : by_backing) {
        std::ranges::stable_sort(object.users, ranks_before, &SharedObject::User::counts);
        objects.push_back(std::move(object));
    }
    std::ranges::stable_sort(objects, ranks_before, &SharedObject::counts);
    return objects;
}

}  // namespace numatop
