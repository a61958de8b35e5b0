#include "profile/snapshot/counts.h"

#include <algorithm>
#include <cmath>

namespace numatop {

void Counts::add(const Tally& tally) {
    const TallySums& sums = tally.sums;
    if (tally.key.wait != Wait::unknown) {
        timed_seconds += sums.weight;
        timed_squares += sums.weight_squares;
        const double remote_seconds = is_remote(tally.key.outcome) ? sums.weight : 0;
        if (tally.key.wait == Wait::waiting) {
            wait_seconds += sums.weight;
            remote_wait_seconds += remote_seconds;
        } else if (tally.key.wait == Wait::doubtful) {
            doubtful_seconds += sums.weight;
            remote_doubtful_seconds += remote_seconds;
        }
    }
    switch (tally.key.event) {
    case Event::cycles: cycles += sums.weight; return;
    case Event::instructions: instructions += sums.weight; return;
    case Event::local_dram: local_dram += sums.weight; return;
    case Event::remote_dram: remote_dram += sums.weight; return;
    case Event::clock:
    case Event::other: return;
    case Event::access: break;
    }
    samples += sums.samples;
    weight += sums.weight;
    if (tally.key.latency_bucket != 0) {
        latency_samples += sums.samples;
        latency_cycles += sums.latency_cycles;
    }
    switch (tally.key.outcome) {
    case Outcome::cached: cached += sums.samples; return;
    case Outcome::unknown:
        (tally.key.is_unplaced_kernel() ? kernel : unknown) += sums.samples;
        return;
    case Outcome::local: break;
    case Outcome::remote_same_socket: same_socket_weight += sums.weight; break;
    case Outcome::remote_other_socket: other_socket_weight += sums.weight; break;
    case Outcome::remote_cpuless: cpuless_weight += sums.weight; break;
    }
    const bool is_local = tally.key.outcome == Outcome::local;
    (is_local ? local : remote) += sums.samples;
    (is_local ? local_weight : remote_weight) += sums.weight;
    weight_squares += sums.weight_squares;
}

Counts& Counts::operator+=(const Counts& other) {
    for (const auto field :
         {&Counts::samples, &Counts::local, &Counts::remote, &Counts::cached, &Counts::kernel,
          &Counts::unknown, &Counts::latency_samples, &Counts::latency_cycles}) {
        this->*field += other.*field;
    }
    for (const auto field :
         {&Counts::weight, &Counts::local_weight, &Counts::remote_weight,
          &Counts::same_socket_weight, &Counts::other_socket_weight, &Counts::cpuless_weight,
          &Counts::weight_squares, &Counts::cycles, &Counts::instructions, &Counts::local_dram,
          &Counts::remote_dram, &Counts::timed_seconds, &Counts::timed_squares,
          &Counts::wait_seconds, &Counts::remote_wait_seconds, &Counts::doubtful_seconds,
          &Counts::remote_doubtful_seconds}) {
        this->*field += other.*field;
    }
    return *this;
}

std::optional<Share> Counts::remote_share() const {
    const double total = local_weight + remote_weight;
    if (total <= 0 || weight_squares <= 0) return std::nullopt;
    const double effective_samples = total * total / weight_squares;  // Kish
    return share_of(remote_weight / total * effective_samples, effective_samples);
}

std::optional<Estimate> Counts::share_of_time(double waiting, double doubtful) const {
    if (timed_seconds <= 0 || timed_squares <= 0) return std::nullopt;
    // As in most of the kernel's code, not one sample could be judged.
    if (doubtful_seconds >= timed_seconds) return std::nullopt;
    // Some of what stalls a core hits a cache: up to a tenth of it, and a tenth of all the time.
    const double surely_waiting =
        wait_seconds > 0 ? std::max(0.9 - 0.1 * timed_seconds / wait_seconds, 0.0) : 0;
    const double samples_per_second = timed_seconds / timed_squares;
    const Share share = share_of(waiting * samples_per_second, timed_seconds * samples_per_second);
    return Estimate{share, surely_waiting * std::max(share.value - share.error, 0.0),
                    std::min(share.value + share.error + doubtful / timed_seconds, 1.0)};
}

std::optional<double> Counts::coverage() const {
    if (samples == 0) return std::nullopt;
    return static_cast<double>(local + remote + cached) / static_cast<double>(samples);
}

Rank rank_of(const Counts& counts) {
    constexpr double kFewestSamples = 4.5;
    const auto samples = static_cast<double>(counts.samples);
    if (counts.timed_seconds <= 0) {
        const bool is_stray = static_cast<double>(counts.remote) < kFewestSamples;
        return {is_stray ? 0 : -counts.remote_weight, -samples, -counts.remote_weight};
    }
    const double least = kFewestSamples * counts.timed_squares / counts.timed_seconds;
    const auto beyond_stray = [&](double seconds) { return seconds < least ? 0 : -seconds; };
    return {beyond_stray(counts.remote_wait_seconds), beyond_stray(counts.wait_seconds), -samples};
}

// The longer arm of Wilson's interval, which stays honest at 0%, at 100% and for few samples.
Share share_of(double part, double samples) {
    constexpr double kZ = 1.959964;
    const double share = std::clamp(part / samples, 0.0, 1.0);
    const double shrink = 1 + kZ * kZ / samples;
    const double centre = (share + kZ * kZ / (2 * samples)) / shrink;
    const double arm =
        kZ * std::sqrt(share * (1 - share) / samples + kZ * kZ / (4 * samples * samples)) / shrink;
    return {share, arm + std::abs(centre - share)};
}

}  // namespace numatop
