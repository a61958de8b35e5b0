#include "common/perf/file/description.h"

#include <algorithm>

#include "common/base/real_number.h"
#include "common/base/text.h"

namespace numatop::perf {
namespace {

enum Feature : uint8_t {
    kBuildIds = 2,
    kHostName = 3,
    kKernelRelease = 4,
    kArchitecture = 6,
    kCpuName = 8,
    kCpuId = 9,
    kEventNames = 12,
    kCpuTopology = 13,
    kNumaTopology = 14,
    kPmuNames = 16,
    kMemoryTopology = 22,
    kDirectoryFormat = 24,
    kClockData = 29,
};

constexpr size_t kMostEvents = 8192;
constexpr size_t kMostEventIds = size_t{1} << 23;
constexpr uint64_t kMostNodes = 1024;  // the kernel's own limit
constexpr uint64_t kMostMemoryBlocks = uint64_t{1} << 24;

std::string_view until_nul(Bytes padded) {
    return text_of(padded).substr(0, text_of(padded).find('\0'));
}

std::string_view read_sized_string(ByteCursor& in) {
    return until_nul(in.take(in.read<uint32_t>()));
}

// `total` counts the CPUs of all lists of a section, none of which lists a CPU twice.
std::vector<CpuId> read_cpu_list(ByteCursor& in, size_t& total) {
    const std::string_view text = read_sized_string(in);
    auto cpus = parse_id_list<CpuId>(text);
    if (cpus) total += cpus->size();
    if (cpus && total <= kMaxListedId) return *std::move(cpus);
    in.invalidate();
    return {};
}

}  // namespace

Status FileDescription::add_event(Bytes attr, Bytes ids) {
    if (attr.size() < PERF_ATTR_SIZE_VER0) return fail("an event's description is cut short");
    if (events_.size() == kMostEvents || event_by_id_.size() + ids.size() / 8 > kMostEventIds) {
        return fail("it is over the limit of {} events or {} counters", kMostEvents, kMostEventIds);
    }
    for (ByteCursor in(ids); in.remaining() >= sizeof(uint64_t);) {
        event_by_id_.emplace(in.read<uint64_t>(), events_.size());
    }
    FileEvent& event = events_.emplace_back();
    std::memcpy(&event.attr, attr.data(), std::min(attr.size(), sizeof event.attr));
    event.layout = RecordLayout::of(event.attr);
    ++revision_;
    return {};
}

bool FileDescription::uses_feature(uint64_t number) {
    return std::ranges::count(
               std::initializer_list<uint64_t>{kBuildIds, kHostName, kKernelRelease, kClockData,
                                               kArchitecture, kCpuName, kCpuId, kEventNames,
                                               kCpuTopology, kNumaTopology, kPmuNames,
                                               kMemoryTopology, kDirectoryFormat},
               number) > 0;
}

bool FileDescription::add_feature(uint64_t number, Bytes section) {
    if (section.empty()) return true;  // perf had nothing to say
    ByteCursor in(section);
    switch (number) {
    case kBuildIds: read_build_ids(in); break;
    case kHostName: origin_.host_name = read_sized_string(in); break;
    case kKernelRelease: origin_.kernel_release = read_sized_string(in); break;
    case kClockData: read_clock(in); break;
    case kArchitecture: architecture_ = read_sized_string(in); break;
    case kCpuName: cpu_name_ = read_sized_string(in); break;
    case kCpuId: cpu_id_ = read_sized_string(in); break;
    case kEventNames: read_event_names(in); break;
    case kCpuTopology: read_sockets(in); break;
    case kNumaTopology: read_nodes(in); break;
    case kPmuNames: read_pmu_names(in); break;
    case kMemoryTopology: read_memory_blocks(in); break;
    case kDirectoryFormat: is_part_of_directory_ = true; break;
    default: return true;
    }
    ++revision_;
    return in.ok();
}

void FileDescription::read_clock(ByteCursor& in) {
    constexpr uint64_t kLatest = uint64_t{1} << 62;
    const auto version = in.read<uint32_t>();
    in.skip(sizeof(uint32_t));  // which clock
    const auto date = in.read<uint64_t>(), time = in.read<uint64_t>();
    if (in.ok() && version == 1 && time <= date && date < kLatest)
        origin_.unix_offset = Time(date - time);
}

bool FileDescription::add_build_id(Bytes record) {
    constexpr uint16_t kStatesSize = 1 << 15;
    ByteCursor in(record);
    const uint16_t misc = in.read<perf_event_header>().misc;
    in.skip(sizeof(ProcessId));
    std::string_view id = text_of(in.take(20));
    const auto size = in.read<uint8_t>();
    in.skip(3);
    if (!in.ok()) return false;
    if ((misc & kStatesSize) != 0) {
        id = id.substr(0, size);
    } else {
        while (id.ends_with(std::string_view("\0\0\0\0", 4))) id.remove_suffix(4);  // padding
    }
    const int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER) {
        build_ids_[std::string(until_nul(in.rest()))] = id;
    }
    return true;
}

void FileDescription::read_build_ids(ByteCursor& in) {
    while (!in.at_end()) {
        if (!add_build_id(in.take(ByteCursor(in.rest()).read<perf_event_header>().size))) {
            in.invalidate();
        }
    }
}

void FileDescription::read_event_names(ByteCursor& in) {
    const auto count = in.read<uint32_t>();
    const auto attr_size = in.read<uint32_t>();
    if (count > kMostEvents) return in.invalidate();
    std::vector<std::string> names;
    while (names.size() < count && in.ok()) {
        in.skip(attr_size);
        const auto ids = in.read<uint32_t>();
        names.emplace_back(read_sized_string(in));
        in.take_array(ids, sizeof(uint64_t));
    }
    if (in.ok()) event_names_ = std::move(names);
}

void FileDescription::read_pmu_names(ByteCursor& in) {
    for (auto left = in.read<uint32_t>(); left > 0 && in.ok(); --left) {
        const auto type = in.read<uint32_t>();
        pmu_names_[type] = read_sized_string(in);
    }
}

// The section opens with the CPU list of each socket.
void FileDescription::read_sockets(ByteCursor& in) {
    const auto count = in.read<int32_t>();
    size_t total = 0;
    for (int socket = 0; socket < count && in.ok(); ++socket) {
        for (const CpuId cpu : read_cpu_list(in, total)) socket_of_[cpu] = socket;
    }
    if (!in.ok()) socket_of_.clear();
}

void FileDescription::read_nodes(ByteCursor& in) {
    std::vector<os::Node> nodes;
    size_t total = 0;
    for (auto left = in.read<uint32_t>(); left > 0 && in.ok(); --left) {
        const auto id = in.read<uint32_t>();
        const auto kibibytes = in.read<uint64_t>();
        in.skip(sizeof(uint64_t));  // free memory
        if (id >= kMostNodes || std::ranges::count(nodes, NodeId(id), &os::Node::id) > 0) {
            in.invalidate();
        }
        nodes.push_back({NodeId(id), read_cpu_list(in, total), kibibytes * 1024});
    }
    std::ranges::sort(nodes, {}, &os::Node::id);
    if (in.ok()) nodes_ = std::move(nodes);
}

// For each node, a bitmap of the blocks of physical memory that it has.
void FileDescription::read_memory_blocks(ByteCursor& in) {
    constexpr NodeId kUnclaimed{-2};
    const auto version = in.read<uint64_t>();
    const auto block_bytes = in.read<uint64_t>();
    if (version != 1 || block_bytes == 0) return;
    std::vector<NodeId> nodes;
    for (auto left = in.read<uint64_t>(); left > 0 && in.ok(); --left) {
        const auto id = in.read<uint64_t>();
        in.skip(sizeof(uint64_t));  // the next field, once more
        const auto blocks = in.read<uint64_t>();
        const Bytes bitmap = in.take_array((blocks + 63) / 64, sizeof(uint64_t));
        if (!in.ok() || id >= kMostNodes || blocks > kMostMemoryBlocks) return in.invalidate();
        nodes.resize(std::max<size_t>(nodes.size(), blocks), kUnclaimed);
        for (size_t block = 0; block < blocks; ++block) {
            if ((bitmap[block / 8] >> block % 8 & std::byte{1}) == std::byte{}) continue;
            // A block that straddles two nodes does not tell where a page is.
            nodes[block] = nodes[block] == kUnclaimed ? NodeId(id) : kNoNode;
        }
    }
    if (!in.ok()) return;
    std::ranges::replace(nodes, kUnclaimed, kNoNode);
    block_bytes_ = block_bytes;
    block_nodes_ = std::move(nodes);
}

std::string_view FileDescription::name_of(size_t event) const {
    return event < event_names_.size() ? event_names_[event] : std::string_view();
}

std::string_view FileDescription::pmu_of(size_t event) const {
    const auto it = pmu_names_.find(events_[event].attr.type);
    return it == pmu_names_.end() ? std::string_view() : it->second;
}

const FileEvent* FileDescription::event_of(Bytes record) const {
    if (events_.size() <= 1) return events_.empty() ? nullptr : events_.data();
    // Perf makes sure that every event has its id in the same place.
    const uint64_t id = event_id_of(record, events_.front().layout);
    if (const auto it = event_by_id_.find(id); it != event_by_id_.end())
        return &events_[it->second];
    // The records that perf makes up have no id, and the first event's layout.
    if (id == 0 || type_of(record) != PERF_RECORD_SAMPLE) return events_.data();
    return nullptr;
}

std::optional<double> FileDescription::nominal_hz() const {
    const std::vector<std::string_view> parts = split(cpu_name_, "@");  // "... CPU @ 2.00GHz"
    std::string_view speed = parts.size() == 2 ? trimmed(parts[1]) : "";
    if (!speed.ends_with("GHz")) return std::nullopt;
    speed.remove_suffix(3);
    const std::optional<double> gigahertz = parse_real(speed);
    return gigahertz > 0.1 && gigahertz < 100 ? std::optional(1e9 * *gigahertz) : std::nullopt;
}

os::Topology FileDescription::topology() const {
    os::Topology topology{.nodes = nodes_};
    for (os::Node& node : topology.nodes) {
        if (node.cpus.empty()) continue;
        const auto socket = socket_of_.find(node.cpus.front());
        if (socket != socket_of_.end()) node.socket = socket->second;
    }
    return topology;
}

NodeId FileDescription::node_of(PhysicalAddress address) const {
    const uint64_t block = raw(address) / block_bytes_;
    return block < block_nodes_.size() ? block_nodes_[block] : kNoNode;
}

std::string_view FileDescription::build_id_of(std::string_view path) const {
    // The kernel's mapping has the name of its first symbol appended.
    constexpr std::string_view kKernel = "[kernel.kallsyms]";
    const auto it = build_ids_.find(std::string(path.starts_with(kKernel) ? kKernel : path));
    return it == build_ids_.end() ? std::string_view() : it->second;
}

}  // namespace numatop::perf
