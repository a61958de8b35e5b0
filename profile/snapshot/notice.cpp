#include "profile/snapshot/notice.h"

#include <algorithm>

namespace numatop {
namespace {

struct NoticeRow {
    std::string_view sentence;  // with {} for each value
    bool bears_on_figures = true;
    bool is_one_per_subject = false;  // which is its first value
};

constexpr NoticeRow aside(std::string_view sentence) {
    return {.sentence = sentence, .bears_on_figures = false};
}

constexpr NoticeRow row_of(NoticeKind kind) {
    using enum NoticeKind;
    switch (kind) {
    case other:
    case names_missing:
    case file_damaged: return {.sentence = "{}", .is_one_per_subject = true};
    case not_sampling: return {"Nothing is sampled, so only CPU time and residency are shown: {}."};
    case timer_stands_in:
        return aside("The timer stands in for {}, so latency is not measured: {}.");
    case source_is_silent: return {"Try --source timer in place of {}: {}."};
    case no_bandwidth: return aside("Bandwidth is not measured: {}.");
    case no_first_touch: return aside("First touch is not recorded: {}.");
    case no_counters: return aside("The PMU's counters are not used: {}.");
    case origins_disagree:
        return {
            "The remote share is withheld: for {}% of the loads from DRAM, the hardware and the "
            "page's node disagree on whether it was remote. Use --source timer, and report "
            "`numatop selftest --format json`."};
    case counters_disagree:
        return {"RMA and LMA are withheld: {}. Please report `numatop selftest --format json`."};
    case isolated_cpus:
        return {
            "The isolated CPUs {} (nohz_full) are not sampled, since that would interrupt them; "
            "name their work with -p or --cgroup."};
    case faults_in_bursts:
        return aside(
            "Page faults came so fast that they were sampled in bursts, so first touches are "
            "rougher estimates; -s high samples all the time.");
    case rate_limited:
        return {"The rate is limited to {} Hz; raise kernel.perf_event_max_sample_rate."};
    case own_processes_only: return {"Only your own processes are sampled{} ({})."};
    case foreign_proc:
        return {
            "/proc belongs to another pid namespace, so its processes are not the sampled "
            "ones; mount this namespace's own (unshare --mount-proc)."};
    case inside_pid_namespace:
        return {
            "Processes outside this pid namespace are not sampled; run numatop on the host, or "
            "give the container --pid=host."};
    case hidden_processes:
        return {
            "/proc hides other users' processes (hidepid), so they are missing or have no "
            "names; run as root or grant CAP_SYS_PTRACE."};
    case no_decoder:
        return {
            "The timer finds data addresses only in x86 code and, with libcapstone, in arm64 code, "
            "so here it gives call chains and residency but no remote share."};
    case cpu_not_sampled: return {"A CPU that came online is not sampled: {}."};
    case threads_not_sampled: return {"{} of the threads could not be sampled: {}."};
    case page_lookup_refused:
        return {
            "The nodes of some pages are unknown: move_pages is not permitted. Run as root or "
            "with CAP_SYS_PTRACE; Docker's seccomp profile also wants CAP_SYS_NICE."};
    case unnamed_code:
        return {.sentence = "Code that {} generated has no names: {}.", .is_one_per_subject = true};
    case more_names_missing: return {"{} more files lack names; -l 1 -f LOG lists them."};
    case one_node: return aside("There is one node, so no memory is remote.");
    case virtual_machine:
        return aside(
            "This is a virtual machine: where its host has placed the memory cannot be seen.");
    case source_changed:
        return {
            "The source changed from {} to {}; the earlier samples are counted but not "
            "weighed."};
    case rows_folded:
        return {"To save room, the lightest rows are summed as [other]; the totals are whole."};
    case reading_interrupted:
        return {"Reading was interrupted: the figures cover only the start of the file."};
    case unreadable_records: return {"{} has {} records that could not be read."};
    case hardware_trace:
        return {
            "{} holds a hardware trace, which is left out; `perf inject --itrace` turns it "
            "into samples (--itrace=M for Arm SPE)."};
    case main_event: return aside("The figures are samples of {}.");
    case events_left_out:
        return {
            "The figures are samples of {}; {} more of the file's events only count towards "
            "the total."};
    case file_lacks_nodes: return aside("The file does not list its machine's NUMA nodes.");
    case file_lacks_addresses:
        return aside(
            "The samples have no data addresses; record with `perf mem record`, or with `numatop "
            "record`.");
    case file_lacks_cpus:
        return {"The samples do not say which CPU ran; record with --sample-cpu."};
    case file_lacks_page_nodes:
        return {
            "The file does not say which node each page was on; record with `perf mem record "
            "--phys-data`, or with `numatop record`."};
    case damage_skipped: return {"A damaged part of {} was skipped before interval {}."};
    case unfinished_interval: return {"{} ends in an unfinished interval, which is left out."};
    case intervals_left_out: return {"Damaged intervals are left out: {}."};
    case no_wait: return aside("Wait is not measured: {}.");
    case no_kernel_copies: return aside("The kernel's side of read and write is not placed: {}.");
    case gpu_csv_lacks_addresses:
        return {
            "rocprofv3's CSV has no addresses, so samples are ranked by instruction and source "
            "line, not by kernel; for kernels, run it with --output-format json."};
    case gpu_times_rounded:
        return {"A spreadsheet has rounded the times, so the length of the run may be wrong."};
    case gpu_objects_unreadable:
        return {
            "{} of the sampled code objects cannot be read, so their samples go to the kernel "
            "listed before each address, device functions included; --symfs finds files that "
            "have moved ({})."};
    case gpu_host_trap:
        return {
            "Host-trap samples can land up to two instructions late, and have no stall "
            "reasons; the stochastic method has neither limit."};
    }
    return {};
}

}  // namespace

// The values may come from a file, so there may be too few or too many.
std::string Notice::text() const {
    std::string text;
    std::string_view rest = row_of(kind).sentence;
    for (const std::string& value : values) {
        const size_t gap = rest.find("{}");
        if (gap == std::string_view::npos) break;
        (text += rest.substr(0, gap)) += value;
        rest.remove_prefix(gap + 2);
    }
    return text += rest;
}

bool Notice::bears_on_figures() const {
    return row_of(kind).bears_on_figures;
}

bool Notice::repeats(const Notice& other) const {
    return kind == other.kind && (!row_of(kind).is_one_per_subject || values == other.values);
}

bool is_known(NoticeKind kind) {
    return !row_of(kind).sentence.empty();
}

std::vector<std::string> texts_of(const std::vector<Notice>& notices) {
    std::vector<std::string> texts(notices.size());
    std::ranges::transform(notices, texts.begin(), &Notice::text);
    return texts;
}

}  // namespace numatop
