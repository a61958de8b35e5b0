#include "cli/command.h"
#include "cli/process_id.h"
#include "common/base/output_file.h"
#include "sym/exports.h"

namespace numatop::cli {
namespace {

struct LookupOptions {
    std::optional<ProcessId> pid;
    std::string library, symbol;
};

Result<int> run_lookup(const LookupOptions& options) {
    const VirtualAddress address =
        TRY(sym::look_up_export({}, *options.pid, options.library, options.symbol));
    TRY(print(fmt::format("{:#x}\n", raw(address))));
    return 0;
}

void declare_lookup(Command& program) {
    const auto options = std::make_shared<LookupOptions>();
    Command command = program.subcommand(
        "lookup", "Print the address of an exported function or object in a running process");
    command.option("-p,--pid", "PID", process_id_parser(options->pid),
                   "The process, which is not stopped");
    command.option("LIBRARY", "NAME", options->library,
                   "A full path, or a base name with or without its version: libc.so.6, libc.so");
    command.option("SYMBOL", "NAME", options->symbol, "As `nm -D` prints it, without a version");
    for (const char* name : {"--pid", "LIBRARY", "SYMBOL"}) command.require(name);
    command.on_run([options] { return run_lookup(*options); });
}

const Registration kLookup(80, declare_lookup);

}  // namespace
}  // namespace numatop::cli
