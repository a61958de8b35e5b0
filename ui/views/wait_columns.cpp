#include "ui/views/wait_columns.h"

namespace numatop::ui {
namespace {

constexpr const char* kWaitHeading = "WAIT";
constexpr const char* kRemoteWaitHeading = "REM.WAIT";

using EstimateOf = std::optional<Estimate> (Counts::*)() const;

// A part of a share of CPU time, in percent or in seconds.
void add_estimate(Table& table, Column column, const RowSamples& samples, EstimateOf estimate_of,
                  double Estimate::* part) {
    const bool in_seconds = column.unit == "s";
    table.add(std::move(column), [=, counts = samples.counts](size_t row) {
        const std::optional<Estimate> estimate = (counts(row).*estimate_of)();
        if (!estimate) return Cell();
        return Cell((*estimate).*part * (in_seconds ? counts(row).timed_seconds : 100),
                    part == &Estimate::value ? Tone::plain : Tone::faint);
    });
}

}  // namespace

void add_wait_share(Table& table, const Scene& scene, const RowSamples& samples, Need need) {
    const auto add = [&](const char* heading, Need how_much, double Estimate::* part) {
        add_estimate(table, {heading, Format::tenths, how_much, scene.measurement().has_wait},
                     samples, &Counts::wait_share, part);
    };
    add("WAIT%", need, &Estimate::value);
    add("W.ERR", scene.has_shares() ? Need::medium : need, &Estimate::error);
    add("W.MAX%", Need::low, &Estimate::high);
}

void add_wait_times(Table& table, const Scene& scene, const RowSamples& samples, Need need) {
    const bool has_wait = scene.measurement().has_wait, has_remote = has_wait && scene.has_shares();
    const auto in_seconds = [](const char* heading, Need how_much, bool measured,
                               char sort_key = 0) {
        return Column{.heading = heading,
                      .format = Format::hundredths,
                      .need = how_much,
                      .measured = measured,
                      .sort_key = sort_key,
                      .unit = "s"};
    };
    add_estimate(table, in_seconds(kWaitHeading, has_remote ? Need::low : need, has_wait), samples,
                 &Counts::wait_share, &Estimate::value);
    add_estimate(table, in_seconds(kRemoteWaitHeading, need, has_remote, has_remote ? '6' : 0),
                 samples, &Counts::remote_wait_share, &Estimate::value);
    add_estimate(table, in_seconds("RW.ERR", Need::medium, has_remote), samples,
                 &Counts::remote_wait_share, &Estimate::error);
}

std::string rank_heading(const Scene& scene) {
    if (scene.measurement().has_wait) return scene.has_shares() ? kRemoteWaitHeading : kWaitHeading;
    return scene.has_shares() ? remote_weight_heading(scene) : "";
}

}  // namespace numatop::ui
