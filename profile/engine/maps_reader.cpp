#include "profile/engine/maps_reader.h"

namespace numatop {
namespace {

using namespace std::chrono_literals;

// A mapping takes about 2 µs to read. These are the rests that each buys: for its own process, and
// for all of them together, which may run ahead for a while.
constexpr Time kRoutineRest = 2ms, kUrgentRest = 100us, kCommonRest = 60us, kMostSavedRest = 3s;
constexpr int64_t kShortMaps = 256;  // are read for every interval

// A file's samples are confirmed so often that at most this share of them is lost when it goes.
constexpr int kConfirmationsPerLifetime = 32;
// By then mbind and the like will have split a new large mapping.
constexpr Time kSettlingTime = 50ms;

void drop_region(Access& access, Doubt why) {
    access.key.region = kNoRegion;
    access.contents = kNothingMapped;
    access.proof = Access::Proof::none;
    if (access.has_own_node) return;
    // The page that was found may be that of what came in its place.
    access.key.memory_node = kNoNode;
    if (access.key.doubt == Doubt::none) access.key.doubt = why;
}

}  // namespace

void MapsReader::read(TrackedProcess& process, Need need) {
    if (probe_ == nullptr || process.reading || raw(process.key.pid) <= 0) return;
    const auto length = static_cast<int64_t>(process.last_reading_length);
    const Time now = probe_->now();
    const Time rest =
        need == Need::routine ? (length - kShortMaps) * kRoutineRest : length * kUrgentRest;
    const bool is_rested = now >= process.maps_read_at + rest && now >= paid_until_;
    if (need != Need::certain && (process.ended_at || !is_rested)) return;
    MapsReading reading{.started = now, .mappings = probe_->mappings(process.key.pid)};
    process.maps_read_at = reading.ended = probe_->now();
    process.last_reading_length = reading.mappings.size();
    process.maps_are_urgent = false;
    paid_until_ = std::max(paid_until_, now - kMostSavedRest) +
                  static_cast<int64_t>(reading.mappings.size()) * kCommonRest;
    process.reading = std::move(reading);
    processes_.mappings_of(process);
    waiting_.push_back(process.key);
}

void MapsReader::confirm(TrackedProcess& process) {
    if (!process.activity || process.activity->unconfirmed.empty() || process.ended_at) return;
    read(process, Need::routine);
    if (process.reading) return;
    std::set<VirtualAddress> looked_at;
    for (const Access* access : process.activity->unconfirmed) {
        if (access->proof != Access::Proof::if_gone) continue;
        const auto* entry = process.mappings->find(access->address);
        if (entry == nullptr || !looked_at.insert(entry->range.start).second) continue;
        if (!probe_->maps_a_file_at(process.key.pid, entry->range))
            process.mappings->unmap(entry->range);
    }
}

void MapsReader::watch(Access& access, const MappingTracker::Entry* entry) {
    if (probe_ == nullptr) return;
    TrackedProcess& process = *access.process;
    process.activity->unconfirmed.push_back(&access);
    if (entry == nullptr) return;
    const Time since = entry->value->since, age = access.time - since;
    if (processes_.has_missed_records(process)) {
        access.proof = Access::Proof::always;
        process.maps_are_urgent = true;
    } else if (access.contents != kAnonymous &&
               !process.mappings->space().is_in_program(access.address)) {
        access.proof = Access::Proof::if_gone;
        process.maps_are_urgent |=
            access.time - process.maps_read_at >= age / kConfirmationsPerLifetime;
    } else if (entry->range.size() >= kMinStripBytes && since > process.maps_read_at) {
        process.maps_are_urgent |= age >= kSettlingTime;
    }
}

void MapsReader::apply(TrackedProcess& process) {
    const MapsReading reading = *std::exchange(process.reading, std::nullopt);
    MappingTracker& mappings = processes_.mappings_of(process);
    const MappingTracker::Regions before = mappings.regions();
    mappings.correct(reading);
    if (reading.mappings.empty()) return;
    const bool missed_records = processes_.has_missed_records(process);
    process.complete_since = reading.started;
    if (!process.activity) return;

    auto& unconfirmed = process.activity->unconfirmed;
    for (; !unconfirmed.empty() && unconfirmed.front()->time < reading.started;
         unconfirmed.pop_front()) {
        Access& access = *unconfirmed.front();
        const auto *told = before.find(access.address), *seen = mappings.find(access.address);
        const bool is_replaced = told != nullptr && told->value->since > access.time;
        const bool had_none = access.contents == kNothingMapped;
        const bool cannot_tell = access.proof == Access::Proof::always &&
                                 (is_replaced || access.time < processes_.lost_until());
        if (seen == nullptr || cannot_tell) {
            if (access.key.doubt == Doubt::no_page) access.key.doubt = Doubt::page_gone;
            drop_unproven_region(access);
        } else if (had_none ? !is_replaced && !missed_records
                            : seen->value->contents == access.contents) {
            // Its bounds may have been put right. A variable's cannot be.
            Activity& activity = *process.activity;
            if (had_none || activity.regions[raw(access.key.region)].kind != RegionKind::variable) {
                access.key.region = activity.list_region(*seen);
            }
            access.proof = Access::Proof::none;
        } else if (!is_replaced && !had_none) {
            // It came with no record, before the sample or after it.
            drop_region(access, Doubt::address_reused);
        } else {
            drop_unproven_region(access);
        }
    }
}

void drop_unproven_region(Access& access) {
    if (access.proof == Access::Proof::none) return;
    if (access.proof == Access::Proof::always) return drop_region(access, Doubt::records_lost);
    TrackedProcess& process = *access.process;
    const auto* now = process.ended_at ? nullptr : process.mappings->find(access.address);
    if (now == nullptr || now->value->contents != access.contents) {
        drop_region(access, Doubt::page_gone);
    }
}

}  // namespace numatop
