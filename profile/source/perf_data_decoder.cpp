#include "profile/source/perf_data_decoder.h"

#include <algorithm>

#include "profile/source/interpret.h"

namespace numatop {
namespace {

// Of one batch.
constexpr size_t kMostRecords = 2048, kMostBytes = 1 << 20, kMostReads = 64;
constexpr Time kLongestWait = std::chrono::milliseconds(20);

// As it exits, perf writes each event's sum of losses as a LOST_SAMPLES record without a time.
uint64_t new_losses(perf::LossLedger& ledger, const perf_event_header& header,
                    const perf::Lost& lost) {
    constexpr uint16_t kDroppedByFilter = 1 << 15;
    if (header.type == PERF_RECORD_LOST) return ledger.enter_record(lost.count);
    if ((header.misc & kDroppedByFilter) != 0) return 0;
    const bool is_the_hardwares_own = lost.time != Time{};
    return is_the_hardwares_own ? lost.count : ledger.enter_sum(lost.count);
}

sym::Architecture architecture_of(const perf::FileDescription& file) {
    const std::string_view name = file.architecture();
    if (name == "x86_64") return sym::Architecture::x86_64;
    if (name == "aarch64") return sym::Architecture::arm64;
    if (name.starts_with('i') && name.ends_with("86")) return sym::Architecture::i386;
    // A truncated file does not say, but perf's choice of registers for unwinding does.
    for (const perf::FileEvent& event : file.events()) {
        const uint64_t mask = name.empty() ? event.layout.user_register_mask : 0;
        if (mask == 0xff0fff) return sym::Architecture::x86_64;
        if (static_cast<uint32_t>(mask) == UINT32_MAX && (mask >> 32 & 0x3fff) == 1) {
            return sym::Architecture::arm64;
        }
    }
    return sym::Architecture::other;
}

}  // namespace

PerfDataDecoder::PerfDataDecoder(std::unique_ptr<perf::FileReader> reader, std::string name)
    : reader_(std::move(reader)), file_(reader_->description()), name_(std::move(name)) {
    follow_description();
}

void PerfDataDecoder::follow_description() {
    if (std::exchange(planned_revision_, file_.revision()) == file_.revision()) return;
    plan_ = plan_file_events(file_);
    vendor_ = os::vendor_named(file_.cpu_id());
}

std::shared_ptr<const FileFacts> PerfDataDecoder::facts() {
    const std::tuple now(file_.revision(), reader_->problems().size(), unreadable_,
                         reader_->has_hardware_trace());
    if (std::exchange(facts_as_of_, now) == now && facts_) return facts_;

    std::vector<Notice> problems;
    for (const std::string& problem : reader_->problems()) {
        problems.push_back(notice(NoticeKind::file_damaged, fmt::format("{} {}.", name_, problem)));
    }
    if (unreadable_ > 0)
        problems.push_back(notice(NoticeKind::unreadable_records, name_, unreadable_));
    if (reader_->has_hardware_trace())
        problems.push_back(notice(NoticeKind::hardware_trace, name_));
    FileFacts facts{file_.topology(), architecture_of(file_), plan_.measurement, file_.origin()};
    std::vector<Notice>& notices = facts.measurement.notices;
    notices.insert(notices.begin(), problems.begin(), problems.end());
    return facts_ = std::make_shared<const FileFacts>(std::move(facts));
}

void PerfDataDecoder::fill(DecodedBatch& batch) {
    batch.samples.clear();
    batch.others.clear();
    batch.chunks.clear();
    batch.progress = add_records(batch);
    batch.chunks = reader_->take_spent_chunks();
    batch.facts = facts();
}

Result<RecordSource::Progress> PerfDataDecoder::add_records(DecodedBatch& batch) {
    batch.samples.reserve(kMostRecords);
    // A pipe may trickle, while someone waits to stop. A file's batches are the same in every run.
    const Time deadline = reader_->share_read() ? Time::max() : monotonic_now() + kLongestWait;
    bool is_finished = false;
    for (size_t records = 0, bytes = 0, reads = 0;
         records < kMostRecords && bytes < kMostBytes && reads < kMostReads;) {
        if (const Bytes record = reader_->next(); !record.empty()) {
            const perf::FileEvent* event = file_.event_of(record);
            const bool is_read = event != nullptr && (perf::type_of(record) == PERF_RECORD_SAMPLE
                                                          ? add_sample(record, *event, batch)
                                                          : add_other(record, *event, batch));
            if (!is_read) ++unreadable_;
            ++records;
            bytes += record.size();
            continue;
        }
        is_finished = reader_->at_end();
        if (is_finished || (reads++ > 0 && monotonic_now() > deadline)) break;
        if (const Status read = reader_->read_more(); !read) {
            return fail("cannot read {}: {}", name_, read.error().message);
        }
        follow_description();
    }
    return RecordSource::Progress{until_, is_finished, reader_->share_read()};
}

bool PerfDataDecoder::add_sample(Bytes bytes, const perf::FileEvent& event, DecodedBatch& batch) {
    auto& [sample, meaning] = batch.samples.emplace_back();
    if (!perf::decode_sample(bytes, event.layout, sample)) {
        batch.samples.pop_back();
        return false;
    }
    // Samples that the hardware held back can be later than perf's rounds allow for.
    until_ = sample.time = std::max(until_, sample.time);
    find_meaning(sample, plan_.uses[&event - file_.events().data()], meaning);
    return true;
}

bool PerfDataDecoder::add_other(Bytes bytes, const perf::FileEvent& event, DecodedBatch& batch) {
    auto decoded = perf::decode_side_record(bytes, event.layout);
    if (!decoded || !*decoded) return decoded.has_value();
    perf::Record& record = **decoded;
    if (auto* mmap = std::get_if<perf::Mmap>(&record)) {
        os::MemoryMapping& mapping = mmap->mapping;
        if (mapping.build_id.empty()) mapping.build_id = file_.build_id_of(mapping.path);
    } else if (auto* lost = std::get_if<perf::Lost>(&record)) {
        lost->count = new_losses(losses_, ByteCursor(bytes).read<perf_event_header>(), *lost);
    }
    batch.others.push_back({batch.samples.size(), std::move(record)});
    return true;
}

void PerfDataDecoder::find_meaning(const perf::Sample& sample, const FileEventUse& use,
                                   SampleMeaning& meaning) const {
    const double period = sample.period ? static_cast<double>(*sample.period) : use.default_period;
    SourceTraits traits = traits_of(use.source);
    traits.basis = plan_.measurement.basis;  // the file may have stores too
    interpret(sample, use.role, use.source == Source::timer ? period / 1e9 : period, traits,
              vendor_, meaning);
    meaning.counts_as = use.counts_as;
    if (sample.physical_address) meaning.memory_node = file_.node_of(*sample.physical_address);
    if (!sample.callchain.empty() && sample.stack.empty()) {
        const uint64_t salt = uint64_t{static_cast<uint32_t>(sample.pid)} << 8 | raw(sample.mode);
        meaning.chain = digest_bytes(std::as_bytes(sample.callchain), salt);
        if (!sample.call_branches.empty())
            meaning.chain = digest_bytes(std::as_bytes(sample.call_branches), meaning.chain.low);
    }
}

}  // namespace numatop
