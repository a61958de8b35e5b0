#include "ui/curses/terminal.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cwchar>

// Their macros take common words, so they come last, in the last file of this folder's unit.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>
#undef tone

#include "common/os/stop_signals.h"

namespace numatop::ui {
namespace {

// Any thread may take a signal, so the handlers leave ncurses alone.
struct SignalState {
    Wakeup wakeup;
    std::atomic<bool> resized, suspended, continued;
    std::atomic<bool> is_drawn_on;
    termios modes{};
    std::string reset;
};

// Never freed, since a signal may come while the program exits.
SignalState& signal_state() {
    static auto* const state = new SignalState;
    return *state;
}

void note_signal(int number) {
    const int saved_errno = errno;
    SignalState& state = signal_state();
    (number == SIGWINCH  ? state.resized
     : number == SIGTSTP ? state.suspended
                         : state.continued) = true;
    state.wakeup.raise();
    errno = saved_errno;
}

void restore_and_die(int number) {
    const SignalState& state = signal_state();
    if (state.is_drawn_on) {
        ::tcsetattr(STDOUT_FILENO, TCSANOW, &state.modes);
        std::ignore = ::write(STDOUT_FILENO, state.reset.data(), state.reset.size());
    }
    ::raise(number);
}

void handle(int number, void (*handler)(int), unsigned flags) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = static_cast<int>(flags);
    sigfillset(&action.sa_mask);
    ::sigaction(number, &action, nullptr);
}

// Before ncurses starts, so that it installs no handlers of its own.
void handle_signals() {
    os::before_second_signal(restore_and_die);
    for (int number = 1; number <= SIGRTMAX; ++number) {
        struct sigaction now{};
        if (::sigaction(number, nullptr, &now) != 0 || now.sa_handler != SIG_DFL) continue;
        switch (number) {
        case SIGWINCH:
        case SIGTSTP:
        case SIGCONT: handle(number, note_signal, SA_RESTART); break;
        case SIGCHLD:
        case SIGURG:
        case SIGTTIN:
        case SIGTTOU: break;
        default: handle(number, restore_and_die, SA_RESETHAND);
        }
    }
}

bool is_in_foreground() {
    const pid_t group = ::tcgetpgrp(STDOUT_FILENO);
    return group < 0 || group == ::getpgrp();
}

std::string capability(const char* name) {
    const char* text = tigetstr(name);
    return text != nullptr ? text : "";
}

struct Style {
    short foreground, background;  // -1 is the terminal's own
    attr_t with_colour, without_colour;
};

// In the order of Tone; the index is also the colour pair, less one.
constexpr std::array<Style, 11> kStyles{{
    {-1, -1, A_NORMAL, A_NORMAL},
    {-1, -1, A_DIM, A_DIM},
    {-1, -1, A_BOLD, A_BOLD},
    {COLOR_CYAN, -1, A_NORMAL, A_NORMAL},
    {COLOR_GREEN, -1, A_NORMAL, A_NORMAL},
    {COLOR_YELLOW, -1, A_NORMAL, A_NORMAL},
    {COLOR_RED, -1, A_BOLD, A_BOLD},
    {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_BOLD | A_UNDERLINE},
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_BOLD | A_REVERSE},
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},
}};

bool wants_colour() {
    const char* refusal = std::getenv("NO_COLOR");
    return has_colors() && (refusal == nullptr || *refusal == '\0');
}

// What the locale cannot show becomes question marks of the same width.
std::wstring wide_text(std::string_view text) {
    std::wstring wide;
    while (!text.empty()) {
        const Glyph glyph = first_glyph(text);
        const auto character = static_cast<wchar_t>(glyph.character);
        const bool is_known = ::wcwidth(character) == static_cast<int>(glyph.width);
        wide.append(is_known ? 1 : glyph.width, is_known ? character : L'?');
        text.remove_prefix(glyph.bytes);
    }
    return wide;
}

std::optional<Key> function_key(wint_t code) {
    switch (code) {
    case KEY_UP: return Key::up;
    case KEY_DOWN: return Key::down;
    case KEY_LEFT: return Key::left;
    case KEY_RIGHT: return Key::right;
    case KEY_PPAGE: return Key::page_up;
    case KEY_NPAGE: return Key::page_down;
    case KEY_HOME: return Key::home;
    case KEY_END: return Key::end;
    case KEY_ENTER: return Key::enter;
    case KEY_BACKSPACE: return Key::backspace;
    case KEY_F(1): return Key{'?'};
    case KEY_F(3):
    case KEY_F(4): return Key{'/'};
    case KEY_F(10): return Key{'q'};
    default: return std::nullopt;
    }
}

}  // namespace

Result<bool> has_screen() {
    const char* type = std::getenv("TERM");
    if (::isatty(STDOUT_FILENO) == 0 || !is_in_foreground() || type == nullptr || *type == '\0')
        return false;
    if (int cause = 0; setupterm(type, STDOUT_FILENO, &cause) != OK) {
        return fail(
            "the terminal type '{}' is unknown here; try TERM=xterm-256color, or -d - for plain "
            "text",
            type);
    }
    const bool moves_cursor = !capability("cup").empty();
    del_curterm(cur_term);
    return moves_cursor;
}

Result<std::unique_ptr<Terminal>> Terminal::open() {
    // Standard input may be a pipe of keys, or the file being read.
    const int source = ::isatty(STDIN_FILENO) != 0 ? STDIN_FILENO : STDOUT_FILENO;
    FILE* keyboard = ::fdopen(::fcntl(source, F_DUPFD_CLOEXEC, 3), "r");
    if (keyboard == nullptr) return fail_errno("cannot read keys from the terminal");
    SignalState& state = signal_state();
    ::tcgetattr(STDOUT_FILENO, &state.modes);
    handle_signals();
    SCREEN* curses = newterm(nullptr, stdout, keyboard);
    if (curses == nullptr) {
        std::fclose(keyboard);
        return fail("cannot set up the terminal; use -d - for plain text");
    }
    for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
        tputs(capability(name).c_str(), 1, [](int byte) {
            signal_state().reset += static_cast<char>(byte);
            return byte;
        });
    }
    state.is_drawn_on = true;
    // Until it has been left once, ncurses flushes its output at every move of the cursor. Leaving
    // it any later would reset the user's palette.
    endwin();
    wrefresh(stdscr);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(25);
    if (wants_colour()) {
        start_color();
        use_default_colors();
        for (short pair = 0; const Style& style : kStyles)
            init_pair(++pair, style.foreground, style.background);
    }
    return std::unique_ptr<Terminal>(new Terminal(curses, keyboard));
}

Terminal::~Terminal() {
    leave();
    std::signal(SIGTSTP, SIG_DFL);
    delscreen(curses_);
    std::fclose(keyboard_);
}

void Terminal::leave() {
    if (std::exchange(is_away_, true)) return;
    // After SIGSTOP we may have been continued in the background, where this would stop us again.
    const auto before = std::signal(SIGTTOU, SIG_IGN);
    endwin();
    std::signal(SIGTTOU, before);
    signal_state().is_drawn_on = false;
}

int Terminal::key_fd() const {
    return is_away_ ? -1 : ::fileno(keyboard_);
}

const Wakeup& Terminal::signalled() const {
    return signal_state().wakeup;
}

void Terminal::attend() {
    SignalState& state = signal_state();
    state.wakeup.take();
    if (state.suspended.exchange(false)) {
        leave();
        std::signal(SIGTSTP, SIG_DFL);
        ::raise(SIGTSTP);
        handle(SIGTSTP, note_signal, SA_RESTART);
    }
    // While we were stopped, the shell drew on the terminal and set its own modes.
    if (state.continued.exchange(false)) leave();
    if (is_away_ && is_in_foreground()) {
        is_away_ = false;
        state.is_drawn_on = state.resized = true;
        wrefresh(stdscr);
    }
    winsize window{};
    if (!is_away_ && state.resized.exchange(false) &&
        ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0) {
        resizeterm(window.ws_row, window.ws_col);
        clearok(curscr, true);
    }
}

std::vector<Key> Terminal::read_keys() {
    std::vector<Key> keys;
    while (!is_away_) {
        wint_t code = 0;
        const int kind = wget_wch(stdscr, &code);
        if (kind == ERR) break;
        if (kind == KEY_CODE_YES) {
            if (const std::optional<Key> key = function_key(code)) keys.push_back(*key);
        } else {
            keys.push_back(code == '\n' ? Key::enter : code == '\b' ? Key::backspace : Key{code});
            if (keys.back() == Key::redraw) clearok(curscr, true);
        }
    }
    return keys;
}

Terminal::Size Terminal::size() const {
    return {static_cast<size_t>(getmaxx(stdscr)), static_cast<size_t>(getmaxy(stdscr))};
}

void Terminal::paint(const std::vector<Line>& content) {
    const bool has_colour = wants_colour();
    werase(stdscr);
    for (int row = 0; const Line& line : content) {
        wmove(stdscr, row++, 0);
        for (const auto& [text, tone] : line.spans()) {
            const auto index = static_cast<short>(tone);
            const Style& style = kStyles[index];
            wattr_set(stdscr, has_colour ? style.with_colour : style.without_colour,
                      static_cast<short>(has_colour ? index + 1 : 0), nullptr);
            waddwstr(stdscr, wide_text(text).c_str());
        }
    }
    wrefresh(stdscr);
}

}  // namespace numatop::ui
