#pragma once

#include <string_view>

#include "profile/snapshot/snapshot.h"

// What every output calls the values that a recording stores. A new value does not compile until
// it is named here, and a value that only a later version knows has no name.
namespace numatop {

constexpr std::string_view name_of(Source value) {
    switch (value) {
    case Source::none: return "none";
    case Source::timer: return "timer";
    case Source::pebs: return "pebs";
    case Source::ibs: return "ibs";
    case Source::power: return "power";
    case Source::spe: return "spe";
    case Source::events: return "events";
    case Source::gpu: return "gpu";
    case Source::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(Basis value) {
    switch (value) {
    case Basis::cpu_time: return "cpu-time";
    case Basis::sampled_loads: return "sampled-loads";
    case Basis::sampled_ops: return "sampled-ops";
    case Basis::samples: return "samples";
    case Basis::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(Event value) {
    switch (value) {
    case Event::access: return "access";
    case Event::cycles: return "cycles";
    case Event::instructions: return "instructions";
    case Event::local_dram: return "local-dram";
    case Event::remote_dram: return "remote-dram";
    case Event::other: return "other";
    case Event::clock: return "clock";
    }
    return {};
}

constexpr std::string_view name_of(Mode value) {
    switch (value) {
    case Mode::user: return "user";
    case Mode::kernel: return "kernel";
    case Mode::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(Outcome value) {
    switch (value) {
    case Outcome::local: return "local";
    case Outcome::remote_same_socket:
    case Outcome::remote_other_socket:
    case Outcome::remote_cpuless: return "remote";
    case Outcome::cached: return "cached";
    case Outcome::unknown: return "unknown";
    }
    return {};
}

constexpr std::string_view name_of(Doubt value) {
    switch (value) {
    case Doubt::none: return "none";
    case Doubt::no_address: return "no-address";
    case Doubt::no_page: return "no-page";
    case Doubt::page_gone: return "page-gone";
    case Doubt::process_gone: return "process-gone";
    case Doubt::address_reused: return "address-reused";
    case Doubt::records_lost: return "records-lost";
    case Doubt::no_node: return "no-node";
    case Doubt::no_level: return "no-level";
    case Doubt::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(Wait value) {
    switch (value) {
    case Wait::unknown: return "unknown";
    case Wait::computing: return "computing";
    case Wait::waiting: return "waiting";
    case Wait::doubtful: return "doubtful";
    }
    return {};
}

constexpr std::string_view name_of(perf::MemoryLevel value) {
    switch (value) {
    case perf::MemoryLevel::unknown: return "unknown";
    case perf::MemoryLevel::l1: return "l1";
    case perf::MemoryLevel::fill_buffer: return "fill-buffer";
    case perf::MemoryLevel::l2: return "l2";
    case perf::MemoryLevel::l3: return "l3";
    case perf::MemoryLevel::nearby_cache: return "nearby-cache";
    case perf::MemoryLevel::local_dram: return "local-dram";
    case perf::MemoryLevel::remote_dram: return "remote-dram";
    case perf::MemoryLevel::remote_cache: return "remote-cache";
    case perf::MemoryLevel::local_far_memory: return "local-cxl-pmem";
    case perf::MemoryLevel::remote_far_memory: return "remote-cxl-pmem";
    case perf::MemoryLevel::io: return "io";
    }
    return {};
}

constexpr std::string_view name_of(StackEnd value) {
    switch (value) {
    case StackEnd::leaf_only: return "leaf-only";
    case StackEnd::cut: return "cut";
    case StackEnd::whole: return "whole";
    case StackEnd::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(RegionKind value) {
    switch (value) {
    case RegionKind::anonymous: return "anonymous";
    case RegionKind::heap: return "heap";
    case RegionKind::stack: return "stack";
    case RegionKind::variable: return "variable";
    case RegionKind::file: return "file";
    case RegionKind::sysv_shared: return "sysv-shm";
    case RegionKind::posix_shared: return "posix-shm";
    case RegionKind::anonymous_shared: return "anon-shm";
    case RegionKind::hugetlb: return "hugetlb";
    case RegionKind::other: return "other";
    case RegionKind::cached_file: return "page-cache";
    case RegionKind::kernel_buffer: return "kernel";
    }
    return {};
}

constexpr std::string_view name_of(NodeLatency::Origin value) {
    switch (value) {
    case NodeLatency::Origin::measured: return "measured";
    case NodeLatency::Origin::firmware: return "hmat";
    case NodeLatency::Origin::distances: return "distances";
    case NodeLatency::Origin::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(Traffic::Kind value) {
    switch (value) {
    case Traffic::Kind::memory: return "memory";
    case Traffic::Kind::link: return "link";
    case Traffic::Kind::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(os::PciDevice::Kind value) {
    switch (value) {
    case os::PciDevice::Kind::gpu: return "gpu";
    case os::PciDevice::Kind::network: return "network";
    case os::PciDevice::Kind::nvme: return "nvme";
    case os::PciDevice::Kind::other: return "other";
    }
    return {};
}

constexpr std::string_view name_of(sym::ListingLine::Kind value) {
    switch (value) {
    case sym::ListingLine::Kind::source: return "source";
    case sym::ListingLine::Kind::instruction: return "instruction";
    case sym::ListingLine::Kind::other: return "other";
    }
    return {};
}

// Unplaced samples of the kernel are told apart from unplaced ones of user code.
constexpr std::string_view outcome_name(const TallyKey& key) {
    return key.is_unplaced_kernel() ? name_of(Mode::kernel) : name_of(key.outcome);
}

}  // namespace numatop
