#include "profile/source/live/permission.h"

#include <sys/resource.h>

#include "common/base/text.h"
#include "profile/source/live/event_spec.h"

namespace numatop::live {
namespace {

std::string why_denied(const os::Root& root, int code) {
    // The kernel's own refusal is EACCES, and container runtimes answer with the other two.
    const std::string status = root.read("proc/self/status").value_or("");
    if (code != EACCES && field_of(status, "Seccomp") == "2") {
        return "a seccomp filter forbids it, so give the container --cap-add PERFMON "
               "--cap-add SYS_PTRACE";
    }
    const auto paranoid = root.read_integer("proc/sys/kernel/perf_event_paranoid");
    if (!paranoid) return "this kernel was built without CONFIG_PERF_EVENTS";
    if (*paranoid > 2) {
        // Debian's and Ubuntu's own levels, whose check predates CAP_PERFMON.
        return fmt::format(
            "kernel.perf_event_paranoid is {}, which shuts out all but CAP_SYS_ADMIN, so {} or "
            "lower it to 2",
            *paranoid, ::geteuid() == 0 ? "grant that" : "run as root");
    }
    if (::geteuid() == 0) return "root lacks CAP_PERFMON here, or a security module forbids it";
    return fmt::format(
        "kernel.perf_event_paranoid is {}, so run as root or grant CAP_PERFMON and CAP_SYS_PTRACE",
        *paranoid);
}

}  // namespace

perf::Target Permission::own_target(CpuId cpu) const {
    return {.cpu = cpu, .thread = ThreadId{whole_cpus ? -1 : ::getpid()}};
}

Result<Permission> probe_permission(perf::Kernel& kernel, const os::Root& root, CpuId cpu) {
    const auto attempt = [&](const Permission& permission) {
        const perf_event_attr attr = software_attr(PERF_COUNT_SW_CPU_CLOCK, permission);
        return kernel.open(attr, permission.own_target(cpu), nullptr).map([](auto&&) {});
    };
    const Status everything = attempt({});
    if (everything) return Permission{};

    Permission partial{.whole_cpus = false};
    partial.kernel_mode = attempt(partial).has_value();
    if (const Status least = attempt(partial); !least) {
        return Failure(explain_refusal(root, least.error()));
    }
    partial.shortfall =
        notice(NoticeKind::own_processes_only, partial.kernel_mode ? "" : ", in user mode",
               explain_refusal(root, everything.error()).message);
    return partial;
}

Error explain_refusal(const os::Root& root, Error error) {
    const auto add = [&](std::string_view text) { (error.message += "; ") += text; };
    switch (error.code) {
    case EACCES:
    case EPERM:
    case ENOSYS: add(why_denied(root, error.code)); break;
    case EMFILE: add("raise the hard limit on open files (ulimit -Hn)"); break;
    case ENFILE: add("raise fs.file-max"); break;
    case EBUSY: add("another program holds the PMU"); break;
    case ENOENT:
    case ENODEV:
    case ENXIO:
    case EOPNOTSUPP: add("the CPU or its hypervisor does not offer the event"); break;
    default: break;
    }
    return error;
}

void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

int descriptors_for_events() {
    const int limit = ::getdtablesize();
    return limit - std::min(limit / 4, 1024);
}

std::optional<Notice> pid_namespace_notice(const os::Root& root) {
    constexpr std::string_view kFirstNamespace = "pid:[4026531836]";  // fixed in the kernel
    if (root.read_link("proc/self/ns/pid").value_or(std::string(kFirstNamespace)) ==
        kFirstNamespace) {
        return std::nullopt;
    }
    if (root.read_link("proc/self") != std::to_string(::getpid())) {
        return Notice{NoticeKind::foreign_proc};
    }
    return Notice{NoticeKind::inside_pid_namespace};
}

std::optional<Notice> hidden_processes_notice(const os::Root& root) {
    if (root.read("proc/1/stat") || !root.read("proc/self/stat")) return std::nullopt;
    return Notice{NoticeKind::hidden_processes};
}

}  // namespace numatop::live
