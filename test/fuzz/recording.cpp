// The input is a recording or, since checksums stop most changes to one, a bare encoded snapshot.
#include "profile/recording/recording.h"

#include "profile/diff/diff.h"
#include "profile/recording/codec.h"
#include "profile/snapshot/merge.h"
#include "test/fuzz/memory_file.h"

namespace fuzz_recording {

using namespace numatop;

// Whatever passes for sound must be safe to follow every index of.
void use(const Snapshot& snapshot) {
    SnapshotMerger merger({4, 4, 4, 8, 4, 16, 64});
    merger.add(snapshot);
    merger.add(snapshot);
    const Snapshot sum = merger.take();
    [[maybe_unused]] const auto diff = diff_snapshots(snapshot, sum);
}

void read_input(Bytes input) {
    if (!looks_like_recording(input)) {
        const auto snapshot = recording::decode_snapshot(text_of(input));
        if (snapshot && recording::check_references(*snapshot)) use(*snapshot);
        return;
    }
    const auto reader = RecordingReader::open(test::memory_file(input), {}, "input");
    for (size_t index = 0; reader && index < reader->size(); ++index) {
        if (const auto snapshot = reader->read(index)) use(*snapshot);
    }
}

}  // namespace fuzz_recording

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    fuzz_recording::read_input(std::as_bytes(std::span(data, size)));
    return 0;
}
