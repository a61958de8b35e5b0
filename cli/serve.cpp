#include "cli/input.h"
#include "cli/notices.h"
#include "common/base/text.h"
#include "common/os/stop_signals.h"
#include "profile/findings/findings.h"
#include "ui/export/metrics.h"
#include "ui/export/metrics_server.h"

namespace numatop::cli {
namespace {

struct ServeOptions {
    InputOptions input;
    ui::ListenAddress listen;
    ui::Metrics::Limits limits;
};

Command::Parser series_limit_parser(size_t& limit) {
    return [&limit](const std::string& text) -> Status {
        constexpr size_t kLargestLimit = 10'000;
        limit = parse_integer<size_t>(text).value_or(SIZE_MAX);
        if (limit > kLargestLimit) return fail("'{}' is not from 0 to {}", text, kLargestLimit);
        return {};
    };
}

void wait_for_stop(std::optional<Time> limit) {
    constexpr Time kLongestWait = std::chrono::hours(1);
    const Time deadline = limit ? monotonic_now() + *limit : Time::max();
    while (!os::stop_requested() && monotonic_now() < deadline) {
        os::catch_stop_signals().wait(std::min(deadline - monotonic_now(), kLongestWait));
    }
}

Result<int> run_serve(ServeOptions& options) {
    options.input.stdout_is_ours = false;
    const auto metrics = std::make_shared<ui::Metrics>(options.limits);
    // First, so that COMMAND does not start if the port is taken.
    const ui::ListenAddress address = TRY(ui::start_metrics_server(options.listen, metrics));
    auto input = TRY(Input::open(options.input, Purpose::metrics));
    bool announced = false;
    NoticeTeller notices;
    const Status served = input->for_each_interval([&](Snapshot interval) {
        interval.findings = find_problems(interval);
        metrics->add(interval);
        if (!std::exchange(announced, true))
            tell(fmt::format("serving http://{}/metrics", address.text()));
        notices.add(interval);
        notices.tell_new();
        return Status{};
    });
    const int status = std::exchange(input, nullptr)->finish();
    TRY(served);
    // A file is read at once, long before anything could scrape it.
    if (!options.input.file.empty()) wait_for_stop(options.input.time_limit);
    return status;
}

void declare_serve(Command& program) {
    const auto options = std::make_shared<ServeOptions>();
    Command serve = program.subcommand("serve", "Serve Prometheus metrics at /metrics");
    serve.example("Serve this machine's figures to a local Prometheus", "sudo numatop serve");
    serve.group("The metrics");
    const auto parse_listen = [&listen = options->listen](const std::string& text) -> Status {
        listen = TRY(ui::parse_listen_address(text));
        return {};
    };
    serve.option("--listen", "ADDRESS:PORT", parse_listen, "By default " + options->listen.text());
    serve.option("--processes", "N", series_limit_parser(options->limits.processes),
                 fmt::format("Series for the top N processes ({})", options->limits.processes));
    serve.option("--cgroups", "N", series_limit_parser(options->limits.cgroups),
                 fmt::format("Series for the top N cgroups ({})", options->limits.cgroups));
    declare_input(serve, options->input, ShowsCode::no);
    serve.on_run([options] { return run_serve(*options); });
}

const Registration kServe(40, declare_serve);

}  // namespace
}  // namespace numatop::cli
