#include "cli/output_path.h"

#include <array>
#include <filesystem>

#include "common/base/files.h"
#include "profile/recording/recording.h"
#include "profile/source/perf_data_source.h"

namespace numatop::cli {

Status check_not_input(const std::string& output, const InputOptions& input) {
    std::error_code missing;
    const std::string read = input.file == "-" ? "/proc/self/fd/0" : input.file;
    if (output.empty() || output == "-") return {};
    if (std::filesystem::equivalent(output, read, missing)) {
        return fail("{} is the input; write to another file", output);
    }
    const auto whole_path = [&](const std::string& path) {
        return std::filesystem::weakly_canonical(std::filesystem::absolute(path), missing);
    };
    const bool is_log = !input.log_file.empty() && whole_path(output) == whole_path(input.log_file);
    if (is_log && !std::filesystem::is_other(output, missing)) {
        return fail("{} is the log too; give -f another file", output);
    }
    return {};
}

Status check_loses_no_samples(const std::string& output, const InputOptions& input) {
    TRY(check_not_input(output, input));
    std::error_code missing;
    if (output == "-" || !std::filesystem::is_regular_file(output, missing)) return {};
    const auto file = open_for_reading(output);
    std::array<std::byte, 16> head{};
    if (!file || !read_up_to(file->get(), head)) return {};
    if (!looks_like_recording(head) && !looks_like_perf_data(head)) return {};
    return fail("{} holds recorded samples; read it with -i, or remove it first", output);
}

}  // namespace numatop::cli
