#pragma once

#include "common/base/range_map.h"
#include "sym/location.h"
#include "sym/store/open_file.h"
#include "sym/store_options.h"

namespace numatop::sym {

// The lines "START SIZE NAME" that a JIT compiler writes to /tmp/perf-PID.map. Later lines win.
class JitMap {
public:
    // Takes whole lines from the front of `text`, and says how many bytes they were.
    size_t add_lines(std::string_view text);

    std::optional<Symbol> find(VirtualAddress address) const;
    size_t memory_bytes() const;

private:
    RangeMap<std::shared_ptr<const Symbol>> symbols_;
    size_t bytes_added_ = 0, lines_added_ = 0;
};

// The map of one process, which may appear at any time, grow, or be written anew.
class JitMapFile {
public:
    JitMapFile(const StoreOptions& options, std::shared_ptr<StallGuard> guard, ProcessId pid);

    // Says whether find() may now have other answers.
    bool look_for_change();
    std::optional<Symbol> find(VirtualAddress address);

    bool has_outlived_process() const;
    // Reads it to its end, and holds nothing open from then on.
    void close();

    const std::string& problem() const { return problem_; }
    size_t memory_bytes() const { return map_.memory_bytes(); }
    void evict();

private:
    // Whose map it must be.
    struct Writer {
        uint64_t start_ticks = 0;
        std::string name;  // of the file, by the pid in its own namespace
        std::vector<uid_t> users;
    };
    // Bytes that have been read, by their CRC.
    struct Witness {
        FileOffset start{};
        uint64_t size = 0;
        uint32_t check = 0;
    };

    void identify_writer();
    std::shared_ptr<OpenFile> open_at(const FilePlace& place) const;
    std::shared_ptr<OpenFile> open_writers();
    std::shared_ptr<OpenFile> open();
    bool is_unchanged(const Witness& witness) const;
    Status read_further();
    void catch_up();

    StoreOptions options_;
    std::shared_ptr<StallGuard> guard_;
    ProcessId pid_;
    std::optional<Writer> writer_;
    std::shared_ptr<UniqueFd> folder_;  // its /tmp, for a map that it writes as it exits
    std::shared_ptr<OpenFile> file_;
    FileStamp stamp_;
    uint64_t bytes_read_ = 0;
    Witness head_, tail_;
    bool is_behind_ = false, is_finished_ = false, is_closed_ = false;
    std::string problem_;
    JitMap map_;
};

}  // namespace numatop::sym
