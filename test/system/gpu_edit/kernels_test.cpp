#include <filesystem>

#include "common/base/text.h"
#include "sym/elf/image.h"
#include "test/system/gpu_edit/workshop.h"

namespace numatop::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class KernelEdits : public Workshop {
protected:
    std::string descriptor(const std::string& kernel) const {
        return shell(fmt::format("llvm-objdump-19 -D --disassemble-symbols={}.kd out.co", kernel));
    }

    // Follows each descriptor to its stub, and that to its kernel. Yields how many there are.
    size_t expect_stubs_land() const {
        const auto before = symbols_of("in.co"), after = symbols_of("out.co");
        const Listing stubs = listing_of("out.co", "-j .text.added");
        const auto image = sym::ElfImage::open(scratch_ / "out.co").value();
        size_t count = 0;
        for (const auto& [name, address] : before) {
            EXPECT_EQ(after.at(name), address) << name;
            if (!name.ends_with(".kd")) continue;
            const std::string kernel = name.substr(0, name.size() - 3);
            const uint64_t stub = after.at(kernel + ".stub");
            const sym::Buffer offset = image->read(LinkAddress{address + 16}, 8).value();
            EXPECT_EQ(address + ByteCursor(offset.bytes()).read<int64_t>(), stub);
            EXPECT_EQ(stub % 256, 0U);
            EXPECT_NE(image->segment_at(LinkAddress{stub + 255})->flags & PF_X, 0U);
            EXPECT_EQ(destination(stubs, stub), before.at(kernel));
            ++count;
        }
        return count;
    }

    void expect_same(const std::string& command) const {
        EXPECT_EQ(shell(fmt::format("cp in.co file; {} file | md5sum", command)),
                  shell(fmt::format("cp out.co file; {} file | md5sum", command)))
            << command;
    }

    // Changes the metadata behind the editor's back.
    void replace_in_file(std::string_view old, std::string_view with) const {
        std::string bytes = scratch_.read("in.co");
        scratch_.write("in.co", bytes.replace(bytes.find(old), old.size(), with));
    }
};

class KernelEditsOn : public KernelEdits, public testing::WithParamInterface<std::string> {};

TEST_P(KernelEditsOn, RaisesDescriptorAndMetadataTogether) {
    compile(GetParam());
    const bool is_rdna = GetParam() == "gfx1100";
    const std::string report = edit("--kernel copy --vgprs 130 --sgprs 90 --lds 1k");
    EXPECT_THAT(report, HasSubstr(is_rdna ? "copy: occupancy 16 -> 10" : "copy: occupancy 8 -> 3"));
    EXPECT_THAT(descriptor("copy"), HasSubstr("next_free_vgpr 136\n"));
    EXPECT_THAT(descriptor("copy"),
                HasSubstr(is_rdna ? "next_free_sgpr 8\n" : "next_free_sgpr 96\n"));
    EXPECT_THAT(descriptor("copy"), HasSubstr("group_segment_fixed_size 1024\n"));
    EXPECT_EQ(attempt("diff <(llvm-readelf-19 -n in.co) <(llvm-readelf-19 -n out.co) | "
                      "grep '^> *-\\? *\\.' | tr -d ' >-'")
                  .out,
              ".group_segment_fixed_size:1024\n.sgpr_count:90\n.vgpr_count:130\n");
    expect_same("llvm-objdump-19 -D --disassemble-symbols=scale.kd");
}

TEST_P(KernelEditsOn, StubsLandAndNothingMoves) {
    compile(GetParam());
    edit("--kernel all --entry-stub --vgprs 200 --set-metadata revision=B0");
    EXPECT_EQ(expect_stubs_land(), 2U);
    const auto symbols = symbols_of("out.co");
    const Listing text = listing_of("out.co", "--disassemble-symbols=helper");
    EXPECT_EQ(destination(text, find(text, "s_getpc")), symbols.at("counter"));
    expect_same("llvm-objdump-19 -s -j .text -j .data -j .dynsym -j .dynamic");
    expect_same("llvm-dwarfdump-19 --all");
    EXPECT_THAT(shell("llvm-dwarfdump-19 --name=copy out.co"),
                HasSubstr(fmt::format("DW_AT_low_pc\t({:#018x})", symbols.at("copy"))));
    EXPECT_THAT(shell("llvm-objdump-19 -t out.co"),
                ContainsRegex("F .text.added\t0+100 copy.stub"));
    EXPECT_THAT(shell(fmt::format("{} symbolize -e out.co {:x}", numatop_path(),
                                  symbols.at("copy.stub") + 252)),
                HasSubstr("\ncopy.stub\n"));
}

TEST_P(KernelEditsOn, AFarStubJumpsThroughRegistersThatItReserves) {
    assemble(GetParam(), "s_endpgm", ".bss\n.zero 1 << 20");
    edit("--entry-stub");
    EXPECT_EQ(expect_stubs_land(), 1U);
    // The argument pointer and the workgroup's id come in s0 to s2.
    const Listing stub = listing_of("out.co", "-j .text.added");
    EXPECT_EQ(stub.at(find(stub, "s_setpc")).text, "s_setpc_b64 s[4:5]");
    EXPECT_THAT(shell("llvm-readelf-19 -n out.co"),
                ContainsRegex(GetParam() == "gfx1100" ? "sgpr_count: +8" : "sgpr_count: +12"));
    if (GetParam() != "gfx1100") {
        EXPECT_THAT(descriptor("k"), HasSubstr("next_free_sgpr 16\n"));
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, KernelEditsOn, testing::Values("gfx90a", "gfx942", "gfx1100"));

TEST_F(KernelEdits, FarStubsOfOtherGenerationsLand) {
    for (const char* target : {"gfx803", "gfx1030", "gfx1200"}) {
        assemble(target, "s_endpgm", ".bss\n.zero 1 << 20");
        edit("--entry-stub");
        EXPECT_EQ(expect_stubs_land(), 1U) << target;
        find(listing_of("out.co", "-j .text.added"), "s_setpc_b64 s[4:5]");
    }
}

TEST_F(KernelEdits, AVendorLibrarysKernelsGetStubs) {
    const std::string library(trimmed(run("g++ -print-file-name=librocrand.so.1").out));
    if (!std::filesystem::exists(library)) GTEST_SKIP() << "needs librocrand1";
    // Debian's build has these, and neither gfx942 nor gfx1100.
    for (const char* target :
         {"gfx803", "gfx900", "gfx906", "gfx908", "gfx90a:xnack+", "gfx90a:xnack-", "gfx1030"}) {
        shell(fmt::format("rm -rf one; codeobj extract {} --target {} -o one; cp one/* in.co",
                          library, target));
        edit("--entry-stub --vgprs 200");
        EXPECT_EQ(expect_stubs_land(), 80U) << target;
        EXPECT_THAT(shell("llvm-readelf-19 -n out.co | awk '/\\.vgpr_count/ && $2 < 200'"), "");
        expect_same("llvm-objdump-19 -s -j .text -j .debug_info -j .debug_line");
        shell(
            fmt::format("codeobj edit {} --target {} --entry-stub --vgprs 200 -o direct.co; "
                        "cmp out.co direct.co",
                        library, target));
    }
}

// HIP reads the metadata through this library, which finds it by the program headers.
TEST_F(KernelEdits, RocmsOwnReaderFindsANoteThatHasMoved) {
    if (run("python3 -c 'import ctypes; ctypes.CDLL(\"libamd_comgr.so.2\")'").status != 0)
        GTEST_SKIP() << "needs python3 and libamd-comgr2";
    compile("gfx90a");
    const std::string revision(100, 'r');
    edit("--entry-stub --vgprs 200 --set-metadata revision=" + revision);
    scratch_.write("read.py", R"(from ctypes import *
comgr, data = CDLL("libamd_comgr.so.2"), open("out.co", "rb").read()
def handle(function, *arguments):
    result = c_uint64()
    assert getattr(comgr, "amd_comgr_" + function)(*arguments, byref(result)) == 0, function
    return result
def text(node, key):
    node, size = handle("metadata_lookup", node, key), c_size_t()
    comgr.amd_comgr_get_metadata_string(node, byref(size), None)
    value = create_string_buffer(size.value)
    comgr.amd_comgr_get_metadata_string(node, byref(size), value)
    return value.value.decode()
executable = handle("create_data", 8)
comgr.amd_comgr_set_data(executable, c_size_t(len(data)), data)
top = handle("get_data_metadata", executable)
kernel = handle("index_list_metadata", handle("metadata_lookup", top, b"amdhsa.kernels"), c_size_t(1))
print(text(top, b"revision"), text(kernel, b".vgpr_count"))
)");
    EXPECT_EQ(shell("python3 read.py"), revision + " 200\n");
}

TEST_F(KernelEdits, WhatIsAlreadyMetChangesNoByte) {
    compile("gfx90a");
    edit("--vgprs 1 --sgprs 1 --lds 0");
    shell("cmp in.co out.co");
    edit("--entry-stub --vgprs 200");
    shell("codeobj edit out.co -o again.co --entry-stub --vgprs 199; cmp out.co again.co");
}

TEST_F(KernelEdits, Wave64HasItsOwnGranule) {
    compile("gfx1100", "-mwavefrontsize64");
    edit("--vgprs 97");
    EXPECT_THAT(
        shell("llvm-objdump-19 --mattr=+wavefrontsize64 -D --disassemble-symbols=copy.kd out.co"),
        HasSubstr("next_free_vgpr 100\n"));
}

TEST_F(KernelEdits, PreloadedArgumentsHaveASecondEntry) {
    compile("gfx942", "-mllvm -amdgpu-kernarg-preload-count=2");
    edit("--entry-stub");
    const auto symbols = symbols_of("out.co");
    EXPECT_EQ(destination(listing_of("out.co"), symbols.at("copy.stub") + 256),
              symbols.at("copy") + 256);
}

TEST_F(KernelEdits, AStubsSymbolIsInItsOwnSectionBesideAnEmptyOne) {
    assemble("gfx90a", "s_endpgm", ".section .empty,\"aw\",@nobits\n.p2align 12\nmarker:");
    edit("--entry-stub");
    const auto symbols = symbols_of("out.co");
    ASSERT_EQ(symbols.at("marker"), symbols.at("k.stub"));
    EXPECT_THAT(shell("llvm-objdump-19 -t out.co"), ContainsRegex("F .text.added\t0+100 k.stub"));
}

TEST_F(KernelEdits, AStrippedObjectKeepsItsNames) {
    compile("gfx90a", "-Wl,-s");
    edit("--entry-stub");
    EXPECT_THAT(symbols_of("out.co"),
                testing::IsSupersetOf({testing::Key("copy"), testing::Key("copy.stub")}));
}

TEST_F(KernelEdits, AnUnlinkedObjectTakesReservationsButNoCode) {
    compile("gfx90a", "-c");
    edit("--vgprs 200");
    shell("ld.lld-19 -shared out.co -o linked; mv linked out.co");
    EXPECT_THAT(descriptor("copy"), HasSubstr("next_free_vgpr 200\n"));
    expect_refusal("--entry-stub", "not linked");
}

TEST_F(KernelEdits, SaysWhenAWorkgroupNoLongerFits) {
    assemble("gfx90a", "s_endpgm");
    EXPECT_THAT(edit("--vgprs 512"), HasSubstr("more than 256 work-items no longer fits"));
}

TEST_F(KernelEdits, OneBadRequestRefusesAll) {
    compile("gfx1100");
    expect_refusal("--lds 1024 --vgprs 257", "over the limit of 256");
    expect_refusal("--sgprs 109", "over the limit of 108");
    expect_refusal("--lds 65537", "over the limit of 65536");
    expect_refusal("--vgprs -1", "not a whole number");
    expect_refusal("--kernel copy --kernel absent --vgprs 64", "no kernel absent");
    expect_refusal("--set-metadata .vgpr_count=9", "--vgprs");
    replace_in_file(".vgpr_count", ".vgpr_xount");
    expect_refusal("--vgprs 64", "is missing");
    std::string bytes = scratch_.read("in.co");
    bytes[bytes.find(".sgpr_count") + 11] = '\xc3';  // true
    scratch_.write("in.co", bytes);
    expect_refusal("--sgprs 64", "not an integer");
}

TEST_F(KernelEdits, AFailedWriteLeavesWhatWasThere) {
    compile("gfx90a");
    scratch_.write("out.co", "earlier");
    EXPECT_THAT(attempt("ulimit -f 1; codeobj edit in.co -o out.co --entry-stub").err,
                HasSubstr("too large"));
    EXPECT_EQ(shell("cat out.co; ls -A"), "earlierin.cl\nin.co\nout.co\n");
    EXPECT_THAT(attempt("codeobj edit in.co -o ./in.co --entry-stub").err,
                HasSubstr("the input itself"));
    edit("");
    EXPECT_EQ(shell("stat -c %a out.co"), "600\n");
}

}  // namespace
}  // namespace numatop::test
