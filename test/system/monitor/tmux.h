#pragma once

#include <gtest/gtest.h>

#include <string>

#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {

// An interactive shell in a real terminal, on a tmux server of its own.
class Tmux {
public:
    Tmux() {
        tmux(
            "new-session -d -x 80 -y 24 'env --default-signal PS1=prompt: LC_ALL=C.UTF-8 HISTFILE= "
            "bash --norc --noediting'");
    }
    Tmux(const Tmux&) = delete;
    Tmux& operator=(const Tmux&) = delete;
    ~Tmux() { tmux("kill-server"); }

    std::string tmux(const std::string& arguments) const {
        return run(fmt::format("tmux -u -f /dev/null -S {} {}", shell_word(scratch_ / "socket"),
                               arguments))
            .out;
    }

    void type_line(const std::string& line) const {
        tmux(fmt::format("send-keys -l {} \\; send-keys Enter", shell_word(line)));
    }
    void press(const std::string& keys) const { tmux(fmt::format("send-keys {}", keys)); }
    std::string screen() const { return tmux("capture-pane -p"); }

    // Runs a simple command in the foreground, and yields its pid.
    pid_t start(const std::string& command) const {
        const std::string file = fmt::format("pid{}", ++started_);
        const std::string script = scratch_.write(
            "start", fmt::format("echo $$ >{}; exec {}", shell_word(scratch_ / file), command));
        type_line(fmt::format("sh {}", shell_word(script)));
        eventually([&] { return scratch_.read(file).ends_with('\n'); });
        return parse_integer<pid_t>(scratch_.read(file)).value();
    }

    testing::AssertionResult shows(std::string_view text) const {
        if (eventually([&] { return screen().find(text) != std::string::npos; }))
            return testing::AssertionSuccess();
        return testing::AssertionFailure() << "no '" << text << "' in\n" << screen();
    }

    // The shell has its own screen back, with a cursor, and typed lines are echoed and edited.
    testing::AssertionResult is_restored() const {
        std::string state;
        const auto is_sane = [&] {
            state = tmux("display -p '#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}'");
            state += run(fmt::format("stty -a -F {}", tmux("display -p '#{pane_tty}'"))).out;
            return state.starts_with("010") && state.find("-icanon") == std::string::npos &&
                   state.find("-echo ") == std::string::npos;
        };
        return eventually(is_sane) ? testing::AssertionSuccess()
                                   : testing::AssertionFailure() << state;
    }

private:
    Scratch scratch_;
    mutable int started_ = 0;
};

}  // namespace numatop::test
