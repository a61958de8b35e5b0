#include "profile/timer/address/address_recovery.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "common/os/process_memory.h"
#include "test/unit/timer/assembled.h"

// The code under test runs anywhere, but these tests need an x86 assembler and CPU.
#ifdef __x86_64__

#include <asm/perf_regs.h>

namespace numatop {
namespace {

constexpr uint64_t kLoadAddress = 0x400000;
constexpr uint64_t kZeroFlag = 1 << 6;

// From Intel syntax.
struct Assembled : AssembledFunction {
    explicit Assembled(const std::string& source, bool is_32_bit = false)
        : AssembledFunction("as in.s && objcopy -O binary -j .text a.out out",
                            fmt::format(".intel_syntax noprefix\n.code{}", is_32_bit ? 32 : 64),
                            source) {}
};

constexpr uint64_t kAx = 0x10000, kBx = 0x20000, kCx = 0x30, kDx = 0x40000, kSi = 0x50000,
                   kDi = 0x60000, kBp = 0x70000, kSp = 0x80000, kR9 = 0x90000;

struct Registers {
    std::array<uint64_t, PERF_REG_X86_64_MAX> values{kAx, kBx, kCx, kDx, kSi, kDi, kBp, kSp};
    bool is_32_bit = false;

    Registers() { values[PERF_REG_X86_R9] = kR9; }

    Registers& with(perf_event_x86_regs name, uint64_t value) {
        values[name] = value;
        return *this;
    }

    perf::Sample sampled() const {
        return {.time = monotonic_now(),
                .mode = perf::CpuMode::user,
                .ip = VirtualAddress{values[PERF_REG_X86_IP]},
                .registers = {(1U << values.size()) - 1, is_32_bit, values}};
    }
};

RecoveredAccess recover(AddressRecovery& recovery, Assembled& code, Registers registers = {}) {
    registers.with(PERF_REG_X86_IP, kLoadAddress + code.pc);
    return recovery.recover(registers.sampled(), {&code, FileOffset{code.pc}}, {});
}

RecoveredAccess blamed(const std::string& source, const Registers& registers = {},
                       Skid skid = Skid::next_instruction) {
    AddressRecovery recovery(sym::Architecture::x86_64, skid);
    return recover(recovery, *std::make_shared<Assembled>(source, registers.is_32_bit), registers);
}

struct Case {
    const char* source;
    std::optional<uint64_t> address;
};

void expect_addresses(std::initializer_list<Case> cases, const Registers& registers = {}) {
    for (const Case& each : cases) {
        const auto access = blamed(each.source, registers);
        EXPECT_EQ(access.operand ? std::optional(raw(access.operand->address)) : std::nullopt,
                  each.address)
            << each.source;
    }
}

TEST(AddressRecovery, finds_its_way_in_a_long_function) {
    expect_addresses({
        // The loop's end is too far away for a distance of one byte.
        {".fill 5000, 1, 0x90; pc: mov rax, [rsi]; .fill 900, 1, 0x90; cmp [rdi], rax; jne pc",
         kDi},
        // The constant's bytes would be a branch to the pc.
        {"mov rax, [rbx]; pc: mov rax, [rsi]; mov eax, 0x9090faeb; ret", kBx},
        // A sweep that starts inside these constants never falls into step.
        {".rept 41; mov eax, 0xb8b8b8b8; .endr; mov eax, [rbx]; pc: mov rax, [rsi]", kBx},
    });
}

TEST(AddressRecovery, BlamesTheInstructionBeforeThePc) {
    expect_addresses({
        {"add rax, [rdi+rcx*8+16]; pc: add rdx, [rsi]", kDi + kCx * 8 + 16},
        {"mov [r9-8], al; pc: add rdx, [rsi]", kR9 - 8},
        {"mov eax, [rip+0x100]; pc: add rdx, [rsi]", kLoadAddress + 6 + 0x100},
        {"vmovups zmm0, [rdi+0x1c0]; pc: ret", kDi + 0x1c0},
        {"vaddps zmm0, zmm1, [rdi+0x1c]{1to16}; pc: ret", kDi + 0x1c},
        // Read backwards, the end of the constant is a load from [rdi].
        {"mov eax, 0x078b0000; pc: add rdx, [rsi]", kSi},
    });
    const auto access = blamed("nop; mov [rdi], eax; pc: ret");
    EXPECT_EQ(raw(access.instruction), kLoadAddress + 1);
}

TEST(AddressRecovery, SkipsOperandsThatTouchNothing) {
    expect_addresses({
        {"lea rax, [rdi+8]; pc: mov rdx, [rsi]", kSi},
        {"nop dword ptr [rax+rax]; pc: nop dword ptr [rax]; lea rbx, [rdi+8]; mov rdx, [rbx]",
         kDi + 8},
    });
}

TEST(AddressRecovery, RebuildsAnOverwrittenRegisterFromTheCodeBefore) {
    expect_addresses({
        {"mov rax, rbx; shr rax, 4; mov rax, [rdi+rax*8]; pc: add rdx, [rsi]", kDi + kBx / 2},
        {"mov rax, rcx; add rcx, 1; mov eax, [rdi+rax*4]; pc: ret", kDi + (kCx - 1) * 4},
        // Another way leads to the load, on which rax is something else.
        {"je 1f; mov rax, rbx; 1: mov eax, [rdi+rax]; pc: ret", std::nullopt},
    });
}

TEST(AddressRecovery, FollowsAPointerChaseAndSparesItsCachedNeighbour) {
    expect_addresses({
        {"1: mov rax, [rax+8]; pc: add rdx, [rsi]; dec rcx; jne 1b; ret", kAx + 8},
        {"1: mov eax, [rdi+rax*4]; pc: inc dword ptr [rsi+rax]; jmp 1b", kDi + kAx * 4},
        {"1: mov rax, [rax]; pc: test rax, rax; jne 2f; ret; 2: add rdx, [rsi]; jmp 1b", kAx},
        {"mov rax, [rax]; pc: add rdx, [rsi]; mov rbx, [rax+24]; ret", kAx + 24},
        {"mov rax, [rax]; pc: add rdx, [rsi]; ret", std::nullopt},
        {"movzx eax, byte ptr [rdi+rax]; pc: inc dword ptr [rsi+rax*4]; ret", std::nullopt},
    });
    expect_addresses({{"1: mov rax, [rax+8]; pc: jmp 1b", std::nullopt}},
                     Registers().with(PERF_REG_X86_AX, 0));
}

TEST(AddressRecovery, TellsFromTheFlagsHowABranchTargetWasReached) {
    const char* loop = "mov rbx, [rsi]; pc: add rax, [rdi]; add rdi, 8; cmp rdi, rdx; jne pc; ret";
    const char* search = "1: add rdi, 8; cmp [rdi], rax; jne 1b; pc: mov rbx, [rsi]; ret";
    const char* search_head = "mov rbx, [rsi]; pc: add rdi, 8; cmp [rdi], rax; jne pc; ret";
    expect_addresses({{loop, kDi}, {search, kSi}, {search_head, kDi}});
    expect_addresses({{loop, kSi}, {search, kDi}, {search_head, kSi}},
                     Registers().with(PERF_REG_X86_FLAGS, kZeroFlag));
    expect_addresses({
        {"mov rbx, [rsi]; ret; pc: mov rax, [rdi]", kDi},
        {"call [rbx]; pc: mov rax, [rdi]", kDi},
        {"je 1f; mov rbx, [rsi]; pc: mov rax, [rdi]; ret; 1: jmp pc", kSi},
    });
}

TEST(AddressRecovery, LooksPastStackSlotsAndFlagsFromTheStartOfABlock) {
    expect_addresses({
        {"pc: mov rax, [rsp+8]; add rax, [rdi]; cmp byte ptr [rip+64], 0; je pc", kDi},
        {"pc: mov rax, fs:[0x28]; mov rax, [rdi]", kDi},
        {"1: mov rax, [rdi]; add rdi, 64; pc: dec rcx; jne 1b", kDi},
        {"pc: xor eax, eax; ret", kSp},
    });
}

TEST(AddressRecovery, KnowsTheStackInstructions) {
    expect_addresses({
        {"push rbx; pc: mov rax, [rdi]", kSp},
        {"pop rbx; pc: mov rax, [rdi]", kSp - 8},
        {"leave; pc: ret", kSp - 8},
        {"push qword ptr [rsi]; pc: ret", kSi},
        {"pc: call pc", kSp - 8},
        {"pc: call [rbx+16]", kBx + 16},
    });
}

TEST(AddressRecovery, BlamesNobodyElseForWhatNoSampleHolds) {
    expect_addresses({
        {"mov rax, fs:[rbx]; pc: mov rdx, [rsi]", std::nullopt},
        {"vpgatherdd ymm0, [rdi+ymm1*4], ymm2; pc: mov rdx, [rsi]", std::nullopt},
        {"pc: vpscatterdd [rdi+zmm1*4]{k1}, zmm0; mov rdx, [rsi]", std::nullopt},
    });
}

TEST(AddressRecovery, GivesBothSidesOfACopy) {
    expect_addresses({
        {"mov rcx, [rbx]; pc: rep stosb", kDi},
        {"rep stosq; pc: ret", kDi - 8},
    });
    AddressRecovery recovery(sym::Architecture::x86_64);
    const auto code = std::make_shared<Assembled>("mov rcx, [rbx]; pc: rep movsb; ret");
    for (int i = 0; i < 2; ++i) {
        const RecoveredAccess access = recover(recovery, *code);
        ASSERT_TRUE(access.operand && access.other_side);
        EXPECT_NE(access.operand->is_store, access.other_side->is_store);
        for (const Operand& side : {*access.operand, *access.other_side})
            EXPECT_EQ(raw(side.address), side.is_store ? kDi : kSi);
    }
    EXPECT_EQ(code->reads, 1);
}

TEST(AddressRecovery, CountsALoadThatIsStoredBackAsAStore) {
    EXPECT_TRUE(blamed("lock inc qword ptr [rdi]; pc: ret").operand->is_store);
    EXPECT_TRUE(blamed("mov rax, [rdi+8]; pc: inc rax; mov [rdi+8], rax").operand->is_store);
    EXPECT_TRUE(
        blamed("pc: mov rax, [rip+x]; inc rax; mov [rip+x], rax; jmp pc; x:").operand->is_store);
    EXPECT_FALSE(blamed("mov rax, [rdi+8]; pc: add rdi, 8; mov [rdi+8], rax").operand->is_store);
}

// The share of many samples at the pc that get each verdict.
std::map<Wait, double> verdicts(const std::string& source, Registers registers = {}) {
    constexpr int kSamples = 1000;
    AddressRecovery recovery(sym::Architecture::x86_64);
    const auto code = std::make_shared<Assembled>(source);
    perf::Sample sample = registers.with(PERF_REG_X86_IP, kLoadAddress + code->pc).sampled();
    std::map<Wait, double> shares;
    for (int i = 0; i < kSamples; ++i) {
        sample.time = std::chrono::microseconds(997 * i);
        shares[recovery.recover(sample, {code.get(), FileOffset{code->pc}}, {}).wait] +=
            1.0 / kSamples;
    }
    return shares;
}

TEST(AddressRecovery, CallsOnlyAStallOnDataAWait) {
    EXPECT_GT(verdicts("1: mov rax, [rax]; pc: dec rcx; jne 1b")[Wait::waiting], 0.99);
    for (const char* source : {"imul rax, rax; pc: mov rdx, [rsi]", "mov rax, [rsp+8]; pc: ret",
                               "mov eax, [rip+64]; pc: ret", "mov rax, fs:[16]; pc: ret",
                               "1: add rax, [rdi]; pc: dec rcx; jne 1b"}) {
        EXPECT_GT(verdicts(source)[Wait::computing], 0.99) << source;
    }
    const RecoveredAccess lost = blamed("nop; mov rax, [rax]; pc: ret");
    EXPECT_EQ(lost.wait, Wait::doubtful);
    EXPECT_EQ(raw(lost.instruction), kLoadAddress + 1);
}

TEST(AddressRecovery, KeepsTheOffsetIntoAnArrayWhoseStartIsLost) {
    const RecoveredAccess access = blamed("mov rax, fs:[16]; mov rax, [rax+rcx*8]; pc: ret");
    EXPECT_FALSE(access.operand);
    EXPECT_EQ(access.offset, kCx * 8);
    EXPECT_EQ(access.wait, Wait::waiting);
}

TEST(AddressRecovery, InAStreamOnlyTheFirstAccessToALineWaits) {
    const char* sum = "1: add rax, [rdi]; pc: add rdi, 8; cmp rdi, rdx; jne 1b";
    EXPECT_GT(verdicts(sum)[Wait::waiting], 0.99);
    EXPECT_GT(verdicts(sum, Registers().with(PERF_REG_X86_DI, kDi + 8))[Wait::computing], 0.99);

    // Samples that are spread evenly over the line show that even the first hits.
    AddressRecovery recovery(sym::Architecture::x86_64);
    const auto code = std::make_shared<Assembled>(sum);
    int waiting = 0;
    for (uint64_t word = 0; word < 800; ++word) {
        const Registers registers = Registers().with(PERF_REG_X86_DI, kDi + 8 * word);
        waiting += recover(recovery, *code, registers).wait == Wait::waiting ? 1 : 0;
    }
    EXPECT_LE(waiting, 1);
}

TEST(AddressRecovery, DoubtsAStallThatOtherWorkHides) {
    const auto loop = [](int multiplications, const char* access) {
        return fmt::format("1: .rept {}; imul rbx, r9; .endr; add rbx, r9; {}; pc: dec rcx; jne 1b",
                           multiplications, access);
    };
    EXPECT_GT(verdicts(loop(0, "mov [rdi+rbx], rax"))[Wait::waiting], 0.9);
    EXPECT_GT(verdicts(loop(10, "mov [rdi+rbx], rax"))[Wait::doubtful], 0.99);
    EXPECT_GT(verdicts(loop(10, "add rax, [rdi+rbx]"))[Wait::doubtful], 0.5);
    // Here the multiplications need what is loaded, and so does the next address.
    EXPECT_GT(
        verdicts("1: .rept 10; imul rbx, r9; .endr; mov rsi, rbx; add rbx, [rdi+rsi]; pc: jmp 1b")
            [Wait::waiting],
        0.99);
}

TEST(AddressRecovery, BlamesTheSampledInstructionOnACpuWithoutSkid) {
    const char* source = "mov rbx, [rsi]; pc: mov rax, [rax+8]; ret";
    const RecoveredAccess access = blamed(source, {}, Skid::none);
    EXPECT_EQ(raw(access.operand.value().address), kAx + 8);
    EXPECT_EQ(access.wait, Wait::waiting);
    EXPECT_EQ(blamed("mov rbx, [rsi]; pc: inc rbx; mov rax, [rdi]", {}, Skid::none).wait,
              Wait::computing);
}

TEST(AddressRecovery, TellsAFaultOfAStoreFromThatOfALoad) {
    const auto writes = [](const char* source, uint64_t address) {
        const auto code = std::make_shared<Assembled>(source);
        Registers registers;
        perf::Sample fault = registers.with(PERF_REG_X86_IP, kLoadAddress + code->pc).sampled();
        fault.data_address = VirtualAddress{address};
        return AddressRecovery(sym::Architecture::x86_64)
            .writes(fault, {code.get(), FileOffset{code->pc}}, {});
    };
    EXPECT_EQ(writes("mov rax, [rsi]; pc: mov [rdi], rax", kDi), true);
    EXPECT_EQ(writes("pc: mov fs:[8], rax", kDi), true);
    EXPECT_EQ(writes("pc: mov rax, [rdi]; inc rax; mov [rdi], rax", kDi), false);
    EXPECT_EQ(writes("pc: rep movsb", kDi), true);
    EXPECT_EQ(writes("pc: rep movsb", kSi), false);
    EXPECT_EQ(writes("pc: inc rax; mov [rdi], rax", kDi), std::nullopt);
}

// The values are of the kind that Linux has in these routines.
TEST(AddressRecovery, TellsTheKernelsCopiesByTheirRegisters) {
    static constexpr uint64_t kPage = 0xffff8c68'957c5000, kBuffer = 0x7f02'13a70000,
                              kSmapLifted = 1 << 18;
    const auto in_kernel = [](uint64_t ax, uint64_t cx, uint64_t si, uint64_t di, uint64_t flags,
                              uint64_t buffer_offset = 0) {
        Registers kernel, user;
        kernel.with(PERF_REG_X86_AX, ax).with(PERF_REG_X86_CX, cx).with(PERF_REG_X86_SI, si);
        kernel.with(PERF_REG_X86_DI, di).with(PERF_REG_X86_FLAGS, flags);
        user.with(PERF_REG_X86_DI, 7)
            .with(PERF_REG_X86_SI, kBuffer + buffer_offset)
            .with(PERF_REG_X86_DX, 65536);
        perf::Sample sample = user.sampled();
        sample.mode = perf::CpuMode::kernel;
        sample.interrupt_registers = kernel.sampled().registers;
        return AddressRecovery(sym::Architecture::x86_64).recover(sample, {}, {});
    };
    const auto sides_of = [](const RecoveredAccess& access) {
        return std::pair(raw(access.other_side.value_or(Operand{}).address),
                         raw(access.operand.value_or(Operand{}).address));
    };
    using FromTo = std::pair<uint64_t, uint64_t>;
    const RecoveredAccess read = in_kernel(9, 0x500, kPage + 0xb00, kBuffer + 0xb00, kSmapLifted);
    EXPECT_EQ(sides_of(read), FromTo(kPage + 0xb00, kBuffer + 0xb00));
    EXPECT_EQ(read.descriptor, FileDescriptor{7});
    EXPECT_EQ(sides_of(in_kernel(9, 0x500, kBuffer, kPage, kSmapLifted)), FromTo(kBuffer, kPage));
    // The call's arguments are not those of this copy.
    EXPECT_FALSE(in_kernel(9, 0x500, kPage, kBuffer, kSmapLifted, 1 << 20).descriptor);

    EXPECT_EQ(sides_of(in_kernel(0, 0xb20, 0, kPage + 0x4e0, 0)), FromTo(0, kPage + 0x4e0));
    EXPECT_EQ(sides_of(in_kernel(9, 0x100, kPage + 0x5800, kPage + 0x800, 0)),
              FromTo(kPage + 0x5800, kPage + 0x800));
    // The arguments of vfs_read, and of a lock.
    EXPECT_FALSE(in_kernel(0, 0x500, kBuffer, kPage + 0x40, 0).operand);
    EXPECT_FALSE(in_kernel(1, 0, 0x246, kPage + 0x758, 0).operand);
}

TEST(AddressRecovery, Reads32BitCode) {
    Registers registers;
    registers.is_32_bit = true;
    expect_addresses(
        {
            {"inc eax; mov edx, [edi+ecx*4-8]; pc: ret", kDi + kCx * 4 - 8},
            {"mov edx, [0xf7001000]; pc: ret", 0xf7001000},
            {"mov edx, [edi+0xfffff000]; pc: ret", kDi - 0x1000},
            {"1: mov eax, [eax]; pc: add edx, [esi]; dec ecx; jne 1b", kAx},
            {"pop ebx; pc: ret", kSp - 4},
            {"mov eax, gs:[ebx]; pc: ret", std::nullopt},
        },
        registers);
}

TEST(AddressRecovery, ForgetsAModuleWhoseAddressIsReused) {
    AddressRecovery recovery(sym::Architecture::x86_64);
    std::optional<Assembled> storage;
    for (const auto& [source, address] :
         {std::pair{"mov eax, [rdi]; pc: ret", kDi}, std::pair{"mov eax, [rsi]; pc: ret", kSi}}) {
        const std::shared_ptr<Assembled> owner(&storage.emplace(source), [](Assembled*) {});
        EXPECT_EQ(raw(recover(recovery, *owner).operand->address), address);
    }
}

// A page of executable memory between two that cannot be read.
class JitPage {
public:
    JitPage() { ::mprotect(start(), 4096, PROT_READ | PROT_WRITE | PROT_EXEC); }
    ~JitPage() { ::munmap(mapping_, 3 * 4096); }

    char* start() const { return static_cast<char*>(mapping_) + 4096; }

    // Yields the sampled pc.
    uint64_t place(const Assembled& code, size_t offset = 0) const {
        std::memcpy(start() + offset, code.bytes.data(), code.bytes.size());
        return reinterpret_cast<uint64_t>(start()) + offset + code.pc;
    }

private:
    void* mapping_ = ::mmap(nullptr, 3 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

uint64_t address_in_this_process(AddressRecovery& recovery, uint64_t pc, Registers registers = {}) {
    const auto read = [](VirtualAddress from, std::span<std::byte> into) {
        return os::read_process_memory(ProcessId{::getpid()}, from, into).value_or(0);
    };
    const auto access = recovery.recover(registers.with(PERF_REG_X86_IP, pc).sampled(), {}, read);
    return access.operand ? raw(access.operand->address) : 0;
}

TEST(AddressRecovery, ReadsJitCodeFromTheProcessAndNoticesWhenItChanges) {
    const JitPage page;
    AddressRecovery recovery(sym::Architecture::x86_64);
    const Assembled before(".rept 30; add rbx, 0x12345; .endr; mov eax, [rdi]; pc: ret");
    const uint64_t at_end = page.place(before, 4096 - before.bytes.size());
    EXPECT_EQ(address_in_this_process(recovery, at_end), kDi);

    const uint64_t pc = page.place(Assembled("mov eax, [rdi]; pc: ret"));
    EXPECT_EQ(address_in_this_process(recovery, pc), kDi);
    page.place(Assembled("mov eax, [rsi]; pc: ret"));
    EXPECT_TRUE(test::eventually([&] { return address_in_this_process(recovery, pc) == kSi; }));

    const Registers registers = Registers().with(PERF_REG_X86_IP, pc);
    EXPECT_FALSE(recovery.recover(registers.sampled(), {}, {}).operand);
}

// UBSan would look for a signature in front of the code.
template <typename Start>
__attribute__((no_sanitize("undefined"))) uint64_t call_bare_code(Start start, uint64_t di,
                                                                  uint64_t si, uint64_t dx,
                                                                  uint64_t cx) {
    return reinterpret_cast<uint64_t (*)(uint64_t, uint64_t, uint64_t, uint64_t)>(start)(di, si, dx,
                                                                                         cx);
}

TEST(AddressRecovery, ComputesAddressesAsTheCpuDoes) {
    const JitPage page;
    std::mt19937_64 random(1);
    for (const std::string arithmetic : {
             "lea rax, [rdi+rsi*4-7]; sub rax, rdx; xor rax, -3; or rax, rcx; not rax",
             "lea eax, [rdi+rsi]; add eax, -5; neg rax; dec rax",
             "mov eax, edi; and eax, 0x80ff00ff; inc eax; cdqe",
             "movsx rax, dil; movzx esi, si; add rax, rsi; add rax, rcx",
             "movzx edx, dh; lea rax, [rcx+rdx]",
             "movsxd rax, edi; imul rax, rsi; imul edx, edx, -77; add rax, rdx",
             "mov rax, rdi; shl rax, 13; sar rsi, 9; shr edx, cl; xor rax, rsi; xor rax, rdx",
             "sar edi, 3; shl esi, cl; shr rdx, 1; lea rax, [rdi+rsi]; add rax, rdx",
             "rol rdi, 17; ror esi, 5; lea rax, [rdi+rsi]",
             "mov rax, rdi; mul rsi; xor rax, rdx",
             "mov rax, rdi; mul esi; shl rdx, 32; or rax, rdx",
             "mov rax, rdi; shr rsi, 20; xor edx, edx; div rsi; add rax, rdx",
             "mov rax, rdi; shr esi, 9; xor edx, edx; div esi; add rax, rdx",
         }) {
        page.place(Assembled("pc: " + arithmetic + "; ret"));
        AddressRecovery recovery(sym::Architecture::x86_64);
        const auto code = std::make_shared<Assembled>("pc: " + arithmetic + "; mov al, [rax]");
        for (int i = 0; i < 100; ++i) {
            const uint64_t di = random(), si = random(), dx = random(), cx = random();
            Registers registers;
            registers.with(PERF_REG_X86_DI, di).with(PERF_REG_X86_SI, si);
            registers.with(PERF_REG_X86_DX, dx).with(PERF_REG_X86_CX, cx);
            const auto access = recover(recovery, *code, registers);
            ASSERT_TRUE(access.operand) << arithmetic;
            ASSERT_EQ(raw(access.operand->address), call_bare_code(page.start(), di, si, dx, cx))
                << arithmetic;
        }
    }
}

TEST(AddressRecovery, BlamesOnlyInstructionsInsideRandomBytes) {
    std::mt19937_64 random(2);
    const auto code = std::make_shared<Assembled>("pc:");
    code->bytes.resize(8 << 10);
    for (std::byte& byte : code->bytes) byte = static_cast<std::byte>(random());
    AddressRecovery recovery(sym::Architecture::x86_64);
    Registers registers;
    for (const bool is_32_bit : {false, true}) {
        registers.is_32_bit = is_32_bit;
        for (code->pc = 0; code->pc <= code->bytes.size(); ++code->pc) {
            const auto access = recover(recovery, *code, registers);
            if (!access.operand) continue;
            ASSERT_LT(raw(access.instruction) - kLoadAddress, code->bytes.size());
        }
    }
}

}  // namespace
}  // namespace numatop

#endif
