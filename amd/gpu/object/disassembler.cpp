// LLVM ends the process when asked for a target that it does not know, and can crash on bytes that
// are no instructions. So each block is decoded in a forked child, which sends back lines of text.
#include "amd/gpu/object/disassembler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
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

// Writes "SIZE TEXT" for each instruction, after an empty line that says the target is known.
[[noreturn]] void decode_in_child(const Llvm& llvm, const Processor& processor, bool wave64,
                                  Bytes code, int out) {
    ::prctl(PR_SET_DUMPABLE, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Neither LLVM's complaints nor our own crash handlers may touch the terminal.
    for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE})
        std::signal(signal, SIG_DFL);
    ::close(STDOUT_FILENO);
    ::close(STDERR_FILENO);
    // LLVM may call exit(). The last handler registered runs first, so the parent's never do.
    std::atexit([] { ::_exit(1); });

    const char* features = wave64 && processor.generation >= 10 ? "+wavefrontsize64" : "";
    void* context = llvm.create("amdgcn-amd-amdhsa", std::string(processor.name).c_str(), features,
                                nullptr, 0, nullptr, nullptr);
    if (context == nullptr || !write_all(out, bytes_of("\n"))) ::_exit(1);
    std::string lines;
    std::array<char, 512> text{};
    while (!code.empty()) {
        size_t size = llvm.decode(context, code.data(), code.size(), 0, text.data(), text.size());
        if (size != 0) {
            lines += fmt::format("{} {}\n", size, trimmed(text.data()));
        } else if (code.size() >= kWordBytes) {
            size = kWordBytes;
            lines += fmt::format("{} .long {:#010x}\n", size, ByteCursor(code).read<uint32_t>());
        } else {
            size = 1;
            lines += fmt::format("{} .byte {:#04x}\n", size, ByteCursor(code).read<uint8_t>());
        }
        code = code.subspan(std::min(size, code.size()));
    }
    ::_exit(write_all(out, bytes_of(lines)) ? 0 : 1);
}

Result<std::string> decode_apart(const Llvm& llvm, const Processor& processor, bool wave64,
                                 Bytes code) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot start the disassembler");
    const UniqueFd from_child(ends[0]);
    UniqueFd to_parent(ends[1]);
    const pid_t child = ::fork();
    if (child < 0) return fail_errno("cannot start the disassembler");
    if (child == 0) decode_in_child(llvm, processor, wave64, code, to_parent.get());
    to_parent.reset();
    std::string output;
    std::vector<std::byte> chunk(64 << 10);
    while (const size_t got = read_up_to(from_child.get(), chunk).value_or(0)) {
        output += text_of(std::span(chunk).first(got));
    }
    TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0));
    return output;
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

Result<std::vector<sym::Instruction>> disassemble(const Target& target, bool wave64,
                                                  LinkAddress start, Bytes code) {
    if (target.processor == nullptr) {
        return fail("cannot disassemble for the target {}, which is newer than this numatop",
                    target.name);
    }
    static const Result<Llvm> loaded = load_llvm();
    const Llvm llvm = TRY(loaded);
    const std::string output = TRY(decode_apart(llvm, *target.processor, wave64, code));
    if (output.empty()) {
        return fail("the installed LLVM {} cannot disassemble {}{}", llvm.version,
                    target.processor->name,
                    target.processor->generation >= 8 ? "; install a newer libLLVM" : "");
    }
    std::vector<sym::Instruction> instructions;
    ByteCursor rest(code);
    for (const std::string_view line : lines_of(output)) {
        const size_t space = line.find(' ');
        sym::Instruction instruction{start + rest.position(),
                                     parse_integer<uint8_t>(line.substr(0, space)).value_or(0),
                                     std::string(line.substr(space + 1))};
        if (instruction.size == 0) continue;
        instruction.target = branch_target_of(instruction, rest.take(instruction.size));
        instructions.push_back(std::move(instruction));
    }
    if (!rest.at_end()) {
        return fail("LLVM {} crashed on the {} bytes at {:#x}, which may not be {} code",
                    llvm.version, code.size(), raw(start), target.processor->name);
    }
    return instructions;
}

}  // namespace numatop::gpu
