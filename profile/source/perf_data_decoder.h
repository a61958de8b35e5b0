#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "common/perf/file/file_reader.h"
#include "common/perf/loss_ledger.h"
#include "profile/source/perf_data_events.h"

namespace numatop {

// What has been learnt of a file so far. A pipe tells it on the way.
struct FileFacts {
    os::Topology topology;
    sym::Architecture architecture = sym::Architecture::other;
    Measurement measurement;
    perf::FileOrigin origin;
};

// Records in time order.
struct DecodedBatch {
    struct Sample {
        perf::Sample fields;
        SampleMeaning meaning;
    };
    struct Other {
        size_t samples_before = 0;
        perf::Record record;
    };

    std::vector<Sample> samples;
    std::vector<Other> others;
    std::vector<std::shared_ptr<perf::Chunk>> chunks;  // no later batch points into these
    Result<RecordSource::Progress> progress;
    std::shared_ptr<const FileFacts> facts;
};

// Turns a perf.data file into batches, with what each sample means. It must outlive them.
class PerfDataDecoder {
public:
    PerfDataDecoder(std::unique_ptr<perf::FileReader> reader, std::string name);

    void fill(DecodedBatch& batch);
    std::shared_ptr<const FileFacts> facts();

private:
    Result<RecordSource::Progress> add_records(DecodedBatch& batch);
    bool add_sample(Bytes bytes, const perf::FileEvent& event, DecodedBatch& batch);
    bool add_other(Bytes bytes, const perf::FileEvent& event, DecodedBatch& batch);
    void find_meaning(const perf::Sample& sample, const FileEventUse& use,
                      SampleMeaning& meaning) const;
    void follow_description();

    std::unique_ptr<perf::FileReader> reader_;
    const perf::FileDescription& file_;
    std::string name_;
    std::optional<uint64_t> planned_revision_;
    FileEventPlan plan_;
    os::Vendor vendor_ = os::Vendor::other;
    perf::LossLedger losses_;
    Time until_{};
    uint64_t unreadable_ = 0;
    std::shared_ptr<const FileFacts> facts_;
    std::tuple<uint64_t, size_t, uint64_t, bool> facts_as_of_;
};

}  // namespace numatop
