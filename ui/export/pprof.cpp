#include "ui/export/pprof.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <libdeflate.h>

#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <protozero/pbf_writer.hpp>

#include "common/base/safe_text.h"
#include "profile/snapshot/fields.h"
#include "profile/snapshot/objects.h"
#include "ui/views/names.h"

namespace numatop::ui {
namespace {

using protozero::pbf_writer;

// The fields of Profile, in pprof's profile.proto. Ids in it count from 1.
enum ProfileField : uint8_t {
    kSampleType = 1,
    kSample = 2,
    kMapping = 3,
    kLocation = 4,
    kFunction = 5,
    kString = 6,
    kTimeNanos = 9,
    kDurationNanos = 10,
    kComment = 13,
    kDefaultSampleType = 14,
};

enum class Label : uint8_t {
    comm,
    pid,
    tid,
    cpu_node,
    memory_node,
    cgroup,
    outcome,
    region,
    level,
    stall,
    type,
    field,
    object
};
constexpr std::array kLabelNames{"comm",   "pid",     "tid",    "cpu_node", "memory_node",
                                 "cgroup", "outcome", "region", "level",    "stall",
                                 "type",   "field",   "object"};

struct SampleType {
    std::string name, unit;
    std::function<double(const Counts&)> value;
};

// The first is the one that pprof shows unless told otherwise.
std::vector<SampleType> sample_types_of(const Snapshot& snapshot) {
    const Measurement& measurement = snapshot.measurement;
    std::vector<SampleType> types{{"samples", "count", &Counts::samples}};
    const auto add_weight = [&](const std::string& prefix, double Counts::* weight) {
        if (measurement.basis != Basis::cpu_time) return;
        types.push_back({prefix + "cpu", "nanoseconds",
                         [weight](const Counts& counts) { return counts.*weight * 1e9; }});
    };
    add_weight("", &Counts::weight);
    if (snapshot.has_remote()) {
        types.push_back({"remote", "count", &Counts::remote});
        types.push_back({"local", "count", &Counts::local});
        add_weight("remote_", &Counts::remote_weight);
        add_weight("local_", &Counts::local_weight);
    }
    const auto add_wait = [&](const std::string& name, double Counts::* time) {
        types.push_back(
            {name, "nanoseconds", [time](const Counts& counts) { return counts.*time * 1e9; }});
    };
    if (measurement.has_wait) add_wait("wait", &Counts::wait_seconds);
    if (measurement.has_wait && snapshot.has_remote())
        add_wait("remote_wait", &Counts::remote_wait_seconds);
    if (measurement.has_latency) types.push_back({"latency", "cycles", &Counts::latency_cycles});
    const auto add_counter = [&](Event event, const std::string& name, double Counts::* count) {
        if (measurement.counts(event)) types.push_back({name, "count", count});
    };
    add_counter(Event::cycles, "cycles", &Counts::cycles);
    add_counter(Event::instructions, "instructions", &Counts::instructions);
    add_counter(Event::local_dram, "local_dram", &Counts::local_dram);
    add_counter(Event::remote_dram, "remote_dram", &Counts::remote_dram);
    return types;
}

class PprofEncoder {
public:
    explicit PprofEncoder(const Snapshot& snapshot)
        : snapshot_(snapshot), code_(snapshot.code), types_(sample_types_of(snapshot)) {}

    std::string encode() {
        string_id("");
        for (const SampleType& type : types_) {
            const int64_t name = string_id(type.name), unit = string_id(type.unit);
            pbf_writer message(profile_, kSampleType);
            message.add_int64(1, name);
            message.add_int64(2, unit);
        }
        profile_.add_int64(kDefaultSampleType, string_id(types_.front().name));
        if (snapshot_.unix_start) profile_.add_int64(kTimeNanos, snapshot_.unix_start->count());
        profile_.add_int64(kDurationNanos, snapshot_.duration.count());
        add_comment(fmt::format("numatop, source {}, basis {}, {} samples lost",
                                name_of(snapshot_.measurement.source),
                                name_of(snapshot_.measurement.basis), snapshot_.quality.lost));
        for (const Notice& notice : snapshot_.measurement.notices) add_comment(notice.text());
        if (!snapshot_.machine.host_name.empty())
            add_comment("host " + snapshot_.machine.host_name);
        add_mappings();
        for (uint32_t frame = 0; frame < code_.frames.size(); ++frame) add_location(FrameId{frame});
        for (const Process& process : snapshot_.processes) {
            for (const Tally& tally : process.tallies) add_sample(process, tally);
        }
        return std::move(bytes_) + strings_;
    }

private:
    // Protocol Buffers lets the string table follow the messages that refer to it.
    int64_t string_id(std::string_view untrusted) {
        const auto [it, is_new] = string_ids_.try_emplace(
            absl::string_view(untrusted.data(), untrusted.size()), string_ids_.size());
        if (is_new) pbf_writer(strings_).add_string(kString, printable(untrusted));
        return it->second;
    }

    void add_comment(std::string_view text) { profile_.add_int64(kComment, string_id(text)); }

    // Addresses are offsets in their files. Saying that the mappings are symbolized keeps pprof
    // from opening whatever has that path on its own machine.
    void add_mappings() {
        for (size_t index = 0; index < code_.modules.size(); ++index) {
            const CodeModule& module = code_.modules[index];
            pbf_writer mapping(profile_, kMapping);
            mapping.add_uint64(1, index + 1);
            mapping.add_uint64(3, UINT64_MAX);  // its limit
            mapping.add_int64(5, string_id(module.path));
            mapping.add_int64(6, string_id(absl::BytesToHexString(module.build_id)));
            for (const int has_symbols : {7, 8, 9, 10}) mapping.add_bool(has_symbols, true);
        }
    }

    uint64_t function_id(const Call& call) {
        const int64_t name = string_id(call.name);
        const int64_t file = call.source != nullptr ? string_id(call.source->file) : 0;
        const auto [it, is_new] = function_ids_.try_emplace({name, file}, function_ids_.size() + 1);
        if (is_new) {
            pbf_writer function(profile_, kFunction);
            function.add_uint64(1, it->second);
            function.add_int64(2, name);
            function.add_int64(3, name);
            function.add_int64(4, file);
        }
        return it->second;
    }

    void add_location(FrameId frame) {
        std::vector<Call> calls;
        append_calls(code_, frame, calls);
        std::vector<uint64_t> functions;
        functions.reserve(calls.size());
        for (const Call& call : calls) functions.push_back(function_id(call));
        pbf_writer location(profile_, kLocation);
        location.add_uint64(1, raw(frame) + 1);
        location.add_uint64(2, raw(code_[code_[frame].function].module) + 1);
        location.add_uint64(3, raw(code_[frame].offset));
        for (size_t level = 0; level < calls.size(); ++level) {
            pbf_writer line(location, 4);
            line.add_uint64(1, functions[level]);
            if (calls[level].source != nullptr) line.add_int64(2, calls[level].source->line);
        }
    }

    // Numbers are written as text too, since pprof drops a numeric label of 0.
    void add_label(pbf_writer& sample, Label key, std::string_view value) {
        if (value.empty()) return;
        // From one sample to the next, most labels stay as they are.
        auto& [last_value, encoded] = last_labels_[raw(key)];
        if (value != last_value) {
            last_value = value;
            encoded.clear();
            pbf_writer label(encoded);
            label.add_int64(1, string_id(kLabelNames[raw(key)]));
            label.add_int64(2, string_id(value));
        }
        sample.add_message(3, encoded);
    }

    template <typename Id>
    void add_id_label(pbf_writer& sample, Label key, Id id) {
        if (raw(id) >= 0) add_label(sample, key, fmt::format_int(raw(id)).c_str());
    }

    void add_sample(const Process& process, const Tally& tally) {
        const TallyKey& key = tally.key;
        pbf_writer sample(profile_, kSample);
        {
            protozero::packed_field_uint64 locations(sample, 1);
            for (const FrameId frame : code_.frames_of(key.stack)) {
                locations.add_element(raw(frame) + 1);
            }
        }
        {
            Counts counts;
            counts.add(tally);
            protozero::packed_field_int64 values(sample, 2);
            for (const SampleType& type : types_)
                values.add_element(std::llround(type.value(counts)));
        }
        add_label(sample, Label::comm, process.comm);
        add_id_label(sample, Label::pid, process.key.pid);
        add_id_label(sample, Label::tid, process[key.thread].tid);
        add_id_label(sample, Label::cpu_node, key.cpu_node);
        add_id_label(sample, Label::memory_node, key.memory_node);
        if (process.cgroup)
            add_label(sample, Label::cgroup, snapshot_.cgroups[*process.cgroup].name);
        if (key.event == Event::access || key.event == Event::clock)
            add_label(sample, Label::outcome, outcome_name(key));
        if (key.region != kNoRegion) {
            add_label(sample, Label::region, process[key.region].name);
            add_label(sample, Label::object, data_at(process, data_index(process, key)).name);
        }
        if (key.level != perf::MemoryLevel::unknown)
            add_label(sample, Label::level, name_of(key.level));
        if (const FieldId field = field_of(code_, key); field != kNoField) {
            add_label(sample, Label::type, code_[code_[field].type].name);
            add_label(sample, Label::field, name_of(code_, field));
        }
        if (key.stall != 0) add_label(sample, Label::stall, snapshot_.stall_reasons[key.stall - 1]);
    }

    const Snapshot& snapshot_;
    const Code& code_;
    std::vector<SampleType> types_;
    std::string bytes_, strings_;
    pbf_writer profile_{bytes_};
    std::array<std::pair<std::string, std::string>, kLabelNames.size()> last_labels_;
    absl::flat_hash_map<std::string, int64_t> string_ids_;
    absl::flat_hash_map<std::pair<int64_t, int64_t>, uint64_t> function_ids_;
};

}  // namespace

void write_pprof(TextSink& out, const Snapshot& snapshot) {
    const std::string profile = PprofEncoder(snapshot).encode();
    const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> gzip(
        libdeflate_alloc_compressor(1), libdeflate_free_compressor);
    std::string packed(libdeflate_gzip_compress_bound(gzip.get(), profile.size()), '\0');
    packed.resize(libdeflate_gzip_compress(gzip.get(), profile.data(), profile.size(),
                                           packed.data(), packed.size()));
    out << packed;
}

}  // namespace numatop::ui
