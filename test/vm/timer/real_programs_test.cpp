// Debian's builds, which have no frame pointers, with their memory on the right and the wrong node.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "common/base/safe_text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

// Runs `script` twice at once, where $bind puts the memory on node 0 and the CPU on node 0 or 1.
// It leaves endless jobs in the background, and returns once they are at work. They go on
// until numatop has closed five more intervals, however long an emulator takes to load symbols.
// Yields the report on each process called `comm`, by its CPU's node.
std::map<int, nlohmann::json> profile_both_bindings(const std::string& comm,
                                                    const std::string& script) {
    const Scratch scratch;
    scratch.write("script", script);
    scratch.write("both", R"sh(
        intervals() { grep -c 'interval of' ../log || true; }
        on() {
            set -e
            mkdir $1 && cd $1
            bind="numactl --cpunodebind $1 --membind 0"
            . ../script
            last=$(($(intervals) + 5))
            until (($(intervals) >= last)); do sleep 0.5; done
            kill -KILL $(jobs -p)
            wait
        }
        on 0 & first=$!
        on 1 & wait $! && wait $first)sh");
    const Ran ran = run(
        fmt::format("cd {} && {} report --format json --no-lines -F 200 -l 2 -f log -- bash both",
                    scratch.path(), shell_word(numatop_path())),
        300);
    if (ran.status != 0) throw std::runtime_error(ran.err);
    const auto report = nlohmann::json::parse(ran.out);
    std::map<int, nlohmann::json> by_node;
    for (const auto& process : report.at("processes")) {
        if (process.at("comm") != comm || process.at("matrix").empty()) continue;
        by_node.emplace(process.at("matrix").at(0).at("cpu_node"), process);
    }
    return by_node;
}

// Of the listed chains' remote samples, the share whose chain is whole and passes `function`.
// While numatop is behind it drops stacks, and such samples say nothing of the unwinder.
double share_reaching(const nlohmann::json& process, const std::string& function) {
    double all = 0, reaching = 0;
    for (const auto& chain : process.at("chains")) {
        if (chain.at("end") == "leaf-only") continue;
        const auto& names = chain.at("chain");
        const bool passes =
            function.empty() || std::find(names.begin(), names.end(), function) != names.end();
        all += chain.at("remote").get<double>();
        if (passes && chain.at("end") == "whole") reaching += chain.at("remote").get<double>();
    }
    return reaching / all;
}

void expect_told_apart(const std::string& comm, const std::string& outer_function,
                       const std::string& script) {
    const auto by_node = profile_both_bindings(comm, script);
    const auto& right = by_node.at(0);
    const auto& wrong = by_node.at(1);
    fmt::print("{}: remote share {} and {}\n", comm, right.at("remote_share").dump(),
               wrong.at("remote_share").dump());
    // Libraries' constants stay wherever the page cache has them.
    EXPECT_LT(right.at("remote_share").get<double>(), 0.25);
    EXPECT_GT(wrong.at("remote_share").get<double>(), 0.75);
    EXPECT_GT(share_reaching(wrong, outer_function), 0.9);
}

TEST(RealPrograms, Redis) {
    SKIP_WITHOUT_PROGRAM("redis-server");
    expect_told_apart("redis-server", "main", R"(
        $bind redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes >out &
        until [ -S socket ]; do kill -0 $!; sleep 0.5; done
        redis-cli -s socket debug populate 150000 >replies
        redis-cli -s socket -r -1 keys none &>replies &)");
}

// It is stripped, and works in a thread: a whole chain ends where that thread started.
TEST(RealPrograms, Sysbench) {
    SKIP_WITHOUT_PROGRAM("sysbench");
    expect_told_apart("sysbench", "", R"(
        $bind sysbench memory --memory-block-size=16M --memory-total-size=1000T --time=0 run >out &
        until grep -q '^Threads:.2' /proc/$!/status; do kill -0 $!; sleep 0.5; done)");
}

TEST(RealPrograms, CPython) {
    SKIP_WITHOUT_PROGRAM("/usr/bin/python3");
    expect_told_apart("python3", "Py_BytesMain", R"py($bind /usr/bin/python3 -Sc '
table = dict.fromkeys(range(0, 7919 * 400000, 7919))
open("ready", "w")
while True: sum(map(table.__contains__, table))' &
        until [ -e ready ]; do kill -0 $!; sleep 0.5; done)py");
}

}  // namespace
}  // namespace numatop::test
