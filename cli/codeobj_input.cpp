#include "cli/codeobj_input.h"

#include <filesystem>
#include <set>

#include "amd/gpu/loaded_objects.h"
#include "cli/process_id.h"
#include "common/base/text.h"

namespace numatop::cli {
namespace {

Status visit_loaded(ProcessId pid, const std::string& uri, const gpu::VisitFound& visit) {
    if (!uri.empty()) return visit({gpu::open_uri(uri, pid), uri});
    gpu::LoadedObjects loaded =
        TRY(gpu::LoadedObjects::read({}, pid, TRY(os::read_memory_maps({}, pid))));
    for (const gpu::LoaderEntry& entry : loaded.entries()) TRY(visit(loaded.open(entry)));
    return {};
}

Status visit_input(const CodeObjectInput& input, const gpu::VisitFound& visit) {
    if (input.file.empty() == (input.uri.empty() && !input.pid)) {
        return fail("say where the code objects are with one of FILE, --uri or -p PID");
    }
    if (input.pid) return visit_loaded(*input.pid, input.uri, visit);
    gpu::UriOpener opener;
    const bool is_uri = input.file.empty() || input.file.starts_with("file://") ||
                        input.file.starts_with("memory://");
    const gpu::Uri uri =
        is_uri ? TRY(gpu::parse_uri(input.uri + input.file)) : gpu::Uri{input.file};
    if (uri.offset != 0 || uri.size) return visit({opener.open(uri), gpu::format_uri(uri)});
    const auto open = [&](const std::string& path) { return opener.open_file(path); };
    return gpu::for_each_code_object(TRY(open(uri.path)), uri.path, visit, open);
}

// The latest is held back, so that a command which did nothing else can fail with it.
class ObjectProblems {
public:
    void add(Error error) {
        report();
        latest_ = std::move(error);
    }
    void report() {
        if (latest_) tell(latest_->message);
    }
    const std::optional<Error>& latest() const { return latest_; }

private:
    std::optional<Error> latest_;
};

}  // namespace

void declare_code_object_input(Command& command, CodeObjectInput& input) {
    command.option(
        "FILE", "", input.file,
        "A code object, a bundle or kpack archive, or a program or library with GPU code");
    command.option("--uri", "URI", input.uri,
                   "file://PATH#offset=N&size=N or memory://PID#offset=N&size=N");
    command.option("-p,--pid", "PID", process_id_parser(input.pid),
                   "The objects that this process has loaded, or its view of --uri");
    command.option("--target", "GFX", input.target,
                   "Only objects for this target: gfx90a, gfx90a:xnack+");
    const auto set_index = [&input](const std::string& text) -> Status {
        input.index = parse_integer<size_t>(text);
        if (!input.index) return fail("'{}' is not the number of a code object", text);
        return {};
    };
    command.option("--object", "N", set_index, "Only the object with this number");
}

Result<int> for_each_chosen_object(const CodeObjectInput& input,
                                   const std::function<Status(const ui::NumberedObject&)>& use) {
    ObjectProblems problems;
    std::set<std::string> targets;
    size_t count = 0, used = 0;
    bool damaged = false;
    const Status searched = visit_input(input, [&](const gpu::Found& found) {
        const size_t index = count++;
        if (found.object) targets.insert(found.object->target.name);
        if (input.index.value_or(index) != index) return Status{};
        if (found.object && !gpu::target_matches(found.object->target.name, input.target))
            return Status{};
        if (!found.caveat.empty()) tell(found.caveat);
        Status status = found.object ? use({index, found}) : Failure(found.object.error());
        used += status ? 1 : 0;
        if (status) return Status{};
        if (status.error().code == EPIPE) return status;
        damaged |= !found.is_portable;
        problems.add(status.error());
        return Status{};
    });
    if (!searched && searched.error().code == EPIPE) return Failure(searched.error());
    if (!searched) problems.add(searched.error());
    if (used == 0 && problems.latest()) return Failure(*problems.latest());
    problems.report();
    if (used == 0 && count > 0) {
        return fail("no code object was chosen; they are numbered 0 to {}, for {}", count - 1,
                    fmt::to_string(fmt::join(targets, ", ")));
    }
    if (count == 0 && !input.pid) return fail("{} holds no AMD GPU code", input.uri + input.file);
    return damaged || !searched ? 1 : 0;
}

Result<OnlyObject> only_chosen_object(const CodeObjectInput& input, const std::string& output) {
    std::error_code missing;
    const auto uri = gpu::parse_uri(input.uri + input.file);
    if (std::filesystem::equivalent(output, uri ? uri->path : input.file, missing)) {
        return fail("{} is the input itself; choose another file for -o", output);
    }
    OnlyObject only;
    size_t count = 0;
    only.status = TRY(for_each_chosen_object(input, [&](const ui::NumberedObject& numbered) {
        if (count++ == 0) only.object = numbered.object();
        return Status{};
    }));
    if (count == 1) return only;
    return fail("there are {} code objects; choose one with --target or --object", count);
}

}  // namespace numatop::cli
