#include <gmock/gmock.h>

#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

class SymbolizeCommand : public testing::Test {
protected:
    static void SetUpTestSuite() {
        scratch = std::make_unique<Scratch>();
        scratch->write("program.c", R"(#include <stdio.h>
            #include <unistd.h>
            long table[100000];
            int work(int n) { return n + 1; }
            int main(void) {
                printf("%p\n%p\n", (void*)work, (void*)&table[99999]);
                fflush(stdout);
                pause();
            })");
        ASSERT_EQ(shell("gcc -g program.c -o program").status, 0);
    }
    static void TearDownTestSuite() { scratch.reset(); }

    // $WORK and $TABLE are addresses as nm prints them.
    static Ran shell(const std::string& script) {
        return run(
            fmt::format("cd {}; symbolize() {{ {} symbolize \"$@\"; }}; "
                        "WORK=$(nm program | awk '$3 == \"work\" {{print $1}}'); "
                        "TABLE=$(nm program | awk '$3 == \"table\" {{print $1}}'); {}",
                        scratch->path(), numatop_path(), script));
    }

    static inline std::unique_ptr<Scratch> scratch;
};

TEST_F(SymbolizeCommand, PrintsWhatAddr2linePrints) {
    const Ran ours = shell("symbolize -e program $WORK 0 ffffffffffffffff");
    EXPECT_THAT(ours.out, HasSubstr("\nwork\n" + *scratch / "program.c:4\n"));
    EXPECT_EQ(ours.out, shell("addr2line -afiC -e program $WORK 0 ffffffffffffffff").out);
}

TEST_F(SymbolizeCommand, NamesVariables) {
    EXPECT_THAT(shell("symbolize -e program $(printf %x $((0x$TABLE + 799999)))").out,
                HasSubstr("\ntable\n??:?\n"));
}

TEST_F(SymbolizeCommand, TakesAddressesAsUsersTypeAndSaveThem) {
    const std::string clean = shell("symbolize -e program $WORK $WORK").out;
    for (const char* list :
         {R"($WORK\n$WORK)", R"(0x$WORK\r\n\r\n0X${WORK^^}\r\n)", R"(\xef\xbb\xbf$WORK\n$WORK\n\n)",
          R"(\xef\xbb\xbf\n$WORK\r$WORK\r)", R"(  $WORK:\t$WORK, )"}) {
        const Ran ran = shell(fmt::format("printf \"{}\" | symbolize -e program", list));
        EXPECT_EQ(ran.status, 0) << list << ran.err;
        EXPECT_EQ(ran.out, clean) << list;
    }
    EXPECT_EQ(shell("symbolize -e program $WORK,0x$WORK").out, clean);
}

TEST_F(SymbolizeCommand, AnswersEachLineBeforeTheNextComes) {
    const Ran ran = shell(R"(coproc { symbolize -e program; }
        for word in $WORK nonsense $TABLE; do
            echo $word >&${COPROC[1]}
            read -u ${COPROC[0]}; read -u ${COPROC[0]} name; read -u ${COPROC[0]}; echo "$name"
        done)");
    EXPECT_EQ(ran.out, "work\n??\ntable\n");
    EXPECT_THAT(ran.err, HasSubstr("'nonsense' is not a hexadecimal address"));
}

TEST_F(SymbolizeCommand, KeepsNamesFromTheTerminal) {
    const Ran ran =
        shell(R"(objcopy --redefine-sym work=$'a_long_name_with_an_\e[2J_in_the_middle' \
        program odd; symbolize -e odd $WORK)");
    EXPECT_THAT(ran.out, HasSubstr("\na_long_name_with_an_\\x1b[2J_in_the_middle\n"));
}

TEST_F(SymbolizeCommand, FailsWithTheCause) {
    const std::pair<const char*, const char*> cases[] = {
        {"symbolize 0", "-e FILE"},
        {"symbolize -e program -p 1 0", "one of"},
        {"symbolize -e missing 0", "No such file"},
        {"symbolize -e program.c 0", "ELF"},
        {"symbolize -e program 12g4", "'12g4' is not a hexadecimal"},
        {"echo 10000000000000000 | symbolize -e program", "64 bits"},
        {"symbolize -e program </dev/zero", "not a list of addresses"},
        {"symbolize -e program 0 >/dev/full", "No space"},
        {"symbolize -p 2147483647 0", "there is no process"},
        {"symbolize -p x 0", "process id"},
    };
    for (const auto& [script, cause] : cases) {
        const Ran ran = shell(script);
        EXPECT_NE(ran.status, 0) << script;
        EXPECT_THAT(ran.err, HasSubstr(cause)) << script;
    }
}

TEST_F(SymbolizeCommand, SaysThatAFileIsCutShort) {
    EXPECT_THAT(shell("head -c -100 program >cut; symbolize -e cut $WORK").err,
                HasSubstr("cut is cut short"));
}

TEST_F(SymbolizeCommand, NamesCodeAndDataOfALiveProcess) {
    Background program(*scratch / "program");
    const std::string code = program.read_line(), data = program.read_line();
    const Ran ran = shell(fmt::format("symbolize -p {} {} {} 8", program.pid(), code, data));
    EXPECT_EQ(
        ran.out,
        fmt::format("{:#018x}\nwork\n{}:4\n{:#018x}\ntable\n??:?\n{:#018x}\n??\n??:0\n",
                    parse_hex(code).value(), *scratch / "program.c", parse_hex(data).value(), 8))
        << ran.err;
}

TEST_F(SymbolizeCommand, FollowsWhatAProcessLoadsDuringTheConversation) {
    // The shell is asked about before it becomes the program.
    const Ran ran = shell(R"(mkfifo go said
        (read <go; exec ./program >said) &
        target=$!
        coproc { symbolize -p $target; }
        ask() { echo $1 >&${COPROC[1]}; for line in 1 2 3; do read -u ${COPROC[0]} l$line; done; echo "$l2"; }
        ask 8; echo >go; read work <said; ask $work; kill $target)");
    EXPECT_EQ(ran.out, "??\nwork\n") << ran.err;
}

}  // namespace
}  // namespace numatop::test
