#include "ui/curses/controls.h"

#include <absl/strings/ascii.h>
#include <unistr.h>

#include <array>

#include "common/base/time_text.h"
#include "profile/history/history.h"
#include "profile/history/programs.h"
#include "ui/views/windows.h"

namespace numatop::ui {
namespace {

constexpr size_t kLastRow = SIZE_MAX / 2;

std::string utf8_of(char32_t character) {
    std::array<uint8_t, 4> bytes{};
    const int length = u8_uctomb(bytes.data(), character, bytes.size());
    return {bytes.begin(), bytes.begin() + std::max(length, 0)};
}

// Intel's 1 to 4 mean counters. Samples stand in where there are none, and for one region, since
// counters know no addresses.
std::optional<Ranking> ranking_of_digit(char digit, const Measurement& measurement,
                                        bool of_region) {
    const auto counter = [&](Event event, Ranking ranking) {
        return measurement.counts(event) && !of_region ? std::optional(ranking) : std::nullopt;
    };
    switch (digit) {
    case '1': return counter(Event::remote_dram, Ranking::remote_dram).value_or(Ranking::remote);
    case '2': return counter(Event::local_dram, Ranking::local_dram).value_or(Ranking::local);
    case '3': return counter(Event::cycles, Ranking::cycles).value_or(Ranking::all);
    case '4': return counter(Event::instructions, Ranking::instructions);
    case '5': return Ranking::all;
    case '6': return measurement.has_wait ? Ranking::remote_wait : Ranking::remote;
    default: return Ranking::local;
    }
}

// The feed reads disassembly only for its latest snapshot. This is a copy of a paused one with the
// listing that the place needs, or null where there is nothing to add.
std::shared_ptr<Snapshot> with_listing(const Snapshot& paused, const Snapshot& latest,
                                       const Place& place) {
    if (place.window != Window::listing) return nullptr;
    const Place function{place.window,
                         {.process = place.subject.process, .function = place.subject.function}};
    const Result<Scene> then = find_scene(paused, function), now = find_scene(latest, function);
    if (!then || !now || then->listing() != nullptr || now->listing() == nullptr) return nullptr;
    auto copy = std::make_shared<Snapshot>(paused);
    copy->code.listings.push_back(*now->listing());
    copy->code.listings.back().function = *then->function;
    return copy;
}

// What a key does to a line that is being typed.
void edit_text(std::string& text, Key key) {
    if (key == Key::escape) {
        text.clear();
    } else if (key == Key::backspace) {
        const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
        while (!text.empty() && is_continuation(text.back())) text.pop_back();
        if (!text.empty()) text.pop_back();
    } else if (raw(key) >= ' ') {
        text += utf8_of(raw(key));
    }
}

}  // namespace

bool Controls::can_step() const {
    if (!status.history) return false;
    return status.position ? status.position->count > 1
                           : shown_ && status.history->span().start < period_of(*shown_).start;
}

void Controls::show(std::shared_ptr<const Snapshot> snapshot) {
    shown_ = std::move(snapshot);
    std::string news = browser.show(
        groups_programs ? std::make_shared<const Snapshot>(grouped_by_program(*shown_)) : shown_,
        !status.position);
    if (!news.empty()) message = std::move(news);
}

bool Controls::update() {
    status = feed_.latest();
    const bool is_new = status.sequence != shown_sequence_;
    if (!status.snapshot || status.snapshot == shown_) return false;
    if (is_paused && !status.position && is_new && shown_sequence_ && !status.finished) {
        if (auto richer = with_listing(*shown_, *status.snapshot, browser.visit().place)) {
            show(std::move(richer));
        }
        return false;
    }
    shown_sequence_ = status.sequence;
    is_paused = is_paused && !status.position;
    show(status.snapshot);
    if (start_ != Window::processes) {
        const std::vector<Scene> scenes = scenes_of(*status.snapshot, start_, std::nullopt);
        if (!scenes.empty())
            browser.open({std::exchange(start_, Window::processes), scenes.front().subject});
    }
    send_focus();
    return is_new;
}

void Controls::press(Key key) {
    message.clear();
    if (browser.snapshot() != nullptr) start_ = Window::processes;
    switch (mode) {
    case Mode::browsing: press_while_browsing(key); break;
    case Mode::filtering: press_while_filtering(key); break;
    case Mode::typing_time: press_while_typing_time(key); break;
    case Mode::help:
    case Mode::details: press_on_page(key); break;
    }
    send_focus();
}

void Controls::send_focus() {
    Focus focus = browser.focus();
    if (focus == focus_) return;
    focus_ = std::move(focus);
    feed_.focus(focus_);
}

std::optional<size_t> Controls::moved(Key key, size_t position) const {
    switch (key) {
    case Key::up: return position - std::min<size_t>(position, 1);
    case Key::down: return position + 1;
    case Key::page_up: return position - std::min(position, page_rows);
    case Key::page_down: return position + page_rows;
    case Key::home: return 0;
    case Key::end: return kLastRow;
    default: return std::nullopt;
    }
}

void Controls::press_while_filtering(Key key) {
    if (const auto position = moved(key, browser.visit().cursor)) return browser.select(*position);
    std::string text = browser.visit().filter;
    if (key == Key::enter || key == Key::escape) mode = Mode::browsing;
    edit_text(text, key);
    if (text != browser.visit().filter) browser.filter(std::move(text));
}

void Controls::press_while_typing_time(Key key) {
    edit_text(typed_time, key);
    if (key != Key::enter && key != Key::escape) return;
    mode = Mode::browsing;
    if (typed_time.empty()) return;
    const Period run = status.history->span();
    const Result<Time> time = parse_time_mark(typed_time).and_then([&](const TimeMark& typed) {
        return resolve(typed, run);
    });
    if (!time) {
        message = time.error().message;
        return;
    }
    if (*time < run.start - std::chrono::minutes(1) || *time > run.end)
        message = "The run covers only " + format_period(run) + ".";
    feed_.go_to({*time, *time});
}

void Controls::press_on_page(Key key) {
    if (const auto position = moved(key, page_top)) {
        page_top = *position;
    } else if (key != Key::redraw) {
        mode = Mode::browsing;
    }
}

void Controls::press_while_browsing(Key key) {
    Visit& visit = browser.visit();
    if (const auto position = moved(key, visit.cursor)) return browser.select(*position);
    switch (key) {
    case Key::right: ++visit.pan; break;
    case Key::left: visit.pan -= std::min<size_t>(visit.pan, 1); break;
    case Key::enter:
        if (browser.table().opens && !browser.rows().empty()) open(*browser.table().opens);
        break;
    case Key::escape: visit.filter.empty() ? browser.back() : browser.filter({}); break;
    case Key::backspace: browser.back(); break;
    case Key::tab:
        mode = Mode::details;
        page_top = 0;
        break;
    default:
        if (raw(key) < 0x80) press_character(absl::ascii_toupper(raw(key)));
    }
}

void Controls::press_character(char character) {
    switch (character) {
    case 'Q': wants_to_quit = true; return;
    case 'H': return browser.home();
    case 'B': return browser.back();
    case 'R': is_paused = false; return feed_.refresh();
    case ' ': is_paused = !is_paused && !status.position; return;
    case '?':
        mode = Mode::help;
        page_top = 0;
        return;
    case '/': mode = Mode::filtering; return;
    case '<': return move_sort(-1);
    case '>': return move_sort(+1);
    case '-': return browser.reverse();
    case '.': return browser.toggle_idle_rows();
    case '0': return browser.sort_by({});
    case '+':
        groups_programs = !groups_programs;
        browser.home();
        if (shown_) show(shown_);
        return;
    default: break;
    }
    if (std::string_view("[]{}()!@*=").find(character) != std::string_view::npos)
        return press_time_key(character);
    if (character >= '1' && character <= '7') return press_digit(character);
    if (const std::optional<Window> window = window_of_key(character)) open(*window);
}

void Controls::press_digit(char digit) {
    if (browser.snapshot() == nullptr) return;
    const Place& place = browser.visit().place;
    if (ranks_code(place.window)) {
        const auto ranking = ranking_of_digit(digit, browser.snapshot()->measurement,
                                              place.subject.region.has_value());
        if (ranking) return browser.rank_by(*ranking);
        message = "Instructions are not counted here.";
        return;
    }
    const auto column = std::ranges::find(browser.table().columns, digit, &Column::sort_key);
    if (column == browser.table().columns.end()) return;
    if (column->measured) return browser.sort_by(column->heading);
    message = fmt::format("{} is not measured here; Y says why.", column->heading);
}

void Controls::open(Window window) {
    const Place& current = browser.visit().place;
    const Subject subject = browser.subject();
    std::optional<Place> place = place_for(window, subject);
    // A finding may be about a whole cgroup.
    if (!place && window == Window::process && subject.cgroup)
        place = place_for(Window::processes, subject);
    if (!place) {
        message =
            subject.process ? "Select a function first, in F or C." : "Select a process first.";
        return;
    }
    if (window == current.window && window != Window::tree) return;
    // A counter cannot rank the code that uses one region.
    if (current.ranking <= Ranking::all || !place->subject.region) place->ranking = current.ranking;
    browser.open(*place);
}

void Controls::move_sort(int columns) {
    std::vector<const Column*> shown = browser.shown().shown_columns();
    std::erase_if(shown, [](const Column* column) { return column->format == Format::bar; });
    if (shown.empty()) return;
    const auto count = std::ssize(shown);
    const auto now =
        std::ranges::find(shown, browser.sorted_by(), &Column::heading) - shown.begin();
    const auto next =
        now == count ? (columns > 0 ? 0 : count - 1) : (now + columns + count) % count;
    browser.sort_by(shown[next]->heading);
}

void Controls::press_time_key(char character) {
    if (!can_step()) {
        message = "There is no other interval to go to.";
        return;
    }
    const auto tenth =
        static_cast<int64_t>(status.position ? (status.position->count + 9) / 10 : 10);
    const Period shown = status.position ? status.position->period : period_of(*shown_);
    switch (character) {
    case '[': return feed_.step(-1);
    case ']': return feed_.step(+1);
    case '{': return feed_.step(-10);
    case '}': return feed_.step(+10);
    case '(': return feed_.step(-tenth);
    case ')': return feed_.step(+tenth);
    case '!': return go_to_next_finding(shown);
    case '@': mode = Mode::typing_time; return typed_time.clear();
    case '*':
        mark = mark == shown ? std::nullopt : std::optional(shown);
        if (mark) message = "Marked. Go to the other end of the range, and press = to sum it.";
        return;
    default:
        feed_.go_to(mark
                        ? Period{std::min(mark->start, shown.start), std::max(mark->end, shown.end)}
                        : status.history->span());
        mark.reset();
    }
}

// To the sum of an episode, which has more evidence than any of its intervals. After the last
// comes the first.
void Controls::go_to_next_finding(Period shown) {
    const auto& episodes = status.history->episodes;
    if (episodes.empty()) {
        message = "No interval has a finding.";
        return;
    }
    const auto order = [](Period period) { return std::pair(period.start, period.end); };
    const bool is_all = shown == status.history->span() &&
                        !std::ranges::count(episodes, shown, &EpisodeTracker::Episode::period);
    auto next = std::ranges::find_if(
        episodes, [&](const auto& episode) { return order(episode.period) > order(shown); });
    if (is_all || next == episodes.end()) next = episodes.begin();
    feed_.go_to(next->period);
    open(Window::findings);
}

}  // namespace numatop::ui
