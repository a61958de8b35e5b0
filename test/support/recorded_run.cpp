#include "test/support/recorded_run.h"

#include "common/base/files.h"
#include "profile/recording/recording.h"
#include "profile/snapshot/merge.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {

Snapshot read_whole_recording(const std::string& path) {
    const auto reader = RecordingReader::open(open_for_reading(path).value(), {}, path).value();
    SnapshotMerger merger;
    for (size_t index = 0; index < reader.size(); ++index) merger.add(reader.read(index).value());
    return merger.take();
}

RecordedRun record_run(const std::string& options, const std::string& command) {
    const Scratch scratch;
    const Ran ran = run(fmt::format("cd {} && {} record {} -o run.numatop -- {}", scratch.path(),
                                    numatop_path(), options, command),
                        600);
    if (ran.status != 0) throw std::runtime_error(ran.err);
    return {read_whole_recording(scratch / "run.numatop"), ran.out};
}

}  // namespace numatop::test
