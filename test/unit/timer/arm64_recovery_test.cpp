#include <gtest/gtest.h>

#include <random>

#include "profile/timer/address/address_recovery.h"
#include "sym/arm64/frames.h"
#include "test/unit/timer/assembled.h"

namespace numatop::arm64_test {
namespace {

constexpr uint64_t kCode = 0x400ff8;  // its third instruction is on the next page
constexpr uint64_t kX0 = 0x10000, kX1 = 0x20000, kX2 = 0x30, kX3 = 0xabcd'ffff'fffe,
                   kX4 = 0x1234'5678'9abc'def0, kTagged = 0x2a00'0000'0005'0000, kStack = 0x80000;
constexpr uint64_t kVectorBytes = 32;

struct Cpu {
    std::array<uint64_t, 47> x{kX0, kX1, kX2, kX3, kX4, kTagged};
    uint64_t mask = (uint64_t{1} << 47) - 1;
    Skid skid = Skid::next_instruction;
    uint32_t line_bytes = 64;

    RecoveredAccess blamed(sym::Module& code, uint32_t pc) {
        x[31] = kStack;
        x[32] = kCode + pc;
        x[46] = kVectorBytes / 8;
        return AddressRecovery(sym::Architecture::arm64, skid, line_bytes)
            .recover({.mode = perf::CpuMode::user,
                      .ip = VirtualAddress{x[32]},
                      .registers = {mask, false, x}},
                     {&code, FileOffset{pc}}, {});
    }

    RecoveredAccess blamed(const std::string& source) {
        const auto code = assembled(source);
        return blamed(*code, code->pc);
    }

    static std::shared_ptr<AssembledFunction> assembled(const std::string& source) {
        return std::make_shared<AssembledFunction>(
            "aarch64-linux-gnu-as in.s && aarch64-linux-gnu-objcopy -O binary -j .text a.out out",
            ".arch armv8.6-a+sve", source);
    }
};

uint64_t address_of(const RecoveredAccess& access) {
    return raw(access.operand.value_or(Operand{}).address);
}

class Arm64Recovery : public testing::Test {
protected:
    void SetUp() override { SKIP_WITHOUT_PROGRAM("aarch64-linux-gnu-as"); }

    // 0 is an unknown address.
    void expect(std::initializer_list<std::pair<const char*, uint64_t>> cases) {
        for (const auto& [source, address] : cases)
            EXPECT_EQ(address_of(cpu.blamed(source)), address) << source;
    }

    Cpu cpu;
};

TEST_F(Arm64Recovery, KnowsEachWayToAddress) {
    expect({
        {"ldr x9, [x0, #24]; pc: ldr x9, [x1]", kX0 + 24},
        {"sturb w9, [x0, #-3]; pc: ret", kX0 - 3},
        {"ldr x9, [x0, x2, lsl #3]; pc: ret", kX0 + kX2 * 8},
        {"ldrh w9, [x0, w3, sxtw #1]; pc: ret", kX0 - 4},
        {"ldr q9, [x0, w3, uxtw #4]; pc: ret", kX0 + 0xf'ffff'ffe0},
        {"ldr x9, [x0, #16]!; pc: ret", kX0},
        {"ldr x9, [x0], #16; pc: ret", kX0 - 16},
        {"stp x9, x10, [sp, #-32]!; pc: ret", kStack},
        {"ldp q0, q1, [x1], #-32; pc: ret", kX1 + 32},
        {"ldr x9, .+64; pc: ret", kCode + 64},
        {"ldr x9, .-64; pc: ret", kCode - 64},
        {"ld4 {v0.4s-v3.4s}, [x0], #64; pc: ret", kX0 - 64},
        {"ld1 {v0.s}[1], [x0]; pc: ret", kX0},
        {"ld1r {v0.8h}, [x0], #2; pc: ret", kX0 - 2},
        {"st1 {v0.16b}, [x0], x2; pc: ret", kX0 - kX2},
        {"prfm pldl1keep, [x0, #256]; pc: ret", kX0 + 256},
        {"dc zva, x1; pc: ret", kX1},
        {"ldaxr w9, [x1]; pc: ret", kX1},
        {"stlxp w9, x0, x2, [x1]; pc: ret", kX1},
        {"ldaddal x0, x9, [x1]; pc: ret", kX1},
        {"caspal x8, x9, x10, x11, [x1]; pc: ret", kX1},
        {"ldapur w9, [x1, #-4]; pc: ret", kX1 - 4},
        {"ldr x9, [x5, #8]; pc: ret", 0x50008},
    });
}

TEST_F(Arm64Recovery, KnowsContiguousVectorsOfAnyLength) {
    expect({
        {"ld1d {z0.d}, p0/z, [x0, x2, lsl #3]; pc: ret", kX0 + kX2 * 8},
        {"ld1b {z0.b}, p0/z, [x0, #-2, mul vl]; pc: ret", kX0 - 2 * kVectorBytes},
        {"ld1sh {z0.d}, p0/z, [x0, #1, mul vl]; pc: ret", kX0 + kVectorBytes / 4},
        {"st1b {z0.s}, p0, [x0, #1, mul vl]; pc: ret", kX0 + kVectorBytes / 4},
        {"st3w {z0.s-z2.s}, p0, [x0, #6, mul vl]; pc: ret", kX0 + 6 * kVectorBytes},
        {"ldr z0, [x0, #-100, mul vl]; pc: ret", kX0 - 100 * kVectorBytes},
        {"str p0, [x0, #9, mul vl]; pc: ret", kX0 + 9 * kVectorBytes / 8},
        {"pc: incw x2; fadd z2.s, z0.s, z1.s; ld1w {z0.s}, p0/z, [x0, x2, lsl #2]",
         kX0 + kX2 * 4 + kVectorBytes},
        {"pc: addvl x0, x1, #-3; ldr z0, [x0]", kX1 - 3 * kVectorBytes},
        {"pc: incp x0, p0.b; ldr z0, [x0]", 0},
        {"ld1d {z0.d}, p0/z, [x0, z1.d, lsl #3]; pc: ldr x9, [x1]", 0},
    });
    cpu.mask = (uint64_t{1} << 33) - 1;  // as in a perf.data file
    expect({{"ldr z0, [x0]; pc: ret", kX0}, {"ldr z0, [x0, #1, mul vl]; pc: ret", 0}});
}

TEST_F(Arm64Recovery, TreatsALoadThatOverwroteItsBaseAsOnX86) {
    expect({
        {"add x0, x1, x2, lsl #4; ldr x0, [x0, #8]; pc: ldr x9, [x5]", kX1 + kX2 * 16 + 8},
        {"nop; nop; .inst 0xb0000000; ldr x0, [x0, #40]; pc: ret", 0x402028},  // adrp x0, 1 page on
        {"1: ldr x0, [x0, #8]; pc: ldr x9, [x1]; cbnz x0, 1b", kX0 + 8},
        {"ldp x9, x0, [x0]; pc: ldr x9, [x1]; ldr w9, [x0, #4]", kX0 + 4},
        {"ldr x0, [x0]; pc: ldr x9, [x1]; ret", 0},
        {"cas x0, x9, [x0]; pc: ret", 0},
    });
    EXPECT_EQ(cpu.blamed("ldr w0, [x0, x2, lsl #2]; pc: ret").offset, kX2 * 4);
}

TEST_F(Arm64Recovery, ComputesTheNextOperand) {
    const std::vector<std::pair<std::string, uint64_t>> cases{
        {"sub x9, x1, x2, lsl #2", kX1 - kX2 * 4},
        {"add x9, x0, #3, lsl #12", kX0 + 0x3000},
        {"add x9, x0, w3, sxtb #2", kX0 - 8},
        {"eor x9, x2, x4, lsr #33", kX2 ^ kX4 >> 33},
        {"and x9, x3, #0xfffffffffffffff0", kX3 & -16},
        {"and w9, w4, #0xfffffff0", 0x9abcdef0},
        {"bic x9, x3, x2", kX3 & ~kX2},
        {"mvn w9, w2", 0xffffffcf},
        {"mov x9, #-2; movk x9, #0x12, lsl #48; movk x9, #5, lsl #16", 0x12'ffff'0005'fffe},
        {"mov w9, #0x70000", 0x70000},
        {"madd x9, x2, x2, x0", kX2 * kX2 + kX0},
        {"smaddl x9, w3, w2, x0", kX0 - 2 * kX2},
        {"udiv x9, x4, x3; msub x9, x9, x3, x4", kX4 % kX3},
        {"umulh x9, x3, x4", static_cast<uint64_t>(__uint128_t{kX3} * kX4 >> 64)},
        {"ubfx x9, x4, #12, #20", 0x9abcd},
        {"sbfiz x9, x3, #3, #32; add x9, x9, x0", kX0 - 16},
        {"mov x9, x0; bfi x9, x4, #4, #8", kX0 + 0xf00},
        {"mov x9, x0; bfxil x9, x4, #4, #8", kX0 + 0xef},
        {"asr w9, w4, #8", 0xff9abcde},
        {"lsr w9, w4, w2", 0x9abc},
        {"ror w9, w4, #8", 0xf09abcde},
        {"adr x9, .-8", kCode - 8},
        {"cmp x0, x1; tst x0, x1; ccmp x0, #1, #0, eq; paciasp; mov x9, x0", kX0},
        {"csel x9, x0, x1, eq", 0},
        {"fmov x9, d0", 0},
        {"mov x9, x0; mrs x9, tpidr_el0", 0},
        {"mov x9, x0; autda x9, x1", 0},
    };
    for (const auto& [source, address] : cases)
        EXPECT_EQ(address_of(cpu.blamed("pc: " + source + "; ldrb w9, [x9]")), address) << source;
}

TEST_F(Arm64Recovery, TakesTheLastAccessWhereNoneLiesAhead) {
    expect({
        {"ldr w9, [x1, #4]; cbz w9, 1f; pc: ret; 1: ret", kX1 + 4},
        {"str x0, [sp, #8]; ldr w9, [x1]; bl .+64; pc: bl .+64", kStack + 8},
        {"cbz x0, pc; ldr w9, [x1]; add x9, x9, #1; pc: ret", 0},
        {"ldr w9, [x1]; 1: mul x9, x9, x9; pc: cbnz x9, 1b", 0},
    });
    EXPECT_EQ(cpu.blamed("ldr w9, [x1]; add x9, x9, #1; pc: ret").wait, Wait::computing);
}

TEST_F(Arm64Recovery, KnowsAFunctionWithoutAFrame) {
    const auto is_frameless = [](const std::string& source) {
        return sym::arm64::is_frameless(Cpu::assembled("pc: " + source)->bytes);
    };
    EXPECT_TRUE(is_frameless("paciasp; add x4, sp, x4; ldr xzr, [x4]; svc #0; autiasp; ret"));
    for (const char* source :
         {"sub sp, sp, #16; ret", "str x19, [sp, #-16]!; ret", "bl pc; ret", "b pc"})
        EXPECT_FALSE(is_frameless(source)) << source;
}

TEST_F(Arm64Recovery, KnowsWhereTheFramePointerIsStillOrAgainTheCallers) {
    const auto is_outside = [](const std::string& source) {
        return sym::arm64::is_outside_its_frame(Cpu::assembled("pc: " + source)->bytes);
    };
    for (const char* source : {"paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; bl pc",
                               "add x29, sp, #16; bl pc", "add sp, sp, #64; autiasp; ret"})
        EXPECT_TRUE(is_outside(source)) << source;
    for (const char* source : {"bl pc; ret", "mov sp, x29; ldp x29, x30, [sp], #32; ret", "b pc"})
        EXPECT_FALSE(is_outside(source)) << source;
}

TEST_F(Arm64Recovery, BlamesTheLoadAtThePcWhereInterruptsDo) {
    cpu.skid = Skid::none;
    expect({{"ldr x9, [x1]; pc: ldr x9, [x0], #8", kX0}, {"pc: ldr x9, [x0, #8]!", kX0 + 8}});
}

TEST_F(Arm64Recovery, TellsStoresFromLoads) {
    for (const char* source :
         {"stp x0, x2, [x1]; pc: ret", "ldxr x9, [x1]; pc: ret", "swp w0, w9, [x1]; pc: ret",
          "dc zva, x1; pc: ret", "ldr x9, [x1, #8]; pc: add x9, x9, #1; str x9, [x1, #8]"})
        EXPECT_TRUE(cpu.blamed(source).operand.value().is_store) << source;
    for (const char* source : {"ldar x9, [x1]; pc: ret", "ldr x9, [x1]; pc: str x9, [x1, #8]"})
        EXPECT_FALSE(cpu.blamed(source).operand.value().is_store) << source;
}

TEST_F(Arm64Recovery, TellsWaitingFromComputing) {
    const auto wait = [&](const char* source) { return cpu.blamed(source).wait; };
    EXPECT_EQ(wait("1: ldr x0, [x0]; pc: cbnz x0, 1b"), Wait::waiting);
    EXPECT_EQ(wait("ldr x9, [sp, #8]; pc: ret"), Wait::computing);
    EXPECT_EQ(wait(".inst 0x90000000; add x0, x0, #8; ldr x9, [x0]; pc: ret"), Wait::computing);
    // A walk through a global array. Its line is new, unless lines are longer.
    const char* walk = ".inst 0x90000000; 1: ldr x9, [x0]; pc: add x0, x0, #8; cbnz x9, 1b";
    cpu.x[0] = kX0 + 64;
    EXPECT_EQ(wait(walk), Wait::waiting);
    cpu.line_bytes = 128;
    EXPECT_EQ(wait(walk), Wait::computing);
    EXPECT_EQ(
        wait("1: str x9, [x0, x2]; pc: .rept 12; mul x9, x9, x9; .endr; eor x2, x2, x4; b 1b"),
        Wait::doubtful);
}

TEST_F(Arm64Recovery, SurvivesAnyBytes) {
    const auto code = Cpu::assembled("pc: .space 64");
    std::mt19937 random(1);
    size_t found = 0;
    for (uint32_t round = 0; round < 1000; ++round) {
        for (std::byte& byte : code->bytes) byte = static_cast<std::byte>(random());
        found += cpu.blamed(*code, round % 64).operand.has_value() ? 1 : 0;
    }
    EXPECT_GT(found, 0);
}

// The values are of the kind that Linux has in these routines.
TEST(Arm64KernelCopies, AreToldByTheirRegisters) {
    static constexpr uint64_t kPage = 0xffff0000'457c5000, kBuffer = 0xffff'93a70000,
                              kTag = uint64_t{0x2a} << 56;
    const auto in_kernel = [](std::array<uint64_t, 7> kernel) {
        const std::array<uint64_t, 3> user{7, kTag + kBuffer, 65536};
        return AddressRecovery(sym::Architecture::arm64)
            .recover({.mode = perf::CpuMode::kernel,
                      .registers = {7, false, user},
                      .interrupt_registers = {0x7f, false, kernel}},
                     {}, {});
    };
    using FromTo = std::pair<uint64_t, uint64_t>;
    const auto sides = [&](std::array<uint64_t, 7> kernel) {
        const RecoveredAccess access = in_kernel(kernel);
        return FromTo(raw(access.other_side.value_or(Operand{}).address), address_of(access));
    };
    const std::array<uint64_t, 7> read{kBuffer, kPage + 0x140,    0xe80,          1,
                                       2,       kBuffer + 0x1000, kBuffer + 0x100};
    EXPECT_EQ(sides(read), FromTo(kPage + 0x140, kBuffer + 0x100));
    EXPECT_EQ(in_kernel(read).descriptor, FileDescriptor{7});
    EXPECT_EQ(sides({kPage, kTag + kBuffer + 64, 0xf80, 1, 2, kPage + 0x1000, kPage}),
              FromTo(kBuffer + 64, kPage));
    EXPECT_EQ(sides({kBuffer + 16, 0xfe8, kBuffer + 0x1000}), FromTo(0, kBuffer + 16));
    EXPECT_EQ(sides({kPage + 0x4c0, 64, 4}), FromTo(0, kPage + 0x4c0));
    EXPECT_EQ(sides({kPage + 0x300, kPage + 0x5280}), FromTo(kPage + 0x5200, kPage + 0x200));
    // After a copy has returned, and the arguments of vfs_read.
    EXPECT_EQ(sides({0, kPage + 0x1000, ~uint64_t{127}, 1, 2, kBuffer, kBuffer}), FromTo());
    EXPECT_EQ(sides({kPage + 0x100, kBuffer, 65536, kPage + 0x8d20}), FromTo());
}

}  // namespace
}  // namespace numatop::arm64_test
