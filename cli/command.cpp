#include "cli/command.h"

#include <absl/strings/ascii.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <span>

#include "cli/help_text.h"
#include "common/base/log.h"
#include "common/base/output_file.h"
#include "common/base/safe_text.h"

namespace numatop::cli {
namespace {

constexpr int kFailed = 1, kBadUsage = 2;

auto& registered_commands() {
    static std::multimap<int, void (*)(Command&)> commands;
    return commands;
}

std::vector<std::string> words_after_separator;
int failure_status = kFailed;

auto& takers_of_trailing_words() {
    static std::set<const CLI::App*> takers;
    return takers;
}

auto& examples_by_command() {
    static std::map<const CLI::App*, std::vector<Help::Entry>> examples;
    return examples;
}

constexpr const char* kFirstGroup = "Options";

std::string help_of(const CLI::App* app, const std::string& name, CLI::AppFormatMode /*mode*/) {
    Help help{app->get_description(),
              examples_by_command()[app],
              name + " [OPTIONS]",
              {{"Commands"}, {"Operands"}},
              app->get_footer()};
    for (const CLI::App* command : app->get_subcommands({}))
        help.sections[0].entries.push_back({command->get_name(), command->get_description()});
    std::vector<const CLI::Option*> options = app->get_options();
    // CLI11's own come first, and are of least interest.
    std::ranges::stable_partition(options, [&](const CLI::Option* option) {
        return option != app->get_help_ptr() && option != app->get_version_ptr();
    });
    for (const CLI::Option* option : options) {
        if (option->get_group().empty()) continue;
        const std::string title = option->get_positional() ? "Operands" : option->get_group();
        auto section = std::ranges::find(help.sections, title, &Help::Section::title);
        if (section == help.sections.end()) section = help.sections.insert(section, {title});
        std::string names = option->get_name(option->get_positional(), !option->get_positional());
        if (option->get_positional()) {
            help.usage +=
                fmt::format(fmt::runtime(option->get_required() ? " {}" : " [{}]"), names);
        } else if (option->get_items_expected_max() > 0) {
            names += " " + option->get_type_name();
        }
        section->entries.push_back({names, option->get_description()});
    }
    if (takers_of_trailing_words().contains(app)) help.usage += " [-- COMMAND...]";
    if (!help.sections[0].entries.empty())
        help.usage += fmt::format("\n       {} COMMAND ...", name);
    return help_text(help);
}

// `numatop help WORDS...` is `numatop WORDS... --help`.
Result<std::string> help_on(const CLI::App& program, std::span<char* const> words) {
    const CLI::App* command = &program;
    std::string name = program.get_name();
    for (const char* word : words) {
        const auto named = command->get_subcommands(
            [&](const CLI::App* candidate) { return candidate->check_name(word); });
        if (named.empty()) return fail("{} has no command '{}'; see numatop help", name, word);
        command = named.front();
        name += " " + command->get_name();
    }
    return help_of(command, name, {});
}

// The subcommand that the line starts with, or else the program.
const CLI::App* addressed_command(const CLI::App& program, int argc, char** argv) {
    const auto named = program.get_subcommands(
        [&](const CLI::App* command) { return argc > 1 && command->check_name(argv[1]); });
    return named.empty() ? &program : named.front();
}

// The monitor's options have the same names as a subcommand's, which would never see them.
Status check_option_order(const CLI::App& program) {
    if (program.get_subcommands().empty() || program.parse_order().empty()) return {};
    const std::string& name = program.get_subcommands().front()->get_name();
    return fail("{} is the monitor's here; write numatop {} first, and its own options after it",
                program.parse_order().front()->get_name(), name);
}

std::string stray_word_message(const CLI::App& program, bool takes_input) {
    std::vector<std::string> words = program.remaining(true);
    std::erase(words, "--");
    const std::string word = words.empty() ? "--" : words.front();
    if (word.starts_with('-')) return fmt::format("there is no option {} here", word);
    return fmt::format("'{}' was not expected{}", word,
                       takes_input ? "; a program to run goes after --, and a file after -i" : "");
}

CLI::Option* add_parsed(CLI::App& app, const std::string& names, const std::string& value_name,
                        const Command::Parser& parse, const std::string& help) {
    const auto parse_each = [parse, names](const CLI::results_t& values) {
        for (const std::string& value : values) {
            const Status parsed = parse(value);
            if (!parsed) throw CLI::ValidationError(names, parsed.error().message);
        }
        return true;
    };
    return app.add_option(names, parse_each, help)->type_name(value_name);
}

int complain(std::string_view message, int status) {
    tell(message);
    return status;
}

int end_with(const Error& error) {
    // The reader has had enough, as `head` does. The status is that of any program cut off so.
    if (error.code == EPIPE) return 128 + SIGPIPE;
    return complain(error.message, failure_status);
}

int print_help(std::string_view text) {
    const Status printed = print(text);
    return printed ? 0 : end_with(printed.error());
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& help) {
    app_->require_subcommand(0, 1);
    group(kFirstGroup);  // a subcommand inherits it
    return {*app_->add_subcommand(name, help)->footer(""), *chosen_};
}

void Command::flag(const std::string& names, bool& target, const std::string& help) {
    app_->add_flag_callback(names, [&target] { target = true; }, help);
}

void Command::option(const std::string& names, const std::string& value_name, std::string& target,
                     const std::string& help) {
    const auto assign = [&target](const std::string& value) -> Status {
        if (value.empty()) return fail("the name is empty");
        target = value;
        return {};
    };
    option(names, value_name, assign, help);
}

void Command::option(const std::string& names, const std::string& value_name, const Parser& parse,
                     const std::string& help) {
    add_parsed(*app_, names, value_name, parse, help);
}

void Command::repeated(const std::string& names, const std::string& value_name, const Parser& parse,
                       const std::string& help) {
    CLI::Option* option = add_parsed(*app_, names, value_name, parse, help)->take_all();
    if (!names.starts_with('-')) option->expected(0, -1)->allow_extra_args();
}

void Command::choice(const std::string& names, const std::vector<std::string>& choices,
                     std::string& target, const std::string& help) {
    const std::string listed = fmt::format("{}", fmt::join(choices, "|"));
    const auto choose = [&target, choices, listed](const std::string& value) -> Status {
        target = absl::AsciiStrToLower(value);
        if (std::ranges::count(choices, target) > 0) return {};
        return fail("'{}' is not one of {}", value, listed);
    };
    option(names, listed, choose, help);
}

void Command::require(const std::string& name) {
    app_->get_option(name)->required();
}

void Command::group(const std::string& title) {
    app_->option_defaults()->group(title);
}

void Command::example(const std::string& purpose, const std::string& command_line) {
    examples_by_command()[app_].push_back({command_line, purpose});
}

void Command::footer(const std::string& text) {
    app_->footer(text);
}

void Command::take_trailing_words() {
    takers_of_trailing_words().insert(app_);
}

void Command::on_run(Action action) {
    // CLI11 calls back the innermost command first.
    app_->final_callback([chosen = chosen_, action = std::move(action)] {
        if (!*chosen) *chosen = action;
    });
}

const std::vector<std::string>& trailing_words() {
    return words_after_separator;
}

void tell(std::string_view message) {
    std::fputs(fmt::format("numatop: {}\n", printable(message)).c_str(), stderr);
}

void set_failure_status(int status) {
    failure_status = status;
}

Registration::Registration(int rank, void (*declare)(Command&)) noexcept {
    registered_commands().emplace(rank, declare);
}

int run_program(int argc, char** argv) {
    CLI::App app("Shows which process, thread, data and call chain pay for remote memory.",
                 "numatop");
    app.formatter_fn(help_of);
    app.set_version_flag("-V,--version", "numatop " NUMATOP_VERSION);
    Command::Action chosen;
    Command program(app, chosen);
    for (const auto& [rank, declare] : registered_commands()) declare(program);

    if (argc > 1 && argv[1] == std::string_view("help")) {
        const Result<std::string> text = help_on(app, {argv + 2, argv + argc});
        return text ? print_help(*text) : complain(text.error().message, kBadUsage);
    }
    const bool takes_input =
        takers_of_trailing_words().contains(addressed_command(app, argc, argv));
    char** const end = argv + argc;
    char** const separator = takes_input ? std::find(argv + 1, end, std::string_view("--")) : end;
    if (separator != end) words_after_separator.assign(separator + 1, end);
    try {
        app.parse(static_cast<int>(separator - argv), argv);
    } catch (const CLI::Success& request) {
        std::ostringstream text;
        app.exit(request, text, text);
        return print_help(text.str());
    } catch (const CLI::ExtrasError&) {
        return complain(stray_word_message(app, takes_input) + "; see --help", kBadUsage);
    } catch (const CLI::ParseError& error) {
        return complain(fmt::format("{}; see --help", error.what()), kBadUsage);
    }
    if (const Status ordered = check_option_order(app); !ordered)
        return complain(ordered.error().message, kBadUsage);
    if (separator != end && words_after_separator.empty())
        return complain("the program to run is missing after --", kBadUsage);
    if (!chosen) return complain("a command is missing; see --help", kBadUsage);
    const Result<int> status = chosen();
    if (status) return *status;
    log_problem("{}", status.error().message);
    return end_with(status.error());
}

}  // namespace numatop::cli
