#include "sym/store/jit_map.h"

#include <zlib.h>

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
// A map that was written anew is told from one that grew by this much of its start, and by its end.
constexpr uint64_t kJitHeadBytes = 4 << 20;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string map_name(std::string_view pid) {
    return fmt::format("/perf-{}.map", pid);
}

uint32_t check_of(uint32_t earlier, Bytes bytes) {
    return ::crc32_z(earlier, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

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
        if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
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

JitMapFile::JitMapFile(const StoreOptions& options, std::shared_ptr<StallGuard> guard,
                       ProcessId pid)
    : options_(options), guard_(std::move(guard)), pid_(pid), is_finished_(!options.live) {
    look_for_change();  // while the process, and so its root, is still there
}

void JitMapFile::identify_writer() {
    const auto stat = os::read_process_stat(options_.root, pid_);
    if (!stat || (writer_ && writer_->start_ticks != stat->start_ticks)) return;
    const std::string pid = std::to_string(raw(pid_));
    const std::string status = options_.root.read("proc/" + pid + "/status").value_or("");
    const auto ids = words_of(field_of(status, "NSpid").value_or(pid));
    Writer writer{.start_ticks = stat->start_ticks};
    for (const std::string_view user : words_of(field_of(status, "Uid").value_or("")))
        writer.users.push_back(parse_integer<uid_t>(user).value_or(0));
    if (writer.users.empty() || ids.empty()) return;
    writer.name = map_name(ids.back());
    writer_ = std::move(writer);
    const FilePlace folder{options_.root.path("proc/" + pid + "/root"), "/tmp"};
    if (options_.live) folder_ = hold_folder(*guard_, kJitMapDevice, folder).value_or(folder_);
}

std::shared_ptr<OpenFile> JitMapFile::open_at(const FilePlace& place) const {
    return OpenFile::open(guard_, kJitMapDevice, place).value_or(nullptr);
}

std::shared_ptr<OpenFile> JitMapFile::open_writers() {
    const std::string root = options_.root.path(fmt::format("proc/{}/root", raw(pid_)));
    auto file = has_outlived_process() ? nullptr : open_at({root, "/tmp" + writer_->name});
    if (!file && folder_)
        file = open_at({fmt::format("/proc/self/fd/{}", folder_->get()), writer_->name});
    // Nobody deletes these files, so this one may be from an earlier process with the same id.
    if (!file || file->facts_at_open().stamp.modified < start_time_of(writer_->start_ticks))
        return nullptr;
    const uid_t owner = file->facts_at_open().owner;
    if (owner == 0 || std::ranges::count(writer_->users, owner) > 0) return file;
    problem_ = fmt::format("/tmp{} is ignored: it belongs to user {}, and process {} does not",
                           writer_->name, owner, raw(pid_));
    return nullptr;
}

std::shared_ptr<OpenFile> JitMapFile::open() {
    const std::string path = "/tmp" + map_name(std::to_string(raw(pid_)));
    if (!options_.live) {
        if (auto file = options_.symfs.empty() ? nullptr : open_at({options_.symfs, path}))
            return file;
        const std::string& host = options_.recorded_host;
        if (!host.empty() && host != options_.root.read_line("proc/sys/kernel/hostname"))
            return nullptr;
    }
    identify_writer();
    auto file = writer_ ? open_writers() : nullptr;
    if (file || (writer_ && options_.live)) return file;
    file = open_at({options_.root.path(""), path});
    if (!file || !options_.live) return file;
    // The process was gone before its first sample was read, and so only a moment ago.
    constexpr Time kMoment = std::chrono::seconds(3);
    const OpenFile::Facts& facts = file->facts_at_open();
    const Time age = std::chrono::system_clock::now().time_since_epoch() - facts.stamp.modified;
    return age < kMoment && (facts.owner == 0 || facts.owner == ::geteuid()) ? file : nullptr;
}

bool JitMapFile::look_for_change() {
    if (is_closed_) return false;
    if (!file_ || file_->facts_now().value_or(OpenFile::Facts{.is_deleted = true}).is_deleted) {
        if (auto file = open()) {
            file_ = std::move(file);
            evict();
        }
        // A recorded process writes no more, and its map is not waited for.
        is_closed_ = !file_ && !options_.live;
    }
    const auto facts = file_ ? file_->facts_now() : OpenFile::Facts{};
    if (!facts || std::exchange(stamp_, facts->stamp) == facts->stamp) return false;
    return is_behind_ = true;
}

bool JitMapFile::is_unchanged(const Witness& witness) const {
    if (witness.size == 0) return true;
    const auto now = file_->read(witness.start, witness.size);
    return now && check_of(0, now->bytes()) == witness.check;
}

Status JitMapFile::read_further() {
    if (!is_unchanged(tail_) || !is_unchanged(head_)) evict();
    const uint64_t size = TRY(file_->facts_now()).stamp.size;
    if (size > kMaxJitMapBytes)
        return fail("it is over the limit of {}", format_size(kMaxJitMapBytes));
    while (bytes_read_ < size) {
        if (map_.memory_bytes() > kMaxJitTableBytes) {
            return fail("its names take over {}", format_size(kMaxJitTableBytes));
        }
        const FileOffset start{bytes_read_};
        const Buffer piece = TRY(file_->read(start, std::min(kJitPieceBytes, size - bytes_read_)));
        const Bytes taken = piece.bytes().first(map_.add_lines(text_of(piece.bytes())));
        if (taken.empty() && piece.size() == kJitPieceBytes) {
            return fail("it has a line of over {}", format_size(kJitPieceBytes));
        }
        if (taken.empty()) {  // the last line has no end, and may still be being written
            if (is_finished_) map_.add_lines(std::string(text_of(piece.bytes())) + '\n');
            break;
        }
        tail_ = {start, taken.size(), check_of(0, taken)};
        if (head_.size < kJitHeadBytes)
            head_ = {{}, head_.size + taken.size(), check_of(head_.check, taken)};
        bytes_read_ += taken.size();
    }
    return {};
}

void JitMapFile::catch_up() {
    if (!file_ || !is_behind_) return;
    const Status status = read_further();
    problem_ = status ? ""
                      : fmt::format("cannot read the JIT map of process {}: {}", raw(pid_),
                                    status.error().message);
    if (!status) evict();  // the unread lines may replace any of these
    is_behind_ = false;
}

std::optional<Symbol> JitMapFile::find(VirtualAddress address) {
    catch_up();
    return map_.find(address);
}

bool JitMapFile::has_outlived_process() const {
    if (!writer_) return true;
    const auto stat = os::read_process_stat(options_.root, pid_);
    return !stat || stat->start_ticks != writer_->start_ticks;
}

void JitMapFile::close() {
    is_finished_ = is_behind_ = true;
    catch_up();
    is_closed_ = true;
    file_.reset();
    folder_.reset();
}

void JitMapFile::evict() {
    map_ = {};
    bytes_read_ = 0;
    head_ = tail_ = {};
    is_behind_ = true;
}

}  // namespace numatop::sym
