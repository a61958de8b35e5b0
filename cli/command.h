#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace CLI {
class App;
}

namespace numatop::cli {

// Declares one command's options. CLI11 does the parsing, behind this class because its header
// takes ten seconds to compile. `names` is as CLI11 spells it: "-p,--pid", or "FILE" for an
// operand.
class Command {
public:
    using Parser = std::function<Status(const std::string&)>;
    using Action = std::function<Result<int>()>;  // yields the exit status

    Command(CLI::App& app, Action& chosen) : app_(&app), chosen_(&chosen) {}

    Command subcommand(const std::string& name, const std::string& help);

    void flag(const std::string& names, bool& target, const std::string& help);
    // Refuses an empty value, as from an unset shell variable, which would read as none at all.
    void option(const std::string& names, const std::string& value_name, std::string& target,
                const std::string& help);
    void option(const std::string& names, const std::string& value_name, const Parser& parse,
                const std::string& help);
    // `parse` is called for each value, in the order typed.
    void repeated(const std::string& names, const std::string& value_name, const Parser& parse,
                  const std::string& help);
    // Sets `target` to the one of `choices` that was typed, in any letter case.
    void choice(const std::string& names, const std::vector<std::string>& choices,
                std::string& target, const std::string& help);
    void require(const std::string& name);
    // --help lists the options that follow under this title. An empty one hides them.
    void group(const std::string& title);
    void example(const std::string& purpose, const std::string& command_line);
    void footer(const std::string& text);
    // Makes the words after "--" trailing_words(). Otherwise they are operands.
    void take_trailing_words();

    // What to do if this is the command that was typed. It must own whatever the options point to.
    void on_run(Action action);

private:
    CLI::App* app_;
    Action* chosen_;
};

// The words after "--".
const std::vector<std::string>& trailing_words();

// One line for the user on standard error, beside a command's output.
void tell(std::string_view message);

// The exit status if the action fails, in place of 1.
void set_failure_status(int status);

// A file in cli/ adds its command by defining one of these. `rank` orders them in --help.
struct Registration {
    Registration(int rank, void (*declare)(Command& program)) noexcept;
};

// Parses the command line, runs the command and yields the exit status.
int run_program(int argc, char** argv);

}  // namespace numatop::cli
