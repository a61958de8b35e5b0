#include "profile/source/live/ring_reader.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <array>
#include <csignal>

#include "common/base/exception_text.h"
#include "common/os/scheduling.h"

namespace numatop::live {
namespace {

// Waking up with cold caches is most of what a batch costs.
constexpr Time kSealInterval = std::chrono::milliseconds(100);
constexpr Time kIdleSealInterval = std::chrono::milliseconds(250);
// A batch takes a pass over all rings, so on a large machine even eager ones keep apart.
constexpr Time kRestPerRing = std::chrono::microseconds(15);
constexpr Time kShortestRest = std::chrono::microseconds(200);  // worth a timer
constexpr size_t kLargestSideRecord = 8 << 10;
constexpr size_t kBatchBytes = 3 << 20, kMostEagerBytes = 512 << 10;
constexpr size_t kLargestRecord = 40 << 10;  // with its stack
constexpr size_t kSpareBatches = 2;
constexpr size_t kShortStackBytes = 16;

// The idle task has pid 0, as has a task in an outer pid namespace. One that was reaped has -1.
bool names_no_process(const perf::Record& record) {
    return std::visit(
        [](const auto& fields) {
            if constexpr (requires { fields.pid; }) return raw(fields.pid) <= 0;
            return false;
        },
        record);
}

// Every event ends its records, but for samples, in the same way.
const perf::RecordLayout& common_layout() {
    static const auto layout = perf::RecordLayout::of(tracking_spec({}).attr);
    return layout;
}

Status watch(int epoll, int fd) {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
    if (::epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) < 0) return fail_errno("cannot poll a ring");
    return {};
}

}  // namespace

RingReader::RingReader(size_t queue_bytes, const Wakeup& ready, bool may_idle)
    : queue_bytes_(queue_bytes),
      ready_(ready),
      usual_delay_(may_idle ? kIdleSealInterval : kSealInterval),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!watch(epoll_.get(), changed_.fd())) {
        started_ = Failure(Error{"cannot poll a ring: too many open files", EMFILE});
        return;
    }
    try {
        thread_ = std::thread([this] { run(); });
    } catch (const std::system_error& failure) {
        started_ = fail("{}", explain(failure));
    }
}

RingReader::~RingReader() {
    is_stopping_ = true;
    changed_.raise();
    if (thread_.joinable()) thread_.join();
}

Status RingReader::add_ring(int fd, perf::Ring ring, Tracks tracks) {
    TRY(started_);
    TRY(watch(epoll_.get(), fd));
    const std::lock_guard lock(rings_mutex_);
    rings_.emplace(fd, Watched{ring, tracks});
    return {};
}

void RingReader::add_stream(uint64_t id, std::shared_ptr<Stream> stream) {
    const std::lock_guard lock(rings_mutex_);
    streams_[id] = std::move(stream);
}

void RingReader::remove_streams(int ring_fd, std::span<const uint64_t> ids) {
    const std::lock_guard lock(rings_mutex_);
    drain(rings_.at(ring_fd), Time::max());
    for (const uint64_t id : ids) streams_.erase(id);
}

void RingReader::remove_ring(int fd) {
    ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd, nullptr);
    const std::lock_guard lock(rings_mutex_);
    drain(rings_.at(fd), Time::max());
    rings_.erase(fd);
}

bool RingReader::was_full(int ring_fd) {
    const std::lock_guard lock(rings_mutex_);
    return std::exchange(rings_.at(ring_fd).was_full, false);
}

uint64_t RingReader::enter_losses(int ring_fd, uint64_t count) {
    const std::lock_guard lock(rings_mutex_);
    return rings_.at(ring_fd).losses.enter_sum(count);
}

void RingReader::limit_stacks(StackLimits limits) {
    const std::lock_guard lock(rings_mutex_);
    stack_limits_ = std::move(limits);
}

void RingReader::set_delay(std::optional<Time> delay) {
    delay_ = delay.value_or(usual_delay_);
    changed_.raise();
}

void RingReader::flush() {
    const std::lock_guard lock(rings_mutex_);
    if (seal()) ready_.raise();
}

RingReader::Taken RingReader::take() {
    const std::lock_guard lock(queue_mutex_);
    return {std::exchange(sealed_.batches, {}), sealed_.until,
            std::exchange(sealed_.lacks_records, false)};
}

void RingReader::give_back(std::vector<RecordBatch> batches) {
    for (RecordBatch& batch : batches) {
        const size_t bytes = batch.bytes();
        sealed_bytes_ -= bytes;
        batch.clear();
        const std::lock_guard lock(queue_mutex_);
        if (spare_.size() < kSpareBatches && bytes < 2 * kBatchBytes) {
            spare_.push_back(std::move(batch));
        }
    }
}

void RingReader::run() {
    sigset_t signals;
    ::sigfillset(&signals);
    ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    ::pthread_setname_np(::pthread_self(), "numatop-rings");
    // A ring of stacks fills in less than a busy machine's time slices. Only root may do this.
    ::setpriority(PRIO_PROCESS, ::gettid(), -10);
    os::ask_for_short_slices();

    std::array<epoll_event, 64> events{};
    for (Time due = monotonic_now() + kSealInterval;;) {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(due - monotonic_now());
        const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(),
                                       std::max(0, static_cast<int>(wait.count())));
        std::unique_lock lock(rings_mutex_);
        for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
            const int fd = event.data.fd;
            if (fd == changed_.fd() && changed_.take() && is_stopping_) return;
            if (const auto it = rings_.find(fd); it != rings_.end()) drain(it->second, Time::max());
        }
        const Time delay = delay_, now = monotonic_now();
        const Time step = delay > Time{} ? delay : usual_delay_;
        // Each batch has a block of its own, so small ones would fill the queue of a busy engine.
        const bool is_awaited = sealed_bytes_ < kMostEagerBytes &&
                                (delay > Time{} ? now >= sealed_at_ + delay : has_user_sample_);
        if (!is_awaited && now < sealed_at_ + usual_delay_ && filling_.bytes() < kBatchBytes) {
            due = now + step - (now - sealed_at_) % step;
            continue;
        }
        bool has_news = false;
        try {
            has_news = seal();
        } catch (const std::bad_alloc&) {
            has_news = true;  // the batch waits until the engine has given others back
        }
        due = sealed_at_ + step;
        const Time rest = kRestPerRing * static_cast<int64_t>(rings_.size());
        lock.unlock();
        if (has_news) ready_.raise();  // only now, or the engine would wake to wait for the lock
        if (delay < usual_delay_ && rest > kShortestRest) std::this_thread::sleep_for(rest);
    }
}

bool RingReader::seal() {
    const Time until = sealed_at_ = monotonic_now();
    for (auto& [fd, ring] : rings_) drain(ring, until);
    has_user_sample_ = false;
    // While the queue is full the count only grows, or its reports would pile up too.
    if (dropped_ > 0 && sealed_bytes_ < queue_bytes_) {
        filling_.add(until, {perf::Lost{until, dropped_}});
        dropped_ = 0;
    }

    absl::erase_if(lately_, [&](const auto& thread) {
        const auto [exec, mmap, exit] = thread.second;
        if (mmap < exec && exec <= exit && exit <= until) has_lost_a_thread_ = true;
        return until - std::max({exec, mmap, exit}) > kSealInterval;
    });

    const std::lock_guard lock(queue_mutex_);
    sealed_.lacks_records |= std::exchange(lacks_records_, false);
    if (!filling_.empty()) sealed_.batches.emplace_back();  // first, since it may throw
    sealed_.until = until;
    if (filling_.empty()) return false;
    sealed_bytes_ += filling_.bytes();
    std::swap(sealed_.batches.back(), filling_);
    if (!spare_.empty()) {
        filling_ = std::move(spare_.back());
        spare_.pop_back();
    }
    return true;
}

void RingReader::drain(Watched& watched, Time until) {
    watched.was_full |= watched.ring.free_bytes() < kLargestRecord;
    // The kernel tells of a loss only later, when answers that it spoils have been believed.
    lacks_records_ |=
        watched.tracks != Tracks::nothing && watched.ring.free_bytes() < kLargestSideRecord;
    watched.ring.drain(scratch_, [&](Bytes bytes) {
        const bool is_sample = perf::type_of(bytes) == PERF_RECORD_SAMPLE;
        const auto stream =
            is_sample ? streams_.find(perf::event_id_of(bytes, common_layout())) : streams_.end();
        if (is_sample && stream == streams_.end()) return true;
        const Time time =
            perf::time_of(bytes, is_sample ? stream->second->layout : common_layout());
        // A time far ahead is that of another time namespace, and waiting would not help.
        if (time > until && time - until < std::chrono::seconds(1)) return false;
        try {
            is_sample ? take_in_sample(bytes, time, stream->second) : take_in(bytes, time, watched);
        } catch (const std::bad_alloc&) {
            lacks_records_ |= watched.tracks != Tracks::nothing;
            ++dropped_;  // as with a full queue, which the engine may yet empty
        }
        return true;
    });
}

void RingReader::take_in(Bytes bytes, Time time, Watched& watched) {
    auto decoded = perf::decode_side_record(bytes, common_layout());
    if (!decoded) ++dropped_;
    if (!decoded || !*decoded || names_no_process(**decoded)) return;
    perf::Record& record = **decoded;
    if (perf::type_of(bytes) == PERF_RECORD_LOST) {
        uint64_t& count = std::get<perf::Lost>(record).count;
        count = watched.losses.enter_record(count);
        if (count == 0) return;
    } else if (const auto* comm = std::get_if<perf::Comm>(&record); comm && comm->exec) {
        lately_[comm->tid].exec = time;
    } else if (watched.tracks == Tracks::mappings) {
        if (const auto* exit = std::get_if<perf::Exit>(&record)) lately_[exit->tid].exit = time;
        const auto* mmap = std::get_if<perf::Mmap>(&record);
        if (mmap == nullptr) return;  // another ring tells of every task
        Time& mapped_at = lately_[mmap->tid].mmap;
        mapped_at = std::max(mapped_at, time);
    }
    queue(time, {std::move(record)});
}

void RingReader::take_in_sample(Bytes bytes, Time time, const std::shared_ptr<Stream>& stream) {
    QueuedRecord queued{perf::Sample{}, stream};
    auto& sample = std::get<perf::Sample>(queued.record);
    if (!perf::decode_sample(bytes, stream->layout, sample)) {
        ++dropped_;
        return;
    }
    stream->latest_sample.store(time, std::memory_order_relaxed);
    stream->latest_period.store(sample.period.value_or(0), std::memory_order_relaxed);
    stream->samples.fetch_add(1, std::memory_order_relaxed);
    if (sample.period) stream->events.fetch_add(*sample.period, std::memory_order_relaxed);
    if ((stream->layout.sample_type & PERF_SAMPLE_IP) == 0 && sample.callchain.size() > 1) {
        sample.ip = VirtualAddress{sample.callchain[1]};  // after the marker of its context
    }
    if (const auto limit = stack_limits_.find(sample.tid); limit != stack_limits_.end()) {
        sample.stack = stack_below(sample, limit->second);
    }
    has_user_sample_ |= stream->role == SampleRole::timer && sample.mode == perf::CpuMode::user;
    if (!names_no_process(queued.record)) queue(time, std::move(queued));
}

void RingReader::queue(Time time, QueuedRecord&& queued) {
    const size_t waiting = sealed_bytes_ + filling_.bytes();
    auto* sample = std::get_if<perf::Sample>(&queued.record);
    if (const double share = kept_share_; sample != nullptr && share < 1) {
        if (!std::bernoulli_distribution(share)(random_)) return;
        queued.thinning = 1 / share;
    }
    // A lost mapping spoils more than a lost sample, so those have room kept for them.
    if (waiting >= (sample != nullptr ? queue_bytes_ : queue_bytes_ * 3 / 2)) {
        const auto* lost = std::get_if<perf::Lost>(&queued.record);
        dropped_ += lost != nullptr ? lost->count : 1;
        lacks_records_ |= sample == nullptr && lost == nullptr;
        return;
    }
    // What is left makes the chain count as cut, and not as never asked for.
    if (sample != nullptr && waiting >= queue_bytes_ / 2) {
        sample->stack = sample->stack.first(std::min(sample->stack.size(), kShortStackBytes));
    }
    filling_.add(time, std::move(queued));
}

}  // namespace numatop::live
