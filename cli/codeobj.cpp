#include <absl/strings/ascii.h>

#include <filesystem>

#include "amd/gpu/object/parts.h"
#include "amd/gpu/uri.h"
#include "cli/codeobj_edit.h"
#include "cli/codeobj_input.h"
#include "cli/output_path.h"
#include "common/base/output_place.h"
#include "common/base/safe_text.h"
#include "common/base/text.h"

namespace numatop::cli {
namespace {

// Runs `write` on standard output. What it wrote before a failure is still printed.
Result<int> to_standard_output(const std::function<Result<int>(ui::TextSink&)>& write) {
    const OutputFile file = TRY(OutputFile::create("-"));
    ui::TextSink out(file);
    Result<int> status = write(out);
    TRY(out.flush());
    return status;
}

// Exactly one of the two is set.
struct TextOrJson {
    ui::TextSink* text = nullptr;
    ui::JsonWriter* json = nullptr;
};
using DescribeObject = Status (*)(const gpu::CodeObject&, TextOrJson);

Status describe_contents(const gpu::CodeObject& object, TextOrJson out) {
    return out.json ? ui::write_contents(*out.json, object) : ui::print_contents(*out.text, object);
}

Status describe_kernels(const gpu::CodeObject& object, TextOrJson out) {
    const gpu::Kernels kernels = TRY(gpu::read_kernels(object));
    out.json ? ui::write_kernels(*out.json, kernels.all)
             : ui::print_kernels(*out.text, kernels.all);
    if (!kernels.problem.empty()) return fail("{}", kernels.problem);
    return {};
}

Result<int> describe_as_text(const CodeObjectInput& input, DescribeObject describe,
                             ui::TextSink& out) {
    bool first = true;
    return for_each_chosen_object(input, [&](const ui::NumberedObject& numbered) {
        if (!std::exchange(first, false)) out << "\n";
        ui::print_heading(out, numbered);
        return describe(numbered.object(), {.text = &out});
    });
}

// The document is whole even after a failure, and absent if that came before the first object.
Result<int> describe_as_json(const CodeObjectInput& input, DescribeObject describe,
                             ui::TextSink& out) {
    constexpr std::string_view kOpening = "{\"code_objects\": [\n";
    bool first = true;
    Result<int> status = for_each_chosen_object(input, [&](const ui::NumberedObject& numbered) {
        out << (std::exchange(first, false) ? kOpening : ",");
        ui::JsonWriter json(out);
        Status described;
        json.object([&] {
            ui::write_heading(json, numbered);
            described = describe(numbered.object(), {.json = &json});
        });
        return described;
    });
    if (status || !first) out << (first ? kOpening : "") << "]}\n";
    return status;
}

void declare_describing(Command command, DescribeObject describe) {
    struct Options {
        CodeObjectInput input;
        std::string format = "text";
    };
    const auto options = std::make_shared<Options>();
    declare_code_object_input(command, options->input);
    command.choice("--format", {"text", "json"}, options->format, "What to print (text)");
    command.on_run([options, describe] {
        return to_standard_output([&](ui::TextSink& out) {
            return (options->format == "json" ? describe_as_json : describe_as_text)(options->input,
                                                                                     describe, out);
        });
    });
}

struct DisasmOptions {
    CodeObjectInput input;
    std::string place;
    ui::DisassemblyChoice choice;
};

Result<int> run_disasm(DisasmOptions options, ui::TextSink& out) {
    CodeObjectInput& input = options.input;
    ui::DisassemblyChoice& choice = options.choice;
    // Without a FILE, the first operand is the second.
    if ((input.pid || !input.uri.empty()) && options.place.empty())
        std::swap(input.file, options.place);
    if (!options.place.empty()) {
        // No name starts with a digit.
        const auto address =
            absl::ascii_isdigit(options.place[0]) ? parse_hex(options.place) : std::nullopt;
        address ? void(choice.address = address) : void(choice.function = options.place);
    }
    if (choice.address && !choice.function.empty())
        return fail("give a kernel or an address, not both");
    bool found = false;
    const int status =
        TRY(for_each_chosen_object(input, [&](const ui::NumberedObject& numbered) -> Status {
            found |= TRY(ui::print_disassembly(out, numbered, choice));
            return {};
        }));
    if (found || status != 0) return status;
    if (choice.address) return fail("no GPU function lies at {:#x}", *choice.address);
    if (choice.function.empty()) return fail("there is no GPU function to disassemble");
    return fail("no GPU function is called {}; `numatop codeobj kernels` lists them",
                choice.function);
}

void declare_disasm(Command command) {
    const auto options = std::make_shared<DisasmOptions>();
    declare_code_object_input(command, options->input);
    command.option("KERNEL", "", options->place,
                   "As --kernel or, if it starts with a digit, --address");
    command.option("-k,--kernel", "NAME", options->choice.function,
                   "A kernel or device function, mangled or not (all of them)");
    const auto set_address = [&choice = options->choice](const std::string& text) -> Status {
        choice.address = parse_hex(text);
        if (!choice.address) return fail("'{}' is not a hexadecimal address", text);
        return {};
    };
    command.option("-a,--address", "ADDRESS", set_address,
                   "Mark the instruction here; a GPU address with -p, else one in the object");
    const auto set_context = [&choice = options->choice](const std::string& text) -> Status {
        const auto count = parse_integer<size_t>(text);
        if (!count) return fail("'{}' is not a number of instructions", text);
        choice.context = *count;
        return {};
    };
    command.option("-C,--context", "N", set_context,
                   "Instructions on either side of the address (8)");
    command.on_run([options] {
        return to_standard_output([&](ui::TextSink& out) { return run_disasm(*options, out); });
    });
}

struct ExtractOptions {
    CodeObjectInput input;
    std::string section, symbol, note, output;
};

Result<int> extract_objects(const ExtractOptions& options) {
    const CodeObjectInput& input = options.input;
    const std::filesystem::path folder = options.output;
    if (folder == "-") return fail("whole objects go to a folder, not to standard output");
    return for_each_chosen_object(input, [&](const ui::NumberedObject& numbered) -> Status {
        const gpu::CodeObject& object = numbered.object();
        const gpu::Uri uri = gpu::parse_uri(numbered.found.uri).value_or(gpu::Uri{input.file});
        const std::string path = folder / gpu::safe_file_name(uri.pid ? "memory" : uri.path,
                                                              numbered.index, object.target);
        const sym::Buffer bytes = TRY(object.image->read(FileOffset{}, object.image->size()));
        TRY(find_output_place(path, MissingFolders::make));
        OutputFile file = TRY(OutputFile::create(path, OutputFile::Existing::refuse));
        TRY(file.write(text_of(bytes.bytes())));
        TRY(file.publish());
        return print(printable(path) + "\n");
    });
}

Result<int> extract_part(const ExtractOptions& options) {
    TRY(check_not_mapped(options.output));
    const auto [object, status] = TRY(only_chosen_object(options.input, options.output));
    const sym::Buffer bytes =
        TRY(!options.section.empty()  ? gpu::section_bytes(object, options.section)
            : !options.symbol.empty() ? gpu::symbol_bytes(object, options.symbol)
                                      : gpu::note_bytes(object, options.note));
    OutputFile file = TRY(OutputFile::create(options.output));
    if (::isatty(file.fd()) != 0)
        return fail("these bytes are not for a terminal; use -o FILE or a pipe");
    TRY(file.write(text_of(bytes.bytes())));
    TRY(file.publish());
    return status;
}

void declare_extract(Command command) {
    const auto options = std::make_shared<ExtractOptions>();
    declare_code_object_input(command, options->input);
    command.option("--section", "NAME", options->section, "Only this section's bytes");
    command.option("--symbol", "NAME", options->symbol, "Only this symbol's bytes");
    command.option("--note", "OWNER[:TYPE]", options->note, "Only this note's contents");
    command.option("-o,--output", "PATH", options->output,
                   "The folder for whole objects (.), or the file for a part (standard output)");
    command.on_run([options]() -> Result<int> {
        const int parts =
            !options->section.empty() + !options->symbol.empty() + !options->note.empty();
        if (parts > 1) return fail("give only one of --section, --symbol and --note");
        return parts == 0 ? extract_objects(*options) : extract_part(*options);
    });
}

void declare_codeobj(Command& program) {
    Command codeobj = program.subcommand("codeobj", "Look into AMD GPU code objects");
    declare_describing(codeobj.subcommand("list", "Targets, sections, symbols and notes"),
                       describe_contents);
    declare_describing(
        codeobj.subcommand("kernels", "Each kernel's registers, memory and occupancy"),
        describe_kernels);
    declare_disasm(codeobj.subcommand("disasm", "Disassemble a kernel, or around an address"));
    declare_extract(
        codeobj.subcommand("extract", "Save whole objects, or one section, symbol or note"));
    declare_codeobj_edit(codeobj.subcommand("edit", "Write a changed copy of an object"));
    codeobj.on_run([]() -> Result<int> {
        return fail("codeobj needs a subcommand; see `numatop codeobj --help`");
    });
}

const Registration codeobj_registration(90, declare_codeobj);

}  // namespace
}  // namespace numatop::cli
