#include <fmt/format.h>
#include <gmock/gmock.h>

#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// The host loads each library that it is given, maps the first as plain data too, and prints what
// dlsym() says of a few names. "+PATH" loads a second copy, and "!" makes `function` unrunnable.
constexpr std::string_view kHost = R"(
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int count, char **words) {
    void *first = dlopen(words[1], RTLD_NOW);
    mmap(0, 1 << 16, PROT_READ, MAP_PRIVATE, open(words[1], O_RDONLY), 0);
    for (char **word = words + 2; *word; ++word) {
        if (**word == '!') mprotect((void *)((long)dlsym(first, "function") & -getpagesize()), 1, PROT_READ);
        else if (**word == '+') dlmopen(LM_ID_NEWLM, *word + 1, RTLD_NOW);
        else dlopen(*word, RTLD_NOW);
    }
    const char *names[] = {"function", "weak", "guarded", "object", "zeroed", "versioned"};
    for (int i = 0; i < 6; ++i) printf("%s %p\n", names[i], dlsym(first, names[i]));
    printf("getpid %p\n", dlsym(RTLD_NEXT, "getpid"));
    fflush(0);
    pause();
})";

constexpr std::string_view kLibrary = R"(
int getpid(void);
int object = 1, zeroed[1 << 16];
__thread int per_thread;
int function(void) { return getpid(); }
__attribute__((weak)) int weak(void) { return 2; }
__attribute__((visibility("protected"))) int guarded(void) { return 3; }
__attribute__((visibility("hidden"))) int hidden(void) { return 4; }
static int (*choose(void))(void) { return hidden; }
int chosen(void) __attribute__((ifunc("choose")));
__attribute__((symver("versioned@V1"))) int older(void) { return 5; }
__attribute__((symver("versioned@@V2"))) int newer(void) { return 6; }
__asm__(".globl absolute; .type absolute, %object; absolute = 0x1234");
)";

class Lookup : public testing::Test {
protected:
    Lookup() {
        scratch.write("host.c", kHost);
        scratch.write("library.c", kLibrary);
        scratch.write("versions", "V1 {}; V2 {} V1;");
        shell(
            "gcc host.c -o host -ldl; gcc -shared -fPIC library.c -Wl,--version-script=versions -o "
            "libdemo.so.1.2");
    }

    void shell(const std::string& commands) const {
        const Ran ran = run("set -e; cd " + scratch.path() + "; " + commands);
        EXPECT_EQ(ran.status, 0) << ran.err;
    }

    void start(const std::string& more = "") {
        host =
            std::make_unique<Background>(fmt::format("{} {} {}", scratch / "host", library, more));
        for (int i = 0; i < 7; ++i) {
            const std::string line = host->read_line();
            truth[std::string(words_of(line).at(0))] = std::string(words_of(line).at(1)) + "\n";
        }
    }

    Ran lookup(const std::string& file, const std::string& symbol) const {
        return run(fmt::format("{} lookup -p {} {} {}", numatop_path(), host->pid(), file, symbol));
    }

    std::string refusal(const std::string& file, const std::string& symbol) const {
        const Ran ran = lookup(file, symbol);
        EXPECT_NE(ran.status, 0) << symbol;
        EXPECT_EQ(ran.out, "");
        return ran.err;
    }

    Scratch scratch;
    std::string library = scratch / "libdemo.so.1.2";
    std::unique_ptr<Background> host;
    std::map<std::string, std::string> truth;
};

TEST_F(Lookup, AgreesWithDlsymAndRefusesWhatDoesNotCount) {
    start();
    for (const auto& [name, address] : truth) {
        EXPECT_EQ(lookup(name == "getpid" ? "libc.so" : library, name).out, address) << name;
    }
    shell("ln -s libdemo.so.1.2 link");
    for (const std::string& file : std::vector<std::string>{
             "libdemo.so.1.2", "libdemo.so.1", "libdemo.so", "libdemo", scratch / "link"}) {
        EXPECT_EQ(lookup(file, "function").out, truth["function"]) << file;
    }
    EXPECT_THAT(refusal("libdem", "function"), HasSubstr("has not loaded libdem"));
    EXPECT_THAT(refusal("libdemo.so.2", "function"), HasSubstr("has not loaded"));
    EXPECT_THAT(refusal(library, "hidden"), HasSubstr("does not export hidden"));
    EXPECT_THAT(refusal(library, "getpid"), HasSubstr("does not define"));
    EXPECT_THAT(refusal(library, "chosen"), HasSubstr("ifunc"));
    EXPECT_THAT(refusal(library, "versioned@@V2"), testing::HasSubstr("give versioned alone"));
    EXPECT_THAT(refusal(library, "absolute"), HasSubstr("is absolute"));
    EXPECT_THAT(refusal(library, "per_thread"), HasSubstr("thread-local"));
    EXPECT_THAT(run(numatop_path() + " lookup -p 2147483647 libc x").err, HasSubstr("no process"));
}

TEST_F(Lookup, AnythingMayFollowTheSo) {
    for (const std::string name :
         {"libdemo.so.debug", "libdemo.so-1a2b", "libdemo.so_v2", "libdemo.so.1-rocm.so7"}) {
        shell("cp libdemo.so.1.2 " + name);
        library = scratch / name;
        start();
        for (const char* file : {"libdemo.so", "libdemo"})
            EXPECT_EQ(lookup(file, "function").out, truth["function"]) << name << " as " << file;
    }
    EXPECT_EQ(lookup("libdemo.so.1", "function").out, truth["function"]);
    shell("cp libdemo.so.1.2 libdemo.so.12");
    library = scratch / "libdemo.so.12";
    start();
    EXPECT_THAT(refusal("libdemo.so.1", "function"), HasSubstr("has not loaded"));
}

TEST_F(Lookup, MappedDataWithALikeNameIsNoSecondMatch) {
    SKIP_WITHOUT_PROGRAM("python3");
    const std::string script = scratch.write("host.py", R"(import ctypes, mmap, signal, sys
file = open(sys.argv[1])
data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
print(hex(ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value), flush=True)
signal.pause())");
    host = std::make_unique<Background>(
        fmt::format("python3 {} {}", script, scratch.write("libc.so.6.hmac", "sum")));
    const std::string address = host->read_line();
    EXPECT_EQ(lookup("libc.so", "getpid").out, address + "\n");
}

TEST_F(Lookup, RefusesTwoFilesTwoCopiesAndCodeThatCannotRun) {
    shell("cp libdemo.so.1.2 libdemo.so.3");
    start(scratch / "libdemo.so.3");
    EXPECT_THAT(refusal("libdemo.so", "function"),
                AllOf(HasSubstr(library), HasSubstr(scratch / "libdemo.so.3")));
    EXPECT_EQ(lookup(library, "function").out, truth["function"]);
    start("+" + library);
    EXPECT_THAT(refusal(library, "function"), HasSubstr("more than once"));
    start("'!'");
    EXPECT_THAT(refusal(library, "function"), HasSubstr("not in an executable mapping"));
    EXPECT_EQ(lookup(library, "object").out, truth["object"]);
}

TEST_F(Lookup, WorksWithoutSectionHeadersAndWithLld) {
    SKIP_WITHOUT_PROGRAM("ld.lld-19");
    SKIP_WITHOUT_PROGRAM("llvm-objcopy-19");
    shell(
        "ln -s $(which ld.lld-19) ld; gcc -B. -shared -fPIC library.c "
        "-Wl,--version-script=versions -o whole;"
        "llvm-objcopy-19 --strip-sections whole libdemo.so.1.2");
    start();
    for (const char* name : {"function", "object", "zeroed", "versioned"}) {
        EXPECT_EQ(lookup("libdemo.so", name).out, truth[name]) << name;
    }
}

}  // namespace
}  // namespace numatop::test
