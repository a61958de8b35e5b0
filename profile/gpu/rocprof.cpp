#include "profile/gpu/rocprof.h"

#include <absl/strings/ascii.h>
#include <sys/stat.h>

#include "common/base/files.h"
#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/gpu/object_namer.h"

namespace numatop::rocprof {
namespace {

std::string_view without_preamble(std::string_view text) {
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    return trimmed(text);
}

std::string_view string_numbered(const std::vector<std::string>& strings, int64_t index) {
    return static_cast<size_t>(index) < strings.size() ? std::string_view(strings[index]) : "";
}

// "a.h:? -> b.h:317 -> user.cpp:36": a place, then each place that it was inlined at.
std::vector<sym::SourceFrame> source_in_comment(std::string_view comment) {
    constexpr std::string_view kArrow = " -> ";
    std::vector<sym::SourceFrame> source;
    while (!comment.empty()) {
        const std::string_view place = comment.substr(0, comment.find(kArrow));
        comment.remove_prefix(std::min(comment.size(), place.size() + kArrow.size()));
        const size_t colon = place.rfind(':');
        const std::string_view number = place.substr(colon + 1);
        const auto line = number == "?" ? 0 : parse_integer<uint32_t>(number);
        if (colon != std::string_view::npos && line)
            source.push_back({.file = std::string(place.substr(0, colon)), .line = *line});
    }
    return source;
}

// The outermost place is in the kernel itself, and the others are usually in HIP's headers.
std::string file_and_line(const std::vector<sym::SourceFrame>& source) {
    if (source.empty()) return {};
    const sym::SourceFrame& own = source.back();
    const std::string file(base_name(own.file));
    return own.line == 0 ? file : fmt::format("{}:{}", file, own.line);
}

bool is_database(std::string_view start) {
    return start.starts_with("SQLite format 3");
}

class SnapshotAssembler {
public:
    SnapshotAssembler(const PcSamples& samples, const ReadOptions& options)
        : samples_(samples), opener_(options.symfs) {}

    SampledRun assemble() && {
        snapshot_.measurement = {.source = Source::gpu, .basis = Basis::samples};
        snapshot_.stall_reasons = samples_.stalls.names();
        const SampleTimes& times = samples_.times;
        if (times.first < times.last && times.last <= INT64_MAX)
            snapshot_.duration = Time(times.last - times.first);
        for (const Run& run : samples_.runs) add_run(run);
        add_agents();
        add_notices();
        return {std::move(snapshot_), std::move(lister_)};
    }

private:
    void add_run(const Run& run) {
        std::map<CodeObjectId, ObjectNamer> namers;
        for (const auto& [id, object] : run.objects) namers.try_emplace(id, object, opener_);
        std::map<AgentHandle, absl::flat_hash_map<TallyKey, uint64_t>> tallies;
        std::vector<std::pair<SampleKey, uint64_t>> ordered(run.samples.begin(), run.samples.end());
        std::ranges::sort(ordered);
        for (const auto& [sample, count] : ordered) {
            const auto object = run.objects.find(sample.object);
            TallyKey key{.stall = sample.stall};
            AgentHandle agent{};
            if (object != run.objects.end()) {
                agent = object->second.agent;
                key.stack = add_located(run, sample, object->second, namers.at(sample.object));
            } else {
                const auto dispatch = run.dispatch_agents.find(sample.dispatch);
                if (dispatch != run.dispatch_agents.end()) agent = dispatch->second;
                key.stack = add_unlocated(run, sample);
            }
            tallies[agent][key] += count;
        }
        for (const auto& [agent, counts] : tallies) add_process(run, agent, counts, namers);
    }

    StackId add_located(const Run& run, const SampleKey& sample, const SampledObject& object,
                        const ObjectNamer& namer) {
        const LinkAddress address{raw(object.range.start) + sample.offset - object.load_bias};
        NamedPlace place = namer.name(address);
        if (!*namer.code()) gone_.emplace(object.uri, namer.code()->error().message);
        if (place.source.empty()) {
            place.source = source_in_comment(string_numbered(run.comments, sample.instruction));
        }
        const LinkAddress start = place.function.empty() ? address : place.function_start;
        const StackId stack = add_place(object.uri, std::move(place));
        const Frame& frame = snapshot_.code.frames[raw(stack)];
        lister_.note(frame, namer.code(), start,
                     {address, std::string(string_numbered(run.instructions, sample.instruction)),
                      file_and_line(frame.source)});
        return stack;
    }

    // Outside every code object, or from a CSV file, where an instruction and its line are all.
    StackId add_unlocated(const Run& run, const SampleKey& sample) {
        std::string instruction(string_numbered(run.instructions, sample.instruction));
        if (instruction.empty()) instruction = "[not decoded]";
        NamedPlace place{
            .offset = FileOffset{sample.offset},
            .source = source_in_comment(string_numbered(run.comments, sample.instruction))};
        const std::string line = file_and_line(place.source);
        if (!samples_.has_addresses)
            place.function = line.empty() ? instruction : instruction + " at " + line;
        const std::string path =
            samples_.has_addresses || line.empty() ? "[gpu]" : place.source.back().file;
        // One instruction of one line may have been inlined there in several ways.
        if (!samples_.has_addresses) {
            auto& ways = inlinings_[{path, place.function}];
            place.offset =
                ways.try_emplace(sample.instruction, FileOffset{ways.size()}).first->second;
        }
        const StackId stack = add_place(path, std::move(place));
        lister_.note(snapshot_.code.frames[raw(stack)], nullptr, {},
                     {{}, std::move(instruction), line});
        return stack;
    }

    // A GPU sample has no callers, so frames and stacks are one to one.
    StackId add_place(const std::string& path, NamedPlace place) {
        Code& code = snapshot_.code;
        const auto [module, new_module] =
            modules_.try_emplace(path, static_cast<ModuleId>(code.modules.size()));
        if (new_module) code.modules.push_back({path});
        const bool named = !place.function.empty();
        if (!named) place.function = fmt::format("{}+{:#x}", base_name(path), raw(place.offset));
        const auto [function, new_function] = functions_.try_emplace(
            {module->second, place.function}, static_cast<FunctionId>(code.functions.size()));
        if (new_function)
            code.functions.push_back({std::move(place.function), module->second, named});
        const auto index = static_cast<uint32_t>(code.frames.size());
        const auto [stack, new_stack] =
            stacks_.try_emplace({function->second, place.offset}, StackId{index});
        if (new_stack) {
            code.frames.push_back({function->second, place.offset, std::move(place.source)});
            code.stack_frames.push_back(FrameId{index});
            code.stacks.push_back({index, 1});
        }
        return stack->second;
    }

    void add_process(const Run& run, AgentHandle agent,
                     const absl::flat_hash_map<TallyKey, uint64_t>& counts,
                     const std::map<CodeObjectId, ObjectNamer>& namers) {
        Process process{
            .key = {run.pid, generations_[run.pid]++},
            .comm = std::string(run.program.empty() ? "rocprofv3" : base_name(run.program)),
            .executable = run.program};
        process.threads.push_back({ThreadId{raw(run.pid)}, process.comm});
        std::string_view target;
        if (const auto known = run.agents.find(agent); known != run.agents.end()) {
            process.sampled_agent = known->second.id;
            target = known->second.target;
        }
        for (const auto& [key, count] : counts) {
            const auto weight = static_cast<double>(count);
            process.tallies.push_back({key, {count, weight, weight}});
            process.counts.add(process.tallies.back());
        }
        std::ranges::sort(process.tallies, {}, [](const Tally& tally) {
            return std::pair(tally.key.stack, tally.key.stall);
        });
        for (const auto& [id, namer] : namers) {
            if (run.objects.at(id).agent == agent)
                process.code_objects.push_back(namer.summary(target));
        }
        snapshot_.quality.samples += process.counts.samples;
        snapshot_.processes.push_back(std::move(process));
    }

    void add_agents() {
        std::map<gpu::AgentId, gpu::Agent> agents;
        for (const Run& run : samples_.runs) {
            for (const auto& [handle, agent] : run.agents) agents.emplace(agent.id, agent);
        }
        for (const auto& [id, agent] : agents) snapshot_.machine.gpus.push_back(agent);
    }

    void add_notices() {
        std::vector<Notice>& notices = snapshot_.measurement.notices;
        if (!samples_.has_addresses) notices.push_back({NoticeKind::gpu_csv_lacks_addresses});
        if (samples_.times.rounded) notices.push_back({NoticeKind::gpu_times_rounded});
        if (!gone_.empty()) {
            notices.push_back(
                notice(NoticeKind::gpu_objects_unreadable, gone_.size(), gone_.begin()->second));
        }
        if (samples_.host_trap) notices.push_back({NoticeKind::gpu_host_trap});
    }

    const PcSamples& samples_;
    gpu::UriOpener opener_;
    Snapshot snapshot_;
    absl::flat_hash_map<std::string, ModuleId> modules_;
    absl::flat_hash_map<std::pair<ModuleId, std::string>, FunctionId> functions_;
    absl::flat_hash_map<std::pair<FunctionId, FileOffset>, StackId> stacks_;
    absl::flat_hash_map<ProcessId, uint32_t> generations_;
    std::map<std::pair<std::string, std::string>, std::map<int64_t, FileOffset>> inlinings_;
    FunctionLister lister_;
    std::map<std::string, std::string> gone_;  // why, by URI
};

}  // namespace

bool is_sample_file(std::string_view start) {
    if (is_database(start)) return true;
    const std::string text = absl::AsciiStrToLower(std::string(without_preamble(start)));
    const bool is_json = text.starts_with('{');
    return text.find(is_json ? "rocprofiler-sdk-tool" : kTimeColumn) != std::string::npos;
}

Result<SampledRun> read_samples(std::string text, const ReadOptions& options) {
    const Result<PcSamples> samples =
        without_preamble(text).starts_with('{') ? parse_json(text) : parse_csv(text);
    if (!samples) return fail("cannot read {}: {}", options.name, samples.error().message);
    if (std::ranges::all_of(samples->runs, [](const Run& run) { return run.samples.empty(); })) {
        return fail(
            "{} has no PC samples; rocprofv3 takes them with --pc-sampling-beta-enabled, and "
            "a short run needs a smaller --pc-sampling-interval",
            options.name);
    }
    std::string().swap(text);
    return SnapshotAssembler(*samples, options).assemble();
}

Result<SampledRun> read_sample_file(int fd, Bytes head, const ReadOptions& options) {
    if (is_database(text_of(head))) {
        return fail(
            "{} is an SQLite database, such as rocprofv3 writes by default, which numatop "
            "does not read; run rocprofv3 with --output-format json",
            options.name);
    }
    constexpr size_t kChunk = 1 << 20;
    constexpr size_t kLargestFile = UINT32_MAX;  // the JSON parser's limit
    struct stat status{};
    const size_t stated_size = ::fstat(fd, &status) == 0 ? status.st_size : 0;
    std::string text(text_of(head));
    for (size_t got = kChunk; got == kChunk;) {
        if (std::max(stated_size, text.size()) > kLargestFile) {
            return fail(
                "{} is over the limit of 4 GiB; sample again with a larger --pc-sampling-interval",
                options.name);
        }
        text.reserve(std::max(stated_size, text.size()) + kChunk);
        const size_t start = text.size();
        text.resize(start + kChunk);
        const auto count = read_up_to(fd, std::as_writable_bytes(std::span(text).subspan(start)));
        if (!count) return fail("{}: {}", options.name, count.error().message);
        got = *count;
        text.resize(start + got);
    }
    return read_samples(std::move(text), options);
}

}  // namespace numatop::rocprof
