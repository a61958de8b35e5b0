#include "sym/store/jit_runtimes.h"

#include <algorithm>

#include "common/base/path_name.h"
#include "common/base/text.h"

namespace numatop::sym {
namespace {

// Python is last, since it often hosts another.
constexpr JitRuntime kJitRuntimes[] = {
    {"the JVM",
     "run `jcmd PID Compiler.perfmap`, and for call chains start it with "
     "-XX:+PreserveFramePointer",
     "libjvm"},
    {".NET", "start it with DOTNET_PerfMapEnabled=1", "libcoreclr"},
    {"Node.js", "start it with --perf-basic-prof --interpreted-frames-native-stack",
     "node nodejs libnode"},
    {"Erlang", "start it with +JPperf true", "beam"},
    {"Ruby", "start it with --yjit-perf (3.3 or later)", "ruby libruby"},
    {"Python", "start it with -X perf or PYTHONPERFSUPPORT=1 (3.12 or later)", "python libpython"},
};

}  // namespace

const JitRuntime* jit_runtime_in(std::string_view path) {
    const std::string_view file = base_name(path);
    const std::string_view stem = file.substr(0, file.find_first_of(".- 0123456789"));
    const auto* runtime = std::ranges::find_if(kJitRuntimes, [&](const JitRuntime& row) {
        return std::ranges::count(words_of(row.files), stem) > 0;
    });
    return runtime == std::end(kJitRuntimes) ? nullptr : runtime;
}

}  // namespace numatop::sym
