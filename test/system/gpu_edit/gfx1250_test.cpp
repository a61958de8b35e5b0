#include "test/system/gpu_edit/workshop.h"

namespace numatop::test {
namespace {

TEST_F(Gfx1250, ReservationsReachTheLargerLimits) {
    compile("gfx1250");
    EXPECT_THAT(edit("--kernel copy --vgprs 513 --lds 320K"),
                testing::HasSubstr("copy: occupancy 16 -> 1 "));
    EXPECT_THAT(shell("llvm-objdump-22 -D --disassemble-symbols=copy.kd out.co"),
                testing::AllOf(testing::HasSubstr("next_free_vgpr 528\n"),
                               testing::HasSubstr("group_segment_fixed_size 327680\n")));
    EXPECT_THAT(shell("llvm-readelf-22 -n out.co"), testing::ContainsRegex("vgpr_count: +513"));
    expect_refusal("--vgprs 1025", "over the limit of 1024");
    expect_refusal("--lds 321K", "over the limit of 327680");
}

TEST_F(Gfx1250, AKernelWithPreloadedArgumentsHasOneStub) {
    compile("gfx1250", "-mllvm -amdgpu-kernarg-preload-count=2");
    edit("--entry-stub");
    ASSERT_THAT(shell("llvm-objdump-22 -D --disassemble-symbols=copy.kd out.co"),
                testing::HasSubstr("kernarg_preload_length"));
    const auto symbols = symbols_of("out.co");
    EXPECT_EQ(destination(listing_of("out.co"), symbols.at("copy.stub")), symbols.at("copy"));
    EXPECT_FALSE(symbols.contains("copy.stub.preloaded"));
}

// 32 user SGPRs need the sixth bit of their field.
TEST_F(Gfx1250, AFarStubSparesAllUserRegisters) {
    assemble("gfx1250", "s_endpgm", ".bss\n.zero 1 << 20");
    shell(
        "sed -i 's/^.end_amdhsa_kernel/.amdhsa_user_sgpr_count 32\\n&/' in.s; "
        "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1250 -c in.s; ld.lld-19 -shared in.o -o "
        "in.co");
    edit("--entry-stub");
    const auto symbols = symbols_of("out.co");
    const Listing stub = listing_of("out.co", "-j .text.added");
    EXPECT_EQ(destination(stub, symbols.at("k.stub")), symbols.at("k"));
    EXPECT_EQ(stub.at(find(stub, "s_set_pc")).text, "s_set_pc_i64 s[34:35]");
}

TEST_F(Gfx1250, PatchesKnowItsNamesForPcRelativeCode) {
    assemble("gfx1250", R"(
        s_get_pc_i64 s[0:1]
        s_add_nc_u64 s[0:1], s[0:1], 8
        v_not_b32 v1, v2
        s_add_pc_i64 4
        s_endpgm)");
    const uint64_t k = symbols_of("in.co").at("k");
    const std::string longer = encoding_of("gfx1250", "v_mov_b32_e32 v1, 0x12345678");
    for (const uint64_t site : {k, k + 4, k + 12})
        expect_refusal(fmt::format("--patch '{:x}={}'", site, longer), "PC-relative");
    edit(fmt::format("--patch '{:x}={}'", k + 8, longer));
    const Listing listing = listing_of("out.co");
    EXPECT_EQ(destination(listing, destination(listing, k + 8) + 8), k + 12);
}

TEST_F(Gfx1250, ItsTargetIsSetAsClangSetsIt) {
    compile("gfx1250");
    shell("codeobj edit --new elf64 --set-target gfx1250 -o out.co");
    EXPECT_EQ(shell("llvm-readelf-22 -h out.co | grep Flags"),
              shell("llvm-readelf-22 -h in.co | grep Flags"));
}

}  // namespace
}  // namespace numatop::test
