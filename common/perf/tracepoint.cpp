#include "common/perf/tracepoint.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/unique_fd.h"

namespace numatop::perf {
namespace {

Result<std::string> read_from_detached_tracefs(std::string_view path) {
    const UniqueFd context(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
    if (!context ||
        ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) < 0) {
        return fail_errno("cannot open tracefs");
    }
    const UniqueFd mount(static_cast<int>(
        ::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)));
    if (!mount) return fail_errno("cannot open tracefs");
    return read_file(fmt::format("/proc/self/fd/{}/{}", mount.get(), path));
}

}  // namespace

Result<Tracepoint> Tracepoint::find(std::string_view name) {
    const std::string path = fmt::format("events/{}/format", name);
    Result<std::string> format = read_file("/sys/kernel/tracing/" + path);
    Tracepoint found;
    found.format_ = format ? *std::move(format) : TRY(read_from_detached_tracefs(path));
    const auto id = parse_integer(field_of(found.format_, "ID").value_or(""));
    if (!id) return fail("the tracepoint {} has no id", name);
    found.id_ = *id;
    return found;
}

// "field:unsigned long addr;	offset:8;	size:8;	signed:0;"
Result<size_t> Tracepoint::offset_of(std::string_view field) const {
    for (const std::string_view line : lines_of(format_)) {
        const std::vector<std::string_view> parts = split(line, ":;\t");
        if (parts.size() < 6 || !parts[1].ends_with(fmt::format(" {}", field)) || parts[5] != "8")
            continue;
        if (const auto offset = parse_integer(parts[3])) return *offset;
    }
    return fail("a tracepoint lacks the field {}", field);
}

Status set_filter(const OpenEvent& event, const std::string& condition) {
    if (::ioctl(event.fd(), PERF_EVENT_IOC_SET_FILTER, condition.c_str()) < 0)
        return fail_errno("cannot filter a tracepoint");
    return {};
}

}  // namespace numatop::perf
