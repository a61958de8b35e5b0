#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

namespace numatop {

// Stored by value, so new ones go last. notice.cpp has the sentence and the values of each.
enum class NoticeKind : uint8_t {
    other,  // a finished sentence, from a recording of another version
    not_sampling,
    timer_stands_in,
    source_is_silent,
    no_bandwidth,
    no_first_touch,
    no_counters,
    rate_limited,
    own_processes_only,
    foreign_proc,
    inside_pid_namespace,
    hidden_processes,
    no_decoder,
    cpu_not_sampled,
    threads_not_sampled,
    page_lookup_refused,
    names_missing,
    more_names_missing,
    one_node,
    virtual_machine,
    source_changed,
    rows_folded,
    reading_interrupted,
    file_damaged,
    unreadable_records,
    hardware_trace,
    main_event,
    events_left_out,
    file_lacks_nodes,
    file_lacks_addresses,
    file_lacks_cpus,
    file_lacks_page_nodes,
    damage_skipped,
    unfinished_interval,
    intervals_left_out,
    gpu_csv_lacks_addresses,
    gpu_times_rounded,
    gpu_objects_unreadable,
    gpu_host_trap,
    no_wait,
    no_kernel_copies,
    origins_disagree,
    counters_disagree,
    isolated_cpus,
    faults_in_bursts,
    unnamed_code,
};

// What is missing, why, and the remedy.
struct Notice {
    NoticeKind kind = NoticeKind::other;
    std::vector<std::string> values;

    std::string text() const;
    // Whether figures that are shown may be partial or off. Else something is plainly absent.
    bool bears_on_figures() const;
    // The same matter, though perhaps with other figures.
    bool repeats(const Notice& other) const;

    bool operator==(const Notice&) const = default;
};

template <typename... Values>
Notice notice(NoticeKind kind, const Values&... values) {
    return {kind, {fmt::to_string(values)...}};
}

bool is_known(NoticeKind kind);
std::vector<std::string> texts_of(const std::vector<Notice>& notices);

}  // namespace numatop
