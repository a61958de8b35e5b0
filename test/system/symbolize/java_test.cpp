// Chains of a stock JVM, judged by the source of test/workloads/Shop.java.
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "common/base/files.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// The folder of a JDK under /usr/lib/jvm or in $NUMATOP_TEST_JDKS; else empty.
std::string jdk_of(int version) {
    const Ran found = run(fmt::format(
        R"(grep -ls '^JAVA_VERSION="{}[."]' {{/usr/lib/jvm/*,${{NUMATOP_TEST_JDKS:-/}}/*}}/{{,lib/jvm/}}release)",
        version));
    const auto files = lines_of(found.out);
    return files.empty() ? "" : std::filesystem::path(files[0]).parent_path().string();
}

std::string shop(const std::string& jdk, const std::string& flags, const std::string& mode) {
    return fmt::format("{}/bin/java -Xmx256m -XX:+PerfDisableSharedMem {} -cp {} Shop {}", jdk,
                       flags, workload_path("java"), mode);
}

json report_on(pid_t pid, const std::string& options) {
    const Ran ran = run(fmt::format("{} report --format json --top 0 -F 1500 -t 0.7 {} -p {}",
                                    numatop_path(), options, pid));
    EXPECT_EQ(ran.status, 0) << ran.err;
    return json::parse(ran.out);
}

struct Judged {
    uint64_t samples = 0, whole = 0;
    std::set<std::string> calls, wrong;  // "caller > callee"
    std::string cut;

    // The samples of the thread that runs Shop.main, and all that are cut in Java code.
    void add(const json& chain) {
        static const std::string kSource = read_file("test/workloads/Shop.java").value();
        static const std::vector<std::string> kLines = absl::StrSplit(kSource, '\n');
        std::vector<std::string> names = chain["chain"];
        const bool is_whole = chain["end"] == "whole";
        const std::string text = chain["chain"].dump();
        if (text.find("Shop") == text.npos && (is_whole || !names.back().starts_with('['))) return;
        const uint64_t count = chain["samples"];
        samples += count;
        if (is_whole) whole += count;
        if (!is_whole) cut += text + "\n";
        if (is_whole && text.find("JavaMain", text.find("Shop.main")) == text.npos)
            wrong.insert(text);
        for (std::string& name : names) name.erase(std::min(name.find('('), name.size()));
        for (size_t level = 1; level < names.size(); ++level) {
            const std::string &callee = names[level - 1], &caller = names[level];
            const std::string call = fmt::format("{} > {}", caller, callee);
            calls.insert(call);
            if (!caller.starts_with("Shop") || !callee.starts_with("Shop")) continue;
            const std::string place = chain.at("lines")[level];
            const size_t line = parse_integer(place.substr(place.rfind(':') + 1)).value_or(0);
            const std::string method = callee.substr(callee.rfind('.') + 1);
            const std::string wanted = method == "<init>" ? "new " : method + "(";
            if (line == 0 || kLines.at(line - 1).find(wanted) == std::string::npos)
                wrong.insert(fmt::format("{} at {}", call, place));
        }
    }
};

const std::set<std::string> kShopCalls{
    "Shop.main > Shop.calls",
    "Shop.sell > Shop$Book.price",
    "Shop.descend > Shop.descend",
    "Shop.descend > Shop.stir",
    "Shop$Tape.price > java.io.FileInputStream.read",
    "java.io.FileInputStream.read > java.io.FileInputStream.readBytes"};

// Samples until there is enough to judge, and each of those calls has been seen. While the JVM
// warms up, it may free hot code before that is read, which cuts the chains of one batch.
void expect_right_chains(pid_t pid) {
    Judged judged;
    EXPECT_TRUE(eventually([&] {
        const json report = report_on(pid, "--lines");
        for (const json& process : report["processes"]) {
            for (const json& chain : process["chains"]) judged.add(chain);
        }
        return judged.samples >= 400 && judged.whole >= 0.95 * judged.samples &&
               std::ranges::includes(judged.calls, kShopCalls);
    })) << fmt::format("{} of {} whole\n{}{}", judged.whole, judged.samples, judged.cut,
                       fmt::join(judged.calls, "\n"));
    EXPECT_THAT(judged.wrong, testing::IsEmpty());
}

class Java : public testing::Test {
protected:
    void SetUp() override {
        SKIP_UNLESS_ROOT();
        SKIP_UNLESS_X86();
        jdk_ = jdk_of(version());
        if (jdk_.empty()) GTEST_SKIP() << "needs JDK " << version() << "; see docs/testing.md";
        if (!std::filesystem::exists(workload_path("java/Shop.class")))
            GTEST_SKIP() << "needs javac, to build the workload";
    }
    virtual int version() const { return 17; }

    pid_t start(const std::string& command) {
        EXPECT_EQ(jvm_.emplace(command).read_line(), "ready");
        return jvm_->pid();
    }

    std::string jdk_;
    Scratch scratch_;
    std::optional<Background> jvm_;
};

class EachJava : public Java, public testing::WithParamInterface<std::tuple<int, std::string>> {
    int version() const override { return std::get<0>(GetParam()); }
};

TEST_P(EachJava, HasWholeAndRightChains) {
    expect_right_chains(start(shop(jdk_, std::get<1>(GetParam()), "calls")));
}

INSTANTIATE_TEST_SUITE_P(Jdks, EachJava,
                         testing::Values(std::tuple(17, "-XX:+UseG1GC"),
                                         std::tuple(17, "-XX:+UseZGC"),
                                         std::tuple(21, "-XX:+UseZGC"),
                                         std::tuple(25, "-XX:+UseG1GC"),
                                         std::tuple(25, "-XX:+UseZGC"), std::tuple(17, "-Xint")));

TEST_F(Java, IsReadInAContainer) {
    const pid_t outside = start(
        fmt::format("unshare -mpf --mount-proc --kill-child sh -c 'mount --bind {} {} && exec {}'",
                    jdk_, scratch_.path(), shop(scratch_.path(), "", "calls")));
    const auto inside = read_file(fmt::format("/proc/{0}/task/{0}/children", outside));
    expect_right_chains(parse_integer(inside.value()).value());
}

// Most of the classes come and go before their samples are read. Those chains must be cut.
TEST_F(Java, AnUnloadedClassDoesNotLendItsName) {
    Judged judged;
    // On a busy machine even the two long rounds of a run may be over before they are read.
    EXPECT_TRUE(eventually([&] {
        const Ran ran = run(fmt::format("{} report --format json --top 0 -F 1500 --lines -- {}",
                                        numatop_path(), shop(jdk_, "-XX:+UseG1GC", "reload 16")));
        const json report = json::parse(ran.out.substr(ran.out.find('{')));
        for (const json& chain : report["processes"][0]["chains"]) judged.add(chain);
        return judged.calls.contains("Shop.usePlugA > Shop$PlugA.applyAsLong") &&
               judged.calls.contains("Shop.usePlugB > Shop$PlugB.applyAsLong");
    }));
    EXPECT_THAT(judged.wrong, testing::IsEmpty());
    EXPECT_FALSE(judged.calls.contains("Shop.usePlugA > Shop$PlugB.applyAsLong"));
    EXPECT_FALSE(judged.calls.contains("Shop.usePlugB > Shop$PlugA.applyAsLong"));
}

TEST_F(Java, ACompiledLoopHasItsNameAndItsDataWithoutChains) {
    const pid_t pid = start(shop(jdk_, "-XX:+UseG1GC", "chase"));
    json process;
    ASSERT_EQ(jvm_->read_line(), "warm");
    ASSERT_TRUE(eventually([&] {
        process = report_on(pid, "--source timer --no-chains")["processes"][0];
        return process["samples"] >= 300 &&
               process["objects"].dump().find("[Java heap]") != std::string::npos;
    }));
    const json& function = process["functions"][0];
    EXPECT_EQ(function["name"], "Shop.follow(int[], int)");
    const double placed = function["local"].get<double>() + function["remote"].get<double>() +
                          function["cached"].get<double>();
    EXPECT_GT(placed, 0.8 * function["samples"].get<double>()) << function;
    EXPECT_THAT(process["objects"].dump(), testing::Not(HasSubstr("_heap_address_range")));
}

TEST(UnknownJava, GetsANoticeAndNoNames) {
    SKIP_UNLESS_X86();
    SKIP_UNLESS_ROOT();
    const Scratch scratch;
    scratch.write("jvm.c", R"(
        #include <sys/mman.h>
        #include <stdio.h>
        int version = 99;
        void* rows[8] = {"Abstract_VM_Version", "_vm_major_version", (void*)1, &version};
        void* gHotSpotVMStructs = rows;
        long gHotSpotVMStructEntryFieldNameOffset = 8, gHotSpotVMStructEntryIsStaticOffset = 16,
             gHotSpotVMStructEntryAddressOffset = 24, gHotSpotVMStructEntryArrayStride = 32;
        int main(void) {
            short* code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            *code = 0xfeeb;  /* a jump to itself */
            puts("ready"), fflush(0);
            ((void (*)(void))code)();
        })");
    const Ran built =
        run(fmt::format("cd {}; gcc -shared -fPIC jvm.c -o libjvm.so && gcc "
                        "$PWD/libjvm.so -o java",
                        scratch.path()));
    ASSERT_EQ(built.status, 0) << built.err;
    Background jvm(scratch / "java");
    ASSERT_EQ(jvm.read_line(), "ready");
    const json report = report_on(jvm.pid(), "");
    EXPECT_THAT(report.dump(), HasSubstr("its JVM is HotSpot 99"));
    EXPECT_THAT(report.dump(), testing::ContainsRegex("jcmd [A-Z0-9]+ Compiler.perfmap"));
    EXPECT_THAT(report["processes"][0]["functions"][0]["name"].dump(), HasSubstr("[jit "));
}

}  // namespace
}  // namespace numatop::test
