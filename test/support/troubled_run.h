#pragma once

#include "common/base/period.h"
#include "test/support/snapshot_builder.h"

namespace numatop::test {

constexpr Time kRunStart = std::chrono::seconds(1'798'858'740);  // 2027-01-02 02:59:00 UTC

inline Period seconds_of_run(int from, int to) {
    return {kRunStart + std::chrono::seconds(from), kRunStart + std::chrono::seconds(to)};
}

// One second of a server with `db`, pid 100 in /data/db.service, and two `worker`s in /web.service.
// Of the 200 samples of `db`, `remote` are remote. A worker has 100, all local.
inline Snapshot second_of_run(int second, uint64_t remote = 0) {
    SnapshotBuilder builder;
    builder.snapshot().start = std::chrono::seconds(second);
    builder.snapshot().unix_start = seconds_of_run(second, second).start;
    builder.snapshot().cgroups = {{"/data/db.service", "db.service"},
                                  {"/web.service", "web.service"}};
    builder.process(100, "db").cgroup = 0;
    builder.region("[heap]");
    if (remote > 0) builder.access({.samples = remote, .memory_node = 1, .chain = {"scan"}});
    if (remote < 200) builder.access({.samples = 200 - remote, .chain = {"scan"}});
    for (const int pid : {201, 202}) {
        builder.process(pid, "worker").cgroup = 1;
        builder.region("[heap]");
        builder.access({.samples = 100, .cpu_node = 1, .memory_node = 1, .chain = {"serve"}});
    }
    return builder.build();
}

// Two minutes, in which `db` is wholly remote from 03:00:00 to 03:00:10.
inline Snapshot second_of_troubled_run(int second) {
    return second_of_run(second, second >= 60 && second < 70 ? 200 : 0);
}

}  // namespace numatop::test
