#include "common/base/time_text.h"

#include <gmock/gmock.h>

#include "test/support/troubled_run.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;
using test::kRunStart;

// One hour east of Greenwich, two in summer.
class InBerlin : public testing::Test {
protected:
    InBerlin() {
        ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
        ::tzset();
    }
    ~InBerlin() override {
        ::unsetenv("TZ");
        ::tzset();
    }

    static Time resolved(const char* text, Period run, std::optional<Time> after = {}) {
        return resolve(parse_time_mark(text).value(), run, after).value();
    }
};

TEST(Duration, IsTakenAsPeopleTypeIt) {
    const std::pair<const char*, Time> cases[] = {
        {"90", 90s},      {"1m", 60s},     {"100ms", 100ms}, {"24h", 24h},   {" 1.5S ", 1500ms},
        {"1h30m", 90min}, {"5 min", 5min}, {"7d", 168h},     {"0.3", 300ms}, {"1e2", 100s}};
    for (const auto& [text, length] : cases) EXPECT_EQ(parse_duration(text), length) << text;
    for (const char* text : {"", "m", "-1", "1x", "1m30", "nan", "1..2s", "99999w", "1:30"})
        EXPECT_FALSE(parse_duration(text)) << text;
    for (const char* text : {"0.5s", "90s", "2m30s", "24h", "1h5m"})
        EXPECT_EQ(format_duration(parse_duration(text).value()), text);
}

TEST_F(InBerlin, EveryFormOfOneTimeIsThatTime) {
    for (const char* text : {"04:00", "4:00:00", "2027-01-02T04:00", "2027-01-02 04:00:00",
                             "2027-01-02t03:00z", "2027-01-01T22:00:00-05:00",
                             "2027-01-02 04:00 +0100", "@1798858800", "+60", "+1m", "-60s"}) {
        EXPECT_EQ(resolved(text, test::seconds_of_run(0, 120)), kRunStart + 60s) << text;
    }
    for (const char* text :
         {"", "90", "25:00", "2027-02-30T03:00", "2027-01-02T", "@", "@-1", "+", "9999-01-01"})
        EXPECT_FALSE(parse_time_mark(text)) << text;
    EXPECT_EQ(format_period(test::seconds_of_run(60, 70)), "2027-01-02 04:00:00 to 04:00:10");
}

TEST_F(InBerlin, ATimeOfDayIsTheLatestInTheRunAndARangeMayCrossMidnight) {
    const Period days{kRunStart - 50h, kRunStart};
    EXPECT_EQ(resolved("03:00", days), kRunStart - 59min);
    const Time from = resolved("23:50", days);
    EXPECT_EQ(from, kRunStart - 4h - 9min);
    EXPECT_EQ(resolved("00:10", days, from), from + 20min);
    const Time before_summer = resolved("2027-03-27T12:00", days);
    EXPECT_EQ(resolved("12:00", days, before_summer), before_summer + 23h);
}

TEST(TimeMark, ARunWithoutDatesTakesOnlyOffsets) {
    const Period run{0s, 10s};
    EXPECT_EQ(resolve(parse_time_mark("-1s").value(), run), 9s);
    EXPECT_THAT(resolve(parse_time_mark("03:00").value(), run).error().message,
                testing::HasSubstr("+90s"));
    EXPECT_EQ(format_period({1500ms, 10s}), "+1.5s to +10s");
}

}  // namespace
}  // namespace numatop
