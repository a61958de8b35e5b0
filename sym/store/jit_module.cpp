#include "sym/store/jit_module.h"

#include <ctime>

#include "common/base/text.h"
#include "common/os/process_status.h"
#include "sym/demangle.h"

namespace numatop::sym {
namespace {

constexpr uint64_t kMaxJitMapBytes = uint64_t{1} << 30;
constexpr size_t kMaxJitTableBytes = size_t{256} << 20;
constexpr uint64_t kJitPieceBytes = 1 << 20;  // and so the longest line
constexpr uint64_t kJitMapDevice = UINT64_MAX - 1;

std::string_view take_word(std::string_view& line) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trimmed(line.substr(word.size()));
    return word;
}

// On the clock that stamps files, a little early so as to allow for its coarseness.
Time start_time_of(uint64_t start_ticks) {
    timespec uptime{};
    ::clock_gettime(CLOCK_BOOTTIME, &uptime);
    const auto age = std::chrono::seconds(uptime.tv_sec - start_ticks / ::sysconf(_SC_CLK_TCK) + 2);
    return std::chrono::system_clock::now().time_since_epoch() - age;
}

}  // namespace

size_t JitMap::add_lines(std::string_view text) {
    text = text.substr(0, text.rfind('\n') + 1);
    for (std::string_view line : lines_of(text)) {
        line = trimmed(line);
        const auto start = parse_hex(take_word(line));
        const auto size = parse_hex(take_word(line));
        if (!start || !size || line.empty()) continue;
        symbols_.assign(
            {VirtualAddress{*start}, VirtualAddress{*start + *size}},
            std::make_shared<Symbol>(Symbol{std::string(line), LinkAddress{*start}, *size}));
        bytes_added_ += line.size();
        ++lines_added_;
    }
    return text.size();
}

std::optional<Symbol> JitMap::find(VirtualAddress address) const {
    const auto* entry = symbols_.find(address);
    if (!entry) return std::nullopt;
    return Symbol{demangle(entry->value->name), entry->value->start, entry->value->size};
}

size_t JitMap::memory_bytes() const {
    constexpr size_t kBytesPerEntry = 176;  // a tree node and a Symbol
    return symbols_.size() * (kBytesPerEntry + bytes_added_ / std::max<size_t>(lines_added_, 1));
}

JitModule::JitModule(const StoreOptions& options, std::shared_ptr<StallGuard> guard, ProcessId pid)
    : BareModule(fmt::format("[jit {}]", raw(pid))),
      options_(options),
      guard_(std::move(guard)),
      pid_(pid) {
    open();  // while the process, and so its root, is still there
}

void JitModule::open() {
    const auto map_of = [](std::string_view id) { return fmt::format("/tmp/perf-{}.map", id); };
    const std::string pid = std::to_string(raw(pid_));
    if (!options_.live) {
        // Nothing in the file tells which run it is from, so only the user can vouch for it.
        if (options_.symfs.empty()) return;
        auto file = OpenFile::open(guard_, kJitMapDevice, {options_.symfs, map_of(pid)});
        if (file) file_ = *std::move(file);
        return;
    }
    const auto stat = os::read_process_stat(options_.root, pid_);
    if (!stat || start_ticks_.value_or(stat->start_ticks) != stat->start_ticks) return;
    start_ticks_ = stat->start_ticks;
    const std::string status = options_.root.read("proc/" + pid + "/status").value_or("");
    const auto users = words_of(field_of(status, "Uid").value_or(""));
    const auto ids = words_of(field_of(status, "NSpid").value_or(pid));
    if (users.empty() || ids.empty()) return;
    const FilePlace place{options_.root.path("proc/" + pid + "/root"), map_of(ids.back())};
    auto file = OpenFile::open(guard_, kJitMapDevice, place);
    // Nobody deletes these files, so this one may be from an earlier process with the same id.
    if (!file || (*file)->facts_at_open().stamp.modified < start_time_of(*start_ticks_)) return;
    const uid_t owner = (*file)->facts_at_open().owner;
    if (owner != 0 && std::ranges::count(users, std::to_string(owner)) == 0) {
        return set_problem(
            fmt::format("{} is ignored: it belongs to user {}, and process {} does not", place.path,
                        owner, pid));
    }
    file_ = *std::move(file);
}

Status JitModule::read_further() {
    // Java writes a new file each time that it is asked for a map.
    if (const auto facts = file_ ? file_->facts_now() : OpenFile::Facts{};
        !file_ || !facts || facts->is_deleted) {
        const OpenFile* before = file_.get();
        open();
        if (file_.get() != before) evict();
    }
    if (!file_) return {};
    const uint64_t size = TRY(file_->facts_now()).stamp.size;
    if (size < bytes_read_) evict();
    if (size > kMaxJitMapBytes)
        return fail("it is over the limit of {}", format_size(kMaxJitMapBytes));
    while (bytes_read_ < size) {
        if (map_.memory_bytes() > kMaxJitTableBytes) {
            return fail("its names take over {}", format_size(kMaxJitTableBytes));
        }
        const Buffer piece =
            TRY(file_->read(FileOffset{bytes_read_}, std::min(kJitPieceBytes, size - bytes_read_)));
        const size_t taken = map_.add_lines(text_of(piece.bytes()));
        if (taken == 0 && piece.size() == kJitPieceBytes) {
            return fail("it has a line of over {}", format_size(kJitPieceBytes));
        }
        if (taken == 0) break;  // the last line is still being written
        bytes_read_ += taken;
    }
    return {};
}

std::optional<Symbol> JitModule::function_at(FileOffset offset) {
    note_use();
    if (may_have_grown_) {
        const Status status = read_further();
        if (!status) {
            set_problem(fmt::format("cannot read the JIT map of process {}: {}", raw(pid_),
                                    status.error().message));
            map_ = {};  // the unread lines may replace any of these
        }
        may_have_grown_ = false;
    }
    return map_.find(VirtualAddress{raw(offset)});
}

void JitModule::let_go_if_exited() {
    if (!file_) return;
    const auto stat = os::read_process_stat(options_.root, pid_);
    if (stat && stat->start_ticks == start_ticks_) return;
    refresh();
    function_at({});
    file_.reset();
}

void JitModule::evict() {
    map_ = {};
    bytes_read_ = 0;
    may_have_grown_ = true;
}

}  // namespace numatop::sym
