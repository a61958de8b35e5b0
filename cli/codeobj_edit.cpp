#include "cli/codeobj_edit.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>

#include <filesystem>

#include "amd/gpu/edit/edit.h"
#include "amd/gpu/edit/elf_document.h"
#include "cli/codeobj_input.h"
#include "cli/output_path.h"
#include "common/base/files.h"
#include "common/base/output_file.h"
#include "common/base/safe_text.h"
#include "common/base/text.h"

namespace numatop::cli {
namespace {

struct EditOptions {
    CodeObjectInput input;
    std::string new_class, output;
    gpu::Edits edits;
};

// What stands before and after the first `separator`. The first may not be empty.
Result<std::pair<std::string, std::string>> halves_of(const std::string& text, char separator) {
    const size_t at = text.find(separator);
    if (at == 0 || at == std::string::npos) {
        return fail("'{}' needs a name and then '{}'", text, separator);
    }
    return std::pair(text.substr(0, at), text.substr(at + 1));
}

Result<uint64_t> parse_at_most(std::string_view text, uint64_t most) {
    const auto number = parse_number(text);
    if (number && *number <= most) return *number;
    return fail("'{}' is not a whole number from 0 to {}", text, most);
}

Result<uint64_t> parse_byte_count(std::string_view typed) {
    const std::string text = absl::AsciiStrToLower(std::string(trimmed(typed)));
    for (const std::string_view suffix : {"k", "kb", "kib"}) {
        if (!text.ends_with(suffix)) continue;
        return TRY(parse_at_most(text.substr(0, text.size() - suffix.size()), UINT32_MAX)) << 10;
    }
    return parse_at_most(typed, UINT32_MAX);
}

// One run of digits, or bytes as `llvm-mc -show-encoding` prints them.
Result<std::string> parse_code(std::string_view text) {
    const auto groups = split(text, " \t\r\n,[]");
    std::string code;
    for (std::string_view digits : groups) {
        if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
        if (digits.size() % 2 != 0 || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
            return fail("'{}' is not pairs of hexadecimal digits", text);
        }
        if (groups.size() > 1 && digits.size() == 8) {
            return fail(
                "'{}' looks like llvm-objdump's 32-bit words; give the bytes in memory "
                "order, which reverses each word",
                text);
        }
        for (; !digits.empty(); digits.remove_prefix(2)) {
            code += static_cast<char>(*parse_hex(digits.substr(0, 2)));
        }
    }
    if (code.empty()) return fail("the replacement is empty; s_nop 0 is 000080bf");
    return code;
}

Result<gpu::Patch> parse_patch(const std::string& text) {
    const auto [place, code] = TRY(halves_of(text, '='));
    const auto address = parse_hex(place);
    if (!address) return fail("'{}' is not a hexadecimal address", place);
    return gpu::Patch{LinkAddress{*address}, TRY(parse_code(code))};
}

Result<gpu::AddedBytes> parse_addition(const std::string& text, bool with_symbol) {
    const auto [name, file] = TRY(halves_of(text, '='));
    gpu::AddedBytes added{.section = name};
    if (with_symbol) {
        std::tie(added.section, added.symbol) = TRY(halves_of(name, ':'));
        if (added.symbol.empty()) return fail("'{}' names no symbol", text);
    }
    added.bytes = TRY(read_file(file, gpu::kMaxEditedBytes));
    return added;
}

Result<gpu::AddedNote> parse_note(const std::string& text) {
    const auto [name, file] = TRY(halves_of(text, '='));
    gpu::AddedNote note{.owner = name};
    if (name.find(':') != std::string::npos) {
        const auto [owner, type] = TRY(halves_of(name, ':'));
        note = {owner, static_cast<uint32_t>(TRY(parse_at_most(type, UINT32_MAX)))};
    }
    note.bytes = TRY(read_file(file, gpu::kMaxEditedBytes));
    return note;
}

Result<uint64_t> parse_file_type(std::string_view typed) {
    constexpr std::string_view kTypes[] = {"none", "rel", "exec", "dyn", "core"};
    std::string name = absl::AsciiStrToLower(std::string(trimmed(typed)));
    if (name.starts_with("et_")) name.erase(0, 3);
    const auto* known = std::ranges::find(kTypes, name);
    if (known != std::end(kTypes)) return known - kTypes;
    if (const auto number = parse_at_most(typed, UINT16_MAX)) return number;
    return fail("'{}' is neither a 16-bit number nor one of {}", typed,
                fmt::to_string(fmt::join(kTypes, ", ")));
}

Result<gpu::CodeObject> object_to_edit(const EditOptions& options) {
    const CodeObjectInput& input = options.input;
    const bool has_input = !input.file.empty() || !input.uri.empty() || input.pid;
    if (has_input == !options.new_class.empty()) return fail("give either a FILE to edit or --new");
    if (!has_input) return gpu::empty_container(options.new_class == "elf64");
    const auto [object, status] = TRY(only_chosen_object(input, options.output));
    if (status != 0) return fail("part of the input is damaged; choose the object with --object");
    return object;
}

Result<int> run_edit(const EditOptions& options) {
    if (options.output.empty() || options.output == "-") return fail("-o needs a file name");
    const gpu::Edited edited =
        TRY(gpu::edit_code_object(TRY(object_to_edit(options)), options.edits));
    TRY(check_not_mapped(options.output));
    OutputFile file = TRY(OutputFile::create(options.output));
    TRY(file.write(edited.bytes));
    TRY(file.publish());
    std::string report;
    for (const std::string& line : edited.report) report += printable(line) + '\n';
    TRY(print(report));
    return 0;
}

template <typename Value, typename Parse>
Command::Parser storing_in(std::optional<Value>& target, Parse parse) {
    return [&target, parse](const std::string& text) -> Status {
        target = static_cast<Value>(TRY(parse(text)));
        return {};
    };
}

template <typename Value, typename Parse>
Command::Parser adding_to(std::vector<Value>& target, Parse parse) {
    return [&target, parse](const std::string& text) -> Status {
        target.push_back(TRY(parse(text)));
        return {};
    };
}

}  // namespace

void declare_codeobj_edit(Command command) {
    const auto options = std::make_shared<EditOptions>();
    gpu::Edits& edits = options->edits;
    const auto parse_32_bits = [](const std::string& text) {
        return parse_at_most(text, UINT32_MAX);
    };

    declare_code_object_input(command, options->input);
    command.choice("--new", {"elf32", "elf64"}, options->new_class,
                   "Start from an empty container");
    command.option("-o,--output", "OUT", options->output, "The code object to write");
    command.require("--output");
    command.repeated(
        "-k,--kernel", "NAME",
        adding_to(edits.kernels, [](const std::string& name) { return Result<std::string>(name); }),
        "A kernel to edit, mangled or not (all)");
    command.option("--vgprs", "N", storing_in(edits.reserve.vgprs, parse_32_bits),
                   "Reserve at least this many vector registers");
    command.option("--sgprs", "N", storing_in(edits.reserve.sgprs, parse_32_bits),
                   "Reserve at least this many scalar registers");
    command.option("--lds", "BYTES", storing_in(edits.reserve.lds_bytes, parse_byte_count),
                   "Reserve at least this much LDS for each workgroup");
    command.flag("--entry-stub", edits.entry_stubs, "Enter each kernel through a 256-byte stub");
    command.repeated("--patch", "ADDRESS=HEX", adding_to(edits.patches, parse_patch),
                     "Replace one instruction; HEX is bytes in memory order");
    command.repeated(
        "--set-metadata", "KEY=VALUE",
        adding_to(edits.metadata, [](const std::string& text) { return halves_of(text, '='); }),
        "Set a key of the metadata or, if it starts with a dot, of each kernel");
    command.repeated("--add-section", "NAME=FILE",
                     adding_to(edits.additions,
                               [](const std::string& text) { return parse_addition(text, false); }),
                     "Add a section, or append to it");
    command.repeated("--add-symbol", "SECTION:NAME=FILE",
                     adding_to(edits.additions,
                               [](const std::string& text) { return parse_addition(text, true); }),
                     "Append to a section, and name the new bytes");
    command.repeated("--add-note", "OWNER[:TYPE]=FILE", adding_to(edits.notes, parse_note),
                     "Add a note");
    command.option("--set-target", "TARGET", edits.target,
                   "Such as gfx90a:xnack+; code is not translated");
    command.option("--set-type", "TYPE", storing_in(edits.type, parse_file_type),
                   "none, rel, exec, dyn, core or a number");
    command.option("--set-flags", "N", storing_in(edits.flags, parse_32_bits),
                   "The header's e_flags");
    command.footer("Edited objects have not been run on a GPU.");
    command.on_run([options] { return run_edit(*options); });
}

}  // namespace numatop::cli
