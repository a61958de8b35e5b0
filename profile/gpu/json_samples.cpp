// A long run is gigabytes of JSON, so it is read in one pass, with keys in any order and no tree.
#include <simdjson.h>

#include <set>

#include "amd/gpu/kfd.h"
#include "profile/gpu/pc_samples.h"

namespace numatop::rocprof {
namespace {

using Json = simdjson::ondemand::value;

class JsonReader {
public:
    Result<PcSamples> read(const std::string& text) {
        const size_t start = text.starts_with("\xef\xbb\xbf") ? 3 : 0;
        try {
            simdjson::ondemand::parser parser;
            simdjson::ondemand::document document =
                parser.iterate(text.data() + start, text.size() - start, text.capacity() - start);
            for_each_field(document, [&](std::string_view key, Json runs) {
                if (key != "rocprofiler-sdk-tool") return;
                for (const Json run : runs.get_array()) read_run(run);
            });
            if (document.current_location().error() == simdjson::SUCCESS)
                return fail("more text follows its JSON; give one rocprofv3 file at a time");
        } catch (const simdjson::simdjson_error& error) {
            if (last_key_.empty())
                return fail("its JSON is malformed or cut short: {}", error.what());
            return fail("its JSON is malformed or cut short, at or after a key \"{}\": {}",
                        last_key_, error.what());
        }
        return std::move(samples_);
    }

private:
    template <typename Object, typename Visit>
    void for_each_field(Object& object, Visit visit) {
        for (simdjson::ondemand::field field : object.get_object()) {
            // The keys that we know need no unescaping.
            const char* key = field.key().raw();
            last_key_ = {key, std::strchr(key, '"')};
            visit(last_key_, field.value());
        }
    }

    static uint64_t number(Json value) { return value.get_uint64(); }
    static std::string string(Json value) { return std::string(value.get_string().value()); }
    static uint64_t handle(Json value) { return value["handle"].get_uint64(); }
    // C++ writes these as signed or unsigned, by version.
    static uint64_t bits(Json value) {
        return value.is_negative() ? value.get_int64().value() : number(value);
    }

    void read_run(Json json) {
        Run& run = samples_.runs.emplace_back();
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "metadata") read_metadata(value, run);
            if (key == "agents") read_agents(value, run);
            if (key == "strings") read_strings(value, run);
            if (key == "buffer_records") read_records(value, run);
            if (key == "code_objects") {
                for (const Json object : value.get_array()) read_code_object(object, run);
            }
            if (key == "kernel_symbols") {
                for (const Json kernel : value.get_array()) read_kernel(kernel, run);
            }
        });
        run.objects.erase(kNoCodeObject);
    }

    void read_metadata(Json json, Run& run) {
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "pid") run.pid = static_cast<ProcessId>(number(value) & INT32_MAX);
            if (key != "command") return;
            for (const Json word : value.get_array()) {
                if (run.program.empty()) run.program = string(word);
            }
        });
    }

    void read_strings(Json json, Run& run) {
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key != "pc_sample_instructions" && key != "pc_sample_comments") return;
            auto& strings = key == "pc_sample_comments" ? run.comments : run.instructions;
            for (const Json text : value.get_array()) strings.push_back(string(text));
        });
    }

    void read_agents(Json json, Run& run) {
        constexpr uint64_t kCpu = 1, kGpu = 2;
        std::map<AgentHandle, std::vector<uint64_t>> links;
        std::set<NodeId> cpu_nodes;
        for (Json entry : json.get_array()) {
            gpu::Agent agent;
            AgentHandle id{};
            uint64_t type = 0, domain = 0, location = 0;
            std::vector<uint64_t> linked;
            for_each_field(entry, [&](std::string_view key, Json value) {
                if (key == "id") id = AgentHandle{handle(value)};
                if (key == "type") type = number(value);
                if (key == "node_id") agent.id = static_cast<gpu::AgentId>(number(value));
                if (key == "gfx_target_version")
                    agent.target = gpu::kfd::target_name(number(value));
                if (key == "product_name") agent.name = string(value);
                if (key == "cu_count") agent.compute_units = number(value);
                if (key == "domain") domain = number(value);
                if (key == "location_id") location = number(value);
                if (key != "io_links") return;
                for (Json link : value.get_array()) linked.push_back(link["node_to"].get_uint64());
            });
            if (type == kCpu) cpu_nodes.insert(static_cast<NodeId>(raw(agent.id) & INT16_MAX));
            if (type != kGpu) continue;
            agent.pci_address = gpu::kfd::device_address(domain, location);
            agent.partition = location & gpu::kfd::kFunctionBits;
            run.agents[id] = std::move(agent);
            links[id] = std::move(linked);
        }
        std::map<std::string, uint32_t> partitions;
        for (const auto& [id, agent] : run.agents) {
            partitions[agent.pci_address] =
                std::max(partitions[agent.pci_address], agent.partition + 1);
        }
        for (auto& [id, agent] : run.agents) {
            agent.partition_count = partitions[agent.pci_address];
            for (const uint64_t node : links[id]) {
                if (node <= INT16_MAX && cpu_nodes.contains(static_cast<NodeId>(node))) {
                    agent.numa_node = static_cast<NodeId>(node);
                    break;
                }
            }
        }
    }

    void read_code_object(Json json, Run& run) {
        CodeObjectId id{};
        SampledObject read;
        uint64_t size = 0;
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "code_object_id") id = CodeObjectId{number(value)};
            if (key == "agent_id") read.agent = AgentHandle{handle(value)};
            if (key == "uri") read.uri = string(value);
            if (key == "load_base") read.range.start = VirtualAddress{number(value)};
            if (key == "load_size") size = number(value);
            if (key == "load_delta") read.load_bias = bits(value);
        });
        read.range.end = read.range.start + size;
        read.kernels = std::move(run.objects[id].kernels);
        run.objects[id] = std::move(read);
    }

    void read_kernel(Json json, Run& run) {
        CodeObjectId object{};
        ListedKernel kernel;
        VirtualAddress entry{}, descriptor{};
        uint64_t entry_offset = 0;
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "code_object_id") object = CodeObjectId{number(value)};
            if (key == "kernel_name") kernel.symbol = string(value);
            if (key == "arch_vgpr_count") kernel.arch_vgprs = number(value);
            if (key == "accum_vgpr_count") kernel.accum_vgprs = number(value);
            if (key == "sgpr_count") kernel.sgprs = number(value);
            if (key == "group_segment_size") kernel.lds_bytes = number(value);
            if (key == "private_segment_size") kernel.scratch_bytes = number(value);
            if (key == "kernel_address") entry = VirtualAddress{handle(value)};
            if (key == "kernel_object") descriptor = VirtualAddress{number(value)};
            if (key == "kernel_code_entry_byte_offset") entry_offset = bits(value);
        });
        if (entry == VirtualAddress{} && entry_offset != 0) entry = descriptor + entry_offset;
        if (kernel.symbol.ends_with(".kd")) kernel.symbol.resize(kernel.symbol.size() - 3);
        if (entry != VirtualAddress{})
            run.objects[object].kernels.emplace(entry, std::move(kernel));
    }

    void read_records(Json json, Run& run) {
        for_each_field(json, [&](std::string_view key, Json records) {
            if (key == "kernel_dispatch") {
                for (Json record : records.get_array()) read_dispatch(record["dispatch_info"], run);
            } else if (key == "pc_sample_host_trap" || key == "pc_sample_stochastic") {
                for (const Json record : records.get_array()) {
                    read_sample(record, run);
                    samples_.host_trap |= key == "pc_sample_host_trap";
                }
            }
        });
    }

    void read_dispatch(Json json, Run& run) {
        uint64_t id = 0;
        AgentHandle agent{};
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "dispatch_id") id = number(value);
            if (key == "agent_id") agent = AgentHandle{handle(value)};
        });
        run.dispatch_agents[id] = agent;
    }

    void read_sample(Json json, Run& run) {
        SampleKey sample;
        bool issued = false;
        std::string_view stall;
        const auto read_pc = [&](std::string_view key, Json value) {
            if (key == "code_object_id") sample.object = CodeObjectId{number(value)};
            if (key == "code_object_offset") sample.offset = number(value);
        };
        const auto read_record = [&](std::string_view key, Json value) {
            if (key == "pc") for_each_field(value, read_pc);
            if (key == "timestamp") samples_.times.add(number(value));
            if (key == "dispatch_id") sample.dispatch = number(value);
            if (key == "wave_issued") {
                const bool is_flag = value.type() == simdjson::ondemand::json_type::boolean;
                issued = is_flag ? value.get_bool().value() : number(value) != 0;
            }
            if (key == "snapshot") stall = value["stall_reason"].get_string();
        };
        for_each_field(json, [&](std::string_view key, Json value) {
            if (key == "record") for_each_field(value, read_record);
            if (key == "inst_index") sample.instruction = value.get_int64();
        });
        // The hardware fills in a reason even for a wave that did issue.
        if (!issued && !stall.empty()) sample.stall = samples_.stalls.number_of(stall);
        if (sample.object != kNoCodeObject) sample.dispatch = 0;
        ++run.samples[sample];
    }

    PcSamples samples_;
    std::string_view last_key_;
};

}  // namespace

Result<PcSamples> parse_json(std::string& text) {
    text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    return JsonReader().read(text);
}

}  // namespace numatop::rocprof
