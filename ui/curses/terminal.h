#pragma once

#include <cstdio>
#include <memory>
#include <vector>

#include "common/base/result.h"
#include "common/base/wakeup.h"
#include "ui/curses/keys.h"

struct screen;

namespace numatop::ui {

// Whether standard output is a terminal that is ours to draw on. It fails for an unknown TERM.
Result<bool> has_screen();

// The terminal on standard output, through ncurses; there is at most one. It is put back as it
// was when this ends, on every fatal signal that nobody else handles, and across Ctrl-Z.
class Terminal {
public:
    static Result<std::unique_ptr<Terminal>> open();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    // Readable when there are keys; -1 while we are in the background.
    int key_fd() const;
    std::vector<Key> read_keys();

    // Raised by a resize, Ctrl-Z or SIGCONT. Call attend() then, and from time to time while away.
    const Wakeup& signalled() const;
    void attend();
    bool is_away() const { return is_away_; }

    struct Size {
        size_t width = 0, height = 0;
    };
    Size size() const;
    void paint(const std::vector<Line>& content);

private:
    Terminal(screen* curses, FILE* keyboard) : curses_(curses), keyboard_(keyboard) {}
    void leave();

    screen* curses_;
    FILE* keyboard_;
    bool is_away_ = false;
};

}  // namespace numatop::ui
