#include "cli/output_path.h"

#include <elf.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/files.h"
#include "common/base/text.h"
#include "common/os/memory_maps.h"
#include "profile/recording/recording.h"
#include "profile/source/perf_data_source.h"
#include "ui/export/table_text.h"

namespace numatop::cli {
namespace {

// Standard output, a device or a pipe, where nothing can be lost.
bool is_stream(const std::string& output) {
    std::error_code missing;
    return output.empty() || output == "-" || std::filesystem::is_other(output, missing);
}

bool is_same_file(const std::string& output, std::string_view other) {
    std::error_code missing;
    return std::filesystem::equivalent(output, other, missing);
}

// Whether or not the file exists yet.
bool is_same_path(const std::string& output, std::string_view other) {
    std::error_code missing;
    const auto whole = [&](std::string_view path) {
        return std::filesystem::weakly_canonical(std::filesystem::absolute(path, missing), missing);
    };
    return is_same_file(output, other) || (whole(other) == whole(output) && !missing);
}

// Empty where there is no such regular file.
std::string head_of(const std::string& output) {
    std::error_code missing;
    if (output == "-" || !std::filesystem::is_regular_file(output, missing)) return {};
    const auto file = open_for_reading(output);
    if (!file) return {};
    std::string head(16, '\0');
    head.resize(read_up_to(file->get(), std::as_writable_bytes(std::span(head))).value_or(0));
    return head;
}

bool is_program_of_command(const std::string& output, const std::string& program) {
    if (program.find('/') != std::string::npos) return is_same_path(output, program);
    const char* folders = std::getenv("PATH");
    return std::ranges::any_of(split(folders != nullptr ? folders : "", ":"), [&](auto folder) {
        return is_same_file(output, fmt::format("{}/{}", folder, program));
    });
}

// A file that exists is also looked for within the word, as in `if=FILE`, `-fFILE` and
// `sh -c 'wc <"A FILE"'`.
bool is_named_within(const std::string& output, std::string word) {
    constexpr std::string_view kSeparators = " \t\n=,:;@<>|&()`";
    constexpr size_t kMostPiecesOfName = 8;
    std::erase_if(word, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
    const std::vector<std::string_view> pieces = split(word, kSeparators);
    for (size_t first = 0; first < pieces.size(); ++first) {
        const std::string_view piece = pieces[first];
        // After several letters, only what looks like a path: -timeout does not name `out`.
        const size_t letters = piece.size() < 3 || piece[0] != '-' || piece[1] == '-' ? 0
                               : piece.find_first_of("./") == std::string_view::npos
                                   ? 2
                                   : piece.find_first_of("./");
        for (size_t last = first; last < std::min(pieces.size(), first + kMostPiecesOfName);
             ++last) {
            const std::string_view name(piece.begin(), pieces[last].end());
            for (size_t skipped = 0; skipped <= letters; ++skipped) {
                if (skipped != 1 && is_same_file(output, name.substr(skipped))) return true;
            }
        }
    }
    return false;
}

bool is_named_by_argument(const std::string& output, const std::string& word) {
    std::error_code missing;
    return is_same_path(output, word) || is_same_path(output, word.substr(word.find('=') + 1)) ||
           (std::filesystem::exists(output, missing) && is_named_within(output, word));
}

Status check_not_of_command(const std::string& output) {
    const std::vector<std::string>& words = trailing_words();
    if (words.empty()) return {};
    if (is_program_of_command(output, words.front()))
        return fail("{} is the program to run; write to another file", output);
    const auto names_it = [&](const auto& word) { return is_named_by_argument(output, word); };
    if (std::any_of(words.begin() + 1, words.end(), names_it))
        return fail("{} is an argument of {}; write to another file", output, words.front());
    if (is_same_file(output, "/proc/self/fd/0"))
        return fail("{} is the input of {}; write to another file", output, words.front());
    return {};
}

}  // namespace

Status check_not_input(const std::string& output, const InputOptions& input) {
    if (is_stream(output)) return {};
    if (is_same_file(output, input.file == "-" ? "/proc/self/fd/0" : input.file))
        return fail("{} is the input; write to another file", output);
    if (!input.log_file.empty() && is_same_path(output, input.log_file))
        return fail("{} is the log too; give -f another file", output);
    TRY(check_not_of_command(output));
    // No output of ours starts like these, so it is a mistake whether or not the file is in use.
    if (const std::string head = head_of(output);
        head.starts_with(ELFMAG) || head.starts_with("#!"))
        return fail("{} is a program or library; write to another file", output);
    return check_not_mapped(output);
}

Status check_loses_no_samples(const std::string& output, const InputOptions& input) {
    TRY(check_not_input(output, input));
    const std::string head = head_of(output);
    if (!looks_like_recording(bytes_of(head)) && !looks_like_perf_data(bytes_of(head))) return {};
    return fail("{} holds recorded samples; read it with -i, or remove it first", output);
}

bool is_recording_file(const std::string& path) {
    return looks_like_recording(bytes_of(head_of(path)));
}

Status check_not_mapped(const std::string& output) {
    struct stat file{};
    if (head_of(output).empty() || ::stat(output.c_str(), &file) != 0) return {};
    const os::Root root;
    for (const int pid : root.list_numbered("proc", "")) {
        const auto mappings = os::read_memory_maps(root, ProcessId{pid});
        if (!mappings) continue;
        for (const os::MemoryMapping& mapping : *mappings) {
            if (!mapping.executable || mapping.inode != file.st_ino) continue;
            if (mapping.device == file.st_dev || is_same_file(output, mapping.path))
                return fail("process {} runs the code in {}; write to another file", pid, output);
        }
    }
    return {};
}

Status check_not_on_terminal(const std::string& path, std::string_view why) {
    if ((!path.empty() && path != "-") || ::isatty(STDOUT_FILENO) == 0) return {};
    return fail("{}; give -o FILE, or redirect it", why);
}

size_t text_width(const OutputFile& file) {
    constexpr size_t kNarrowest = 60;
    winsize size{};
    if (::ioctl(file.fd(), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return ui::kTextWidth;
    return std::max<size_t>(size.ws_col, kNarrowest);
}

}  // namespace numatop::cli
