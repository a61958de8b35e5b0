// LLVM ends the process when asked for a target that it does not know, and can crash on bytes that
// are no instructions. So blocks are decoded in a forked child, which sends back lines of text.
#include "amd/gpu/object/disassembler.h"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/base/files.h"
#include "common/base/text.h"

namespace numatop::gpu {
namespace {

// The part of llvm-c/Disassembler.h that we use. It is the same in every version.
struct Llvm {
    int version = 0;
    void* (*create)(const char* triple, const char* cpu, const char* features, void*, int, void*,
                    void*) = nullptr;
    size_t (*decode)(void* context, const std::byte* bytes, uint64_t size, uint64_t address,
                     char* text, size_t text_size) = nullptr;
};

std::optional<Llvm> bind_llvm(void* library, int version) {
    for (const char* part : {"TargetInfo", "TargetMC", "Disassembler"}) {
        void* initialize = ::dlsym(library, fmt::format("LLVMInitializeAMDGPU{}", part).c_str());
        if (initialize == nullptr) return std::nullopt;
        reinterpret_cast<void (*)()>(initialize)();
    }
    return Llvm{
        version,
        reinterpret_cast<decltype(Llvm::create)>(::dlsym(library, "LLVMCreateDisasmCPUFeatures")),
        reinterpret_cast<decltype(Llvm::decode)>(::dlsym(library, "LLVMDisasmInstruction"))};
}

Result<Llvm> load_llvm() {
    constexpr int kNewest = 40, kOldest = 13;
    for (int version = kNewest; version >= kOldest; --version) {
        for (const std::string& name :
             {fmt::format("libLLVM.so.{}.1", version), fmt::format("libLLVM-{}.so.1", version),
              fmt::format("libLLVM-{}.so", version)}) {
            void* library = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
            if (library == nullptr) continue;
            if (const auto llvm = bind_llvm(library, version)) return *llvm;
        }
    }
    return fail(
        "GPU disassembly needs libLLVM {} or later with its AMDGPU target; install a "
        "package such as libllvm19 or llvm-libs",
        kOldest);
}

constexpr size_t kWordBytes = 4;

// Each message is its length, then its bytes.
bool send_message(int channel, std::string_view message) {
    const uint64_t size = message.size();
    const std::string whole =
        std::string(text_of(std::as_bytes(std::span(&size, 1)))).append(message);
    for (std::string_view rest = whole; !rest.empty();) {
        const ssize_t sent =
            TEMP_FAILURE_RETRY(::send(channel, rest.data(), rest.size(), MSG_NOSIGNAL));
        if (sent < 0) return false;
        rest.remove_prefix(sent);
    }
    return true;
}

std::optional<std::string> receive_message(int channel) {
    uint64_t size = 0;
    if (read_up_to(channel, std::as_writable_bytes(std::span(&size, 1))) != sizeof size) return {};
    std::string message(size, '\0');
    if (read_up_to(channel, std::as_writable_bytes(std::span(message))) != size) return {};
    return message;
}

using InstructionText = std::array<char, 512>;

// The hardware ignores the destination of a long v_cmpx, and older compilers left it 0. LLVM 22
// then refuses the instruction, unless that byte names EXEC.
size_t decode_old_cmpx(const Llvm& llvm, void* context, Bytes code, InstructionText& text) {
    std::array<std::byte, 12> mended{};
    const size_t available = std::min(code.size(), mended.size());
    std::ranges::copy(code.first(available), mended.begin());
    mended[0] = std::byte{0x7e};
    const size_t size = llvm.decode(context, mended.data(), available, 0, text.data(), text.size());
    if (size == 0) return 0;
    const std::string_view decoded = trimmed(text.data());
    return decoded.starts_with("v_cmpx") && decoded.find("_e64") != std::string_view::npos ? size
                                                                                           : 0;
}

// "SIZE TEXT" for each instruction.
std::string decoded_lines(const Llvm& llvm, void* context, Bytes code) {
    std::string lines;
    InstructionText text{};
    while (!code.empty()) {
        size_t size = llvm.decode(context, code.data(), code.size(), 0, text.data(), text.size());
        if (size == 0) size = decode_old_cmpx(llvm, context, code, text);
        if (size != 0) {
            lines.append(std::to_string(size)).append(" ").append(trimmed(text.data())) += '\n';
        } else if (code.size() >= kWordBytes) {
            size = kWordBytes;
            lines += fmt::format("{} .long {:#010x}\n", size, ByteCursor(code).read<uint32_t>());
        } else {
            size = 1;
            lines += fmt::format("{} .byte {:#04x}\n", size, ByteCursor(code).read<uint8_t>());
        }
        code = code.subspan(std::min(size, code.size()));
    }
    return lines;
}

// An empty message says that the target is known. A request is code, then 1 for wave64 or else 0.
[[noreturn]] void serve_parent(const Llvm& llvm, const Processor& processor, int channel) {
    ::prctl(PR_SET_DUMPABLE, 0);
    // Neither LLVM's complaints nor our own crash handlers may touch the terminal.
    for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
        std::signal(signal, SIG_DFL);
    ::close(STDOUT_FILENO);
    ::close(STDERR_FILENO);
    // LLVM may call exit(). The last handler registered runs first, so the parent's never do.
    std::atexit([] { ::_exit(1); });

    const auto create = [&](const char* features) {
        return llvm.create("amdgcn-amd-amdhsa", std::string(processor.name).c_str(), features,
                           nullptr, 0, nullptr, nullptr);
    };
    void* const native = create("");
    const bool has_both_sizes = processor.generation >= 10 && !processor.is_gfx125();
    void* const wave64 = has_both_sizes ? create("+wavefrontsize64") : native;
    if (native == nullptr || wave64 == nullptr || !send_message(channel, "")) ::_exit(1);
    while (const auto request = receive_message(channel)) {
        const Bytes code = bytes_of(*request).first(request->size() - 1);
        send_message(channel, decoded_lines(llvm, request->back() != 0 ? wave64 : native, code));
    }
    ::_exit(0);
}

// Every direct branch keeps its distance, in words from the next instruction, in its low half.
std::optional<LinkAddress> branch_target_of(const sym::Instruction& instruction, Bytes bytes) {
    const std::string_view text = instruction.text;
    const bool through_registers =
        text.starts_with("s_cbranch_g_fork") || text.starts_with("s_cbranch_join");
    if (through_registers || !(text.starts_with("s_branch") || text.starts_with("s_cbranch_") ||
                               text.starts_with("s_call_"))) {
        return std::nullopt;
    }
    return instruction.address + kWordBytes * (1 + ByteCursor(bytes).read<int16_t>());
}

}  // namespace

Status Disassembler::launch() {
    const Processor* processor = target_.processor;
    if (processor == nullptr) {
        return fail("cannot disassemble for the target {}, which this numatop does not know",
                    target_.name);
    }
    static const Result<Llvm> loaded = load_llvm();
    const Llvm llvm = TRY(loaded);
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        return fail_errno("cannot start the disassembler");
    }
    UniqueFd ours(ends[0]), theirs(ends[1]);
    child_ = ::fork();
    if (child_ < 0) return fail_errno("cannot start the disassembler");
    if (child_ == 0) {
        ours.reset();
        serve_parent(llvm, *processor, theirs.get());
    }
    theirs.reset();
    channel_ = std::move(ours);
    if (receive_message(channel_.get())) return {};
    stop();
    return fail("the installed LLVM {} cannot disassemble {}{}", llvm.version, processor->name,
                processor->generation >= 8 ? "; install a newer libLLVM" : "");
}

void Disassembler::stop() {
    if (!channel_) return;
    ::shutdown(channel_.get(), SHUT_RDWR);
    channel_.reset();
    TEMP_FAILURE_RETRY(::waitpid(child_, nullptr, 0));
}

Result<std::vector<sym::Instruction>> Disassembler::decode(bool wave64, LinkAddress start,
                                                           Bytes code) {
    if (!channel_) TRY(launch());
    send_message(channel_.get(), std::string(text_of(code)) + static_cast<char>(wave64));
    const auto answer = receive_message(channel_.get());
    if (!answer) {
        stop();
        return fail("LLVM crashed on the {} bytes at {:#x}, which may not be {} code", code.size(),
                    raw(start), target_.name);
    }
    std::vector<sym::Instruction> instructions;
    ByteCursor rest(code);
    for (const absl::string_view piece : absl::StrSplit(*answer, '\n', absl::SkipEmpty())) {
        const std::string_view line(piece.data(), piece.size());
        const size_t space = line.find(' ');
        sym::Instruction instruction{start + rest.position(),
                                     parse_integer<uint8_t>(line.substr(0, space)).value_or(0),
                                     std::string(line.substr(space + 1))};
        if (instruction.size == 0) continue;
        instruction.target = branch_target_of(instruction, rest.take(instruction.size));
        instructions.push_back(std::move(instruction));
    }
    return instructions;
}

}  // namespace numatop::gpu
