#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>

// Running the built program, its workloads and outside oracles from a test.
namespace numatop::test {

// Absolute paths. Tests start in the top folder of the project.
std::string numatop_path();
std::string workload_path(const std::string& name);

// A path under $NUMATOP_TEST_DATA, which may not exist.
std::string test_data(const std::string& relative);

struct Ran {
    int status = -1;  // 128 + N after signal N; 124 after the time limit
    std::string out, err;
};

// Runs a bash command line with no input.
Ran run(const std::string& command, int limit_seconds = 120);

bool installed(const std::string& program);

// Polls until `condition` holds, and says whether it did in time.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds limit = std::chrono::seconds(30));

// A simple command that runs beside the test, and is killed with its children at the end.
class Background {
public:
    explicit Background(const std::string& command);
    Background(const Background&) = delete;
    Background& operator=(const Background&) = delete;
    ~Background();

    pid_t pid() const { return pid_; }

    // Its next line of output, without the line end; empty once there is no more.
    std::string read_line();

    // Waits for it to end, and yields its status as in Ran.
    int wait();

private:
    pid_t pid_ = -1;
    FILE* output_ = nullptr;
    bool reaped_ = false;
};

}  // namespace numatop::test

#define SKIP_WITHOUT_PROGRAM(program) \
    if (!::numatop::test::installed(program)) GTEST_SKIP() << "needs " << (program)

#define SKIP_WITHOUT_DATA(relative)                                     \
    if (!std::filesystem::exists(::numatop::test::test_data(relative))) \
    GTEST_SKIP() << "needs " << (relative) << " under $NUMATOP_TEST_DATA"

#define SKIP_UNLESS_ROOT() \
    if (::geteuid() != 0) GTEST_SKIP() << "needs root"

#ifdef __x86_64__
#define SKIP_UNLESS_X86()
#else
#define SKIP_UNLESS_X86() GTEST_SKIP() << "needs x86-64"
#endif
