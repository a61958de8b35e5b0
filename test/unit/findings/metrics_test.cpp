#include "ui/export/metrics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/text_serializer.h>

#include "common/base/text.h"
#include "profile/findings/findings.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"
#include "test/support/snapshot_builder.h"
#include "test/unit/ui/outputs.h"
#include "ui/export/json_report.h"
#include "ui/export/metrics_server.h"
#include "ui/export/text_report.h"

namespace numatop::ui {
namespace {

Snapshot busy_machine(int processes, const std::string& comm = "app") {
    test::SnapshotBuilder builder;
    Snapshot& snapshot = builder.snapshot();
    snapshot.machine.gpus = {{.id = gpu::AgentId{2}, .target = "gfx90a", .vram_bytes = 1024}};
    for (int index = 0; index < processes; ++index) {
        snapshot.cgroups.push_back({fmt::format("/{}{}", comm, index), comm, {CpuId{0}}});
        Process& process = builder.process(index + 1, comm);
        process.cgroup = index;
        process.gpus = {{.agent = gpu::AgentId{2}, .vram_bytes = 1, .evicted_ms = 5}};
        builder.access({125, 0, 0});
        builder.access({500, 0, 1});
    }
    Snapshot built = builder.build();
    built.findings = find_problems(built);
    return built;
}

std::string scrape_of(const std::vector<Snapshot>& intervals) {
    Metrics metrics({});
    for (const Snapshot& interval : intervals) metrics.add(interval);
    return prometheus::TextSerializer().Serialize(metrics.Collect());
}

std::optional<double> value_in(const std::string& scrape, const std::string& series) {
    const auto text = field_of(scrape, "numatop_" + series);
    return text ? std::optional(std::stod(std::string(*text))) : std::nullopt;
}

TEST(Metrics, counters_sum_intervals_and_gauges_show_the_last) {
    const std::string scrape = scrape_of({busy_machine(2), busy_machine(1)});
    EXPECT_EQ(
        value_in(scrape, R"(node_memory_cpu_time_seconds_total{node="0",locality="other_socket"})"),
        1.5);
    EXPECT_EQ(value_in(scrape, R"(cgroup_cpu_seconds_total{cgroup="/app0",name="app"})"), 1.25);
    const std::string app = R"(pid="1",comm="app",cgroup="/app0")";
    EXPECT_EQ(value_in(scrape, "process_samples_total{" + app + R"(,outcome="remote"})"), 1000);
    EXPECT_NEAR(*value_in(scrape, "process_remote_cpu_time_ratio{" + app + "}"), 0.8, 1e-9);
    EXPECT_EQ(value_in(scrape, "findings{" + app + R"(,kind="remote-memory"})"), 1);
    EXPECT_THAT(scrape, testing::Not(testing::HasSubstr("finding_gain")))
        << "wait was not measured";
}

TEST(Metrics, a_finding_has_its_gain_here_and_in_the_reports) {
    Snapshot snapshot = busy_machine(1);
    snapshot.findings.at(0).gain = Gain{0.18, 0.12, 0.24};
    snapshot.findings[0].cost = 0.5;
    const std::string labels = R"({pid="1",comm="app",cgroup="/app0",kind="remote-memory"})";
    EXPECT_NEAR(value_in(scrape_of({snapshot}), "finding_gain_ratio" + labels).value(), 0.18, 1e-9);
    EXPECT_EQ(value_in(scrape_of({snapshot}), "finding_saved_cpus" + labels), 0.5);
    EXPECT_THAT(written_by([&](TextSink& out) { write_text_report(out, snapshot, {}); }),
                testing::HasSubstr("1. remote-memory: about 18% (12 to 24) less CPU time\n"));
    EXPECT_THAT(
        written_by([&](TextSink& out) { write_json_report(out, snapshot, 1); }),
        testing::ContainsRegex(R"("gain": ?0.18,.*"gain_low": ?0.12,.*"gain_high": ?0.24,)"));
}

TEST(Metrics, counters_outlast_a_sleep_but_not_an_exit) {
    const std::string cgroup = R"(cgroup_cpu_seconds_total{cgroup="/app1",name="app"})";
    const std::string process = R"(process_cpu_seconds_total{pid="2",comm="app",cgroup="/app1"})";
    Snapshot both = busy_machine(2), one = busy_machine(1);
    for (const std::string& series : {cgroup, process}) {
        EXPECT_EQ(value_in(scrape_of({both, one}), series), 0.625);
        EXPECT_EQ(value_in(scrape_of({both, one, both}), series), 1.25);
    }
    both.processes[1].exited = true;
    EXPECT_EQ(value_in(scrape_of({both, one}), process), std::nullopt);
    one.duration = std::chrono::minutes(11);
    EXPECT_THAT(scrape_of({both, one}), testing::Not(testing::HasSubstr("/app1")));
}

TEST(Metrics, a_process_that_starts_later_has_series_only_once_it_has_lasted) {
    const std::string series = R"(process_cpu_seconds_total{pid="2",comm="app",cgroup="/app1"})";
    Snapshot both = busy_machine(2), one = busy_machine(1);
    both.duration = one.duration = std::chrono::seconds(15);
    const std::string young = scrape_of({one, both, both});
    EXPECT_THAT(young, testing::Not(testing::HasSubstr(R"(pid="2")")));
    EXPECT_THAT(young, testing::HasSubstr(R"(findings{comm="app",cgroup="/app1")"));
    EXPECT_EQ(value_in(scrape_of({one, both, one, one, one}), series), std::nullopt);
    EXPECT_EQ(value_in(scrape_of({one, both, one, both}), series), 1.25);
    both.processes[1].exited = true;
    EXPECT_EQ(value_in(scrape_of({both}), series), std::nullopt);
}

TEST(Metrics, what_was_not_measured_has_no_series) {
    Snapshot snapshot = busy_machine(1);
    EXPECT_EQ(value_in(scrape_of({snapshot}), R"(node_remote_cpu_time_ratio{node="1"})"),
              std::nullopt);
    EXPECT_THAT(scrape_of({snapshot}), testing::Not(testing::HasSubstr("gpu_busy")));
    snapshot.machine.topology.nodes.pop_back();
    EXPECT_THAT(scrape_of({snapshot}), testing::Not(testing::HasSubstr("locality")));
}

TEST(Metrics, series_do_not_grow_with_the_processes) {
    EXPECT_EQ(lines_of(scrape_of({busy_machine(150)})).size(),
              lines_of(scrape_of({busy_machine(3000)})).size());
}

TEST(Metrics, promtool_accepts_every_basis_and_any_name) {
    SKIP_WITHOUT_PROGRAM("promtool");
    for (const Basis basis :
         {Basis::cpu_time, Basis::sampled_loads, Basis::sampled_ops, Basis::samples}) {
        Snapshot snapshot = busy_machine(2, "a\"} 1\n\\\xff\x1b");
        snapshot.measurement.basis = basis;
        snapshot.machine.counters = {1, 1, 1, 1, 1, 1, 1, 1};
        const test::Scratch scratch;
        const auto ran =
            test::run("promtool check metrics <" + scratch.write("scrape", scrape_of({snapshot})));
        EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
    }
}

TEST(ListenAddress, is_on_loopback_unless_it_plainly_says_otherwise) {
    for (const char* text : {"80", ":80", "LocalHost:80", " 127.0.0.1:80 "}) {
        EXPECT_EQ(parse_listen_address(text)->text(), "127.0.0.1:80");
    }
    EXPECT_EQ(parse_listen_address("[::1]:80")->text(), "[::1]:80");
    EXPECT_EQ(parse_listen_address("0.0.0.0:80")->text(), "0.0.0.0:80");
    for (const char* text :
         {"", "127.0.0.1", "0:80", "::1:80", "80,81", "+80", "80s", "65536", "a:80"}) {
        EXPECT_FALSE(parse_listen_address(text)) << text;
    }
}

}  // namespace
}  // namespace numatop::ui
