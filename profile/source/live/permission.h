#pragma once

#include <optional>
#include <string>

#include "common/os/root.h"
#include "common/perf/kernel.h"
#include "profile/snapshot/notice.h"

namespace numatop::live {

// How much the kernel lets this process sample.
struct Permission {
    bool whole_cpus = true;  // else only threads that it may trace
    bool kernel_mode = true;
    std::optional<Notice> shortfall;

    // Where an event can be tried out, or own a ring.
    perf::Target own_target(CpuId cpu) const;
};

// Tries, and does not judge by perf_event_paranoid: capabilities, security modules and seccomp all
// have a say.
Result<Permission> probe_permission(perf::Kernel& kernel, const os::Root& root, CpuId cpu);

// Adds the cause and the remedy to an error of perf_event_open, where its errno tells them.
Error explain_refusal(const os::Root& root, Error error);

// Lifts the soft limit on open files to the hard one.
void raise_descriptor_limit();
// Less than that limit: /proc and symbol files must still be read.
int descriptors_for_events();

// Where this process does not see the machine's processes as the kernel numbers them.
std::optional<Notice> pid_namespace_notice(const os::Root& root);

// Where /proc keeps other users' processes from this one.
std::optional<Notice> hidden_processes_notice(const os::Root& root);

}  // namespace numatop::live
