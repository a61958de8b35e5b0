// Real programs on this machine, whose addresses change hands while they are sampled.

#include <gmock/gmock.h>
#include <malloc.h>

#include <thread>

#include "common/base/files.h"
#include "profile/snapshot/enum_names.h"
#include "profile/snapshot/query.h"
#include "test/support/made_up_nodes.h"
#include "test/support/programs.h"
#include "test/support/recorded_run.h"
#include "test/support/sample_log.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

class ChangingMemory : public testing::Test {
protected:
    void SetUp() override { SKIP_UNLESS_ROOT(); }

    std::string compile(const std::string& name, const std::string& source,
                        const std::string& flags = "") {
        const std::string prelude = R"(
            #define _GNU_SOURCE
            #include <dlfcn.h>
            #include <fcntl.h>
            #include <stdio.h>
            #include <sys/mman.h>
            #include <time.h>
            #include <unistd.h>
            #define MIB (1 << 20)
            #define ANONYMOUS(at, bytes, more) \
                mmap(at, bytes, 3, MAP_PRIVATE | MAP_ANONYMOUS | more, -1, 0)
            static inline void scan(volatile char* data, unsigned long bytes, double seconds) {
                unsigned long at = 1;
                for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
                    for (int i = 0; i < 99999; ++i) ++data[((at = at * 69069 + 1) >> 8) & (bytes - 1)];
            })";
        const Ran ran = run(fmt::format("gcc -O2 -w {} -o {} {}", flags, scratch / name,
                                        scratch.write(name + ".c", prelude + "\n" + source)));
        EXPECT_EQ(ran.status, 0) << ran.err;
        return scratch / name;
    }

    static std::map<std::string, double> samples_by_region(const Snapshot& snapshot) {
        std::map<std::string, double> samples;
        for (const Process& process : snapshot.processes) {
            for (const auto& [region, counts] : by_region(process)) {
                if (region != kNoRegion) samples[process[region].name] += counts.samples;
            }
        }
        return samples;
    }

    Scratch scratch;
};

TEST_F(ChangingMemory, LibrariesLoadedInTurnAtOneAddressKeepTheirOwnVariables) {
    const auto library = [&](const std::string& name) {
        return compile(
            name + ".so",
            fmt::format("static char {0}[MIB]; void* run() {{ scan({0}, MIB, 0.3); return {0}; }}",
                        name),
            "-shared -fPIC");
    };
    const std::string program = compile("app", R"(
        int main(int count, char** paths) {
            void* data[3];
            for (int at = 1; at < count; ++at) {
                void* library = dlopen(paths[at], RTLD_NOW);
                data[at] = ((void* (*)())dlsym(library, "run"))();
                dlclose(library);
            }
            return data[1] != data[2];
        })");
    auto samples =
        samples_by_region(record_run("-F 1000 --interval 9",
                                     program + " " + library("first") + " " + library("other"))
                              .snapshot);
    EXPECT_GT(samples["first"], 150);
    EXPECT_NEAR(samples["first"] / (samples["first"] + samples["other"]), 0.5, 0.1);
}

TEST_F(ChangingMemory, ABlockMovedOverAnUnmappedFileIsNotThatFile) {
    const std::string program = compile("app", R"(
        int main(int count, char** arguments) {
            for (int more = 0; more < atoi(arguments[1]); ++more)
                mmap(0, 4096, more % 2, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            int file = open("data", O_RDWR | O_CREAT, 0600);
            ftruncate(file, 16 * MIB);
            char* block = ANONYMOUS(0, 16 * MIB, MAP_POPULATE);
            char* place = mmap(0, 16 * MIB, 1, MAP_SHARED, file, 0);
            scan(block, 16 * MIB, 0.6);
            munmap(place, 16 * MIB);
            scan(mremap(block, 16 * MIB, 16 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, place), 16 * MIB, 1);
        })");
    // So many mappings are too many to read for every interval.
    for (const std::string more_mappings : {" 0", " 25000"}) {
        const auto samples = samples_by_region(
            record_run("-F 1000 --interval 0.5", program + more_mappings).snapshot);
        EXPECT_THAT(samples,
                    testing::Not(testing::Contains(testing::Key(testing::EndsWith("/data")))));
        EXPECT_GT(samples.at("[anon]"), more_mappings == " 0" ? 800 : 100);
    }
}

// The kernel tells of its exit as it starts, and takes away the events that it inherited.
TEST_F(ChangingMemory, ASetuidProgramKeepsItsRegions) {
    const std::string program =
        compile("app", "int main() { scan(ANONYMOUS(0, 16 * MIB, 0), 16 * MIB, 1); return 0; }");
    ASSERT_EQ(run(fmt::format("chown 65534 {0} && chmod u+s {0}", program)).status, 0);
    EXPECT_GT(samples_by_region(record_run("-F 1000", program).snapshot)["[anon]"], 500);
}

TEST_F(ChangingMemory, APageThatIsReadFirstIsPlacedByItsWriter) {
    const std::string program = compile("app", R"(
        __attribute__((noinline)) void reader(volatile char* data) {
            for (int at = 0; at < 128 * MIB; at += 4096) data[at];
        }
        __attribute__((noinline)) void writer(volatile char* data) {
            for (int at = 0; at < 128 * MIB; at += 4096) data[at] = 1;
        }
        int main() {
            char* data = ANONYMOUS(0, 128 * MIB, 0);
            madvise(data, 128 * MIB, MADV_NOHUGEPAGE);
            reader(data);
            writer(data);
            scan(data, 128 * MIB, 0.1);
        })");
    // At a fixed rate, another test's storm of faults brings no bursts.
    const Snapshot snapshot = record_run("-F 500", program).snapshot;
    std::map<std::string, double> pages;
    for (const Region& region : snapshot.processes.at(0).regions) {
        for (const FirstTouch& touch : region.first_touches) {
            pages[snapshot.code[snapshot.code.leaf_function(touch.stack)].name] += touch.pages;
        }
    }
    EXPECT_EQ(pages["reader"], 0);
    EXPECT_NEAR(pages["writer"], 32768, 32768 / 3.0);
}

TEST_F(ChangingMemory, MappingsThatAreGoneAreForgotten) {
    Background churn(compile("app", R"(
        int main() {
            for (char* at = (char*)(1L << 44);; at += 16384) {
                munmap(ANONYMOUS(at, 8192, 0), 8192);
                if ((long)at % (64 * 16384) == 0) usleep(500);
            }
        })"));
    const auto run =
        LiveRun::open(
            {.sampling = {.pids = {ProcessId{churn.pid()}}, .collection = {.chains = Chains::none}},
             .first_interval = std::chrono::milliseconds(500),
             .interval = std::chrono::milliseconds(500)},
            perf::real_kernel())
            .value();
    const auto heap_after = [&](uint64_t mappings) {
        const std::string path = fmt::format("/proc/{}/maps", churn.pid());
        for (uint64_t made = 0; made < mappings;) {
            run->advance().value();
            run->close_interval().value();
            for (int look = 0; look < 1000 && made < mappings; ++look) {
                for (const auto& mapping : os::parse_memory_maps(read_file(path).value())) {
                    const uint64_t offset = raw(mapping.range.start) - (uint64_t{1} << 44);
                    if (offset < uint64_t{1} << 40) made = offset / 16384;
                }
            }
        }
        return static_cast<double>(::mallinfo2().uordblks);
    };
    const double early = heap_after(20'000);
    EXPECT_LT(heap_after(200'000) - early, 16 << 20);  // keeping them would take 50 MiB
}

TEST_F(ChangingMemory, OnlyTheTargetsMappingsAreRecorded) {
    struct Mappings : RecordSink {
        void on_sample(const perf::Sample&, const SampleMeaning&) override {}
        void on_record(const perf::Record& record) override {
            if (const auto* mmap = std::get_if<perf::Mmap>(&record)) pids.insert(raw(mmap->pid));
        }
        std::set<int> pids;
    } mappings;
    const std::string program =
        compile("app", "int main() { for (;; usleep(1000)) munmap(ANONYMOUS(0, MIB, 0), MIB); }");
    const Background target(program), other(program);
    const SampleLog log({.pids = {ProcessId{target.pid()}}});
    for (int batch = 0; batch < 2 || mappings.pids.empty(); ++batch) {
        log.source->ready().wait(std::chrono::seconds(1));
        log.source->ready().take();
        log.source->deliver(mappings).value();
    }
    EXPECT_THAT(mappings.pids, testing::ElementsAre(target.pid()));
}

TEST_F(ChangingMemory, ASecondsStallOfTheEngineLosesNoSampleWhileEachWakesTheReader) {
    const Background busy(compile("app", "int main() { scan(ANONYMOUS(0, MIB, 0), MIB, 60); }"));
    const auto run = MadeUpNodes{[](VirtualAddress) { return NodeId{0}; }}.start(
        {.sampling = {.pids = {ProcessId{busy.pid()}},
                      .fixed_rate_hz = 2000,
                      .collection = {.chains = Chains::none}}});
    std::this_thread::sleep_for(std::chrono::seconds(1));
    EXPECT_EQ(run->close_interval()->quality.lost, 0);
}

// Of the user samples of a shell's children, whose pages all lie on a made-up node.
double unknown_share_of(const std::string& script) {
    const Background shell(fmt::format("sh -c 'sleep 0.3; while :; do {}; done'", script));
    const MadeUpNodes machine{.node_of_page = [](VirtualAddress) { return NodeId{1}; }};
    Counts sum;
    const Snapshot snapshot =
        machine.profile(shell.pid(), std::chrono::seconds(4), {.fixed_rate_hz = 1000});
    std::map<std::string_view, uint64_t> doubts;
    for (const Process& process : snapshot.processes) {
        for (const Tally& tally : process.tallies) {
            if (tally.key.mode != Mode::user) continue;
            sum.add(tally);
            doubts[name_of(tally.key.doubt)] += tally.sums.samples;
        }
    }
    for (const auto& [doubt, samples] : doubts) fmt::print("{} {}, ", doubt, samples);
    return static_cast<double>(sum.unknown) / static_cast<double>(sum.samples);
}

TEST_F(ChangingMemory, ACompilerLoopKeepsItsPages) {
    const std::string source = scratch.write("in.cpp", "#include <string>\nstd::string s{\"a\"};");
    EXPECT_LT(unknown_share_of("g++ -O2 -c -o /dev/null " + source), 0.1);
}

TEST_F(ChangingMemory, AShellPipelineKeepsItsPages) {
    EXPECT_LT(unknown_share_of("seq 30000 | sort -r | uniq | gzip | wc -c >/dev/null"), 0.1);
}

}  // namespace
}  // namespace numatop::test
