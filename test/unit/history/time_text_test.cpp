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

TEST_F(InBerlin, TimesAreTakenAsLogsAndOurOwnReportsPrintThem) {
    const Period run = test::seconds_of_run(0, 120);
    for (const char* text : {"2027-01-02 04:00:00 CET", "2027-01-02 03:00:00 UTC",
                             "Sat 2027-01-02 04:00:00 CET", "Sat Jan  2 03:00:00 GMT 2027",
                             "2027/01/02 04:00", "2 Jan 2027 04:00", "4am", "4:00 AM", "04:00 CET"})
        EXPECT_EQ(resolved(text, run), kRunStart + 60s) << text;
    for (const char* text : {"2027-01-02T03:00:00.250Z", "2027-01-02 04:00:00,25", "04:00:00.25",
                             "2027-01-02T05:00:00.250000+02:00"})
        EXPECT_EQ(resolved(text, run), kRunStart + 60250ms) << text;
    EXPECT_EQ(resolved("2026-10-25 02:30 CET", run) - resolved("2026-10-25 02:30 CEST", run), 1h);
    for (const char* text : {"2027-01-02 04:00 EST", "03:00 UTC", "01/02/2027 04:00", "4", "4.00",
                             "04:00.5", "2027-01-02 2015", "13pm", "Sat", "ago", "today soon"})
        EXPECT_FALSE(parse_time_mark(text)) << text;
}

TEST_F(InBerlin, TimesWithoutAYearOrADayAreRecent) {
    const Time before = std::chrono::system_clock::now().time_since_epoch();
    const auto age = [&](const char* text) { return before - parse_time_mark(text).value().value; };
    const auto is_within = [](Time least, Time most) {
        return testing::AllOf(testing::Gt(least), testing::Le(most));
    };
    EXPECT_THAT(age("2 hours ago"), is_within(1h, 2h));
    EXPECT_THAT(age("now"), is_within(-1h, 0h));
    EXPECT_THAT(age("yesterday 23:00"), is_within(0h, 26h));
    for (const char* text : {"Jan 01 00:00:01", "Dec 31 23:59:59"})
        EXPECT_THAT(age(text), is_within(-25h, 367 * 24h)) << text;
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
