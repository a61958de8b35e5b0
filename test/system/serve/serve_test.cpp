#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

// The first loopback address and port in a program's output, after `marker`.
std::string announced_address(Background& program, const std::string& marker) {
    for (std::string line = program.read_line(); !line.empty(); line = program.read_line()) {
        if (line.find(marker) == std::string::npos) continue;
        const size_t start = line.find("127.0.0.1:");
        return line.substr(start, line.find_first_not_of("0123456789.:", start) - start);
    }
    return {};
}

std::string fetch(const std::string& url) {
    return run(fmt::format("curl -sf --noproxy '*' '{}'", url)).out;
}

class Serve : public testing::Test {
protected:
    void SetUp() override {
        SKIP_WITHOUT_PROGRAM("curl");
        ASSERT_EQ(workload.read_line(), "ready");
    }

    // On a free port.
    void start(const std::string& input) {
        server.emplace(fmt::format("{} serve --listen 0 {} 2>&1", numatop_path(), input));
        address = announced_address(*server, "serving");
        ASSERT_THAT(address, testing::StartsWith("127.0.0.1:"));
    }

    std::string live_input() const { return fmt::format("-p {} --interval 0.2", workload.pid()); }

    Scratch scratch;
    Background workload{workload_path("placement") + " mib=8"};
    std::optional<Background> server;
    std::string address;
};

TEST_F(Serve, prometheus_scrapes_what_promtool_accepts) {
    SKIP_WITHOUT_PROGRAM("prometheus");
    SKIP_WITHOUT_PROGRAM("promtool");
    ASSERT_NO_FATAL_FAILURE(start(live_input()));
    const std::string config = scratch.write(
        "prometheus.yml",
        fmt::format("{{global: {{scrape_interval: 1s}}, scrape_configs: "
                    "[{{job_name: numatop, static_configs: [{{targets: ['{}']}}]}}]}}",
                    address));
    Background prometheus(fmt::format(
        "prometheus --config.file={} --storage.tsdb.path={} --web.listen-address=127.0.0.1:0 2>&1",
        config, scratch / "data"));
    const std::string api = announced_address(prometheus, "Listening on");
    ASSERT_NE(api, "");
    const auto query =
        fmt::format("http://{}/api/v1/query?query=numatop_process_cpu_seconds_total%3E0", api);
    const auto series = fmt::format(R"("pid":"{}")", workload.pid());
    EXPECT_TRUE(eventually([&] { return fetch(query).find(series) != std::string::npos; },
                           std::chrono::seconds(90)));

    const std::string scrape = fetch("http://" + address + "/metrics");
    EXPECT_THAT(scrape, HasSubstr("numatop_node_free_bytes{node="));
    const Ran checked = run("promtool check metrics <" + scratch.write("scrape", scrape));
    EXPECT_EQ(checked.status, 0) << checked.out << checked.err;

    ::kill(server->pid(), SIGTERM);
    EXPECT_EQ(server->wait(), 0);
}

TEST_F(Serve, a_taken_port_is_reported_before_the_command_starts) {
    ASSERT_NO_FATAL_FAILURE(start(live_input()));
    const Ran second =
        run(fmt::format("{} serve --listen {} -- echo started", numatop_path(), address));
    EXPECT_EQ(second.status, 1);
    EXPECT_THAT(second.err, HasSubstr(address + ": Address already in use"));
    EXPECT_EQ(second.out, "");
}

TEST_F(Serve, idle_connections_do_not_hold_up_a_scrape) {
    ASSERT_NO_FATAL_FAILURE(start(live_input()));
    // One in two starts a request and never ends it.
    const Ran ran = run(fmt::format(R"(
        for n in $(seq 500); do
            exec {{fd}}<>/dev/tcp/127.0.0.1/{0}
            ((n % 2)) || printf 'GET /metr' >&$fd
        done
        curl -sf --noproxy '*' --max-time 5 http://127.0.0.1:{0}/metrics)",
                                    address.substr(address.find(':') + 1)));
    EXPECT_THAT(ran.out, HasSubstr("numatop_intervals_total")) << ran.err;
}

TEST_F(Serve, a_recording_is_served_until_a_signal) {
    const std::string recording = scratch / "recording";
    ASSERT_EQ(run(fmt::format("{} record {} -t 0.3 -o {}", numatop_path(), live_input(), recording))
                  .status,
              0);
    ASSERT_NO_FATAL_FAILURE(start("-i " + recording));
    EXPECT_THAT(fetch("http://" + address + "/metrics"), HasSubstr("numatop_intervals_total"));
    ::kill(server->pid(), SIGTERM);
    EXPECT_EQ(server->wait(), 0);
}

TEST(Demo, has_a_lasting_finding_and_an_episode_and_says_what_is_made_up) {
    const Ran ran = run(numatop_path() + " report -i docs/demo.numatop");
    EXPECT_THAT(ran.out, testing::AllOf(HasSubstr("order_table"), HasSubstr("struct posting"),
                                        HasSubstr("2. "), HasSubstr("made up")))
        << ran.err;
}

TEST(AlertRules, fire_for_a_lasting_finding_only) {
    SKIP_WITHOUT_PROGRAM("promtool");
    const Ran ran =
        run("promtool check rules contrib/alerts.yml && "
            "promtool test rules test/system/serve/alerts_test.yml");
    EXPECT_EQ(ran.status, 0) << ran.out << ran.err;
}

}  // namespace
}  // namespace numatop::test
