#include "ui/views/scene.h"

#include "profile/snapshot/fields.h"

namespace numatop::ui {
namespace {

Status find_in_process(Scene& scene) {
    const Subject& subject = scene.subject;
    const Process& process = *scene.process;
    if (subject.thread) {
        const auto it = std::ranges::find(process.threads, *subject.thread, &Thread::tid);
        if (it == process.threads.end()) {
            return fail("Thread {} was not seen in this interval.", raw(*subject.thread));
        }
        scene.thread = &*it;
        scene.filter.thread = ThreadIndex(it - process.threads.begin());
    }
    const auto object = std::ranges::find(process.objects, subject.region, &Region::serial);
    if (object != process.objects.end()) {
        scene.region = &*object;
        scene.filter.object = ObjectIndex(object - process.objects.begin());
    } else if (subject.region) {
        if (subject.is_rest_of_region) scene.filter.object = kNoObject;
        const auto it = std::ranges::find(process.regions, *subject.region, &Region::serial);
        if (it == process.regions.end()) {
            return fail("This memory area is gone, or was not sampled in this interval.");
        }
        scene.region = &*it;
        scene.filter.region = RegionIndex(it - process.regions.begin());
    }
    if (subject.type) {
        const Code& code = scene.snapshot.code;
        for (const auto& [field, counts] : by_field(code, process)) {
            const TypeId id = code[field].type;
            if (!scene.type && TypeName{code[id].name, code[id].size} == subject.type)
                scene.type = id;
        }
        if (!scene.type) return fail("{} was not sampled in this interval.", subject.type->name);
    }
    if (subject.function) {
        const Code& code = scene.snapshot.code;
        const auto it = std::ranges::find_if(code.functions, [&](const Function& function) {
            return function.name == subject.function->name &&
                   code[function.module].path == subject.function->module_path;
        });
        if (it == code.functions.end()) {
            return fail("{} was not sampled in this interval.", subject.function->name);
        }
        scene.function = FunctionId(it - code.functions.begin());
    }
    return {};
}

}  // namespace

const Listing* Scene::listing() const {
    const std::vector<Listing>& listings = snapshot.code.listings;
    const auto it = std::ranges::find(listings, *function, &Listing::function);
    return it == listings.end() ? nullptr : &*it;
}

std::string pid_text(const Process& process) {
    return process.grouped > 0 ? fmt::format("{}x", process.grouped)
                               : std::to_string(raw(process.key.pid));
}

Cell pid_cell(const Process& process) {
    return process.grouped > 0 ? Cell(pid_text(process)) : Cell(raw(process.key.pid));
}

std::string Scene::titled(std::string_view what) const {
    std::string task;
    if (process != nullptr) task = fmt::format("pid {}, ", raw(process->key.pid));
    if (process != nullptr && process->grouped > 0)
        task = fmt::format("{} processes, ", process->grouped);
    if (thread != nullptr) task = fmt::format("thread {}, ", raw(thread->tid));
    return fmt::format("{} ({}{:.1f} s)", what, task, seconds(snapshot.duration));
}

std::string Scene::interval() const {
    return fmt::format("interval: {:.1f}s", seconds(snapshot.duration));
}

std::string Scene::task_id() const {
    return thread != nullptr ? fmt::format("lwpid: {}", raw(thread->tid))
                             : fmt::format("pid: {}", pid_text(*process));
}

Result<Scene> find_scene(const Snapshot& snapshot, const Place& place, const Process* process) {
    const Subject& subject = place.subject;
    Scene scene{.snapshot = snapshot, .subject = subject};
    const Ranking usual = snapshot.measurement.has_wait ? Ranking::remote_wait
                          : scene.has_shares()          ? Ranking::remote
                                                        : Ranking::all;
    scene.ranking = place.ranking.value_or(usual);
    if (subject.node && scene.topology().find(*subject.node) == nullptr) {
        return fail("Node {} is offline.", raw(*subject.node));
    }
    if (!subject.process) return scene;
    scene.process = process != nullptr ? process : snapshot.find(*subject.process);
    if (scene.process == nullptr) {
        if (subject.process->pid < kOtherProcesses)
            return fail("This program has no row in this interval.");
        return fail("Process {} was not seen in this interval.", raw(subject.process->pid));
    }
    if (!place.ranking) scene.ranking = telling_ranking(usual, scene.process->counts);
    TRY(find_in_process(scene));
    return scene;
}

Focus::FunctionName function_name(const Code& code, FunctionId function) {
    return {code[code[function].module].path, code[function].name};
}

}  // namespace numatop::ui
