#include <random>
#include <thread>

#include "sym/demangle.h"
#include "sym/elf_module.h"
#include "sym/store/jit_map.h"
#include "sym/store/kernel_symbols.h"
#include "sym/unwind/frame_table.h"
#include "test/unit/sym/built_programs.h"

namespace numatop::sym {
namespace {

using testing::HasSubstr;

class Names : public BuildsPrograms {
protected:
    Names() {
        scratch.write("library.c", R"(
            int table[100] = {1};
            int first(int n) { return n + 1; }
            __attribute__((noipa)) static int inner(int n) { return n * table[n]; }
            int last(int n) { return inner(n) + 2; })");
    }

    std::shared_ptr<ElfModule> open(const std::string& file) const {
        return ElfModule::open(scratch / file).value();
    }

    // What `file` calls the place where `whole` has this symbol. A first lookup takes another path
    // than later ones.
    std::string name_at(const std::string& file, const std::string& symbol,
                        uint64_t offset = 0) const {
        const auto module = open(file);
        const LinkAddress address = address_in("whole", symbol) + offset;
        const std::string name = name_of(module->function_at(address));
        EXPECT_EQ(name_of(module->function_at(address)), name);
        return name;
    }

    void build_library(const std::string& flags = "") const {
        shell("gcc -O2 -g -fPIC -fno-toplevel-reorder -shared library.c -o whole " + flags);
    }
};

TEST_F(Names, StrippedCodeDoesNotTakeItsNeighboursName) {
    build_library();
    shell("strip whole -o stripped");
    EXPECT_EQ(name_at("whole", "inner", 2), "inner");
    EXPECT_EQ(name_at("stripped", "inner", 2), "");
    EXPECT_EQ(name_at("stripped", "last", 2), "last");
    const auto module = open("stripped");
    const FileOffset inner = module->image()->file_offset_of(address_in("whole", "inner")).value();
    EXPECT_EQ(module->unnamed_function_start(inner + 4), inner);
    EXPECT_EQ(module->code_around(inner + 4).value().start, inner);
}

TEST_F(Names, SizesAliasesAndNesting) {
    scratch.write("code.s", R"(
        .macro function name, size
        .type \name, %function; .size \name, \size; \name:
        .endm
        .text
        .globl sizeless; .type sizeless, %function; sizeless: .skip 16
        .weak a_weak; .globl __strong, strong
        function a_local, 16; function a_weak, 16; function __strong, 16; function strong, 16
        .skip 32
        function outer, 48; .skip 8
        label: .skip 8
        function nested, 8; .skip 64
        function end, 4; .skip 4)");
    shell("gcc -shared -nostdlib code.s -o whole; strip whole -o stripped");
    EXPECT_EQ(name_at("whole", "sizeless", 15), "sizeless");
    EXPECT_EQ(name_at("stripped", "sizeless", 15), "");
    EXPECT_EQ(name_at("stripped", "sizeless"), "sizeless");
    EXPECT_EQ(name_at("whole", "a_local", 15), "strong");
    EXPECT_EQ(name_at("whole", "a_local", 16), "");
    EXPECT_EQ(name_at("whole", "label"), "outer");
    EXPECT_EQ(name_at("whole", "nested", 7), "nested");
    EXPECT_EQ(name_at("whole", "nested", 8), "outer");
    EXPECT_EQ(name_at("whole", "outer", 48), "");
}

TEST_F(Names, WithoutSectionHeadersByEitherHashInEitherClass) {
    SKIP_WITHOUT_PROGRAM("llvm-objcopy-19");
    SKIP_UNLESS_X86();
    for (const char* flags :
         {"-Wl,--hash-style=sysv", "-Wl,--hash-style=gnu", "-m32 -Wl,--hash-style=gnu"}) {
        build_library(std::string("-nostdlib ") + flags);
        shell("llvm-objcopy-19 --strip-sections whole bare");
        EXPECT_EQ(name_at("bare", "first", 1), "first") << flags;
        EXPECT_EQ(name_at("bare", "last", 1), "last") << flags;
        EXPECT_EQ(name_of(open("bare")->variable_at(address_in("whole", "table") + 399)), "table");
    }
}

TEST_F(Names, PltStubsOfEveryLinker) {
    SKIP_UNLESS_X86();
    SKIP_WITHOUT_PROGRAM("ld.lld-19");
    SKIP_WITHOUT_PROGRAM("mold");
    scratch.write("calls.c", R"(
        int one(void), two(void), three(void), four(void);
        static int (*choose(void))(void) { return 0; }
        static int chosen(void) __attribute__((ifunc("choose")));
        void *addresses(int n) { return n ? three : four; }
        int calls(void) { int n = one(); n += two(); n += three(); n += four(); return n + chosen(); })");
    shell(
        "gcc -O2 -fPIC -c calls.c; gcc -m32 -O2 -fPIC -c calls.c -o narrow.o; mkdir lld; ln -s "
        "$(which ld.lld-19) lld/ld");
    for (const char* flags :
         {"calls.o", "calls.o -Wl,-z,now", "calls.o -Wl,-z,ibtplt", "calls.o -fuse-ld=gold",
          "calls.o -Blld", "calls.o -fuse-ld=mold", "narrow.o -m32"}) {
        const std::string targets = shell(
            fmt::format("gcc -shared -nostdlib {} -o whole; objdump -d --disassemble=calls whole | "
                        "grep -v thunk | sed -n 's/.*call  *\\([0-9a-f]*\\) .*/\\1/p'",
                        flags));
        const auto module = open("whole");
        std::string names;
        for (const std::string_view target : lines_of(targets)) {
            names += name_of(module->function_at(LinkAddress{parse_hex(target).value() + 4})) + " ";
        }
        EXPECT_EQ(names, "one@plt two@plt three@plt four@plt chosen@plt ") << flags;
    }
}

TEST_F(Names, DebugLinkIsFollowedOnlyToTheSameBuild) {
    for (const char* flags : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
        build_library(flags);
        shell(
            "mkdir -p .debug; objcopy --only-keep-debug --compress-debug-sections whole "
            ".debug/split;"
            "objcopy -S --add-gnu-debuglink=.debug/split whole split");
        const auto module = open("split");
        // Offsets are the mapped file's, which the debug file's are not.
        const FileOffset inner =
            module->image()->file_offset_of(address_in("whole", "inner")).value();
        EXPECT_EQ(name_of(module->function_at(inner)), "inner");
        EXPECT_EQ(module->source_at(inner).at(0).line, 4U);
        shell(
            fmt::format("gcc -O2 -g -fPIC -fno-toplevel-reorder -shared -Dinner=other {} library.c "
                        "-o .debug/split",
                        flags));
        EXPECT_EQ(name_at("split", "inner"), "") << flags;
    }
}

TEST_F(Names, MiniDebugInfoJoinsTheDynamicSymbols) {
    SKIP_WITHOUT_PROGRAM("xz");
    build_library();
    shell(
        "objcopy --only-keep-debug whole mini; objcopy -S --keep-symbol=inner mini; xz mini;"
        "objcopy -S --add-section .gnu_debugdata=mini.xz whole small");
    EXPECT_EQ(name_at("small", "inner"), "inner");
    EXPECT_EQ(name_at("small", "last"), "last");
}

TEST_F(Names, DwzSharedFileIsUsedAndMayBeMissing) {
    SKIP_WITHOUT_PROGRAM("dwz");
    scratch.write("library.c", R"(
        struct record { long first_field, second_field, third_field; };
        static inline long shared_inline(struct record *r) { return r->first_field * r->third_field; }
        long last(struct record *r) { return shared_inline(r); })");
    build_library();
    shell("cp whole twin; dwz -m common whole twin");
    const LinkAddress address = address_in("whole", "last");
    EXPECT_EQ(open("whole")->source_at(address).at(0).function, "shared_inline");
    shell("rm common");
    const std::vector<SourceFrame> frames = open("whole")->source_at(address);
    ASSERT_EQ(frames.size(), 2U);
    EXPECT_EQ(frames[0].function, "");
    EXPECT_EQ(frames[1].function, "last");
}

TEST_F(Names, RelocatableFileHasNamesAndLines) {
    shell("gcc -O2 -g -fno-toplevel-reorder -c library.c -o whole");
    EXPECT_EQ(name_at("whole", "inner"), "inner");
    EXPECT_EQ(open("whole")->source_at(address_in("whole", "last")).at(0).line, 5U);
}

TEST_F(Names, Arm64StubsAndUnwindRules) {
    SKIP_WITHOUT_PROGRAM("clang-19");
    SKIP_WITHOUT_PROGRAM("ld.lld-19");
    const std::string call = shell(
        "echo 'int out(void); int calls(void) { return out() + 1; }' | clang-19 "
        "--target=aarch64-linux-gnu "
        "-O2 -fPIC -c -xc - -o calls.o; ld.lld-19 -shared --eh-frame-hdr calls.o -o whole;"
        "llvm-objdump-19 -d whole | sed -n 's/^ *\\([0-9a-f]*\\):.*bl\\s*\\(0x[0-9a-f]*\\).*/\\1 "
        "\\2/p'");
    const LinkAddress site{parse_hex(words_of(call).at(0)).value()},
        stub{parse_hex(words_of(call).at(1)).value()};
    const auto module = open("whole");
    EXPECT_EQ(name_of(module->function_at(stub + 8)), "out@plt");
    FrameTable table = FrameTable::eh_frame_of(module->image());
    EXPECT_EQ(
        table.rule_at(table.function_at(site).value().start, kArm64Unwind).value().return_address,
        Recovery::sum(kArm64LinkRegister, 0));
    EXPECT_EQ(table.rule_at(site, kArm64Unwind).value().return_address,
              Recovery::load(kCfaRegister, -8));
}

TEST_F(Names, DamagedFilesAreRefusedOrAnsweredWithoutHarm) {
    build_library();
    const std::string whole = scratch.read("whole");
    EXPECT_THAT(ElfImage::from_bytes("#!/bin/sh\n", "x").error().message,
                HasSubstr("x is not an ELF file"));
    EXPECT_THAT(ElfImage::from_bytes(whole.substr(0, 100), "x").error().message,
                HasSubstr("cut short"));
    const LinkAddress last = address_in("whole", "last");
    ElfModule headless(ElfImage::from_bytes(whole.substr(0, whole.size() - 1), "x").value(), "x");
    EXPECT_EQ(name_of(headless.function_at(last)), "last");
    shell("mkfifo fifo");
    EXPECT_THAT(ElfModule::open(scratch / "fifo").error().message, HasSubstr("not a regular file"));
}

TEST(Demangle, CppAndRust) {
    EXPECT_EQ(demangle("_ZN4grid3sumEPKdm"), "grid::sum(double const*, unsigned long)");
    EXPECT_EQ(demangle("_Z4scanv.cold"), "scan() [clone .cold]");
    EXPECT_EQ(demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE"),
              "core::ptr::drop_in_place<u8>");
    EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
    EXPECT_EQ(demangle("_Zebra"), "_Zebra");
    EXPECT_EQ(demangle("i"), "i");
}

TEST(Demangle, LongNamesAreWholeAndExplosiveOnesStayMangled) {
    const std::string word(3000, 'x');
    EXPECT_EQ(demangle("_Z3000" + word + "v"), word + "()");
    std::string doubling = "_Z1f1AIiiE";
    for (const char digit : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
        doubling += fmt::format("S_IS{0}_S{0}_E", digit);
    }
    EXPECT_EQ(demangle(doubling), doubling);
    for (const size_t depth : {16'000, 60'000, 1'000'000}) {
        const std::string deep = "_Z1f" + std::string(depth, 'P') + "i";
        std::jthread([&] { EXPECT_EQ(demangle(deep), deep); }).join();
    }
}

TEST(JitMap, LaterLinesWinAndAPartialLineWaits) {
    JitMap map;
    const std::string whole =
        "\xef\xbb\xbf"
        "1000 100 JS:~old a.js:1\r\n\nnonsense\n0x1040 0X20\tJS:*new a.js:1\n";
    EXPECT_EQ(map.add_lines(whole + "2000 10 unfini"), whole.size());
    EXPECT_EQ(name_of(map.find(VirtualAddress{0x105f})), "JS:*new a.js:1");
    EXPECT_EQ(name_of(map.find(VirtualAddress{0x1060})), "JS:~old a.js:1");
    EXPECT_EQ(name_of(map.find(VirtualAddress{0x1100})), "");
    EXPECT_EQ(name_of(map.find(VirtualAddress{0x2000})), "");
}

TEST(KernelSymbols, FunctionsEndAtTheNextSymbolOfAnyKind) {
    KernelSymbols symbols;
    symbols.add_lines(
        "1000 T _stext\n1000 t start\n1100 T schedule\n1200 T _etext\n2000 D data\n"
        "9100 t second\t[xfs]\n9200 d variable\t[xfs]\n9300 d other\t[xfs]\n9000 t first\t[xfs]\n");
    symbols.finish();
    for (const auto& [address, name] : std::map<uint64_t, std::string>{{0xfff, ""},
                                                                       {0x1000, "start"},
                                                                       {0x11ff, "schedule"},
                                                                       {0x1200, ""},
                                                                       {0x2000, ""},
                                                                       {0x90ff, "first"},
                                                                       {0x9100, "second"},
                                                                       {0x9200, ""}}) {
        EXPECT_EQ(name_of(symbols.find(VirtualAddress{address})), name) << address;
    }
}

}  // namespace
}  // namespace numatop::sym
