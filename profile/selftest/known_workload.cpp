#include "profile/selftest/known_workload.h"

#include <fcntl.h>
#include <numa.h>
#include <numaif.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "common/base/cpu_time.h"
#include "common/os/memory_stats.h"

namespace numatop {
namespace {

struct alignas(64) ChasedLine {
    const ChasedLine* next;
};

using NodeMask = std::unique_ptr<bitmask, decltype(&numa_bitmask_free)>;

// A linear congruential step visits every line of a power of two, in no order that a prefetcher
// knows.
const ChasedLine* link_lines(std::span<std::byte> array) {
    auto* lines = reinterpret_cast<ChasedLine*>(array.data());
    const size_t count = array.size() / sizeof(ChasedLine);
    for (size_t i = 0; i < count; ++i) {
        lines[i].next = &lines[(i * 6364136223846793005 + 1442695040888963407) & (count - 1)];
    }
    return lines;
}

[[gnu::noinline]] const ChasedLine* chase(const ChasedLine* line, uint64_t loads) {
    for (; loads > 0; --loads) line = line->next;
    asm volatile("" : "+r"(line));  // or the compiler drops the loads
    return line;
}

[[gnu::noinline]] void compute() {
    constexpr int kSteps = 4'000'000;
    uint64_t value = 1;
    for (int i = 0; i < kSteps; ++i) value = (value ^ value >> 29) * 6364136223846793005;
    asm volatile("" : "+r"(value));
}

// Yields errno.
int place_work(const KnownWorkload::Plan& plan, std::span<const std::span<std::byte>> arrays) {
    const NodeMask cpus(numa_allocate_cpumask(), numa_bitmask_free);
    if (numa_sched_setaffinity(0, numa_bitmask_setbit(cpus.get(), raw(plan.cpu))) != 0)
        return errno;
    for (size_t i = 0; i < arrays.size(); ++i) {
        if (::mprotect(arrays[i].data(), arrays[i].size(), PROT_READ | PROT_WRITE) != 0)
            return errno;
        ::madvise(arrays[i].data(), arrays[i].size(), MADV_HUGEPAGE);  // they fill sooner
        if (!plan.has_remote()) continue;
        const NodeMask node(numa_allocate_nodemask(), numa_bitmask_free);
        numa_bitmask_setbit(node.get(), raw(plan.nodes[i]));
        // Not bound: on a full node that would reclaim, or kill, what others use. The preference
        // also keeps automatic balancing away.
        if (::mbind(arrays[i].data(), arrays[i].size(), MPOL_PREFERRED, node->maskp, node->size + 1,
                    0) != 0) {
            return errno;
        }
    }
    return 0;
}

// Leaves most of each node's free memory alone.
Result<size_t> array_size_for(const os::Topology& topology, std::span<const NodeId> nodes) {
    constexpr uint64_t kSmallest = 64 << 20, kLargest = 1 << 30;
    uint64_t bytes = std::clamp(std::bit_ceil(2 * topology.last_level_cache_bytes.value_or(0)),
                                2 * kSmallest, kLargest);
    for (const NodeId node : nodes) {
        const os::NodeMemory memory = os::read_node_memory({}, node);
        if (!memory.free) continue;
        bytes = std::min(bytes, std::bit_floor(*memory.free / 3));
        if (bytes < kSmallest)
            return fail("the self-test needs 192 MiB free on node {}", raw(node));
    }
    return bytes;
}

}  // namespace

Result<KnownWorkload::Plan> KnownWorkload::plan(const os::Topology& topology) {
    Plan plan{.cpu = CpuId{::sched_getcpu()}};
    plan.cpu_node = topology.node_of(plan.cpu);
    std::vector<NodeId> usable;
    for (const os::Node& node : topology.nodes) {
        const bool allowed = topology.nodes.size() == 1 ||
                             numa_bitmask_isbitset(numa_all_nodes_ptr, raw(node.id)) != 0;
        if (allowed && node.memory_bytes != 0) usable.push_back(node.id);
    }
    const auto find = [&](os::Locality locality) -> std::optional<NodeId> {
        const auto it = std::ranges::find(
            usable, locality, [&](NodeId node) { return topology.locality(plan.cpu_node, node); });
        return it == usable.end() ? std::nullopt : std::optional(*it);
    };
    const std::optional<NodeId> local = find(os::Locality::local);
    if (!local)
        return fail("the self-test may not use the memory of CPU {}; run it outside this cpuset",
                    raw(plan.cpu));
    plan.nodes = {*local, *local};
    // The last one found wins. Counters see only another socket as remote.
    for (const auto far :
         {os::Locality::cpuless, os::Locality::same_socket, os::Locality::other_socket}) {
        plan.nodes[1] = find(far).value_or(plan.nodes[1]);
    }
    plan.array_bytes = TRY(array_size_for(topology, plan.nodes));
    return plan;
}

Result<std::unique_ptr<KnownWorkload>> KnownWorkload::start(const Plan& plan) {
    std::unique_ptr<KnownWorkload> workload(new KnownWorkload);
    void* account =
        ::mmap(nullptr, sizeof(Account), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (account == MAP_FAILED) return fail_errno("cannot map the self-test's memory");
    workload->account_ = new (account) Account{};
    // The gap that stays closed between the arrays keeps them two regions.
    void* space =
        ::mmap(nullptr, 5 * plan.array_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) return fail_errno("cannot map the self-test's memory");
    workload->space_ = {static_cast<std::byte*>(space), 5 * plan.array_bytes};
    workload->arrays_ = {workload->space_.subspan(plan.array_bytes, plan.array_bytes),
                         workload->space_.subspan(3 * plan.array_bytes, plan.array_bytes)};

    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot start the self-test");
    const UniqueFd from_child(ends[0]);
    UniqueFd to_parent(ends[1]);
    const pid_t child = ::fork();
    if (child < 0) return fail_errno("cannot start the self-test");
    if (child == 0) workload->work(plan, to_parent.get());
    workload->pid_ = ProcessId{child};
    to_parent.reset();

    int error = 0;
    if (TRY(read_up_to(from_child.get(), std::as_writable_bytes(std::span(&error, 1)))) == 0) {
        return fail("the self-test's workload was killed, probably for want of memory");
    }
    errno = error;
    if (error != 0) return fail_errno("cannot place the self-test's workload");
    return workload;
}

void KnownWorkload::work(const Plan& plan, int report_fd) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int error = place_work(plan, arrays_);
    std::array<const ChasedLine*, 2> lines{};
    if (error == 0) std::ranges::transform(arrays_, lines.begin(), link_lines);
    if (!write_all(report_fd, std::as_bytes(std::span(&error, 1))) || error != 0) ::_exit(1);
    for (Time last = own_cpu_time();;) {
        std::array<Time, 3> round{};
        for (size_t phase = 0; phase < round.size(); ++phase) {
            if (phase < lines.size()) {
                lines[phase] = chase(lines[phase], kLoadsPerRound[phase]);
            } else {
                compute();
            }
            const Time now = own_cpu_time();
            round[phase] = now - std::exchange(last, now);
        }
        for (size_t phase = 0; phase < round.size(); ++phase)
            account_->phases[phase] = account_->phases[phase].load() + round[phase];
        ++account_->rounds;
    }
}

KnownWorkload::~KnownWorkload() {
    if (raw(pid_) > 0) {
        ::kill(raw(pid_), SIGKILL);
        ::waitpid(raw(pid_), nullptr, 0);
    }
    if (account_ != nullptr) ::munmap(account_, sizeof(Account));
    if (!space_.empty()) ::munmap(space_.data(), space_.size());
}

AddressRange KnownWorkload::array(size_t index) const {
    const VirtualAddress start{reinterpret_cast<uintptr_t>(arrays_[index].data())};
    return {start, start + arrays_[index].size()};
}

KnownWorkload::Times KnownWorkload::Times::operator-(const Times& earlier) const {
    return {{chasing[0] - earlier.chasing[0], chasing[1] - earlier.chasing[1]},
            computing - earlier.computing,
            rounds - earlier.rounds};
}

KnownWorkload::Times KnownWorkload::times() const {
    const auto& phases = account_->phases;
    return {{phases[0], phases[1]}, phases[2], account_->rounds};
}

Status KnownWorkload::bring_home(const Plan& plan) const {
    std::vector<void*> pages;
    for (size_t at = 0; at < arrays_[1].size(); at += ::getpagesize())
        pages.push_back(&arrays_[1][at]);
    const std::vector<int> nodes(pages.size(), raw(plan.nodes[0]));
    std::vector<int> found(pages.size());
    const auto move_to = [&](const int* wanted) {
        return ::move_pages(raw(pid_), pages.size(), pages.data(), wanted, found.data(),
                            MPOL_MF_MOVE);
    };
    if (move_to(nodes.data()) < 0 || move_to(nullptr) < 0)
        return fail_errno("cannot move the self-test's array");
    if (std::ranges::count(found, nodes[0]) < std::ssize(found) * 9 / 10)
        return fail("node {} has no room for the self-test's second array", nodes[0]);
    return {};
}

}  // namespace numatop
