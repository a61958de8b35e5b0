// What numatop's outputs may not do to the files around them.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "common/base/files.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "ui/views/windows.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

class Outputs : public testing::Test {
protected:
    // In the scratch folder, with the program on the path. $churn prints a small perf.data file.
    Ran shell(const std::string& script) const {
        return run(fmt::format("top=$PWD; PATH=$(dirname {}):$PATH; churn='{} 0.002'; cd {}\n{}",
                               numatop_path(), workload_path("churn_stream"), scratch.path(),
                               script));
    }

    Scratch scratch;
};

const char* const kWriters[] = {"numatop report -o", "numatop record --force -o", "numatop -d",
                                "numatop report -f"};

TEST_F(Outputs, NoneReplacesTheCommandItsArgumentsOrAnyProgram) {
    scratch.write("in.txt", "one line\n");
    shell("cp /bin/true app; cp app other; ln in.txt twin; echo true >job; chmod +x job");
    scratch.write("my in", "kept");
    scratch.write("pat", "kept");
    scratch.write("script", "#! /bin/sh");
    const std::pair<std::string, std::string> cases[] = {
        {"app -- ./app", "is the program to run"},
        {"job -- job", "is the program to run"},
        {"in.txt -- wc -l in.txt", "is an argument of wc"},
        {"twin -- wc -l ./in.txt", "is an argument of wc"},
        {"in.txt -- dd if=in.txt", "is an argument of dd"},
        {"in.txt -- sh -c 'wc -l <in.txt'", "is an argument of sh"},
        {"in.txt -- wc -l <in.txt", "is the input of wc"},
        {"pat -- grep -fpat in.txt", "is an argument of grep"},
        {"in.txt -- grep -vfin.txt pat", "is an argument of grep"},
        {R"('my in' -- sh -c 'wc "my in"')", "is an argument of sh"},
        {R"('my in' -- sh -c 'wc ./my\ in|cat')", "is an argument of sh"},
        {"script -t 0.1", "is a program or library"},
        {"made -- cp in.txt made", "is an argument of cp"},
        {"other -t 0.1", "is a program or library"},
    };
    for (const std::string writer : kWriters) {
        for (const auto& [arguments, cause] : cases) {
            const Ran ran = shell(fmt::format("PATH=$PATH:$PWD; {} {}", writer, arguments));
            EXPECT_EQ(ran.status, 1) << writer << " " << arguments;
            EXPECT_THAT(ran.err, HasSubstr(cause)) << writer << " " << arguments;
        }
    }
    EXPECT_EQ(shell("cmp app /bin/true && cmp other app && cat in.txt job").out,
              "one line\ntrue\n");
}

TEST_F(Outputs, ANameThatIsOnlyPartOfAnArgumentIsFree) {
    scratch.write("out", "earlier");
    EXPECT_EQ(shell("numatop report -o out -- true -timeout --layout without out.txt").status, 0);
}

TEST_F(Outputs, NoneReplacesMappedCodeOfAnyKind) {
    const UniqueFd file = open_for_reading(scratch.write("code.bin", "code")).value();
    void* code = ::mmap(nullptr, 4, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0);
    ASSERT_NE(code, MAP_FAILED);
    for (const std::string writer : kWriters)
        EXPECT_THAT(shell(writer + " code.bin -t 0.1").err, HasSubstr("runs the code in"))
            << writer;
    ::munmap(code, 4);
}

TEST_F(Outputs, AnEarlierFileOutlivesAFullDisk) {
    if (run("unshare -m mount -t tmpfs none " + scratch.path()).status != 0)
        GTEST_SKIP() << "needs a mount namespace";
    shell("$churn >perf.data; mkdir disk");
    for (const std::string writer : kWriters) {
        const Ran ran = shell(fmt::format(R"(unshare -m sh -c 'mount -t tmpfs -o size=16k none disk
            echo earlier >disk/old; cat /dev/zero >disk/rest 2>/dev/null
            {} disk/old -i perf.data; cat disk/old')",
                                          writer));
        EXPECT_EQ(ran.out, "earlier\n") << writer;
        EXPECT_THAT(ran.err, HasSubstr("No space left on device")) << writer;
    }
}

TEST_F(Outputs, ACodeObjectDoesNotReplaceARunningProgram) {
    shell("cp /bin/sh app");
    Background app(scratch / "app -c 'echo ready; sleep 60; :'");
    ASSERT_EQ(app.read_line(), "ready");
    EXPECT_THAT(shell("numatop codeobj edit --new elf64 -o app").err,
                HasSubstr(fmt::format("process {} runs the code in app", app.pid())));
    EXPECT_EQ(shell("cmp app /bin/sh").status, 0);
}

TEST_F(Outputs, AnEarlierFileOutlivesAFailure) {
    shell("$churn >perf.data");
    scratch.write("old", "earlier");
    for (const std::string writer : kWriters) {
        EXPECT_EQ(shell(writer + " old -- ./typo").status, 127) << writer;
        EXPECT_EQ(shell(writer + " old -i missing").status, 1) << writer;
        // A limit on the size of files stands for a full disk.
        if (!writer.ends_with("-f")) {
            EXPECT_THAT(shell("(ulimit -f 0; " + writer + " old -i perf.data) 2>&1 | cat").out,
                        HasSubstr("cannot write old"));
        }
        EXPECT_EQ(scratch.read("old"), "earlier") << writer;
    }
    EXPECT_EQ(shell("numatop report -o new -- ./typo; ls -A").out, "old\nperf.data\n");
}

TEST_F(Outputs, DevicesPipesAndDescriptorsAreWrittenAsTheyAre) {
    const Ran ran = shell(R"(set -e
        $churn >perf.data
        numatop report -i perf.data >plain
        numatop report -i perf.data -o /dev/null
        numatop report -o /dev/null -- dd if=/dev/null of=/dev/null
        mkfifo pipe; cat pipe >piped & numatop report -i perf.data -o pipe; wait
        numatop report -i perf.data -o >(cat >substituted); wait $!
        echo first >log; numatop report -i perf.data -o /dev/fd/3 3>>log
        test -p pipe; cmp plain piped; cmp plain substituted; cmp log <(echo first; cat plain))");
    EXPECT_EQ(ran.status, 0) << ran.err;
}

TEST_F(Outputs, UnderSudoTheyAreTheInvokingUsers) {
    SKIP_UNLESS_ROOT();
    const Ran ran = shell(R"(set -e
        export SUDO_UID=65534 SUDO_GID=65533
        $churn | numatop record -i - -o 1
        numatop report -i 1 -o 2 -f 3
        numatop -i 1 -d 4
        numatop diff 1 1 -o 5
        numatop codeobj edit --new elf64 -o 6 >/dev/null
        stat -c '%u %g %a' [1-6] | uniq -c)");
    EXPECT_EQ(trimmed(ran.out), "6 65534 65533 600") << ran.err;
}

TEST_F(Outputs, DamageIsToldOnStandardErrorInEveryFormat) {
    shell(R"($churn >whole.data; numatop record -i whole.data -o whole.numatop
             head -c -100 whole.data >cut.data; head -c -100 whole.numatop >cut.numatop)");
    for (const std::string command :
         {"report -i", "report --format json -i", "report --format csv -i",
          "report --format folded -i", "report --format pprof -i", "report --view threads -i",
          "-d - -i", "record -o - -i", "serve --listen 0 -t 0.01 -i", "diff whole.numatop"}) {
        for (const std::string kind : {"data", "numatop"}) {
            const Ran whole = shell(fmt::format("numatop {} whole.{}", command, kind));
            const Ran cut = shell(fmt::format("numatop {} cut.{}", command, kind));
            const auto tells = testing::ContainsRegex("unfinished|cut short|truncated");
            EXPECT_THAT(whole.err, testing::Not(tells)) << command;
            EXPECT_THAT(cut.err, tells) << command;
            // Even if the reader has gone. A dump or a copy then ends before the damage.
            if (!command.starts_with("report") && !command.starts_with("diff")) continue;
            const auto unread =
                fmt::format("exec > >(:); wait $!; numatop {} cut.{}", command, kind);
            EXPECT_THAT(shell(unread).err, tells) << command;
        }
    }
}

TEST_F(Outputs, OneInputGivesOneOutput) {
    std::vector<std::string> commands{"report", "record -o -", "-d -"};
    for (const char* format : {"json", "folded", "pprof"})
        commands.push_back(fmt::format("report --format {}", format));
    for (const std::string& view : ui::window_names())
        commands.push_back("report --format csv --view " + view);
    std::string script = "$churn >perf.data; cp $top/docs/demo.numatop .\n";
    for (const std::string input : {"demo.numatop", "perf.data"}) {
        for (const std::string& command : commands)
            script += fmt::format("same {} -i {}\n", command, input);
        script += fmt::format("same diff {0} {0}\n", input);
    }
    const Ran ran = shell(R"(same() {
        numatop "$@" >first
        for again in 1 2; do numatop "$@" | cmp -s - first || echo "differs: $*"; done
    }
    )" + script);
    EXPECT_EQ(ran.out, "");
}

}  // namespace
}  // namespace numatop::test
