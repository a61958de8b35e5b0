#include "ui/views/windows.h"

#include "ui/views/field_views.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

constexpr unsigned kSamples = kThread | kRegion;

constexpr WindowKind kWindows[] = {
    {Window::processes, "processes", processes_view, 0, kCgroup | kBacking},
    {Window::per_instruction, "per-instruction", per_instruction_view, 0, kCgroup | kBacking},
    {Window::process, "process", process_view, kProcess, kThread},
    {Window::threads, "threads", threads_view, kProcess},
    {Window::regions, "regions", regions_view, kProcess, kThread},
    {Window::memory_nodes, "memory-nodes", memory_nodes_view, kProcess, kThread},
    {Window::region, "region", region_view, kProcess | kRegion, kThread},
    {Window::chains, "chains", chains_view, kProcess, kSamples | kFunction},
    {Window::nodes, "nodes", nodes_view},
    {Window::node, "node", node_view, kNode},
    {Window::cache, "cache", cache_view, kProcess, kThread},
    {Window::bandwidth, "bandwidth", bandwidth_view, kProcess, kThread},
    {Window::matrix, "matrix", matrix_view, 0, kProcess | kSamples},
    {Window::levels, "levels", levels_view, kProcess, kSamples},
    {Window::first_touch, "first-touch", first_touch_view, kProcess, kRegion},
    {Window::functions, "functions", functions_view, kProcess, kSamples},
    {Window::chain, "frames", chain_view, kProcess | kChain, kSamples},
    {Window::tree, "tree", tree_view, kProcess, kSamples | kFunction},
    {Window::listing, "instructions", listing_view, kProcess | kFunction, kSamples},
    {Window::objects, "objects", objects_view, kProcess, kThread},
    {Window::fields, "fields", fields_view, kProcess, kSamples},
    {Window::layout, "layout", layout_view, kProcess | kType, kSamples},
    {Window::findings, "findings", findings_view},
    {Window::cgroups, "cgroups", cgroups_view},
    {Window::shared, "shared", shared_view},
    {Window::devices, "devices", devices_view},
    {Window::gpus, "gpus", gpus_view},
    {Window::gpu_processes, "gpu-processes", gpu_processes_view, kAgent},
    {Window::code_objects, "code-objects", code_objects_view, kProcess},
    {Window::kernels, "kernels", kernels_view, kProcess | kCodeObject},
    {Window::stalls, "stalls", stalls_view, kProcess, kFunction},
    {Window::status, "status", status_view},
};

// Each costs a pass over its process's tallies.
constexpr size_t kMostScenesOfProcess = 20;

// The subjects in one process that have the needed parts.
std::vector<Subject> subjects_in(const Code& code, const Process& process, unsigned needs) {
    std::vector<Subject> subjects;
    const auto add = [&]() -> Subject& { return subjects.emplace_back(Subject{process.key}); };
    const auto top = [](auto groups) {
        groups.resize(std::min(groups.size(), kMostScenesOfProcess));
        return groups;
    };
    if ((needs & kRegion) != 0) {
        for (const auto& [region, counts] : top(ranked_regions(process))) {
            if (region != kNoRegion) add().region = process[region].serial;
        }
    } else if ((needs & kFunction) != 0) {
        for (const auto& group : top(by_function(code, process))) {
            add().function = function_name(code, group.key);
        }
    } else if ((needs & kChain) != 0) {
        for (const auto& group : top(by_chain(code, process))) {
            add().chain = chain_identity(code, group.key);
        }
    } else if ((needs & kType) != 0) {
        for (TypeName& type : top(sampled_types(code, process))) add().type = std::move(type);
    } else if ((needs & kCodeObject) != 0) {
        for (const auto& loaded : process.code_objects) add().code_object = loaded.uri;
    } else {
        add();
    }
    return subjects;
}

}  // namespace

std::span<const WindowKind> window_kinds() {
    return kWindows;
}

const WindowKind& kind_of(Window window) {
    return *std::ranges::find(kWindows, window, &WindowKind::window);
}

std::vector<std::string> window_names() {
    std::vector<std::string> names;
    for (const WindowKind& kind : kWindows) names.emplace_back(kind.name);
    return names;
}

Window window_named(std::string_view name) {
    return std::ranges::find(kWindows, name, &WindowKind::name)->window;
}

bool shows_details(Window window) {
    return window == Window::listing || window == Window::code_objects || window == Window::kernels;
}

std::optional<Place> place_for(Window window, Subject subject) {
    const WindowKind& kind = kind_of(window);
    bool is_complete = true;
    const auto check = [&](auto& part, Part bit) {
        if (((kind.needs | kind.accepts) & bit) == 0) part.reset();
        if ((kind.needs & bit) != 0 && !part) is_complete = false;
    };
    check(subject.process, kProcess);
    check(subject.thread, kThread);
    check(subject.region, kRegion);
    if (!subject.region) subject.is_rest_of_region = false;
    check(subject.function, kFunction);
    check(subject.chain, kChain);
    check(subject.node, kNode);
    check(subject.cgroup, kCgroup);
    check(subject.backing, kBacking);
    check(subject.agent, kAgent);
    check(subject.code_object, kCodeObject);
    check(subject.type, kType);
    if (!is_complete) return std::nullopt;
    return Place{window, std::move(subject)};
}

std::vector<Scene> scenes_of(const Snapshot& snapshot, Window window,
                             std::optional<Ranking> ranking) {
    std::vector<Scene> scenes;
    const auto add = [&](Subject subject, const Process* process = nullptr) {
        Result<Scene> scene = find_scene(snapshot, {window, std::move(subject), ranking}, process);
        if (scene) scenes.push_back(*std::move(scene));
    };
    const unsigned needs = kind_of(window).needs;
    if (needs == 0) {
        add({});
    } else if (needs == kNode) {
        for (const os::Node& node : snapshot.machine.topology.nodes) add({.node = node.id});
    } else if (needs == kAgent) {
        for (const gpu::Agent& agent : snapshot.machine.gpus) add({.agent = agent.id});
    } else {
        for (const Process* process : ranked_processes(snapshot)) {
            for (Subject& subject : subjects_in(snapshot.code, *process, needs))
                add(std::move(subject), process);
        }
    }
    return scenes;
}

Table make_table(Window window, Scene scene) {
    const auto kept = std::make_shared<const Scene>(std::move(scene));
    Table table = kind_of(window).view(*kept);
    table.keep(kept);
    if (kept->process != nullptr) table.about = [kept] { return summary_of(*kept); };
    return table;
}

Table make_table(const Snapshot& snapshot, const Place& place) {
    Result<Scene> scene = find_scene(snapshot, place);
    if (scene) return make_table(place.window, *std::move(scene));
    Table table;
    table.title = Scene{snapshot}.titled(fmt::format("View: {}", kind_of(place.window).name));
    table.if_empty = scene.error().message;
    return table;
}

}  // namespace numatop::ui
