#include "profile/source/perf_data_source.h"

#include "common/base/pipeline.h"
#include "common/perf/file/file_header.h"
#include "profile/source/perf_data_decoder.h"

namespace numatop {
namespace {

void pass_on(const DecodedBatch& batch, RecordSink& sink) {
    size_t next = 0;
    const auto pass_samples = [&](size_t end) {
        for (; next < end; ++next) {
            sink.on_sample(batch.samples[next].fields, batch.samples[next].meaning);
        }
    };
    for (const DecodedBatch::Other& other : batch.others) {
        pass_samples(other.samples_before);
        sink.on_record(other.record);
    }
    pass_samples(batch.samples.size());
}

// While the sink takes one batch, another thread reads, orders and decodes the next ones.
class PerfFileSource final : public PerfDataSource {
public:
    PerfFileSource(std::unique_ptr<perf::FileReader> reader, std::string name)
        : decoder_(std::in_place, std::move(reader), std::move(name)), facts_(decoder_->facts()) {}

    Origin origin() const override { return facts_->origin; }
    os::Topology topology() const override { return facts_->topology; }
    sym::Architecture architecture() const override { return facts_->architecture; }
    Measurement measurement() const override { return facts_->measurement; }

    Result<Progress> deliver(RecordSink& sink) override {
        constexpr size_t kBatches = 5;
        if (is_last(progress_)) return progress_;
        if (!batches_) {
            batches_.emplace(kBatches, [this](DecodedBatch& batch) {
                decoder_->fill(batch);
                return !is_last(batch.progress);
            });
        }
        const DecodedBatch& batch = batches_->next();
        facts_ = batch.facts;
        pass_on(batch, sink);
        progress_ = batch.progress;
        if (is_last(progress_)) {  // their memory can serve the last snapshot
            batches_.reset();
            decoder_.reset();
        }
        return progress_;
    }

private:
    static bool is_last(const Result<Progress>& progress) {
        return !progress || progress->finished;
    }

    std::optional<PerfDataDecoder> decoder_;
    std::shared_ptr<const FileFacts> facts_;
    Result<Progress> progress_;
    std::optional<Pipeline<DecodedBatch>> batches_;
};

}  // namespace

bool looks_like_perf_data(Bytes head) {
    return perf::has_perf_magic(head);
}

Result<std::unique_ptr<PerfDataSource>> open_perf_data(UniqueFd file, Bytes head,
                                                       const std::string& name) {
    auto reader = perf::FileReader::open(std::move(file), head);
    if (!reader) return fail("cannot read {}: {}", name, reader.error().message);
    return std::make_unique<PerfFileSource>(*std::move(reader), name);
}

}  // namespace numatop
