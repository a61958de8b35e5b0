// server_stream timer|loads SECONDS: writes perf.data in pipe mode for a server of 512 busy CPUs on
// 16 nodes, sampled at 1 kHz without stacks. Its 64 processes have 8 threads and 8 regions each,
// and run this program's own code, which `--symfs /` finds. Every fourth sample is on another node.
#include <link.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "test/workloads/load_sites.h"
#include "test/workloads/perf_stream.h"

namespace server_stream {

using namespace numatop::test::perf_stream;
using namespace numatop::test::load_sites;

constexpr uint32_t kCpus = 512, kNodes = 16, kCpusPerNode = kCpus / kNodes;
constexpr uint32_t kThreadsPerProcess = 8, kRegions = 8, kFirstTid = 1000, kSamplesPerRound = 100;
constexpr uint64_t kData = uint64_t{1} << 40, kGiB = 1 << 30, kPeriod = 1'000'000;
// As x86-64 perf numbers them: all general registers, the pc and the flags.
constexpr uint64_t kRegisterMask = 0xff03ff, kRegisterCount = 18, kPcRegister = 8;

uint64_t task_on(uint32_t cpu) {
    return halves(kFirstTid + cpu / kThreadsPerProcess * kThreadsPerProcess, kFirstTid + cpu);
}

std::string description(bool is_timer) {
    const uint64_t fields =
        PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
        PERF_SAMPLE_PHYS_ADDR |
        (is_timer ? PERF_SAMPLE_REGS_USER
                  : PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC);
    perf_event_attr attr = is_timer ? attr_of(PERF_TYPE_SOFTWARE, 0, fields, kPeriod)
                                    : attr_of(PERF_TYPE_RAW, 0x1cd, fields);
    attr.precise_ip = is_timer ? 0 : 2;
    attr.sample_regs_user = is_timer ? kRegisterMask : 0;
    std::vector<std::string> cpu_lists;
    std::vector<uint64_t> blocks;
    for (uint32_t node = 0; node < kNodes; ++node) {
        cpu_lists.push_back(std::to_string(node * kCpusPerNode) + "-" +
                            std::to_string((node + 1) * kCpusPerNode - 1));
        blocks.push_back(uint64_t{1} << node);
    }
    return header() + event(attr) + feature(6, sized("x86_64")) + numa_topology(cpu_lists) +
           memory_topology(blocks);
}

std::string processes() {
    // In a position-independent program, code lies at its file offset from the start.
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(kLoads[0]), &self);
    const auto start = reinterpret_cast<uint64_t>(self.dli_fbase);
    const std::string path = std::filesystem::read_symlink("/proc/self/exe");
    std::string out;
    for (uint32_t cpu = 0; cpu < kCpus; cpu += kThreadsPerProcess) {
        const uint64_t task = task_on(cpu);
        const std::string stamp = words({task, 0, 0});
        out += record(PERF_RECORD_COMM, words({task}) + padded("server") + stamp);
        out += record(PERF_RECORD_MMAP, words({task, start, 1 << 20, 0}) + padded(path) + stamp);
        for (uint64_t region = 0; region < kRegions; ++region) {
            out +=
                record(PERF_RECORD_MMAP,
                       words({task, kData + 2 * region * kGiB, kGiB, 0}) + padded("//anon") + stamp,
                       PERF_RECORD_MISC_MMAP_DATA);
        }
    }
    return out;
}

std::string sample(bool is_timer, uint32_t cpu, uint64_t tick, std::mt19937_64& random) {
    // Each instruction keeps to its own region.
    const uint64_t site = draw_site(random);
    const auto ip = reinterpret_cast<uint64_t>(kLoads[site]);
    const uint64_t address = kData + 2 * (site % kRegions) * kGiB + random() % kGiB / 8 * 8;
    const bool is_remote = tick % 4 == 0;
    const uint64_t node = (cpu / kCpusPerNode + (is_remote ? 1 + random() % 15 : 0)) % kNodes;
    std::vector<uint64_t> fields{ip, task_on(cpu), (tick + 1) * kPeriod + cpu * 7919 % kPeriod};
    if (is_timer) {
        fields.insert(fields.end(), {cpu, PERF_SAMPLE_REGS_ABI_64});
        for (uint64_t i = 0; i < kRegisterCount; ++i) {
            fields.push_back(i == kPcRegister ? ip : address);
        }
    } else {
        const uint64_t level = is_remote ? PERF_MEM_LVL_REM_RAM1 : PERF_MEM_LVL_LOC_RAM;
        const uint64_t origin = PERF_MEM_OP_LOAD | (level | PERF_MEM_LVL_HIT) << PERF_MEM_LVL_SHIFT;
        fields.insert(fields.end(),
                      {address, cpu, (is_remote ? 400 : 250) + random() % 60, origin});
    }
    fields.push_back(node * kGiB + address % kGiB + 1);
    return record(PERF_RECORD_SAMPLE, words(fields), PERF_RECORD_MISC_USER);
}

int run(bool is_timer, double seconds) {
    std::mt19937_64 random(1);
    std::string out = description(is_timer) + processes();
    // Like perf, it takes each CPU's ring in turn.
    for (uint64_t first = 0; static_cast<double>(first) < seconds * 1000;
         first += kSamplesPerRound) {
        for (uint32_t cpu = 0; cpu < kCpus; ++cpu) {
            for (uint64_t tick = first; tick < first + kSamplesPerRound; ++tick) {
                out += sample(is_timer, cpu, tick, random);
            }
        }
        out += end_of_round();
        if (std::fwrite(out.data(), out.size(), 1, stdout) != 1) return 1;
        out.clear();
    }
    return 0;
}

}  // namespace server_stream

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    return server_stream::run(std::string_view(argv[1]) == "timer", std::strtod(argv[2], nullptr));
}
