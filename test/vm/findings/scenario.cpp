#include "test/vm/findings/scenario.h"

#include <csignal>
#include <thread>

#include "common/base/text.h"
#include "profile/recording/recording.h"

namespace numatop::test {
namespace {

using namespace std::chrono_literals;

// A crowded host may give the guest a tenth of a CPU.
constexpr auto kPatience = 120s;
constexpr uint64_t kSamplesPerThread = 250;

// Follows a recording while it is being written.
class SampleCounter {
public:
    explicit SampleCounter(std::string path) : path_(std::move(path)) {}

    bool has_enough_for(size_t threads) {
        auto file = open_for_reading(path_);
        if (!file) return false;
        const auto reader = RecordingReader::open(*std::move(file), {}, path_);
        for (; reader && intervals_ < reader->size(); ++intervals_)
            count(reader->read(intervals_).value());
        const size_t satisfied = std::ranges::count_if(
            placed_, [](auto& thread) { return thread.second >= kSamplesPerThread; });
        return intervals_ > 0 && satisfied >= threads;
    }

    uint64_t migrations() const { return migrations_; }

private:
    void count(const Snapshot& interval) {
        migrations_ += interval.machine.counters.pages_migrated.value_or(0);
        for (const Process& process : interval.processes) {
            for (const auto& [key, sums] : process.tallies) {
                if (key.outcome == Outcome::unknown || key.region == kNoRegion) continue;
                if (process[key.region].kind == RegionKind::kernel_buffer) continue;
                // Short processes count together, as one.
                placed_[process.exited ? ThreadId{} : process[key.thread].tid] += sums.samples;
            }
        }
    }

    std::string path_;
    size_t intervals_ = 0;
    uint64_t migrations_ = 0;
    std::map<ThreadId, uint64_t> placed_;
};

}  // namespace

std::string must_run(const std::string& command) {
    const Ran ran = run(command);
    EXPECT_EQ(ran.status, 0) << command << "\n" << ran.out << ran.err;
    return ran.out;
}

std::string text_at(const json& finding, const char* key) {
    return finding.contains(key) && finding[key].is_string() ? finding[key].get<std::string>() : "";
}

void Scenario::SetUp() {
    // These tests change kernel settings and fill nodes.
    if (!std::filesystem::exists("/run/job/command")) GTEST_SKIP() << "needs test/vm/boot";
    for (const char* setting : {kBalancing, kZoneReclaim}) {
        settings_[setting] = read_file(setting).value();
        std::ofstream(setting) << 0;
    }
}

void Scenario::TearDown() {
    workloads_.clear();
    for (const auto& [setting, value] : settings_) std::ofstream(setting) << value;
    if (cgroups_.empty()) return;
    for (; !cgroups_.empty(); cgroups_.pop_back()) {
        EXPECT_TRUE(eventually([&] { return ::rmdir(cgroups_.back().c_str()) == 0; }));
    }
    std::ofstream("/sys/fs/cgroup/cgroup.subtree_control") << "-cpuset";
}

// Each page that moves interrupts the CPUs that use it, which is very slow in an emulator.
void Scenario::with_workloads_paused(const std::function<void()>& action) const {
    for (const Background& workload : workloads_) ::kill(workload.pid(), SIGSTOP);
    action();
    for (const Background& workload : workloads_) ::kill(workload.pid(), SIGCONT);
}

// An emulator fills a table much sooner while its other CPUs are idle.
pid_t Scenario::start(const std::string& launcher, const std::string& settings) {
    with_workloads_paused([&] {
        Background& workload = workloads_.emplace_back(
            fmt::format("{} {} {}", launcher, workload_path("placement"), settings));
        EXPECT_EQ(workload.read_line(), "ready");
    });
    size_t threads = 1;
    for (const std::string_view word : words_of(settings)) {
        if (word.starts_with("use=")) threads = split(word, ",").size();
    }
    if (settings.find("ms=0") == std::string::npos) busy_threads_ += threads;
    return workloads_.back().pid();
}

std::string Scenario::make_cgroup(const std::string& path, const std::string& cpus,
                                  const std::string& nodes) {
    std::filesystem::path folder = cgroup_mount_;
    for (const auto& part : std::filesystem::path(path)) {
        std::ofstream(folder / "cgroup.subtree_control") << "+cpuset";
        folder /= part;
        if (std::filesystem::create_directory(folder)) cgroups_.push_back(folder);
    }
    std::ofstream(folder / "cpuset.cpus") << cpus;
    std::ofstream(folder / "cpuset.mems") << nodes;
    // Joining moves the launcher's pages. A static one leaves the shared libraries alone.
    return fmt::format(R"(busybox sh -c 'echo $$ >{}/cgroup.procs && exec "$@"' -)",
                       folder.string());
}

void Scenario::wait_for_counter(const std::string& name) {
    const auto value = [&] {
        return parse_integer(*field_of(read_file("/proc/vmstat").value(), name));
    };
    const auto before = value();
    EXPECT_TRUE(eventually([&] { return value() > before; }, kPatience)) << name;
}

std::string Scenario::record(const std::string& name, const std::string& input) const {
    std::vector<pid_t> pids;
    for (const Background& workload : workloads_) pids.push_back(workload.pid());
    const std::string path = scratch_ / name;
    std::filesystem::remove(path);
    // On a CPU that no remedy needs, since our own work would make it too busy for one.
    Background recorder(
        fmt::format("taskset -c 2 {} {} record -F 499 --interval 0.5 -o {} {} {} 2>{}.log",
                    launcher_, numatop_path(), path, with_chains_ ? "" : "--no-chains",
                    input.empty() ? fmt::format("-p {}", fmt::join(pids, ",")) : input, path));
    if (!input.starts_with("-- ")) {
        SampleCounter counter(path);
        EXPECT_TRUE(eventually(
            [&] {
                std::this_thread::sleep_for(100ms);
                return counter.has_enough_for(busy_threads_) &&
                       counter.migrations() >= awaited_migrations_;
            },
            kPatience))
            << "too few samples";
        ::kill(recorder.pid(), SIGTERM);
    }
    EXPECT_EQ(recorder.wait(), 0) << scratch_.read(name + ".log");
    return path;
}

json Scenario::report(const std::string& input) const {
    return json::parse(must_run(
        fmt::format("{} report --format json -i {}", numatop_path(), record("before", input))));
}

json Scenario::first_finding(const std::string& kind, const std::string& input) const {
    const json findings = report(input)["findings"];
    json first = findings.empty() ? json::object() : findings[0];
    EXPECT_EQ(text_at(first, "kind"), kind) << findings.dump(1);
    return first;
}

json Scenario::first_finding_of_command(const std::string& kind, const std::string& command,
                                        size_t threads) {
    busy_threads_ += threads;
    json finding = first_finding(kind, "-t 300 -- setpriv --pdeathsig KILL " + command);
    busy_threads_ -= threads;
    return finding;
}

json Scenario::healthy_report() const {
    json whole = report();
    EXPECT_EQ(whole["findings"], json::array());
    return whole;
}

void Scenario::apply_command(const json& finding) const {
    EXPECT_NE(text_at(finding, "command"), "") << finding.dump(1);
    with_workloads_paused([&] { must_run(text_at(finding, "command")); });
}

void Scenario::expect_cure(const json& finding) const {
    apply_command(finding);
    expect_remote_share_to_have_fallen();
}

void Scenario::expect_remote_share_to_have_fallen() const {
    const json diff = json::parse(must_run(fmt::format(
        "{} diff --format json {} {}", numatop_path(), scratch_ / "before", record("after", ""))));
    const json& share = diff["remote_share"];
    // A null would compare as less than any number.
    ASSERT_TRUE(share["after"].is_number() && share["change"].is_number()) << share;
    EXPECT_EQ(share["exceeds_error"], true) << share;
    EXPECT_LT(share["after"], 0.1) << share;
    EXPECT_LT(share["change"], -0.2) << share;
    for (const json& change : diff["findings"]) EXPECT_EQ(change["state"], "gone") << change;
}

void Scenario::expect_gone_after_its_command(const json& finding) const {
    apply_command(finding);
    const json after = report();
    for (const json& other : after["findings"]) EXPECT_NE(other["kind"], finding["kind"]);
}

}  // namespace numatop::test
