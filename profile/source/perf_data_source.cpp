#include "profile/source/perf_data_source.h"

#include <algorithm>

#include "common/perf/data_source.h"
#include "common/perf/file/file_header.h"
#include "common/perf/file/file_reader.h"
#include "common/perf/loss_ledger.h"
#include "profile/source/perf_data_events.h"

namespace numatop {
namespace {

// As it exits, perf writes each event's sum of losses as a LOST_SAMPLES record without a time.
uint64_t new_losses(perf::LossLedger& ledger, const perf_event_header& header,
                    const perf::Lost& lost) {
    constexpr uint16_t kDroppedByFilter = 1 << 15;
    if (header.type == PERF_RECORD_LOST) return ledger.enter_record(lost.count);
    if ((header.misc & kDroppedByFilter) != 0) return 0;
    const bool is_the_hardwares_own = lost.time != Time{};
    return is_the_hardwares_own ? lost.count : ledger.enter_sum(lost.count);
}

class PerfFileSource final : public PerfDataSource {
public:
    PerfFileSource(std::unique_ptr<perf::FileReader> reader, std::string name)
        : reader_(std::move(reader)), file_(reader_->description()), name_(std::move(name)) {}

    os::Topology topology() const override { return file_.topology(); }

    sym::Architecture architecture() const override {
        const std::string_view name = file_.architecture();
        if (name == "x86_64") return sym::Architecture::x86_64;
        if (name == "aarch64") return sym::Architecture::arm64;
        if (name.starts_with('i') && name.ends_with("86")) return sym::Architecture::i386;
        // A truncated file does not say, but perf's choice of registers for unwinding does.
        for (const perf::FileEvent& event : file_.events()) {
            const uint64_t mask = name.empty() ? event.layout.user_register_mask : 0;
            if (mask == 0xff0fff) return sym::Architecture::x86_64;
            if (static_cast<uint32_t>(mask) == UINT32_MAX && (mask >> 32 & 0x3fff) == 1) {
                return sym::Architecture::arm64;
            }
        }
        return sym::Architecture::other;
    }

    Measurement measurement() const override {
        Measurement measurement = plan().measurement;
        std::vector<std::string> problems = reader_->problems();
        if (unreadable_ > 0) {
            problems.push_back(fmt::format("has {} records that could not be read", unreadable_));
        }
        if (reader_->has_hardware_trace()) {
            problems.emplace_back(
                "holds a hardware trace, which is left out; `perf inject --itrace` turns it into "
                "samples");
        }
        for (std::string& problem : problems) problem = fmt::format("{} {}.", name_, problem);
        measurement.notices.insert(measurement.notices.begin(), problems.begin(), problems.end());
        return measurement;
    }

    Result<Progress> deliver(RecordSink& sink) override {
        constexpr int kBatchRecords = 4096;
        std::optional<perf::RecordSorter::Entry> entry = reader_->next();
        if (!entry) {
            if (const Status read = reader_->read_more(); !read) {
                return fail("cannot read {}: {}", name_, read.error().message);
            }
            entry = reader_->next();
        }
        for (int count = 1; entry; ++count, entry = reader_->next()) {
            deliver_record(*entry, sink);
            if (count == kBatchRecords) break;
        }
        return Progress{until_, !entry && reader_->at_end(), reader_->share_read()};
    }

private:
    const FileEventPlan& plan() const {
        if (planned_revision_ != file_.revision()) {
            planned_revision_ = file_.revision();
            plan_ = plan_file_events(file_);
            vendor_ = os::vendor_named(file_.cpu_id());
        }
        return plan_;
    }

    SampleMeaning meaning_of(const perf::Sample& sample, const FileEventUse& use) const {
        SampleMeaning meaning{.role = use.role};
        if (sample.physical_address) meaning.memory_node = file_.node_of(*sample.physical_address);
        if (use.role == SampleRole::memory) {
            const uint64_t source = sample.data_source.value_or(0);
            const perf::MemoryOperation operation = perf::decode_memory_operation(source);
            if (use.samples_every_op && operation == perf::MemoryOperation::other) return {};
            meaning.is_store = operation == perf::MemoryOperation::store;
            meaning.level = perf::decode_data_source(source, vendor_);
        } else if (use.role != SampleRole::generic) {
            meaning.weight =
                sample.period ? static_cast<double>(*sample.period) : use.default_period;
            if (use.role == SampleRole::timer || use.role == SampleRole::clock)
                meaning.weight /= 1e9;
        }
        return meaning;
    }

    void deliver_record(const perf::RecordSorter::Entry& entry, RecordSink& sink) {
        if (!entry.event) {
            ++unreadable_;
            return;
        }
        auto decoded = perf::decode_record(entry.record, file_.events()[*entry.event].layout);
        if (!decoded) ++unreadable_;
        if (!decoded || !*decoded) return;
        perf::Record& record = **decoded;
        if (auto* sample = std::get_if<perf::Sample>(&record)) {
            // Samples that the hardware held back can be later than perf's rounds allow for.
            until_ = sample->time = std::max(until_, sample->time);
            return sink.on_sample(*sample, meaning_of(*sample, plan().uses[*entry.event]));
        }
        if (auto* mmap = std::get_if<perf::Mmap>(&record)) {
            os::MemoryMapping& mapping = mmap->mapping;
            if (mapping.build_id.empty()) mapping.build_id = file_.build_id_of(mapping.path);
        } else if (auto* lost = std::get_if<perf::Lost>(&record)) {
            lost->count =
                new_losses(losses_, ByteCursor(entry.record).read<perf_event_header>(), *lost);
        }
        sink.on_record(record);
    }

    std::unique_ptr<perf::FileReader> reader_;
    const perf::FileDescription& file_;
    std::string name_;
    // Drawn from the description, anew whenever a pipe has added to that.
    mutable std::optional<uint64_t> planned_revision_;
    mutable FileEventPlan plan_;
    mutable os::Vendor vendor_ = os::Vendor::other;
    perf::LossLedger losses_;
    Time until_{};
    uint64_t unreadable_ = 0;
};

}  // namespace

bool looks_like_perf_data(Bytes head) {
    return perf::has_perf_magic(head);
}

Result<std::unique_ptr<PerfDataSource>> open_perf_data(UniqueFd file, Bytes head,
                                                       const std::string& name) {
    auto reader = perf::FileReader::open(std::move(file), head);
    if (!reader) return fail("cannot read {}: {}", name, reader.error().message);
    return std::make_unique<PerfFileSource>(*std::move(reader), name);
}

}  // namespace numatop
