#include "test/support/programs.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "common/base/files.h"
#include "common/base/safe_text.h"
#include "test/support/scratch.h"

namespace numatop::test {
namespace {

std::string folder_from(const char* variable, const char* fallback) {
    const char* value = std::getenv(variable);
    return std::filesystem::absolute(value != nullptr ? value : fallback).lexically_normal();
}

int exit_status(int status) {
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

std::string numatop_path() {
    return folder_from("NUMATOP_BUILD", "build") + "/numatop";
}

std::string workload_path(const std::string& name) {
    return folder_from("NUMATOP_BUILD", "build") + "/workloads/" + name;
}

std::string test_data(const std::string& relative) {
    return folder_from("NUMATOP_TEST_DATA", "../shared/data") + "/" + relative;
}

Ran run(const std::string& command, int limit_seconds) {
    const Scratch scratch;
    Background shell(fmt::format("timeout -k 5 {} bash {} >{} 2>{}", limit_seconds,
                                 shell_word(scratch.write("command", command)),
                                 shell_word(scratch / "out"), shell_word(scratch / "err")));
    const int status = shell.wait();
    return {status, scratch.read("out"), scratch.read("err")};
}

bool installed(const std::string& program) {
    return run("command -v " + shell_word(program)).status == 0;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
    for (const Time deadline = monotonic_now() + limit; !condition();) {
        if (monotonic_now() > deadline) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return true;
}

Background::Background(const std::string& command) {
    const std::string script = "exec </dev/null; exec " + command;
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
    pid_ = ::fork();
    if (pid_ < 0) throw std::runtime_error("cannot fork");
    if (pid_ == 0) {
        ::setsid();
        ::dup2(ends[1], STDOUT_FILENO);
        ::execlp("bash", "bash", "-c", script.c_str(), nullptr);
        ::_exit(127);
    }
    ::close(ends[1]);
    output_ = ::fdopen(ends[0], "r");
}

Background::~Background() {
    ::kill(-pid_, SIGKILL);
    if (!reaped_) {
        ::kill(pid_, SIGKILL);
        wait();
    }
    std::fclose(output_);
}

std::string Background::read_line() {
    std::string line;
    for (int c = std::fgetc(output_); c != EOF && c != '\n'; c = std::fgetc(output_)) {
        line += static_cast<char>(c);
    }
    return line;
}

int Background::wait() {
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    reaped_ = true;
    return exit_status(status);
}

}  // namespace numatop::test
