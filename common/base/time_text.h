#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/period.h"
#include "common/base/result.h"

// Times and durations as people type and read them.
namespace numatop {

// 90, 1.5s, 100ms, 1m, 1h30m, 7d. A bare number is seconds. At most ten years.
Result<Time> parse_duration(std::string_view text);
std::string format_duration(Time length);

// A run's times count from 1970 or, where it has no dates, as in most perf.data files, from its
// start.
inline bool is_date(Time time) {
    return time > std::chrono::years(10);
}

// A time as it was typed, which may make sense only beside a run.
struct TimeMark {
    enum class Kind : uint8_t { date, time_of_day, from_start, from_end };
    Kind kind = Kind::from_start;
    Time value{};
    std::string text;
};

// 03:00[:SS], 2027-01-02T03:00[:SS][zone], @UNIX_SECONDS, +90s or -5m.
Result<TimeMark> parse_time_mark(std::string_view text);

// A time of day is the first one after `after` or, without that, the latest within the run.
Result<Time> resolve(const TimeMark& mark, Period run, std::optional<Time> after = {});

// In the local zone: "03:00:05", or else "+65s". Either can be typed back.
std::string format_clock(Time time);

// "2027-01-02 03:00:05 to 03:00:15". The second date is given where it differs.
std::string format_period(Period period);

}  // namespace numatop
