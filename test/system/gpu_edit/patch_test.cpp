#include "test/system/gpu_edit/workshop.h"

namespace numatop::test {
namespace {

constexpr const char* kLonger = "v_mov_b32_e32 v1, 0x12345678";

class Patches : public Workshop, public testing::WithParamInterface<std::string> {
protected:
    std::string option(uint64_t address, const std::string& assembly) const {
        return fmt::format(" --patch '{:#x}={}'", address, encoding_of(GetParam(), assembly));
    }

    uint64_t address_of(std::string_view mnemonic) const {
        return find(listing_of("in.co"), mnemonic);
    }

    // Follows the branch at `site` to kLonger and back, and yields where that is.
    uint64_t expect_detour(uint64_t site) const {
        const Listing listing = listing_of("out.co");
        const uint64_t away = destination(listing, site);
        EXPECT_EQ(listing.at(away).text, kLonger);
        EXPECT_EQ(destination(listing, away + 8), site + 4);
        return away;
    }
};

TEST_P(Patches, OneThatFitsStaysInPlace) {
    compile(GetParam());
    Listing expected = listing_of("in.co");
    const uint64_t load = find(expected, "global_load"), store = find(expected, "global_store");
    expected[load].text += GetParam() == "gfx942" ? " nt" : " slc";
    expected[store].text = "v_mov_b32_e32 v1, v2";
    expected[store + 4].text = "s_nop 0";
    edit(option(load, expected[load].text) + option(store, expected[store].text));
    const Listing patched = listing_of("out.co");
    ASSERT_EQ(patched.size(), expected.size());
    for (const auto& [address, instruction] : expected)
        EXPECT_EQ(patched.at(address).text, instruction.text);
}

TEST_P(Patches, ALongerOneTakesTheNearestUnreachablePaddingWithRoom) {
    assemble(GetParam(), R"(
        s_branch .Lone
        far: .fill 4, 4, 0xbf800000  // a symbol might be jumped to
        .Lone: s_branch .Ltwo
        .fill 3, 4, 0xbf800000  // second best, at k+24
        .Ltwo: s_branch .Lthree
        .fill 3, 4, 0xbf800000  // best, at k+40
        .Lthree: .fill 4, 4, 0xbf800000  // jumped into
        v_not_b32 v1, v2
        v_bfrev_b32 v1, v2
        v_rcp_f32 v1, v2
        .fill 4, 4, 0xbf800000  // fallen into
        s_endpgm
        .fill 2, 4, 0xbf800000  // too small
        )");
    const uint64_t k = symbols_of("in.co").at("k"), site = address_of("v_not");
    edit(option(site, kLonger) + option(site + 4, kLonger) + option(site + 8, kLonger));
    EXPECT_EQ(expect_detour(site), k + 40);
    EXPECT_EQ(expect_detour(site + 4), k + 24);
    EXPECT_EQ(expect_detour(site + 8),
              symbols_of("out.co").at(fmt::format("k.patch.{:x}", site + 8)));
}

TEST_P(Patches, PaddingAtByte256ServesUnlessTheKernelIsEnteredThere) {
    assemble(GetParam(), ".rept 62\nv_not_b32 v1, v2\n.endr\ns_endpgm\n.fill 4, 4, 0xbf800000");
    const uint64_t site = address_of("v_not");
    edit(option(site, kLonger));
    EXPECT_EQ(expect_detour(site), site + 252);
    if (GetParam() == "gfx1100") return;
    shell(fmt::format(
        "sed -i 's/^.end_amdhsa_kernel/.amdhsa_user_sgpr_kernarg_preload_length 1\\n&/' in.s; "
        "clang-19 -target amdgcn-amd-amdhsa -mcpu={} in.s -o in.co",
        GetParam()));
    const uint64_t moved = address_of("v_not");
    edit(option(moved, kLonger));
    EXPECT_EQ(expect_detour(moved), symbols_of("out.co").at(fmt::format("k.patch.{:x}", moved)));
}

TEST_P(Patches, NopsAfterAnEarlierPatchAreNotPadding) {
    assemble(GetParam(), "v_not_b32 v1, v2\n.fill 4, 4, 0xbf800000\nv_rcp_f32 v1, v2\ns_endpgm");
    const uint64_t first = address_of("v_not"), second = address_of("v_rcp");
    edit(option(first, kLonger));
    shell("mv out.co in.co");
    edit(option(second, kLonger));
    EXPECT_GT(expect_detour(second), expect_detour(first));
}

TEST_P(Patches, FarFromTheNewSegmentOnlyPaddingServes) {
    const std::string body = "v_not_b32 v1, v2\ns_endpgm", far = "\n.bss\n.zero 1 << 20";
    for (const char* padding : {".fill 8, 4, 0xbf800000", ".zero 32"}) {
        assemble(GetParam(), body, padding + far);
        const uint64_t site = address_of("v_not");
        edit(option(site, kLonger));
        EXPECT_EQ(expect_detour(site), site + 8) << padding;
    }
    assemble(GetParam(), body,
             ".type other,@function\nother: s_endpgm\n.fill 8, 4, 0xbf800000" + far);
    expect_refusal(option(address_of("v_not"), kLonger), "no branch reaches");
}

TEST_P(Patches, WhatCannotBeRightIsRefused) {
    compile(GetParam());
    const uint64_t pc = address_of("s_getpc"), load = address_of("global_load");
    expect_refusal(option(pc, kLonger), "PC-relative");
    expect_refusal(option(pc + 4, "s_nop 0\ns_nop 0\ns_nop 0"), "PC-relative");
    expect_refusal(option(address_of("s_cbranch"), kLonger), "PC-relative");
    expect_refusal(option(load, "s_nop 0\ns_nop 0\ns_branch 5"), "PC-relative");
    expect_refusal(fmt::format("--patch {:x}=000080bf", load + 4), "it is inside");
    expect_refusal(fmt::format("--patch {0:x}=000080bf --patch {0:x}=000080BF", load), "twice");
    expect_refusal(fmt::format("--patch {:x}=0000", load), "not whole");
    expect_refusal(fmt::format("--patch '{:x}=DC520000 01000006'", load), "memory order");
    expect_refusal("--patch 10=000080bf", "no function");
}

INSTANTIATE_TEST_SUITE_P(Targets, Patches, testing::Values("gfx90a", "gfx942", "gfx1100"));

TEST_F(Workshop, ABranchDissolvesTheClauseAroundIt) {
    const std::string load = "global_load_b32 v1, v[2:3], off\n";
    assemble("gfx1100", "s_clause 1\n" + load + load + load + "s_endpgm");
    const uint64_t k = symbols_of("in.co").at("k");
    const std::string longer = encoding_of("gfx1100", load + "s_nop 1");
    edit(fmt::format("--patch '{:x}={}'", k + 20, longer));
    EXPECT_EQ(listing_of("out.co").at(k).text, "s_clause 0x1");
    edit(fmt::format("--patch '{:x}={}'", k + 12, longer));
    EXPECT_EQ(listing_of("out.co").at(k).text, "s_nop 0");
}

}  // namespace
}  // namespace numatop::test
