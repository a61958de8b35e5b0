// Programs are stepped one instruction at a time, and unwound at each. The oracle is the calls and
// returns that were seen on the way.
#ifdef __x86_64__

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "common/os/process_memory.h"
#include "sym/elf_module.h"
#include "sym/unwinder.h"
#include "test/unit/sym/built_programs.h"

namespace numatop::sym {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;

class Tracee {
public:
    // It runs as far as its first breakpoint.
    explicit Tracee(const std::string& path) : pid_(::fork()) {
        if (pid_ == 0) {
            if (::ptrace(PTRACE_TRACEME, 0, 0, 0) == 0) ::execl(path.c_str(), "tracee", nullptr);
            ::_exit(1);
        }
        is_stopped_ = wait_for_signal() == SIGTRAP;
    }
    Tracee(const Tracee&) = delete;
    Tracee& operator=(const Tracee&) = delete;
    ~Tracee() {
        if (is_stopped_ && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
    }

    pid_t pid() const { return pid_; }
    bool is_stopped() const { return is_stopped_; }

    bool resume(__ptrace_request how) {
        for (long signal = 0; is_stopped_ && signal != SIGTRAP;) {
            ::ptrace(how, pid_, 0, signal);
            signal = wait_for_signal();
            is_stopped_ = signal != 0;
        }
        return is_stopped_;
    }

    StackSample sample() {
        user_regs_struct r{};
        ::ptrace(PTRACE_GETREGS, pid_, 0, &r);
        const bool is_narrow = r.cs == 0x23;
        const size_t size =
            os::read_process_memory(ProcessId{pid_}, VirtualAddress{r.rsp}, stack_).value();
        StackSample sample{is_narrow ? Architecture::i386 : Architecture::x86_64,
                           VirtualAddress{r.rip},
                           VirtualAddress{r.rsp},
                           VirtualAddress{r.rbp},
                           std::nullopt,
                           Bytes(stack_).first(size)};
        sample.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
                            r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
        if (is_narrow) sample.registers = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi};
        sample.known_registers = UINT16_MAX;
        return sample;
    }

    uint8_t byte_at(VirtualAddress address) const {
        return ::ptrace(PTRACE_PEEKTEXT, pid_, raw(address), 0);
    }

private:
    int wait_for_signal() const {
        int status = 0;
        return ::waitpid(pid_, &status, 0) == pid_ && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    }

    pid_t pid_;
    bool is_stopped_ = false;
    std::vector<std::byte> stack_{32 << 10};
};

constexpr std::string_view kSteppedProgram = R"(
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#define OWN __attribute__((noipa)) static
volatile long sink;
OWN long leaf(long n) { return n * 3; }
OWN long saves_registers(long a, long b) { return leaf(a) + leaf(b) * a + leaf(a + b) * b; }
OWN long grows_stack(int n) { volatile char *p = alloca(n); p[0] = n; return saves_registers(p[0], n) + 1; }
OWN long realigns(int n) {
    _Alignas(64) volatile char wide[64]; volatile char *p = alloca(n);
    wide[0] = p[0] = n; return grows_stack(wide[0]) + p[0];
}
OWN int compare(const void *a, const void *b) { sink = realigns(9); return *(int *)a - *(int *)b; }
int main(void) {
    int numbers[2] = {2, 1};
    struct timespec now;
#ifdef GENERATED
    char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, GENERATED, sizeof GENERATED);
#endif
    __asm__ volatile("int3");
#if defined GENERATED
    sink = ((int (*)(void *, void *, void *))code)(numbers, numbers + 1, compare);
#elif defined ALONE
    sink = compare(numbers, numbers + 1);
#else
    qsort(numbers, 2, sizeof(int), compare);
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#endif
    __asm__ volatile("int3");
    return 0;
})";

struct Variant {
    const char* name;
    const char* build;  // makes ./program from program.c
    const char* needs = "gcc";
    int percent_whole = 100;
    bool has_names = true;
};

class EveryInstruction : public BuildsPrograms, public testing::WithParamInterface<Variant> {};

TEST_P(EveryInstruction, HasItsTrueCallers) {
    SKIP_WITHOUT_PROGRAM(GetParam().needs);
    scratch.write("program.c", kSteppedProgram);
    shell(fmt::format("cc() {{ gcc -O2 program.c -o program \"$@\"; }}; {}", GetParam().build));
    Tracee tracee(scratch / "program");
    if (!tracee.resume(PTRACE_CONT))
        GTEST_SKIP() << "needs ptrace, and a kernel that runs this program";
    ModuleStore store({});
    AddressSpace space = space_of(store, tracee.pid());
    Unwinder unwinder;
    std::vector<Location> outer;  // main's callers
    StackSample sample = tracee.sample();
    ASSERT_TRUE(unwinder.unwind(space, sample, outer));
    outer.erase(outer.begin());
    const std::optional<VirtualAddress> stack_top = unwinder.stack_top();
    ASSERT_TRUE(stack_top);

    const size_t word = sample.architecture == Architecture::i386 ? 4 : 8;
    std::vector<std::pair<VirtualAddress, Location>> calls;  // the slot, and the caller
    std::set<std::string> names;
    int steps = 0, whole = 0;
    for (; tracee.byte_at(sample.pc) != 0xcc; ++steps) {
        const StackSample before = sample;
        ASSERT_TRUE(tracee.resume(PTRACE_SINGLESTEP));
        sample = tracee.sample();
        VirtualAddress top{};
        std::memcpy(&top, sample.stack.data(), word);
        while (!calls.empty() && calls.back().first < sample.stack_pointer) calls.pop_back();
        if (sample.stack_pointer == before.stack_pointer - word && top - before.pc - 2 < 8 &&
            sample.pc != top) {
            calls.emplace_back(sample.stack_pointer, space.locate(top - 1));
        }
        std::vector<Location> expected{space.locate(sample.pc)}, frames;
        for (auto call = calls.rbegin(); call != calls.rend(); ++call)
            expected.push_back(call->second);
        expected.insert(expected.end(), outer.begin(), outer.end());
        sample.stack = sample.stack.first(*stack_top - sample.stack_pointer);
        const bool is_whole = unwinder.unwind(space, sample, frames);
        names.insert(name_of(frames.front()));
        whole += is_whole && frames == expected ? 1 : 0;
        if (GetParam().percent_whole == 100 || is_whole) {
            ASSERT_TRUE(is_whole && frames == expected)
                << frames.size() << " frames of " << expected.size()
                << fmt::format(" at {}+{:#x}", frames[0].module->path(), raw(frames[0].offset));
        }
    }
    EXPECT_GE(whole * 100, steps * GetParam().percent_whole) << whole << " of " << steps;
    if (GetParam().has_names) {
        EXPECT_THAT(names, IsSupersetOf({"main", "compare", "realigns", "grows_stack", "leaf"}));
    }
}

// A chain is right or marked. It is marked in the i386 C library's assembly, whose unwind entries
// are wrong, and without tables at an indirect jump and in a prologue that realigns the stack.
INSTANTIATE_TEST_SUITE_P(
    Unwind, EveryInstruction,
    testing::Values(
        Variant{"lazy_binding", "cc"},
        Variant{"no_pie_ibt", "cc -no-pie -fcf-protection -Wl,-z,now,-z,ibtplt"},
        Variant{"static_without_header", "cc -static -Wl,--no-eh-frame-hdr"},
        Variant{"gold", "cc -fuse-ld=gold -Wl,-z,now", "ld.gold"},
        Variant{"lld", "ln -s $(which ld.lld-19) ld; cc -B. -Wl,-z,now", "ld.lld-19"},
        Variant{"mold", "cc -fuse-ld=mold -Wl,-z,now", "mold"},
        Variant{"i386", "cc -m32 -Wl,-z,now", "gcc", 90},
        Variant{"debug_frame_in_debug_file",
                "cc -DALONE -g -gz -fno-asynchronous-unwind-tables; objcopy --only-keep-debug "
                "program debug;"
                "objcopy -S --add-gnu-debuglink=debug program"},
        Variant{"frame_pointers", "cc -DALONE -O0 -fno-asynchronous-unwind-tables", "gcc", 99},
        Variant{"no_tables", "cc -DALONE -fno-asynchronous-unwind-tables", "gcc", 97},
        Variant{"no_tables_i386", "cc -m32 -DALONE -fno-asynchronous-unwind-tables", "gcc", 95},
        Variant{"no_tables_stripped", "cc -DALONE -s -fno-asynchronous-unwind-tables", "gcc", 97,
                false},
        Variant{"musl", "musl-gcc -O2 program.c -o program", "musl-gcc", 98},
        Variant{"musl_static", "musl-gcc -O2 -static program.c -o program", "musl-gcc", 98},
        // sub $8, %rsp; call *%rdx; add $8, %rsp; ret
        Variant{"generated_without_frame_pointer",
                R"(cc -DGENERATED='"\x48\x83\xec\x08\xff\xd2\x48\x83\xc4\x08\xc3"')"},
        // push %rbp; mov %rsp, %rbp; call *%rdx; leave; ret
        Variant{"generated_with_frame_pointer",
                R"(cc -DGENERATED='"\x55\x48\x89\xe5\xff\xd2\xc9\xc3"')"},
        Variant{"no_section_headers", "cc -Wl,-z,now; llvm-objcopy-19 --strip-sections program",
                "llvm-objcopy-19", 100, false}),
    [](const auto& variant) { return variant.param.name; });

class Unwind : public BuildsPrograms {
protected:
    // The names at the first breakpoint; "cut" ends a stack that is not whole.
    std::vector<std::string> chain_of(Tracee& tracee, size_t stack_bytes = SIZE_MAX) {
        AddressSpace space = space_of(store, tracee.pid());
        StackSample sample = tracee.sample();
        sample.stack = sample.stack.first(std::min(stack_bytes, sample.stack.size()));
        std::vector<Location> frames;
        const bool is_whole = unwinder.unwind(space, sample, frames);
        std::vector<std::string> names;
        for (const Location frame : frames) {
            if (frame.module->path().starts_with(scratch.path())) names.push_back(name_of(frame));
            if (frame.module->path().starts_with("["))
                names.push_back(frame.module->path().substr(0, 4));
        }
        if (!is_whole) names.emplace_back("cut");
        return names;
    }

    ModuleStore store{{}};
    Unwinder unwinder;
};

#define RUN_TO_BREAKPOINT(tracee) \
    if (!(tracee).resume(PTRACE_CONT)) GTEST_SKIP() << "needs ptrace"

TEST_F(Unwind, PcBeyondASignalFrameIsExactColdAndWarm) {
    scratch.write("trap.c", R"(
        #include <signal.h>
        __asm__("before: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; nop; .cfi_endproc;"
                ".type before, @function; .size before, . - before;"
                "traps: .cfi_startproc; ud2; .cfi_endproc; .type traps, @function; .size traps, 2");
        void traps(void);
        static void handler(int number) { __asm__ volatile("int3"); }
        int main(void) { signal(SIGILL, handler); traps(); return 1; })");
    shell("gcc -O2 trap.c -o trap");
    Tracee tracee(scratch / "trap");
    RUN_TO_BREAKPOINT(tracee);
    for (int round = 0; round < 2; ++round) {
        EXPECT_THAT(chain_of(tracee), ElementsAre("handler", "traps", "main", "_start"));
    }
    EXPECT_THAT(chain_of(tracee, 64), ElementsAre("handler", "cut"));
}

TEST_F(Unwind, ACoroutinesChainEndsAtItsOwnBase) {
    scratch.write("program.c", R"(
        #include <ucontext.h>
        static void coroutine(void) { __asm__ volatile("int3"); }
        int main(void) {
            char stack[8192] = {0};
            ucontext_t context, back;
            getcontext(&context);
            context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
            makecontext(&context, coroutine, 0);
            return swapcontext(&back, &context);
        })");
    shell("gcc -O2 -fno-omit-frame-pointer program.c -o program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("coroutine"));
}

TEST_F(Unwind, AssemblyThatPushesWithoutTellingItsTable) {
    scratch.write("program.c", R"(
        __asm__(".type careless, @function; careless: .cfi_startproc;"
                "push $0; int3; push $7; int3; push $7; int3; add $24, %rsp; ret;"
                ".cfi_endproc; .size careless, .-careless");
        void careless(void);
        int main(void) { careless(); return 0; })");
    shell("gcc -O2 program.c -o program");
    Tracee tracee(scratch / "program");
    for (int words = 1; words <= 2; ++words) {
        RUN_TO_BREAKPOINT(tracee);
        EXPECT_THAT(chain_of(tracee), ElementsAre("careless", "main", "_start")) << words;
    }
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("careless", "cut"));
}

// Code that never returns says nothing of its frame.
TEST_F(Unwind, AFramePointerIsFollowedUnlessItWouldSkipACaller) {
    scratch.write("jit.c", R"(
        #include <string.h>
        #include <sys/mman.h>
        __attribute__((noipa)) static void caller(void (*code)(void)) { code(); __asm__("nop"); }
        int main(void) {
            void *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            // int3; push %rbp; int3; mov %rsp, %rbp; int3; jmp .
            memcpy(code, "\xcc\x55\xcc\x48\x89\xe5\xcc\xeb\xfe", 9);
            caller(code);
            return 1;
        })");
    shell("gcc -O2 -fno-omit-frame-pointer jit.c -o jit");
    Tracee tracee(scratch / "jit");
    for (int stop = 0; stop < 2; ++stop) {
        RUN_TO_BREAKPOINT(tracee);
        EXPECT_THAT(chain_of(tracee), ElementsAre("[jit", "cut")) << stop;
    }
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("[jit", "caller", "main", "_start"));
}

TEST_F(Unwind, AReturnAddressIsFoundInARegister) {
    scratch.write("program.c", R"(
        __asm__(".type shifts, @function; shifts: pop %rcx; int3; push %rcx; ret");
        void shifts(void);
        int main(void) { shifts(); return 0; })");
    shell("gcc -O2 program.c -o program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("shifts", "main", "_start"));
}

TEST_F(Unwind, TheFunctionAfterACallThatNeverReturnsIsNotFollowed) {
    scratch.write("program.c", R"(
        __asm__(".type stop, @function; stop: int3; jmp .; .size stop, .-stop;"
                "decoy: call 1f; 2: ret; 1: ret;"
                // Without a name or a table, and with what looks like a return address on top.
                "dies: push %rbx; push %rbx; lea 2b(%rip), %rax; push %rax; call stop;"
                "push %rbx; pop %rbx; ret");
        void dies(void);
        int main(void) { dies(); return 0; })");
    shell("gcc -O2 program.c -o program; strip -N dies -N decoy program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("stop", "", "main", "_start"));
}

TEST_F(Unwind, MuslsSignalFrameIsCrossed) {
    SKIP_WITHOUT_PROGRAM("musl-gcc");
    scratch.write("program.c", R"(
        #include <signal.h>
        static void handler(int number) { __asm__ volatile("int3"); }
        int main(void) { signal(SIGUSR1, handler); raise(SIGUSR1); return 1; })");
    shell("musl-gcc -O2 program.c -o program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("handler", "main", "_start"));
}

TEST_F(Unwind, StrippedGoHasNamesAndTheCallerOfAFunctionWithoutAFrame) {
    SKIP_WITHOUT_PROGRAM("go");
    scratch.write("go.mod", "module example\n");
    scratch.write("trap.s", "TEXT ·leaf(SB),4,$0-0\n\tBYTE $0xcc\n\tNOP\n\tXORL AX, AX\n\tRET\n");
    scratch.write("main.go", R"(package main
        import "runtime"
        func init() { runtime.LockOSThread() }
        func leaf()
        func main() { leaf(); leaf() })");
    shell("GOCACHE=$PWD/cache go build -ldflags='-s -w' -o program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee),
                ElementsAre("main.leaf", "main.main", "runtime.main", "runtime.goexit"));

    // As from Go 1.26 on, the table's header does not say where the code starts.
    std::string bytes = scratch.read("program");
    const auto image = ElfImage::from_bytes(bytes, "program").value();
    bytes.replace(raw(image->section(".gopclntab")->offset) + 24, 8, 8, '\0');
    ElfModule newer(ElfImage::from_bytes(bytes, "newer").value(), "newer");
    EXPECT_EQ(name_of(newer.function_at(LinkAddress{raw(tracee.sample().pc)})), "main.leaf");
}

TEST_F(Unwind, ConstructorsReachTheDynamicLinkersEntry) {
    scratch.write("early.c",
                  R"(__attribute__((constructor)) void early(void) { __asm__("int3"); })");
    shell(
        "gcc -O2 -shared early.c -o $PWD/early.so; echo 'int main() {}' | "
        "gcc -xc - -xnone -Wl,--no-as-needed $PWD/early.so -o program");
    Tracee tracee(scratch / "program");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("early"));
}

TEST_F(Unwind, CallFromTheInitSection) {
    scratch.write("init.c", R"(
        __asm__(".pushsection .init; call early; .popsection");
        void early(void) { __asm__("int3"); }
        int main(void) {})");
    shell("gcc -O2 init.c -o init");
    Tracee tracee(scratch / "init");
    RUN_TO_BREAKPOINT(tracee);
    EXPECT_THAT(chain_of(tracee), ElementsAre("early", "_init", "_start"));
}

TEST_F(Unwind, VdsoHasANameAndACaller) {
    scratch.write("clock.c", R"(
        #include <time.h>
        int main(void) { struct timespec now; __asm__("int3"); return clock_gettime(6, &now) + 1; })");
    shell("gcc -O2 clock.c -Wl,-z,now -o clock");
    Tracee tracee(scratch / "clock");
    RUN_TO_BREAKPOINT(tracee);
    AddressSpace space = space_of(store, tracee.pid());
    std::vector<std::string> names;
    while (names.size() < 3 && tracee.resume(PTRACE_SINGLESTEP)) {
        const Location at = space.locate(tracee.sample().pc);
        if (at.module->path() == "[vdso]") names.push_back(name_of(at));
    }
    if (!tracee.is_stopped()) GTEST_SKIP() << "needs a vDSO";
    EXPECT_THAT(names, Contains("__vdso_clock_gettime").Times(3));
    EXPECT_THAT(chain_of(tracee), ElementsAre("[vds", "main", "_start"));
}

}  // namespace
}  // namespace numatop::sym

#endif
