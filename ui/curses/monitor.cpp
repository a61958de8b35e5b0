#include "ui/curses/monitor.h"

#include <absl/strings/ascii.h>
#include <poll.h>

#include <array>
#include <climits>

#include "common/base/safe_text.h"
#include "ui/curses/screen.h"
#include "ui/curses/terminal.h"
#include "ui/export/table_text.h"

namespace numatop::ui {
namespace {

// A shell's `fg` sends no signal to a job that is running.
constexpr int kForegroundCheckMs = 200;

// The bytes that stand for the arrows in Intel's dump, and among piped keys.
constexpr uint32_t kDownByte = 2, kUpByte = 3;

// Each is written to the dump, which an endless pipe must not swell without bound.
constexpr size_t kPipedKeysInInterval = 256;

class MonitorLoop {
public:
    MonitorLoop(Feed& feed, const MonitorOptions& options, Terminal* terminal)
        : feed_(feed),
          controls_(feed, options.start),
          terminal_(terminal),
          piped_keys_(options.piped_keys),
          dump_file_(options.dump),
          on_interval_(options.on_interval) {
        controls_.groups_programs = options.groups_programs;
        if (options.time_limit) deadline_ = monotonic_now() + *options.time_limit;
        if (options.dump != nullptr) dump_.emplace(*options.dump);
    }

    Status run() {
        for (;;) {
            feed_.changed().take();
            const bool is_new_interval = controls_.update();
            draw();
            if (is_new_interval) {
                dump_window();
                if (on_interval_) on_interval_(*controls_.browser.snapshot());
                piped_key_allowance_ = kPipedKeysInInterval;
            }
            TRY(flush());
            if (is_new_interval && dump_) TRY(dump_file_->publish());
            if (controls_.status.error) return Failure(*controls_.status.error);
            // Keys that wait in the pipe apply even to a run of one interval.
            wait_and_press(controls_.status.finished ? 0 : milliseconds_left());
            if (milliseconds_left() == 0) return flush();
            if (controls_.status.finished || controls_.wants_to_quit) return flush();
        }
    }

private:
    Status flush() { return dump_ ? dump_->flush() : Status{}; }

    // As poll takes it.
    int milliseconds_left() const {
        if (!deadline_) return -1;
        const auto left =
            std::chrono::ceil<std::chrono::milliseconds>(*deadline_ - monotonic_now());
        return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
    }

    void draw() {
        if (terminal_ == nullptr || terminal_->is_away()) return;
        const auto [width, height] = terminal_->size();
        terminal_->paint(draw_screen(controls_, width, height));
    }

    void dump_window() {
        const Browser& browser = controls_.browser;
        if (dump_ && browser.snapshot() != nullptr) {
            write_dump(*dump_, browser.table(), browser.rows(), browser.sorted_by());
        }
    }

    void wait_and_press(int milliseconds) {
        const bool is_away = terminal_ != nullptr && terminal_->is_away();
        const int pipe = piped_key_allowance_ > 0 ? piped_keys_ : -1;
        std::array<pollfd, 4> sources{{{feed_.changed().fd(), POLLIN}, {pipe, POLLIN}, {-1}, {-1}}};
        if (terminal_ != nullptr) {
            sources[2] = {terminal_->key_fd(), POLLIN};
            sources[3] = {terminal_->signalled().fd(), POLLIN};
        }
        ::poll(sources.data(), sources.size(),
               is_away && milliseconds != 0 ? kForegroundCheckMs : milliseconds);
        if (terminal_ != nullptr) {
            terminal_->attend();
            for (const Key key : terminal_->read_keys()) press(key);
            if ((sources[2].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0)
                controls_.wants_to_quit = true;
        }
        if (sources[1].revents != 0) press_piped_keys();
    }

    void press_piped_keys() {
        std::array<unsigned char, kPipedKeysInInterval> bytes{};
        const ssize_t count = ::read(piped_keys_, bytes.data(), piped_key_allowance_);
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) piped_keys_ = -1;
        for (const unsigned char byte : std::span(bytes).first(std::max<ssize_t>(count, 0))) {
            --piped_key_allowance_;
            // As in Intel's, Enter is CR alone, so that `echo N` is one key.
            if (byte != '\n')
                press(byte == kDownByte ? Key::down : byte == kUpByte ? Key::up : Key{byte});
        }
    }

    void press(Key key) {
        if (controls_.wants_to_quit) return;
        const auto arrangement = [&] {
            const Visit& visit = controls_.browser.visit();
            return std::tuple(visit.place, visit.sort_heading, visit.reversed);
        };
        const auto before = arrangement();
        controls_.press(key);
        if (!dump_) return;
        const uint32_t code = key == Key::down ? kDownByte : key == Key::up ? kUpByte : raw(key);
        if (code < 0x80) {
            const char letter = absl::ascii_tolower(code);
            *dump_ << fmt::format("\n<-- User hit the key '{}' (ascii = {}) -->\n",
                                  printable({&letter, 1}), int{letter});
        }
        if (arrangement() != before) dump_window();
    }

    Feed& feed_;
    Controls controls_;
    Terminal* terminal_;
    int piped_keys_;
    size_t piped_key_allowance_ = 0;  // none before the first rows, which keys may need
    OutputFile* dump_file_;
    std::function<void(const Snapshot&)> on_interval_;
    std::optional<TextSink> dump_;
    std::optional<Time> deadline_;
};

}  // namespace

Status run_monitor(Feed& feed, const MonitorOptions& options) {
    std::unique_ptr<Terminal> terminal;
    if (options.on_screen) terminal = TRY(Terminal::open());
    return MonitorLoop(feed, options, terminal.get()).run();
}

}  // namespace numatop::ui
