#include "ui/page/tree_json.h"

#include <algorithm>
#include <ranges>

#include "profile/snapshot/objects.h"
#include "ui/page/view_json.h"
#include "ui/views/region_story.h"

namespace numatop::ui {
namespace {

// More frames than this would make the flame graph slow to follow a drag.
constexpr size_t kMostNodes = 30'000;
constexpr size_t kMostStories = 24;

// Amounts are written as multiples of one sample's, which are mostly short whole numbers.
Amounts units_of(const Snapshot& whole) {
    Counts total;
    for (const Process& process : whole.processes) total += process.counts;
    const double weight = total.weight > 0 ? total.weight / static_cast<double>(total.samples) : 1;
    const bool is_time = whole.measurement.basis == Basis::cpu_time && total.weight > 0;
    const double second = is_time ? weight : 0.001;
    return {.samples = 1,
            .judged = weight,
            .weight = weight,
            .local = weight,
            .remote = weight,
            .squares = weight * weight,
            .wait = second,
            .remote_wait = second,
            .cpu = second};
}

void append_amount(std::string& text, double amount) {
    if (amount >= 1000 || amount == std::floor(amount)) {
        if (amount > 0) text += fmt::format_int(std::llround(amount)).c_str();
    } else {
        fmt::format_to(std::back_inserter(text), "{:.4g}", amount);
    }
}

// A tree as readTree() in run.js takes it: nodes between "|", each "parent,label" and then
// ";bin,amount,..." for each cell. A zero is left out.
struct EncodedTree {
    std::string nodes;
    std::vector<LabelId> labels;
    size_t bytes = 0;
};

EncodedTree encoded(const RunOverTime& run, const TimeTree& tree, const Amounts& units) {
    constexpr size_t kBytesAroundLabel = 32;
    EncodedTree result;
    std::string& text = result.nodes;
    absl::flat_hash_map<LabelId, size_t> positions;
    auto cell = tree.cells().begin();
    for (size_t index = 0; index < tree.nodes().size(); ++index) {
        const TimeTree::Node& node = tree.nodes()[index];
        const auto [it, is_new] = positions.try_emplace(node.label, result.labels.size());
        if (is_new) {
            const Label& label = run[result.labels.emplace_back(node.label)];
            result.bytes += kBytesAroundLabel + embedded_size(shortened(label.name)) +
                            embedded_size(shortened(label.detail));
        }
        fmt::format_to(std::back_inserter(text), "{}{},{}", index > 0 ? "|" : "",
                       static_cast<int32_t>(raw(node.parent)), it->second);
        for (; cell != tree.cells().end() && raw(cell->node) == index; ++cell) {
            fmt::format_to(std::back_inserter(text), ";{}", cell->bin);
            for (const auto amount : kAmounts)
                append_amount(text += ',', cell->amounts.*amount / units.*amount);
            text.resize(text.find_last_not_of(',') + 1);
        }
    }
    result.bytes += text.size();
    return result;
}

class TreeWriter {
public:
    TreeWriter(JsonWriter& json, const RunOverTime& run, const Snapshot& whole)
        : json_(json), run_(run), whole_(whole), units_(units_of(whole)) {}

    void write_units() {
        json_.key("units").array([&] {
            for (const auto amount : kAmounts) json_.value(units_.*amount);
        });
    }

    void write(std::string_view name, TimeTree& tree, size_t most_bytes) {
        EncodedTree result;
        for (size_t nodes = std::min(kMostNodes, tree.nodes().size());;) {
            tree.fold(nodes);
            result = encoded(run_, tree, units_);
            if (result.bytes <= most_bytes || nodes == 0) break;
            nodes = std::min(nodes * 7 / 8, nodes * most_bytes / result.bytes);
        }
        const std::vector<LabelId> told = objects_to_tell_of(tree);
        json_.key(name).object([&] {
            json_.objects("labels", result.labels, [&](LabelId id) {
                write_label(id);
                if (std::ranges::count(told, id) > 0) write_story(id);
            });
            json_.field("nodes", result.nodes);
        });
    }

private:
    std::vector<LabelId> objects_to_tell_of(const TimeTree& tree) const {
        const std::vector<double> importance = tree.importance();
        std::vector<std::pair<double, LabelId>> objects;
        for (size_t node = 0; node < importance.size(); ++node) {
            const LabelId label = tree.nodes()[node].label;
            if (run_[label].region) objects.emplace_back(importance[node], label);
        }
        std::ranges::sort(objects, std::greater());
        const auto first = objects | std::views::take(kMostStories) | std::views::values;
        return {first.begin(), first.end()};
    }

    void write_label(LabelId id) {
        const Label& label = run_[id];
        json_.field("name", shortened(label.name));
        if (!label.detail.empty()) json_.field("detail", shortened(label.detail));
        if (label.is_subject) json_.field("subject", id);
        if (!label.nodes) return;
        json_.field("cpuNode", label.nodes->first);
        json_.field("memoryNode", label.nodes->second);
    }

    void write_story(LabelId id) {
        const Result<Scene> scene = find_scene(whole_, {.subject = {.process = run_[id].process,
                                                                    .region = run_[id].region,
                                                                    .is_rest_of_region = true}});
        if (!scene) return;  // the sum has folded it
        const Region region = with_footprint(*scene->process, *scene->region, tallies_of(*scene));
        json_.key("story").object([&] {
            json_.field("facts", region_facts(region));
            json_.objects("pagesOn", run_.pages_on(id), [&](const RunOverTime::PagesOn& state) {
                json_.field("time", seconds(run_.bins[state.bin].start));
                json_.field("symbols", state.symbols);
            });
            write_line(json_.key("usedFrom"), strips_of(scene->topology(), region).used_from);
            write_lines(json_, "lines", region_chains(*scene, region, tallies_of(*scene)));
        });
    }

    JsonWriter& json_;
    const RunOverTime& run_;
    const Snapshot& whole_;
    Amounts units_;
};

}  // namespace

void write_trees(JsonWriter& json, RunOverTime& run, const Snapshot& whole, size_t most_bytes) {
    TreeWriter writer(json, run, whole);
    writer.write_units();
    json.objects("bins", run.bins, [&](const RunOverTime::Bin& bin) {
        json.field("start", seconds(bin.start));
        json.field("end", seconds(bin.end));
        json.field("seconds", seconds(bin.covered));
    });
    json.key("trees").object([&] {
        const size_t tenth = most_bytes / 10;
        writer.write("totals", run.trees.totals, SIZE_MAX);  // it has few subjects, and needs all
        writer.write("flows", run.trees.flows, 2 * tenth);
        writer.write("calls", run.trees.calls, 5 * tenth);
        writer.write("objects", run.trees.objects, tenth);
        writer.write("fields", run.trees.fields, tenth);
        writer.write("lines", run.trees.lines, tenth);
    });
}

}  // namespace numatop::ui
