#include "common/perf/kernel.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/base/unique_fd.h"

namespace numatop::perf {
namespace {

class RealEvent final : public OpenEvent {
public:
    explicit RealEvent(UniqueFd fd) : fd_(std::move(fd)) {}
    ~RealEvent() override {
        if (!ring_.empty()) ::munmap(ring_.data(), ring_.size());
    }

    int fd() const override { return fd_.get(); }

    Result<uint64_t> id() const override {
        uint64_t id = 0;
        TRY(control(PERF_EVENT_IOC_ID, &id, "identify"));
        return id;
    }

    Result<Reading> read() const override {
        Reading reading;
        if (::read(fd(), &reading, sizeof reading) < 0) return fail_errno("cannot read an event");
        return reading;
    }

    Status enable() override { return control(PERF_EVENT_IOC_ENABLE, 0, "enable"); }

    Status set_period(uint64_t period) override {
        return control(PERF_EVENT_IOC_PERIOD, &period, "set the period of");
    }

    Result<std::span<std::byte>> map_ring(size_t data_bytes) override {
        const size_t size = data_bytes + ::getpagesize();
        void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0);
        if (start == MAP_FAILED) return fail_errno("cannot map a ring of {} KiB", size >> 10);
        ring_ = {static_cast<std::byte*>(start), size};
        return ring_;
    }

    Status write_to_ring_of(const OpenEvent& owner) override {
        return control(PERF_EVENT_IOC_SET_OUTPUT, owner.fd(), "redirect");
    }

private:
    template <typename Argument>
    Status control(unsigned long request, Argument argument, const char* verb) const {
        if (::ioctl(fd(), request, argument) < 0) return fail_errno("cannot {} an event", verb);
        return {};
    }

    UniqueFd fd_;
    std::span<std::byte> ring_;
};

class RealKernel final : public Kernel {
public:
    Result<std::unique_ptr<OpenEvent>> open(const perf_event_attr& attr, Target target,
                                            const OpenEvent* group_leader) override {
        perf_event_attr copy = attr;  // the kernel writes to one that it finds too large
        const bool cgroup = target.cgroup_fd >= 0;
        const auto open_with = [&](uint64_t read_format) {
            copy.read_format = read_format;
            return ::syscall(SYS_perf_event_open, &copy,
                             cgroup ? target.cgroup_fd : raw(target.thread), raw(target.cpu),
                             group_leader != nullptr ? group_leader->fd() : -1,
                             PERF_FLAG_FD_CLOEXEC | (cgroup ? PERF_FLAG_PID_CGROUP : 0));
        };
        long fd = open_with(attr.read_format | PERF_FORMAT_LOST);
        if (fd < 0 && errno == EINVAL) fd = open_with(attr.read_format);
        if (fd < 0) return fail_errno("perf_event_open");
        return std::make_unique<RealEvent>(UniqueFd(static_cast<int>(fd)));
    }
};

}  // namespace

Kernel& real_kernel() {
    static RealKernel kernel;
    return kernel;
}

}  // namespace numatop::perf
