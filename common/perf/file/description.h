#pragma once

#include <absl/container/flat_hash_map.h>
#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "common/base/byte_cursor.h"
#include "common/base/result.h"
#include "common/os/topology.h"
#include "common/perf/file/file_origin.h"
#include "common/perf/record_decoder.h"

namespace numatop::perf {

struct FileEvent {
    perf_event_attr attr{};  // as much of it as our headers know
    RecordLayout layout;
};

// What a perf.data file says of its events and of the machine that it was recorded on.
class FileDescription {
public:
    Status add_event(Bytes attr, Bytes ids);

    // `number` is perf's HEADER_ number. False if the section is damaged.
    bool add_feature(uint64_t number, Bytes section);
    static bool uses_feature(uint64_t number);

    // PERF_RECORD_HEADER_BUILD_ID.
    bool add_build_id(Bytes record);

    const std::vector<FileEvent>& events() const { return events_; }
    std::string_view name_of(size_t event) const;  // empty where unknown, as is the next
    std::string_view pmu_of(size_t event) const;

    // The one of events() that wrote a record. Null for a sample of an undeclared event.
    const FileEvent* event_of(Bytes record) const;

    const FileOrigin& origin() const { return origin_; }
    std::string_view architecture() const { return architecture_; }  // as uname prints it
    std::string_view cpu_id() const { return cpu_id_; }              // GenuineIntel,6,85,4
    std::optional<double> nominal_hz() const;  // where the CPU's name states it
    bool is_part_of_directory() const { return is_part_of_directory_; }
    os::Topology topology() const;
    NodeId node_of(PhysicalAddress address) const;
    bool has_memory_blocks() const { return !block_nodes_.empty(); }

    // Raw bytes; empty where the file lists none for this path of a mapping.
    std::string_view build_id_of(std::string_view path) const;

    // Changes whenever an event or a feature is added, as happens midway in pipe mode.
    uint64_t revision() const { return revision_; }

private:
    void read_build_ids(ByteCursor& in);
    void read_event_names(ByteCursor& in);
    void read_pmu_names(ByteCursor& in);
    void read_clock(ByteCursor& in);
    void read_sockets(ByteCursor& in);
    void read_nodes(ByteCursor& in);
    void read_memory_blocks(ByteCursor& in);

    std::vector<FileEvent> events_;
    absl::flat_hash_map<uint64_t, uint32_t> event_by_id_;
    std::vector<std::string> event_names_;
    absl::flat_hash_map<uint32_t, std::string> pmu_names_;
    absl::flat_hash_map<std::string, std::string> build_ids_;
    FileOrigin origin_;
    std::string architecture_, cpu_name_, cpu_id_;
    bool is_part_of_directory_ = false;
    std::vector<os::Node> nodes_;
    absl::flat_hash_map<CpuId, int> socket_of_;
    uint64_t block_bytes_ = 1;
    std::vector<NodeId> block_nodes_;
    uint64_t revision_ = 0;
};

}  // namespace numatop::perf
