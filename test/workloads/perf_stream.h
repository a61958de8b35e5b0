#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The bytes of perf records and of perf.data in pipe mode, for tests and generated inputs.
namespace numatop::test::perf_stream {

template <typename... Fields>
std::string pack(const Fields&... fields) {
    std::string bytes;
    (bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
    return bytes;
}

inline std::string words(const std::vector<uint64_t>& values) {
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(uint64_t)};
}

inline uint64_t halves(uint32_t low, uint32_t high) {
    return uint64_t{high} << 32 | low;
}

// With at least one NUL, to a multiple of 8 bytes.
inline std::string padded(std::string_view text) {
    return std::string(text).append(8 - text.size() % 8, '\0');
}

inline std::string sized(std::string_view text) {
    return pack(static_cast<uint32_t>(padded(text).size())) + padded(text);
}

inline std::string record(uint32_t type, const std::string& body, uint16_t misc = 0) {
    return pack(perf_event_header{type, misc, static_cast<uint16_t>(8 + body.size())}) + body;
}

inline std::string header() {
    return "PERFILE2" + words({16});
}

inline perf_event_attr attr_of(uint32_t type, uint64_t config, uint64_t sample_type,
                               uint64_t period = 1'000'000) {
    perf_event_attr attr{.type = type, .size = sizeof attr, .config = config};
    attr.sample_period = period;
    attr.sample_type = sample_type;
    attr.sample_id_all = 1;
    return attr;
}

inline std::string event(const perf_event_attr& attr, uint64_t id = 1) {
    return record(64, pack(attr, id));
}

inline std::string end_of_round() {
    return record(68, "");
}

inline std::string feature(uint64_t number, const std::string& section) {
    return record(80, pack(number) + section);
}

// The CPU list of each node, which has 1 GiB.
inline std::string numa_topology(const std::vector<std::string>& cpu_lists) {
    std::string section = pack(static_cast<uint32_t>(cpu_lists.size()));
    for (uint32_t node = 0; node < cpu_lists.size(); ++node) {
        section += pack(node, uint64_t{1} << 20, uint64_t{0}) + sized(cpu_lists[node]);
    }
    return feature(14, section);
}

// Node N has the blocks of 1 GiB whose bits are set in `blocks[N]`.
inline std::string memory_topology(const std::vector<uint64_t>& blocks) {
    std::string section = words({1, uint64_t{1} << 30, blocks.size()});
    for (uint64_t node = 0; node < blocks.size(); ++node) {
        section += words({node, 64, 64, blocks[node]});
    }
    return feature(22, section);
}

}  // namespace numatop::test::perf_stream
