#include "cli/command.h"
#include "profile/run/machine_reader.h"
#include "ui/export/info_report.h"

namespace numatop::cli {
namespace {

struct InfoOptions {
    std::string root = "/";
    std::string format = "text";
};

Result<int> run_info(const InfoOptions& options) {
    const os::Root root(options.root);
    const Result<os::Topology> topology = os::read_topology(root);
    Snapshot snapshot{.machine = MachineReader(root, topology.value_or(os::Topology{})).read()};
    // A copy of KFD's files alone still tells of the GPUs.
    if (!topology && snapshot.machine.gpus.empty()) return Failure(topology.error());
    for (NodeState& node : snapshot.machine.nodes)
        node = {.id = node.id, .memory = node.memory};  // there is no interval
    const Capabilities capabilities = find_capabilities(
        root, snapshot.machine.topology, root.is_this_machine() ? &perf::real_kernel() : nullptr);

    const OutputFile output = TRY(OutputFile::create("-"));
    ui::TextSink out(output);
    (options.format == "json" ? ui::write_info_json : ui::write_info_text)(out, snapshot,
                                                                           capabilities);
    TRY(out.flush());
    return 0;
}

void declare_info(Command& program) {
    const auto options = std::make_shared<InfoOptions>();
    Command command = program.subcommand(
        "info", "Show the nodes and GPUs, what can be measured here, and why not");
    command.option("--root", "DIR", options->root, "Read sys/ and proc/ under DIR");
    command.choice("--format", {"text", "json"}, options->format, "Default: text");
    command.on_run([options] { return run_info(*options); });
}

const Registration info_registration(50, declare_info);

}  // namespace
}  // namespace numatop::cli
