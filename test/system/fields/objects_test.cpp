#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <numeric>
#include <sstream>

#include "common/base/files.h"
#include "common/base/text.h"
#include "test/support/scratch.h"
#include "test/system/files/json_of.h"

#ifdef __x86_64__

namespace numatop::test {
namespace {

using nlohmann::json;

struct ArraysProgram {
    std::string label, source, compiler, options;
    // Of its three arrays, as the comments on the lines that allocate them have them.
    std::array<std::string, 3> arrays;
    std::string node_type;
};

const ArraysProgram kInC{
    "c", "arrays.c", "gcc", "-O2 -g", {"grid", "state.cells", "scratch"}, "struct node"};

class ArraysRun {
public:
    explicit ArraysRun(const ArraysProgram& program)
        : program_(program), source_("test/system/fields/programs/" + program.source) {
        const Ran built =
            run(fmt::format("cd {} && {} {} {} -o arrays", scratch.path(), program.compiler,
                            program.options, std::filesystem::absolute(source_).string()));
        EXPECT_EQ(built.status, 0) << built.err;
    }

    // About 6,000 samples, so 3 points are over 4 standard errors.
    void launch(const std::string& launcher = "") {
        const Ran ran = run_numatop(fmt::format("report -F 10000 --format json -o {} -- {} {} 0.6",
                                                scratch / "report", launcher, scratch / "arrays"));
        ASSERT_EQ(ran.status, 0) << ran.err;
        take(scratch.read("report"), std::string(lines_of(ran.out).back()));
    }

    void attach(const std::string& launcher = "") {
        Background target(fmt::format("{} {} 1", launcher, scratch / "arrays"));
        ASSERT_EQ(target.read_line(), "ready");
        const Ran ran =
            run_numatop(fmt::format("report -F 10000 --format json -p {}", target.pid()));
        ASSERT_EQ(ran.status, 0) << ran.err;
        take(ran.out, target.read_line());
    }

    std::string site_of(const std::string& array) const {
        std::istringstream text(read_file(source_).value());
        int number = 1;
        for (std::string line; std::getline(text, line); ++number) {
            if (line.ends_with("// " + array) || line.ends_with("! " + array)) break;
        }
        return fmt::format("{}:{}", program_.source, number);
    }

    json object_where(const std::function<bool(const json&)>& matches) const {
        std::vector<json> found;
        std::ranges::copy_if(process["objects"], std::back_inserter(found), matches);
        EXPECT_EQ(found.size(), 1U) << names();
        return found.empty() ? json{{"samples", 0}} : found.front();
    }
    json named(const std::string& name) const {
        // A local variable has its function with it.
        return object_where([&](const json& object) {
            const std::string own = object["name"];
            return own == name || own.starts_with(name + " in ");
        });
    }
    json allocated_for(const std::string& array) const {
        return object_where([&](const json& object) { return object["site"] == site_of(array); });
    }

    void expect_timed_shares(const std::function<json(const std::string&)>& find) const {
        std::vector<double> samples;
        samples.reserve(seconds_.size());
        for (const std::string& array : program_.arrays) samples.push_back(find(array)["samples"]);
        samples.push_back(named(program_.node_type)["samples"]);
        const double sampled = std::reduce(samples.begin(), samples.end());
        const double timed = std::reduce(seconds_.begin(), seconds_.end());
        for (size_t at = 0; at < samples.size(); ++at)
            EXPECT_NEAR(samples[at] / sampled, seconds_[at] / timed, 0.03) << names();
        EXPECT_THAT(process["fields"].dump(), testing::HasSubstr(R"("field":"next")"));
    }

    Scratch scratch;
    json process;

private:
    void take(const std::string& report, const std::string& times) {
        process = json::parse(report)["processes"][0];
        std::istringstream in(times);
        for (double& seconds : seconds_) in >> seconds;
    }
    std::string names() const {
        std::string text;
        for (const json& object : process["objects"])
            text += json{object["name"], object["site"], object["samples"]}.dump() + "\n";
        return text;
    }

    ArraysProgram program_;
    std::string source_;
    std::array<double, 4> seconds_{};
};

class ObjectsOf : public testing::TestWithParam<ArraysProgram> {};

TEST_P(ObjectsOf, have_their_names_and_the_shares_that_it_timed) {
    SKIP_UNLESS_ROOT();
    SKIP_WITHOUT_PROGRAM(GetParam().compiler);
    ArraysRun arrays(GetParam());
    arrays.launch();
    arrays.expect_timed_shares([&](const std::string& name) { return arrays.allocated_for(name); });
    const json first = arrays.allocated_for(GetParam().arrays[0]);
    EXPECT_NEAR(first.value("bytes", 0.0), 16 << 20, 4096);
    EXPECT_THAT(first["allocated_at"].dump(),
                testing::HasSubstr(arrays.site_of(GetParam().arrays[0])));

    arrays.attach();
    arrays.expect_timed_shares([&](const std::string& name) { return arrays.named(name); });
    EXPECT_NEAR(arrays.named(GetParam().arrays[0]).value("bytes", 0.0), 16 << 20, 4096);
    EXPECT_THAT(arrays.process["objects"].dump(), testing::Not(testing::HasSubstr("cursor")));
}

INSTANTIATE_TEST_SUITE_P(A_program_in, ObjectsOf,
                         testing::Values(kInC,
                                         ArraysProgram{"cpp",
                                                       "arrays.cc",
                                                       "g++",
                                                       "-O2 -g",
                                                       {"grid", "mesh.cells", "weights"},
                                                       "struct Node"},
                                         ArraysProgram{"fortran",
                                                       "arrays.f90",
                                                       "gfortran",
                                                       "-O2 -g -fopenmp",
                                                       {"fields::u", "fields::v", "w"},
                                                       "fields::node"},
                                         ArraysProgram{"rust",
                                                       "arrays.rs",
                                                       "rustc",
                                                       "-O -g",
                                                       {"grid", "cell_list", "weights"},
                                                       "arrays::Node"}),
                         [](const auto& test) { return test.param.label; });

TEST(Objects, have_their_sites_under_jemalloc_and_tcmalloc) {
    SKIP_UNLESS_ROOT();
    ArraysRun arrays(kInC);
    for (const char* name : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
        const std::string library = fmt::format("/usr/lib/x86_64-linux-gnu/{}", name);
        if (!std::filesystem::exists(library)) GTEST_SKIP() << "needs " << library;
        SCOPED_TRACE(library);
        arrays.launch("env LD_PRELOAD=" + library);
        arrays.expect_timed_shares(
            [&](const std::string& array) { return arrays.allocated_for(array); });
    }
}

TEST(Objects, are_not_named_by_a_pointer_to_what_was_freed_in_their_place) {
    SKIP_UNLESS_ROOT();
    for (const char* options : {"-O2 -g -DUSED", "-O2 -g"}) {
        ArraysRun arrays({"stale", "stale.c", "gcc", options});
        arrays.launch();
        EXPECT_NE(arrays.allocated_for("second").value("name", "stale"), "stale") << options;
    }
}

// The names of the objects that have a tenth or more of the samples, of one case of misleading.c.
std::set<std::string> busy_names(const std::string& name, const std::string& options,
                                 bool attaches) {
    const ArraysRun built({"misleading", "misleading.c", "gcc", "-O2 -g"});
    const std::string command = built.scratch / "arrays " + name;
    std::optional<Background> target;
    if (attaches) target.emplace(command).read_line();
    const Ran ran = run_numatop(
        fmt::format("report --format json -F 2000 {} {}", options,
                    attaches ? fmt::format("-p {}", target->pid()) : "-- " + command + " quiet"));
    const json process = json::parse(ran.out)["processes"][0];
    std::set<std::string> names;
    for (const json& object : process["objects"]) {
        if (10 * object["samples"].get<int>() > process["samples"]) names.insert(object["name"]);
    }
    return names;
}

TEST(Objects, are_not_named_by_pointers_that_only_seem_to_be_theirs) {
    SKIP_UNLESS_ROOT();
    using testing::ElementsAre, testing::StartsWith, testing::Not;
    const auto by_site = ElementsAre(StartsWith("misleading.c:"));
    EXPECT_THAT(busy_names("freed", "", true), by_site);
    EXPECT_THAT(busy_names("freed", "--no-chains", false), ElementsAre(Not("held")));
    EXPECT_THAT(busy_names("first", "", false), by_site);
    EXPECT_THAT(busy_names("end", "", true), ElementsAre(Not("held_end")));
    EXPECT_THAT(busy_names("grown", "", false), ElementsAre("held"));
}

TEST(Objects, keep_their_sites_in_a_child_and_are_grouped_when_small) {
    SKIP_UNLESS_ROOT();
    ArraysRun arrays({"pieces", "pieces.c", "gcc", "-O2 -g"});
    arrays.launch();
    EXPECT_GT(arrays.allocated_for("large")["samples"], 500);
    const auto is_piece = [](const json& object) { return object["bytes"] == (256 << 10) + 4096; };
    EXPECT_EQ(std::ranges::count_if(arrays.process["objects"], is_piece), 0);
}

TEST(Objects, are_split_but_not_named_without_symbols) {
    SKIP_UNLESS_ROOT();
    ArraysProgram stripped = kInC;
    stripped.options = "-O2 -s";
    ArraysRun arrays(stripped);
    arrays.attach();
    int blocks = 0;
    for (const json& object : arrays.process["objects"]) {
        // The C library may have debug symbols, and its own data gets a stray sample.
        if (object["samples"] < 20) continue;
        EXPECT_THAT(object["named_by"], testing::AnyOf("none", "role", "mapping", "symbol"))
            << object;
        blocks +=
            static_cast<int>(object["name"] == "[anon]" && object["bytes"] == (16 << 20) + 4096);
    }
    EXPECT_EQ(blocks, 3);
}

TEST(Objects, outlive_their_program_in_every_output_of_a_recording) {
    SKIP_UNLESS_ROOT();
    using testing::ContainsRegex, testing::HasSubstr;
    const ArraysRun arrays(kInC);
    const std::string program = arrays.scratch / "arrays", recording = arrays.scratch / "run";
    const Ran ran = run(fmt::format(
        "{0} record -F 5000 -o {1} -- {2} 0.5 && {0} record -F 5000 -o {1}2 -- {2} 0.3 && rm {2}",
        numatop_path(), recording, program));
    ASSERT_EQ(ran.status, 0) << ran.err;
    const auto report = [&](const std::string& options) {
        return run_numatop(fmt::format("report -i {} {}", recording, options)).out;
    };
    const std::string site = arrays.site_of("grid");
    EXPECT_THAT(report(""), ContainsRegex("grid  16M at [0-9A-F]+, allocated at " + site));
    EXPECT_THAT(report("--view objects --format csv"), ContainsRegex(",pointer,[^\n]*state.cells"));
    EXPECT_THAT(report("--view instructions"), ContainsRegex("\n[^\n]*grid[^\n]*(add|mov) "));
    EXPECT_THAT(report("--format pprof | gzip -d"), HasSubstr("state.cells"));
    EXPECT_THAT(report("--format html"), HasSubstr("allocated at " + site));

    // The fields of the list were placed by its own code, and not by that of the arrays.
    const json fields = json_of("report -i " + recording)["processes"][0]["fields"];
    const auto next =
        std::ranges::find_if(fields, [](const json& row) { return row["field"] == "next"; });
    ASSERT_NE(next, fields.end()) << fields;
    EXPECT_THAT((*next)["first_touch"].dump(), HasSubstr("make_ring"));
    EXPECT_THAT((*next)["first_touch"].dump(), testing::Not(HasSubstr("fill")));
    const json compared =
        json_of(fmt::format("diff {0} {0}2", recording))["processes"][0]["objects"];
    const auto grid =
        std::ranges::find_if(compared, [](const json& row) { return row["name"] == "grid"; });
    ASSERT_NE(grid, compared.end()) << compared;
    EXPECT_GT(std::min((*grid)["samples_before"], (*grid)["samples_after"]), 100);
}

}  // namespace
}  // namespace numatop::test

#else

TEST(Objects, HoldsOnThisArchitecture) {
    GTEST_SKIP() << "the tests of the naming of objects need x86-64";
}

#endif
