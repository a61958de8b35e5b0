// Names that come late or change, and callers that only the CPU knows, as a report shows them.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/workloads/perf_stream.h"

namespace numatop::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class ChangingCode : public testing::Test {
protected:
    // In the scratch folder, with the program as $N.
    Ran shell(const std::string& commands) const {
        return run(fmt::format("cd {}; N={}; {}", scratch.path(), numatop_path(), commands));
    }

    Scratch scratch;
};

#ifdef __x86_64__
TEST_F(ChangingCode, AMapThatIsWrittenAtExitNamesTheWholeRun) {
    SKIP_UNLESS_ROOT();
    scratch.write("jit.c", R"(
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <time.h>
        #include <unistd.h>
        int main(int count, char **words) {
            char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
            memcpy(code, "\x0f\xaf\xc0\xff\xcf\x75\xf9\xc3", 8);  // multiplies %edi times
            while (clock() < CLOCKS_PER_SEC * 3 / 10) ((void (*)(int))code)(1000000);
            if (count == 1) return 0;
            sprintf(path, "/tmp/perf-%d.map", getpid());
            fprintf(fopen(path, "w"), "%p 8 Late::spin\n", code);
            fprintf(fopen("maps", "a"), "%s\n", path);
        })");
    ASSERT_EQ(shell("gcc -O2 jit.c -o jit").status, 0);
    const std::string sampling = "--interval 0.1 -F 1000 -- ./jit";
    const Ran without = shell("$N report --format folded " + sampling);
    EXPECT_THAT(without.err, HasSubstr("generated has no names"));
    EXPECT_THAT(lines_of(without.out),
                testing::Contains(ContainsRegex(";main;\\[jit[^;]*$")).Times(1));

    const Ran live = shell(fmt::format("$N report --format folded {} map", sampling));
    const Ran recorded =
        shell(fmt::format("$N record -o run {} map 2>/dev/null; $N report --format folded -i run; "
                          "$N report --format folded -i run --to +0.2s",
                          sampling));
    const Ran page = shell(fmt::format("$N report --format html {} map", sampling));
    shell("xargs rm <maps");
    for (const Ran& ran : {live, recorded}) {
        EXPECT_THAT(ran.out, ContainsRegex("jit;_start;[^\n]*main;Late::spin [0-9]+")) << ran.err;
        EXPECT_THAT(ran.out, Not(HasSubstr("[jit")));
        EXPECT_THAT(ran.err, Not(HasSubstr("has no names")));
    }
    EXPECT_THAT(page.out, HasSubstr("Late::spin"));
    EXPECT_THAT(page.out, Not(ContainsRegex("\\[jit[ 0-9]*]\\+0x")));
}

TEST_F(ChangingCode, CallersComeFromTheBranchStack) {
    using namespace perf_stream;
    scratch.write("program.c", R"(
        __attribute__((noipa)) void leaf(void) {}
        __attribute__((noipa)) void middle(void) { leaf(); __asm__("nop"); }
        void _start(void) { __asm__(".cfi_undefined rip"); middle(); __asm__("nop"); })");
    const Ran built = shell(
        "gcc -O1 program.c -nostdlib -shared -Bsymbolic -Wl,-z,noseparate-code -o program; "
        "nm program | sed -n 's/ T .*//p'");
    const auto lines = lines_of(built.out);  // _start, leaf, middle
    ASSERT_EQ(lines.size(), 3U) << built.err;
    constexpr uint64_t kBase = 0x10000, kIntoCall = 4;
    const uint64_t start = kBase + parse_hex(lines[0]).value() + kIntoCall,
                   leaf = kBase + parse_hex(lines[1]).value(),
                   middle = kBase + parse_hex(lines[2]).value() + kIntoCall;
    const auto sample = [&](const std::vector<uint64_t>& calls) {
        std::string branches = words({calls.size(), 0});
        for (const uint64_t call : calls) branches += words({call, leaf, 0});
        // Frame pointers have led astray.
        return record(
            PERF_RECORD_SAMPLE,
            words({leaf, halves(7, 7), 3, uint64_t(PERF_CONTEXT_USER), leaf, start + 1}) + branches,
            PERF_RECORD_MISC_USER);
    };
    const auto folded = [&](uint64_t branch_kind) {
        perf_event_attr attr = attr_of(
            PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES,
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK);
        attr.branch_sample_type =
            branch_kind | PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_HW_INDEX;
        scratch.write("perf.data", header() + event(attr) + feature(6, sized("x86_64")) +
                                       record(PERF_RECORD_MMAP,
                                              words({halves(7, 7), kBase, 4096, 0}) +
                                                  padded("/program") + words({halves(7, 7)}),
                                              PERF_RECORD_MISC_USER) +
                                       sample({middle, start}) + sample({middle, start}) +
                                       sample({middle}));
        return shell("$N report --format folded --symfs . -i perf.data | cut -d';' -f2-").out;
    };
    const std::string calls = folded(PERF_SAMPLE_BRANCH_CALL_STACK);
    EXPECT_THAT(lines_of(calls),
                testing::UnorderedElementsAre("_start;middle;leaf 2", "[cut];middle;leaf 1"));
    EXPECT_EQ(folded(PERF_SAMPLE_BRANCH_ANY), "_start;leaf 3\n");
}
#endif

// The programs are attached to nothing, and only divide.
TEST_F(ChangingCode, BpfProgramsThatComeAndGoHaveTheirOwnNames) {
    SKIP_UNLESS_ROOT();
    scratch.write("load.c", R"(
        #include <linux/bpf.h>
        #include <stdio.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            static struct bpf_insn code[1000] = {{BPF_ALU64 | BPF_MOV, .imm = 1}};
            for (int i = 1; i < 999; ++i) code[i] = (struct bpf_insn){BPF_ALU64 | BPF_DIV, .imm = 7};
            code[999].code = BPF_JMP | BPF_EXIT;
            for (int turn = 1; turn <= 3; ++turn) {
                static union bpf_attr load, test;
                static char packet[64], license[] = "GPL";
                load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
                load.insns = (long)code, load.insn_cnt = 1000, load.license = (long)license;
                sprintf(load.prog_name, "turn%d", turn);
                test.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
                test.test.data_in = (long)packet, test.test.data_size_in = 64, test.test.repeat = 500;
                while (clock() < turn * CLOCKS_PER_SEC / 10) {
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof test)) return 77;
                }
                close(test.test.prog_fd);
}
})");
    const Ran ran = shell(
        "grep -qv 0 /proc/sys/net/core/bpf_jit_enable || exit 77; gcc -O2 load.c -o load && "
        "$N report --format folded -F 1000 -- ./load");
    if (ran.status == 77) GTEST_SKIP() << "needs BPF and its compiler";
    for (const char* name : {"turn1", "turn2", "turn3"})
        EXPECT_THAT(ran.out, ContainsRegex(fmt::format(";bpf_prog_[0-9a-f]+_{}", name))) << ran.err;
}

}  // namespace
}  // namespace numatop::test
