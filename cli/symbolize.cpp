#include <array>

#include "amd/gpu/loaded_objects.h"
#include "cli/command.h"
#include "cli/process_id.h"
#include "common/base/output_file.h"
#include "common/base/safe_text.h"
#include "common/base/text.h"
#include "sym/symbolizer.h"

namespace numatop::cli {
namespace {

struct SymbolizeOptions {
    std::string file, uri;
    std::optional<ProcessId> pid;
    std::vector<uint64_t> addresses;
};

// Addresses may be pasted from a list or a disassembly, or come from a Windows file.
constexpr std::string_view kAddressSeparators = " \t\r\n,;:";

Result<uint64_t> parse_address(std::string_view word) {
    if (const auto address = parse_hex(word)) return *address;
    return fail("'{:.60}' is not a hexadecimal address of at most 64 bits", printable(word));
}

Result<std::unique_ptr<sym::Symbolizer>> open_symbolizer(const SymbolizeOptions& options) {
    if (options.file.empty() != (options.pid || !options.uri.empty())) {
        return fail("say what the addresses are in with one of -e FILE, -p PID or --uri URI");
    }
    if (!options.uri.empty()) {
        const gpu::CodeObject object = TRY(gpu::open_uri(options.uri, options.pid));
        return sym::symbolizer_of_file(std::make_shared<sym::ElfModule>(object.image, options.uri),
                                       tell);
    }
    if (options.pid)
        return sym::symbolizer_of_process(*options.pid, tell,
                                          gpu::gpu_code_finder(*options.pid, tell));
    return sym::symbolizer_of_file(TRY(sym::ElfModule::open(options.file)), tell);
}

// Collects answers in the layout of `addr2line -afiC`, to write many at a time.
class AnswerWriter {
public:
    explicit AnswerWriter(int address_digits) : address_digits_(address_digits) {}

    Status add(uint64_t address, const std::vector<sym::SourceFrame>& frames) {
        fmt::format_to(fmt::appender(text_), "0x{:0{}x}\n", address, address_digits_);
        if (frames.empty()) append("??\n??:0\n");
        for (const sym::SourceFrame& frame : frames) {
            append(frame.function.empty() ? "??" : printable(frame.function));
            append("\n");
            append(frame.file.empty() ? "??" : printable(frame.file));
            append(":");
            append(frame.line == 0 ? "?" : fmt::format_int(frame.line).c_str());
            append("\n");
        }
        return text_.size() < kFlushBytes ? Status{} : flush();
    }

    Status flush() {
        TRY(print({text_.data(), text_.size()}));
        text_.clear();
        return {};
    }

private:
    static constexpr size_t kFlushBytes = 60 << 10;

    void append(std::string_view piece) { text_.append(piece); }

    int address_digits_;
    fmt::memory_buffer text_;
};

// Answers are written before each wait for input, so that a caller can hold a conversation. A
// word that is no address is answered too, to keep that caller in step.
Result<int> answer_standard_input(sym::Symbolizer& symbolizer, AnswerWriter& answers) {
    constexpr size_t kLongestWord = 4096;
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    int status = 0;
    std::array<char, 16 << 10> block;
    std::string pending;
    for (bool at_end = false, in_bulk = false; !at_end;) {
        const ssize_t count = ::read(STDIN_FILENO, block.data(), block.size());
        if (count < 0) return fail_errno("cannot read standard input");
        at_end = count == 0;
        if (!in_bulk && !at_end) symbolizer.catch_up();
        in_bulk = count == std::ssize(block);
        pending.append(block.data(), count);
        const size_t whole = at_end ? pending.size() : pending.find_last_of(kAddressSeparators) + 1;
        for (std::string_view word : split({pending.data(), whole}, kAddressSeparators)) {
            if (word.starts_with(kByteOrderMark)) word.remove_prefix(kByteOrderMark.size());
            if (word.empty()) continue;
            if (const auto address = parse_address(word)) {
                TRY(answers.add(*address, symbolizer.frames_at(*address)));
            } else {
                tell(address.error().message);
                TRY(answers.add(0, {}));
                status = 1;
            }
        }
        TRY(answers.flush());
        pending.erase(0, whole);
        if (pending.size() > kLongestWord) {
            return fail("standard input is not a list of addresses: a word is over {} bytes long",
                        kLongestWord);
        }
    }
    return status;
}

Result<int> run_symbolize(const SymbolizeOptions& options) {
    const auto symbolizer = TRY(open_symbolizer(options));
    AnswerWriter answers(symbolizer->is_64_bit() ? 16 : 8);
    if (options.addresses.empty()) return answer_standard_input(*symbolizer, answers);
    for (const uint64_t address : options.addresses) {
        TRY(answers.add(address, symbolizer->frames_at(address)));
    }
    TRY(answers.flush());
    return 0;
}

void declare_symbolize(Command& program) {
    const auto options = std::make_shared<SymbolizeOptions>();
    Command command = program.subcommand(
        "symbolize", "Name the function, source line and inlined calls at addresses");
    command.option("-e,--exe", "FILE", options->file,
                   "An ELF file; addresses are as nm and objdump print them");
    command.option("-p,--pid", "PID", process_id_parser(options->pid),
                   "A running process; addresses are as it sees them, on its GPUs too");
    command.option("--uri", "URI", options->uri,
                   "A GPU code object; with -p, as that process sees the URI");
    const auto add_addresses = [options](const std::string& text) -> Status {
        const auto words = split(text, kAddressSeparators);
        if (words.empty()) return fail("an address is empty");
        for (const auto word : words) options->addresses.push_back(TRY(parse_address(word)));
        return {};
    };
    command.repeated("ADDRESS", "HEX", add_addresses, "Without any, they are read from stdin");
    command.on_run([options] { return run_symbolize(*options); });
}

const Registration kSymbolize(70, declare_symbolize);

}  // namespace
}  // namespace numatop::cli
