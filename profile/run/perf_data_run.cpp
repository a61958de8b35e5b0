#include "profile/run/perf_data_run.h"

#include <algorithm>

#include "profile/snapshot/losses.h"

namespace numatop {

Engine& PerfDataRun::engine() {
    if (!engine_) {
        engine_.emplace(EngineOptions{.collection = options_.collection,
                                      .architecture = source_->architecture(),
                                      .recorded_host = source_->origin().host_name,
                                      .wants_data = options_.wants_data},
                        source_->topology());
    }
    return *engine_;
}

void PerfDataRun::on_sample(const perf::Sample& sample, const SampleMeaning& meaning) {
    if (!interval_start_) {
        interval_start_ = first_sample_ = sample.time;
        if (options_.cuts_only_with_nodes && source_->topology().nodes.size() < 2)
            options_.interval.reset();
        engine().set_topology(source_->topology());
    }
    if (options_.interval && sample.time - *interval_start_ >= *options_.interval) {
        close_interval(*interval_start_ + *options_.interval);
        // Intervals in which nothing was sampled are left out.
        *interval_start_ +=
            (sample.time - *interval_start_) / *options_.interval * *options_.interval;
    } else if (engine_->is_full()) {
        close_interval(sample.time);
    }
    last_sample_ = std::max(last_sample_, sample.time);
    engine_->on_sample(sample, meaning);
}

void PerfDataRun::close_interval(Time end) {
    Snapshot snapshot = engine().close_interval(false);
    snapshot.start = interval_start_.value_or(end);
    snapshot.duration = std::max(end - snapshot.start, Time{});
    const PerfDataSource::Origin origin = source_->origin();
    if (origin.unix_offset) snapshot.unix_start = snapshot.start + *origin.unix_offset;
    snapshot.start -= first_sample_;
    snapshot.machine.host_name = origin.host_name;
    snapshot.machine.kernel_release = origin.kernel_release;
    snapshot.measurement = source_->measurement();
    withhold_cpu_time_after_losses(snapshot);
    snapshot.machine.topology = source_->topology();
    add_code_details(engine_->modules(), options_.collection.detail, snapshot);
    std::ranges::move(engine_->notices(snapshot.code),
                      std::back_inserter(snapshot.measurement.notices));
    if (was_stopped_) snapshot.measurement.notices.push_back({NoticeKind::reading_interrupted});
    interval_start_ = end;
    if (status_) status_ = (*use_)(std::move(snapshot));
}

Status PerfDataRun::read(const UseInterval& use, const OnProgress& on_progress) {
    use_ = &use;
    for (bool goes_on = true; goes_on && status_;) {
        const RecordSource::Progress progress = TRY(source_->deliver(*this));
        if (engine_) engine_->finish_batch(progress.until);
        was_stopped_ = !progress.finished && !on_progress(progress.share_read);
        goes_on = !progress.finished && !was_stopped_;
    }
    close_interval(last_sample_);
    // Its memory can serve the report.
    if (!options_.collection.details_on_request) engine_.reset();
    return status_;
}

void PerfDataRun::add_details(const Focus& focus, Snapshot& snapshot) const {
    add_code_details(engine_->modules(), focus, snapshot);
}

}  // namespace numatop
