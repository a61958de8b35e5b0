#include "common/os/process_status.h"

#include "common/base/text.h"

namespace numatop::os {
namespace {

std::optional<TaskStat> read_stat_file(const Root& root, const std::string& relative) {
    const auto text = root.read(relative);
    return text ? parse_task_stat(*text) : std::nullopt;
}

std::optional<uint64_t> status_bytes(std::string_view status, std::string_view key) {
    const std::string_view value = field_of(status, key).value_or("");
    const auto kibibytes = parse_integer(value.substr(0, value.find(' ')));
    return kibibytes ? std::optional(*kibibytes << 10) : std::nullopt;
}

bool has_ended(std::string_view status) {
    const std::string_view state = field_of(status, "State").value_or("");
    return state.starts_with('Z') || state.starts_with('X');
}

template <typename Id>
std::vector<Id> status_list(std::string_view status, std::string_view key) {
    return parse_id_list<Id>(field_of(status, key).value_or("")).value_or(std::vector<Id>{});
}

template <typename Id>
std::vector<Id> numbered_entries(const Root& root, std::string_view folder) {
    std::vector<Id> ids;
    for (const int number : root.list_numbered(folder, "")) ids.push_back(Id{number});
    return ids;
}

}  // namespace

std::optional<TaskStat> parse_task_stat(std::string_view text) {
    // The name may itself hold parentheses, spaces and line ends.
    const size_t open = text.find('('), close = text.rfind(')');
    if (close == std::string_view::npos || open > close) return std::nullopt;
    const auto fields = split(text.substr(close + 1), " ");
    if (fields.size() < 37) return std::nullopt;
    // Numbered as in proc(5).
    const auto field = [&](size_t number) { return parse_integer(fields[number - 3]).value_or(0); };
    static const auto ticks_per_second = static_cast<double>(::sysconf(_SC_CLK_TCK));
    return TaskStat{.comm = std::string(text.substr(open + 1, close - open - 1)),
                    .parent = static_cast<ProcessId>(field(4)),
                    .zombie = fields[0] == "Z" || fields[0] == "X",
                    .runnable = fields[0] == "R",
                    .threads = static_cast<uint32_t>(field(20)),
                    .cpu_seconds = static_cast<double>(field(14) + field(15)) / ticks_per_second,
                    .start_ticks = field(22),
                    .last_cpu = static_cast<CpuId>(field(39))};
}

std::optional<TaskStat> read_process_stat(const Root& root, ProcessId pid) {
    return read_stat_file(root, fmt::format("proc/{}/stat", raw(pid)));
}

std::optional<TaskStat> read_thread_stat(const Root& root, ProcessId pid, ThreadId tid) {
    return read_stat_file(root, fmt::format("proc/{}/task/{}/stat", raw(pid), raw(tid)));
}

Result<ProcessStatus> read_process_status(const Root& root, ProcessId pid) {
    std::string text = TRY(root.read(fmt::format("proc/{}/status", raw(pid))));
    ProcessId task = pid;
    for (const ThreadId tid : has_ended(text) ? list_threads(root, pid) : std::vector<ThreadId>{}) {
        auto other = root.read(fmt::format("proc/{}/task/{}/status", raw(pid), raw(tid)));
        if (!other || has_ended(*other)) continue;
        text = *std::move(other);
        task = ProcessId{raw(tid)};
        break;
    }
    const auto group = parse_integer<int32_t>(field_of(text, "Tgid").value_or(""));
    return ProcessStatus{.thread_group = group ? ProcessId{*group} : pid,
                         .task = task,
                         .allowed_cpus = status_list<CpuId>(text, "Cpus_allowed_list"),
                         .allowed_nodes = status_list<NodeId>(text, "Mems_allowed_list"),
                         .resident_bytes = status_bytes(text, "VmRSS").value_or(0) +
                                           status_bytes(text, "HugetlbPages").value_or(0),
                         .page_table_bytes = status_bytes(text, "VmPTE")};
}

std::vector<ProcessId> list_processes(const Root& root) {
    return numbered_entries<ProcessId>(root, "proc");
}

std::vector<ThreadId> list_threads(const Root& root, ProcessId pid) {
    return numbered_entries<ThreadId>(root, fmt::format("proc/{}/task", raw(pid)));
}

}  // namespace numatop::os
