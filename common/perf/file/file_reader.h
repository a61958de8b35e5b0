#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/unique_fd.h"
#include "common/perf/file/description.h"
#include "common/perf/file/record_sorter.h"

struct ZSTD_DCtx_s;

namespace numatop::perf {

// The kernel's records in a perf.data file, in time order.
class FileReader {
public:
    // Records that wait for their turn may fill this much. Beyond it the oldest go out early.
    static constexpr size_t kMostWaitingBytes = size_t{512} << 20;

    // `head` is what has already been read from `file`. Errors speak of the file as "it".
    static Result<std::unique_ptr<FileReader>> open(UniqueFd file, Bytes head,
                                                    size_t most_waiting_bytes = kMostWaitingBytes);

    const FileDescription& description() const { return description_; }

    // The next record whose turn has come; empty where there is none. It is valid until the chunks
    // that are spent after this call have been dropped.
    Bytes next();
    std::vector<std::shared_ptr<Chunk>> take_spent_chunks() { return sorter_.take_spent_chunks(); }

    // Reads one more piece of the file. It waits only a moment for a silent pipe.
    Status read_more();

    // The file has been read to its end; next() yields all that is left.
    bool at_end() const { return at_end_; }
    std::optional<double> share_read() const;
    bool has_hardware_trace() const { return has_hardware_trace_; }

    // Each continues a sentence that starts with the file's name.
    const std::vector<std::string>& problems() const { return problems_; }

private:
    FileReader(UniqueFd file, size_t most_waiting_bytes);

    Status start(Bytes head);
    Status fill();
    Status take_in(Bytes record, RecordBuffer& buffer);
    Time time_for_sorting(Bytes record) const;
    Status inflate();
    void end(std::string_view problem);

    UniqueFd file_;
    size_t most_waiting_bytes_;
    uint64_t position_ = 0;
    std::optional<uint64_t> end_position_;  // unknown in a pipe
    bool at_end_ = false, has_hardware_trace_ = false, reordered_early_ = false;
    std::vector<std::string> problems_;
    FileDescription description_;

    ChunkPool pool_;  // outlives all below
    RecordBuffer stored_{pool_}, inflated_{pool_};
    RecordSorter sorter_;

    // All compressed records are pieces of one zstd stream.
    std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> inflater_;
    std::optional<Bytes> compressed_;  // the rest of the piece being inflated
};

}  // namespace numatop::perf
