// The input is a perf.data file.
#include "profile/source/perf_data_source.h"
#include "test/fuzz/memory_file.h"

namespace fuzz_perf_data {

using namespace numatop;

// Reads all that a sample's views point at.
struct Toucher : RecordSink {
    void on_sample(const perf::Sample& sample, const SampleMeaning& /*meaning*/) override {
        for (const uint64_t address : sample.callchain) sum += address;
        for (unsigned number = 0; number < 64; ++number) {
            sum += sample.registers.get(number).value_or(0);
        }
        if (!sample.stack.empty()) sum += static_cast<uint64_t>(sample.stack.back());
    }
    void on_record(const perf::Record& /*record*/) override {}

    uint64_t sum = 0;
};

void read_input(Bytes input) {
    // A small compressed input can stand for gigabytes.
    constexpr int kMostBatches = 64;
    const auto source = open_perf_data(test::memory_file(input), {}, "input");
    if (!source) return;
    Toucher sink;
    for (int batch = 0; batch < kMostBatches; ++batch) {
        const auto progress = (*source)->deliver(sink);
        if (!progress || progress->finished) break;
    }
    (*source)->measurement();
    (*source)->topology();
    (*source)->architecture();
}

}  // namespace fuzz_perf_data

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    fuzz_perf_data::read_input(std::as_bytes(std::span(data, size)));
    return 0;
}
