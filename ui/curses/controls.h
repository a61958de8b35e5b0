#pragma once

#include <optional>
#include <string>

#include "profile/feed.h"
#include "ui/curses/browser.h"
#include "ui/curses/keys.h"

namespace numatop::ui {

// What keys and updates do. It knows nothing of the terminal, so piped keys work the same.
class Controls {
public:
    enum class Mode : uint8_t { browsing, filtering, typing_time, help, details };

    // `start` opens on the highest-ranked process, region or node, once there is one.
    explicit Controls(Feed& feed, Window start = Window::processes) : feed_(feed), start_(start) {}

    void press(Key key);

    // Takes the feed's latest. It says whether that brought a new interval to the windows.
    bool update();

    bool can_step() const;

    Browser browser;
    Feed::Update status;  // as last taken; while paused, its snapshot is not the browser's
    Mode mode = Mode::browsing;
    bool is_paused = false, wants_to_quit = false;
    bool groups_programs = false;
    std::optional<Period> mark;  // one end of a range to sum
    std::string typed_time;
    std::string message;   // until the next key
    size_t page_top = 0;   // of the help or the details
    size_t page_rows = 1;  // the screen sets this: how far PgDn goes

private:
    std::optional<size_t> moved(Key key, size_t position) const;
    void press_while_filtering(Key key);
    void press_while_typing_time(Key key);
    void press_on_page(Key key);
    void press_while_browsing(Key key);
    void press_character(char character);
    void press_digit(char digit);
    void open(Window window);
    void move_sort(int columns);
    void press_time_key(char character);
    void go_to_next_finding(Period shown);
    void show(std::shared_ptr<const Snapshot> snapshot);
    void send_focus();

    Feed& feed_;
    Window start_;
    Focus focus_;
    std::shared_ptr<const Snapshot> shown_;  // before it is grouped
    std::optional<uint64_t> shown_sequence_;
};

}  // namespace numatop::ui
