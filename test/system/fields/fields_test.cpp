#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "test/support/scratch.h"
#include "test/system/files/json_of.h"

#ifdef __x86_64__

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;

json field_in(const json& process, const std::string& type, const std::string& field) {
    for (const json& row : process["fields"]) {
        if (row["type"] == type && row["field"] == field) return row;
    }
    ADD_FAILURE() << "no " << type << "." << field << " in " << process["fields"];
    return {{"samples", 0}};
}

std::string walk(const std::string& seconds) {
    return workload_path("members") + " walk " + seconds;
}

// About 7,500 samples, so 3 points are over 5 standard errors. Filling the data adds under 1.
TEST(Fields, have_the_shares_that_the_program_timed) {
    SKIP_UNLESS_ROOT();
    const Scratch scratch;
    const Ran ran = run_numatop(
        fmt::format("report -F 5000 --format json -o {} -- {}", scratch / "report", walk("1.5")));
    ASSERT_EQ(ran.status, 0) << ran.err;
    const json process = json::parse(scratch.read("report"))["processes"][0];
    const json next = field_in(process, "struct members::Link", "next");
    const json y = field_in(process, "struct members::Point", "y");
    const double on_list = next["samples"], on_array = y["samples"];
    EXPECT_NEAR(on_list / (on_list + on_array), std::stod(ran.out), 0.03);
    EXPECT_EQ(next["offset"], 72);
    EXPECT_EQ(y["offset"], 8);
}

TEST(Fields, outlive_their_program_in_every_output_of_a_recording) {
    SKIP_UNLESS_ROOT();
    const Scratch scratch;
    const std::string program = scratch / "members", recording = scratch / "run";
    const Ran ran = run(fmt::format("cp {} {} && {} record -o {} -- {} walk 0.5 && rm {}",
                                    workload_path("members"), program, numatop_path(), recording,
                                    program, program));
    ASSERT_EQ(ran.status, 0) << ran.err;
    const auto report = [&](const std::string& options) {
        return run_numatop(fmt::format("report -i {} {}", recording, options)).out;
    };
    EXPECT_THAT(report(""), HasSubstr("struct members::Link.next"));
    EXPECT_THAT(report("--view fields --format csv"),
                ContainsRegex(",72,8,[^\n]*struct members::Link.next"));
    const std::string layout = report("--view layout");
    EXPECT_THAT(layout, HasSubstr("struct members::Link, 88 bytes"));
    EXPECT_THAT(layout,
                ContainsRegex(
                    "\n +0 +0 +72 [^\n]*char\\[72\\] [^\n]*label\n +1 +72 +8 +[0-9][^\n]* next\n"));
    EXPECT_THAT(report("--view instructions"), ContainsRegex("Link.next +mov r.., .r..\\+0x48"));
    EXPECT_THAT(report("--format pprof | gzip -d"), HasSubstr("struct members::Point.y"));
    const json same = json_of(fmt::format("diff {0} {0}", recording))["processes"][0];
    EXPECT_GT(field_in(same, "struct members::Link", "next")["samples_after"], 100);
}

TEST(Fields, are_not_read_when_lines_are_refused) {
    SKIP_UNLESS_ROOT();
    const Ran ran = run_numatop("report --no-lines -- " + walk("0.1"));
    EXPECT_THAT(ran.out, HasSubstr("members::follow"));
    EXPECT_THAT(ran.out, testing::Not(HasSubstr("Link.next")));
}

}  // namespace
}  // namespace numatop::test

#else

TEST(Fields, HoldsOnThisArchitecture) {
    GTEST_SKIP() << "the tests of the naming of fields need x86-64";
}

#endif
