#include "profile/recording/flight_recorder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "common/base/files.h"
#include "profile/snapshot/periods.h"

namespace numatop {

Result<FlightRecorder> FlightRecorder::open(const std::string& path, Limits limits,
                                            OutputFile::Existing existing) {
    const Time now = std::chrono::system_clock::now().time_since_epoch();
    FlightRecorder recorder(path, limits);
    // After a restart, and above all after a reboot, a pid and its generation may be another's.
    recorder.first_generation_ = std::chrono::floor<std::chrono::seconds>(now).count();
    TRY(recorder.begin_file(now, existing));
    return recorder;
}

Status FlightRecorder::begin_file(Time now, OutputFile::Existing existing, uint64_t next_bytes) {
    OutputFile file = TRY(OutputFile::create(path_));
    ::flock(file.fd(), LOCK_EX | LOCK_NB);
    UniqueFd earlier = file.would_replace_a_file() ? TRY(open_for_reading(path_)) : UniqueFd();
    if (earlier && !writer_) {
        if (::flock(earlier.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            return fail("another numatop is recording to {}", path_);
        earlier_.reset(::fcntl(earlier.get(), F_DUPFD_CLOEXEC, 3));
    }
    const bool goes_on = earlier && existing == OutputFile::Existing::refuse &&
                         ::lseek(earlier.get(), 0, SEEK_END) > 0;
    if (goes_on && !is_flight_recording(earlier.get())) {
        errno = EEXIST;
        return fail_errno("{} is not a flight recorder's file", path_);
    }
    RecordingWriter writer = TRY(RecordingWriter::start(std::move(file), RecordingKind::flight));
    oldest_.reset();
    if (goes_on) {
        const auto recent = [&](Period run) -> Result<Period> {
            return Period{now - limits_.keep, std::max(run.end, now) + limits_.keep};
        };
        auto kept = RecordingReader::open(std::move(earlier), {}, path_, recent);
        if (!kept && kept.error().code != ENODATA) return Failure(kept.error());
        const uint64_t room =
            limits_.bytes - std::min(limits_.bytes, writer.bytes_written() + next_bytes);
        const bool is_full = kept && kept->drop_oldest_beyond(std::min(most_kept(), room));
        if (kept && kept->size() > 0) {
            TRY(writer.copy(*kept));
            if (const auto first = kept->read(0)) oldest_ = period_of(*first).start;
        }
        if (is_full) budget_.note_that_only_fits(now - oldest_.value_or(now));
    }
    writer_ = std::move(writer);
    return {};
}

Status FlightRecorder::write(Snapshot interval) {
    for (Process& process : interval.processes) process.key.generation += first_generation_;
    const Period period = period_of(interval);
    const std::string packed = TRY(budget_.pack(interval));
    const bool has_late_names = !interval.late_names.empty();
    const uint64_t bytes = packed.size() + (has_late_names ? 2 : 1) * kBlockOverhead;
    const bool is_due =
        period.end - oldest_.value_or(period.start) > limits_.keep + limits_.keep / 8 ||
        writer_->bytes_written() + bytes > limits_.bytes;
    if (is_due && writer_->intervals_written() > 0)
        TRY(begin_file(period.end, OutputFile::Existing::refuse, bytes));
    TRY(writer_->write_packed(packed, has_late_names));
    earlier_.reset();
    if (!oldest_) oldest_ = period.start;
    return {};
}

}  // namespace numatop
