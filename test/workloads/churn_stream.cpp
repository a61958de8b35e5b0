// churn_stream HOURS: writes perf.data in pipe mode for a two-node server on which, every second,
// a new process maps a new file, is sampled 20 times on stacks never seen before, and exits.
// Every fourth sample is remote.
#include <cstdio>
#include <cstdlib>

#include "test/workloads/perf_stream.h"

namespace churn_stream {

using namespace numatop::test::perf_stream;

constexpr uint64_t kCode = 0x400000, kData = 0x10000000, kBytes = 1 << 24, kSamples = 20;

std::string life_of_process(uint64_t second) {
    const auto pid = static_cast<uint32_t>(1000 + second % 4'000'000);
    const uint64_t task = halves(pid, pid), start = (second + 1) * 1'000'000'000;
    const auto stamp = [&](uint64_t time) { return words({task, time, 0}); };
    const auto task_record = [&](uint32_t type, uint64_t time) {
        return record(type, words({halves(pid, 1), halves(pid, 1), time}) + stamp(time));
    };
    const std::string name = "job" + std::to_string(second);
    std::string out = task_record(PERF_RECORD_FORK, start);
    out += record(PERF_RECORD_COMM, words({task}) + padded(name) + stamp(start + 1),
                  PERF_RECORD_MISC_COMM_EXEC);
    out += record(PERF_RECORD_MMAP,
                  words({task, kCode, kBytes, 0}) + padded("/jobs/" + name) + stamp(start + 2));
    out += record(PERF_RECORD_MMAP,
                  words({task, kData, kBytes, 0}) + padded("//anon") + stamp(start + 3),
                  PERF_RECORD_MISC_MMAP_DATA);
    for (uint64_t i = 0; i < kSamples; ++i) {
        const uint64_t ip = kCode + 16 * i, physical = (i % 4 == 0 ? 1 << 30 : 0) + 4096;
        out += record(PERF_RECORD_SAMPLE,
                      words({ip, task, start + 1000 + i, kData + 4096 * i, 0, 4, PERF_CONTEXT_USER,
                             ip, kCode + 0x1000 + i / 4, kCode + 0x2000, physical}),
                      PERF_RECORD_MISC_USER);
    }
    return out + task_record(PERF_RECORD_EXIT, start + 2000) + end_of_round();
}

bool emit(const std::string& bytes) {
    return std::fwrite(bytes.data(), bytes.size(), 1, stdout) == 1;
}

int run(double hours) {
    const uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_PHYS_ADDR;
    bool ok = emit(header() + event(attr_of(PERF_TYPE_RAW, 0x1d3, fields)) +
                   numa_topology({"0", "1"}) + memory_topology({1, 2}));
    for (uint64_t second = 0; ok && static_cast<double>(second) < hours * 3600; ++second) {
        ok = emit(life_of_process(second));
    }
    return ok ? 0 : 1;
}

}  // namespace churn_stream

int main(int argc, char** argv) {
    return churn_stream::run(argc > 1 ? std::strtod(argv[1], nullptr) : 1);
}
