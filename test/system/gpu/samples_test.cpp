#include <absl/strings/ascii.h>

#include "common/base/files.h"
#include "profile/gpu/rocprof.h"
#include "profile/snapshot/query.h"
#include "test/system/gpu/gpu_objects.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;

std::string captured(const std::string& name) {
    return read_file(test_data("gpu/rocprofv3/" + name)).value();
}

Snapshot with_listings(const std::string& text) {
    rocprof::SampledRun run = rocprof::read_samples(text, {}).value();
    for (const Frame& frame : run.snapshot.code.frames)
        run.lister.add_listing(run.snapshot.code, frame.function);
    return run.snapshot;
}

json report_of(const std::string& command) {
    const Ran ran = run(command + " --format json");
    EXPECT_EQ(ran.status, 0) << ran.err;
    return json::parse(ran.out);
}

TEST(RealSamples, json_sample_is_at_veccopy_plus_104) {
    SKIP_WITHOUT_DATA("gpu/rocprofv3");
    const Snapshot snapshot = with_listings(captured("mi300x_stochastic_excerpt.json"));
    const Process& process = snapshot.processes.at(0);
    EXPECT_EQ(process.sampled_agent, snapshot.machine.gpus.at(0).id);
    EXPECT_EQ(snapshot.stall_reasons.at(process.tallies.at(0).key.stall - 1), "waitcnt");
    EXPECT_EQ(snapshot.code.listings.at(0).lines.at(0).text, "<+104> s_waitcnt vmcnt(0)");

    const json report = report_of(numatop_path() + " report -i " +
                                  test_data("gpu/rocprofv3/mi300x_stochastic_excerpt.json"));
    EXPECT_EQ(report["samples"], 1);
    EXPECT_EQ(report["gpus"][0]["target"], "gfx942");
    EXPECT_EQ(report["gpus"][0]["compute_units"], 304);
    EXPECT_EQ(report["processes"][0]["pid"], 298597);
    EXPECT_EQ(report["processes"][0]["functions"][0]["name"],
              "vecCopy(double*, double*, double*, int, int)");
}

// What the report says of a kernel whose object is gone, given the figures that rocprofv3 lists.
gpu::KernelSummary listed_kernel(int target_version, int arch_vgprs, int accum_vgprs, int sgprs) {
    const json handle{{"handle", 1}};
    json run;
    run["agents"].push_back({{"id", handle}, {"type", 2}, {"gfx_target_version", target_version}});
    run["code_objects"].push_back(
        {{"code_object_id", 1}, {"agent_id", handle}, {"uri", "memory://1#offset=8"}});
    run["kernel_symbols"].push_back({{"code_object_id", 1},
                                     {"kernel_name", "k.kd"},
                                     {"kernel_address", handle},
                                     {"arch_vgpr_count", arch_vgprs},
                                     {"accum_vgpr_count", accum_vgprs},
                                     {"sgpr_count", sgprs},
                                     {"group_segment_size", 512},
                                     {"private_segment_size", 16}});
    run["buffer_records"]["pc_sample_host_trap"].push_back(
        {{"record", {{"pc", {{"code_object_id", 1}}}}}});
    return with_listings(json{{"rocprofiler-sdk-tool", {run}}}.dump())
        .processes.at(0)
        .code_objects.at(0)
        .kernels.at(0);
}

TEST(Samples, kernel_that_was_in_memory_has_the_figures_that_rocprof_can_know) {
    using Summary = gpu::KernelSummary;
    EXPECT_EQ(listed_kernel(90402, 128, 40, 32),
              (Summary{"k", 168, 40, 32, {}, 512, 16, 64, 3, "vgprs"}));
    EXPECT_EQ(listed_kernel(90008, 24, 24, 96),
              (Summary{"k", 24, {}, 96, {}, 512, 16, 64, 9, "sgprs"}));
    EXPECT_EQ(listed_kernel(110000, 40, 0, 128), (Summary{"k", 40, {}, {}, {}, 512, 16}));
    EXPECT_EQ(listed_kernel(90500, 64, 0, 32).vgprs, std::nullopt) << "it may be half the truth";
}

TEST(Samples, inlined_places_are_all_kept_and_the_outermost_ranks) {
    const Snapshot snapshot = with_listings(
        "Sample_Timestamp,Instruction,Instruction_Comment\n"
        "1,s_nop 0,/r/a.h:? -> /r/b.h:317 -> /app/user.cpp:36\n"
        "2,s_nop 0,/r/c.h:9 -> /app/user.cpp:36\n");
    const Code& code = snapshot.code;
    ASSERT_EQ(code.functions.size(), 1U);
    EXPECT_EQ(code.functions[0].name, "s_nop 0 at user.cpp:36");
    using Source = std::vector<sym::SourceFrame>;
    EXPECT_EQ(code.frames.at(0).source,
              (Source{{"", "/r/a.h", 0}, {"", "/r/b.h", 317}, {"", "/app/user.cpp", 36}}));
    EXPECT_EQ(code.frames.at(1).source, (Source{{"", "/r/c.h", 9}, {"", "/app/user.cpp", 36}}));
}

TEST(Samples, default_database_is_refused_with_the_format_to_ask_for) {
    SKIP_WITHOUT_PROGRAM("sqlite3");
    const Scratch folder;
    const Ran ran =
        run(fmt::format("sqlite3 {0} 'create table rocpd_metadata(tag)' && {1} report -i {0}",
                        folder / "1_results.db", numatop_path()));
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.err, HasSubstr("--output-format json"));
}

TEST(RealSamples, csv_ranks_as_python_counts_it) {
    SKIP_WITHOUT_DATA("gpu/rocprofv3");
    SKIP_WITHOUT_PROGRAM("python3");
    for (const auto& [name, samples] :
         {std::pair("host_trap", 79), {"host_trap_debug", 21}, {"stochastic_debug", 97}}) {
        const std::string file = test_data(fmt::format("gpu/rocprofv3/pc_sampling_{}.csv", name));
        const json theirs = json::parse(run(R"(python3 -c 'import collections, csv, json, sys
print(json.dumps(collections.Counter(" at ".join(filter(None, [row[3], row[4].split("/")[-1]]))
                                     for row in list(csv.reader(sys.stdin))[1:])))' <)" +
                                            file)
                                            .out);
        const json report = report_of(fmt::format("cat {} | {} report -i -", file, numatop_path()));
        json ours;
        for (const json& function : report["processes"][0]["functions"])
            ours[function["name"]] = function["samples"];
        EXPECT_EQ(ours, theirs);
        EXPECT_EQ(report["samples"], samples);
        EXPECT_THAT(report.dump(), HasSubstr("CSV has no addresses"));
    }
}

TEST(Samples, csv_is_read_as_users_save_it) {
    const std::string header =
        "Sample_Timestamp,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n";
    const Snapshot clean = with_listings(header + "1,\"a, b\",k:1,0,X\n3,c,,1,Y\n");
    EXPECT_THAT(clean.stall_reasons, testing::ElementsAre("x"));
    EXPECT_EQ(clean.code.listings.at(0).lines.at(1).text, "a, b");
    const std::string saved = "\xef\xbb\xbf" + absl::AsciiStrToLower(header) +
                              "\r\n\"1\", \"a, b\",k:1,0,X\r3,c,\"\",1,Y";
    EXPECT_TRUE(rocprof::is_sample_file(saved));
    EXPECT_EQ(with_listings(saved), clean);
    const auto with_separator = [&](char separator) {
        std::string names = header;
        std::ranges::replace(names, ',', separator);
        return names;
    };
    for (const std::string& text :
         {"sep=;\nRun 1, by me\n" + with_separator(';') +
              "1.000.001;a, b;k:1;0,0;X\n1.000.003,00;c;;1,0;Y\n",
          with_separator('\t') + "1,000,001\ta, b\tk:1\tFALSE\tX\n \n1000003.0\tc\t\tTRUE\tY\n"}) {
        EXPECT_EQ(with_listings(text), clean) << text;
    }
    const Snapshot rounded = with_listings(header + "3.9E+14,a,,0,X\n3.91E+14,a,,0,X\n");
    EXPECT_EQ(rounded.duration, std::chrono::seconds(1000));
    EXPECT_THAT(texts_of(rounded.measurement.notices),
                Contains(HasSubstr("has rounded the times")));
    for (const auto& [text, cause] :
         {std::pair(header + "1,a,,0,X\n1,b", "line 3 has 2 fields"),
          {header + "1,\"a", "inside quotes"},
          {header, "no PC samples"},
          {header + ",,,,\nns,,,,", "line 3 is not a sample"},
          {header + "1,a,,maybe,X", "not 0 or 1"},
          {"Sample_Timestamp|Instruction", "no Instruction column"},
          {R"({"rocprofiler-sdk-tool":[]} {"rocprofiler-sdk-tool":[]})", "more text follows"},
          {R"({"rocprofiler-sdk-tool":[{"agents":7}]})", "key \"agents\""},
          {R"({"rocprofiler-sdk-tool":[{"agents":[)", "cut short"}}) {
        EXPECT_THAT(rocprof::read_samples(text, {}).error().message, HasSubstr(cause));
    }
}

class BuiltSamples : public GpuObjects {
protected:
    // k.co on two agents, with `scale` said to be at `entry`. Keys come out in another order than
    // rocprofv3's.
    std::string samples_json(uint64_t entry) const {
        json run;
        for (const uint64_t id : {1, 2}) {
            run["agents"].push_back({{"id", {{"handle", id}}},
                                     {"type", 2},
                                     {"node_id", id},
                                     {"io_links", {{{"node_to", 0}}}}});
            run["code_objects"].push_back({{"code_object_id", id},
                                           {"agent_id", {{"handle", id}}},
                                           {"uri", "file://" + folder / "k.co"},
                                           {"load_base", id << 32},
                                           {"load_delta", id << 32},
                                           {"load_size", 1 << 16}});
            run["kernel_symbols"].push_back({{"code_object_id", id},
                                             {"kernel_name", "_Z5scalePfi.kd"},
                                             {"kernel_address", {{"handle", (id << 32) + entry}}}});
        }
        run["agents"].push_back({{"type", 1}, {"node_id", 0}});
        const uint64_t scale = address_of("_Z5scalePfi"), twice = address_of("_Z5twicef");
        for (const auto& [id, offset] :
             {std::pair(1, scale + 8), {1, scale + 8}, {1, twice}, {2, scale + 8}}) {
            run["buffer_records"]["pc_sample_host_trap"].push_back(
                {{"inst_index", -1},
                 {"record", {{"pc", {{"code_object_id", id}, {"code_object_offset", offset}}}}}});
        }
        return json{{"rocprofiler-sdk-tool", {run}}}.dump(1);
    }
};

TEST_F(BuiltSamples, object_on_disk_gives_device_functions_lines_and_listings) {
    compile_object();
    const Snapshot snapshot = with_listings(samples_json(address_of("_Z5scalePfi")));
    ASSERT_EQ(snapshot.processes.size(), 2U);
    EXPECT_EQ(snapshot.processes[1].sampled_agent, gpu::AgentId{2});
    EXPECT_EQ(snapshot.machine.gpus.at(1).numa_node, NodeId{0});
    const Code& code = snapshot.code;
    const auto ranked = by_function(code, snapshot.processes[0]);
    ASSERT_EQ(ranked.size(), 2U);
    EXPECT_EQ(std::pair(code[ranked[0].key].name, ranked[0].counts.samples),
              std::pair(std::string("scale(float*, int)"), 2UL));
    EXPECT_EQ(code[ranked[1].key].name, "twice(float)");
    const Frame& frame = *std::ranges::find(code.frames, ranked[1].key, &Frame::function);
    EXPECT_EQ(frame.source.at(0).line, 4U);
    const Listing& listing = *std::ranges::find(code.listings, frame.function, &Listing::function);
    EXPECT_EQ(listing.lines.at(1).offset, frame.offset);
    EXPECT_THAT(listing.lines.back().text, HasSubstr("s_setpc_b64"));
}

TEST_F(BuiltSamples, rebuilt_object_is_not_believed) {
    compile_object();
    const Snapshot snapshot = with_listings(samples_json(address_of("_Z5scalePfi") + 4));
    EXPECT_THAT(texts_of(snapshot.measurement.notices), Contains(HasSubstr("has changed since")));
    for (const Frame& frame : snapshot.code.frames) EXPECT_TRUE(frame.source.empty());
}

}  // namespace
}  // namespace numatop::test
