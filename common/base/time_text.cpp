#include "common/base/time_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "common/base/real_number.h"
#include "common/base/text.h"

namespace numatop {
namespace {

constexpr double kLongestSeconds = 10 * 365 * 86'400;
constexpr double kLatestUnixSeconds = 7e9;  // nanoseconds overflow a little later

struct TimeUnit {
    std::string_view names;
    double seconds;
};
constexpr TimeUnit kTimeUnits[] = {{"ms msec msecs", 0.001},
                                   {"s sec secs second seconds", 1},
                                   {"m min mins minute minutes", 60},
                                   {"h hr hrs hour hours", 3600},
                                   {"d day days", 86'400},
                                   {"w week weeks", 7 * 86'400}};

Time time_of_seconds(double count) {
    return std::chrono::round<Time>(std::chrono::duration<double>(count));
}

std::string_view take_span(std::string_view& text, std::string_view characters) {
    const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
    text = trimmed(text.substr(taken.size()));
    return taken;
}

std::optional<double> seconds_in(std::string_view text) {
    if (const auto bare = parse_real(text); bare || text.empty()) return bare;
    double sum = 0;
    while (!text.empty()) {
        const auto number = parse_real(take_span(text, "0123456789."));
        const std::string_view name = take_span(text, "abcdefghijklmnopqrstuvwxyz");
        const auto* unit = std::ranges::find_if(kTimeUnits, [&](const TimeUnit& known) {
            return std::ranges::count(words_of(known.names), name) > 0;
        });
        if (!number || unit == std::end(kTimeUnits)) return std::nullopt;
        sum += *number * unit->seconds;
    }
    return sum;
}

std::optional<std::tm> calendar_in(const std::string& text, const std::string& format,
                                   std::tm calendar = {}) {
    const char* end = ::strptime(text.c_str(), format.c_str(), &calendar);
    return end != nullptr && *end == '\0' ? std::optional(calendar) : std::nullopt;
}

std::tm local_calendar(Time time) {
    const time_t whole = std::chrono::round<std::chrono::seconds>(time).count();
    std::tm calendar{};
    ::localtime_r(&whole, &calendar);
    return calendar;
}

// A time from a log or a dashboard, without the parts that strptime cannot read.
struct PlainTime {
    std::string text;
    Time fraction{};
    int is_summer = -1;  // as tm_isdst
};

PlainTime plain_time(std::string text) {
    constexpr std::string_view kDigits = "0123456789";
    PlainTime plain;
    absl::AsciiStrToUpper(&text);
    for (size_t at = 1; at + 1 < text.size(); ++at) {
        if (!absl::ascii_isdigit(text[at - 1]) || !absl::ascii_isdigit(text[at + 1])) continue;
        if (text[at] == 'T') text[at] = ' ';
        const bool follows_seconds = std::count(text.data(), text.data() + at, ':') == 2;
        if (!follows_seconds || (text[at] != '.' && text[at] != ',')) continue;
        const size_t length = std::min(text.find_first_not_of(kDigits, at + 1), text.size()) - at;
        plain.fraction =
            time_of_seconds(parse_real("0." + text.substr(at + 1, length - 1)).value_or(0));
        text.erase(at, length);
    }
    ::tzset();
    for (const std::string_view word : words_of(text)) {
        if (plain.text.empty() && calendar_in(std::string(word), "%a")) continue;
        if (word == ::tzname[0] || word == ::tzname[1]) {
            plain.is_summer = word == ::tzname[0] ? 0 : 1;
        } else {
            (plain.text += plain.text.empty() ? "" : " ") +=
                word == "UTC" || word == "GMT" ? "Z" : word;
        }
    }
    return plain;
}

constexpr const char* kClockFormats[] = {"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%I %p"};

std::optional<Time> time_of_calendar(std::tm calendar, bool has_zone) {
    const std::tm typed = calendar;
    const time_t time = has_zone ? ::timegm(&calendar) - typed.tm_gmtoff : std::mktime(&calendar);
    // The C library takes February 30 for a day in March.
    if (calendar.tm_mday != typed.tm_mday || time < 0) return std::nullopt;
    if (static_cast<double>(time) > kLatestUnixSeconds) return std::nullopt;
    return std::chrono::seconds(time);
}

std::optional<Time> date_in(const PlainTime& plain, Time now) {
    std::vector<std::string> forms{"%Y-%m-%d{}", "%Y/%m/%d{}"};
    for (const char* clock : kClockFormats) {
        // Those with a month's name are of mail and spreadsheets, of syslog, and of date(1).
        for (const char* form :
             {"%Y-%m-%d @{}", "%Y/%m/%d @{}", "%d %b %Y @{}", "%b %d @{}", "%b %d @{} %Y"})
            forms.push_back(absl::StrReplaceAll(form, {{"@", clock}}));
    }
    const std::tm today{.tm_year = local_calendar(now).tm_year, .tm_isdst = plain.is_summer};
    for (const std::string& form : forms) {
        for (const bool has_zone : {false, true}) {
            const std::string format = absl::StrReplaceAll(form, {{"{}", has_zone ? " %z" : ""}});
            auto calendar = calendar_in(plain.text, format, today);
            if (!calendar) continue;
            const std::optional<Time> time = time_of_calendar(*calendar, has_zone);
            const bool has_year = form.find("%Y") != std::string::npos;
            if (has_year || time < now + std::chrono::days(1)) return time;
            --calendar->tm_year;
            return time_of_calendar(*calendar, has_zone);
        }
    }
    return std::nullopt;
}

std::optional<Time> time_of_day_in(const std::string& text) {
    for (const char* format : kClockFormats) {
        if (const auto clock = calendar_in(text, format))
            return std::chrono::seconds((clock->tm_hour * 60 + clock->tm_min) * 60 + clock->tm_sec);
    }
    return std::nullopt;
}

// By the calendar, since a day with a change of clocks has 23 or 25 hours.
Time on_day(Time day, int days_later, Time time_of_day) {
    const auto [year, month, date] = [calendar = local_calendar(day)] {
        return std::tuple(calendar.tm_year, calendar.tm_mon, calendar.tm_mday);
    }();
    const std::chrono::hh_mm_ss clock(time_of_day);
    std::tm calendar{.tm_sec = static_cast<int>(clock.seconds().count()),
                     .tm_min = static_cast<int>(clock.minutes().count()),
                     .tm_hour = static_cast<int>(clock.hours().count()),
                     .tm_mday = date + days_later,
                     .tm_mon = month,
                     .tm_year = year,
                     .tm_isdst = -1};
    return std::chrono::seconds(std::mktime(&calendar)) + clock.subseconds();
}

// As journalctl takes them: now, 5m ago, today, yesterday 03:00.
std::optional<Time> time_before_now(absl::string_view text, Time now) {
    if (text == "NOW") return now;
    if (absl::ConsumeSuffix(&text, " AGO")) {
        const Result<Time> length = parse_duration(std::string(text));
        return length ? std::optional(now - *length) : std::nullopt;
    }
    const bool is_today = absl::ConsumePrefix(&text, "TODAY");
    if (!is_today && !absl::ConsumePrefix(&text, "YESTERDAY")) return std::nullopt;
    const std::optional<Time> clock = text.empty() ? Time{} : time_of_day_in(std::string(text));
    return clock ? std::optional(on_day(now, is_today ? 0 : -1, *clock)) : std::nullopt;
}

Time resolve_time_of_day(Time time_of_day, Period run, std::optional<Time> after) {
    if (after) {
        const Time same_day = on_day(*after, 0, time_of_day);
        return same_day > *after ? same_day : on_day(*after, 1, time_of_day);
    }
    const auto distance = [&](Time time) {
        return std::max({run.start - time, time - run.end, Time{}});
    };
    return std::ranges::min({on_day(run.end, 1, time_of_day), on_day(run.end, 0, time_of_day),
                             on_day(run.end, -1, time_of_day)},
                            {}, distance);
}

}  // namespace

Result<Time> parse_duration(std::string_view text) {
    const auto length = seconds_in(absl::AsciiStrToLower(std::string(trimmed(text))));
    if (length >= 0 && length <= kLongestSeconds) return time_of_seconds(*length);
    return fail("'{}' is not a number of seconds, or a duration such as 100ms, 5m or 24h", text);
}

std::string format_duration(Time length) {
    if (length < std::chrono::milliseconds(9950)) return fmt::format("{:.2g}s", seconds(length));
    const int64_t whole = std::chrono::round<std::chrono::seconds>(length).count();
    if (whole < 120) return fmt::format("{}s", whole);
    const bool has_hours = whole >= 3600;
    const int64_t count = has_hours ? whole / 60 : whole;
    const std::string rest =
        count % 60 == 0 ? "" : fmt::format("{}{}", count % 60, has_hours ? 'm' : 's');
    return fmt::format("{}{}{}", count / 60, has_hours ? 'h' : 'm', rest);
}

Result<TimeMark> parse_time_mark(std::string_view typed) {
    using enum TimeMark::Kind;
    const std::string text(trimmed(typed));
    if (text.starts_with('+') || text.starts_with('-'))
        return TimeMark{text[0] == '+' ? from_start : from_end, TRY(parse_duration(text.substr(1))),
                        text};
    if (text.starts_with('@')) {
        const auto count = parse_real(text.substr(1));
        if (count >= 0 && count <= kLatestUnixSeconds)
            return TimeMark{date, time_of_seconds(*count), text};
    }
    const PlainTime plain = plain_time(text);
    const Time now = std::chrono::system_clock::now().time_since_epoch();
    for (const std::optional<Time> time : {date_in(plain, now), time_before_now(plain.text, now)}) {
        if (time) return TimeMark{date, *time + plain.fraction, text};
    }
    if (const auto clock = time_of_day_in(plain.text))
        return TimeMark{time_of_day, *clock + plain.fraction, text};
    return fail(
        "'{}' is not a time such as 03:00, 2027-01-02T03:00:30, @UNIX_SECONDS, +90s from "
        "the start or -5m from the end",
        text);
}

Result<Time> resolve(const TimeMark& mark, Period run, std::optional<Time> after) {
    using enum TimeMark::Kind;
    if (mark.kind == from_start) return run.start + mark.value;
    if (mark.kind == from_end) return run.end - mark.value;
    if (!is_date(run.start))
        return fail("there are no dates to find {} by; count from the start, as in +90s",
                    mark.text);
    return mark.kind == date ? mark.value : resolve_time_of_day(mark.value, run, after);
}

std::string format_clock(Time time) {
    if (is_date(time)) return fmt::format("{:%T}", local_calendar(time));
    return fmt::format("+{:.10g}s", std::round(100 * seconds(time)) / 100);
}

std::string format_period(Period period) {
    if (!is_date(period.start))
        return format_clock(period.start) + " to " + format_clock(period.end);
    const std::tm start = local_calendar(period.start), end = local_calendar(period.end);
    const bool is_one_day = start.tm_year == end.tm_year && start.tm_yday == end.tm_yday;
    return is_one_day ? fmt::format("{:%F %T} to {:%T}", start, end)
                      : fmt::format("{:%F %T} to {:%F %T}", start, end);
}

}  // namespace numatop
