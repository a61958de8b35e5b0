// Capstone is loaded when the first arm64 instruction is met. Its tables for a dozen architectures
// have 77,000 relocations, which would double the time that a short command takes.

#include "sym/arm64/capstone.h"

#include <dlfcn.h>

namespace numatop::sym::arm64 {
namespace {

struct Capstone {
    Capstone() {
        const std::string name = fmt::format("libcapstone.so.{}", CS_API_MAJOR);
        void* library = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
        const auto bind = [&]<typename Function>(Function& function, const char* symbol) {
            function = reinterpret_cast<Function>(::dlsym(library, symbol));
            return function != nullptr;
        };
        if (library == nullptr || !bind(open, "cs_open") || !bind(close, "cs_close") ||
            !bind(option, "cs_option") || !bind(next, "cs_disasm_iter")) {
            status = fail("arm64 code needs {}: install libcapstone{}", name, CS_API_MAJOR);
        }
    }

    Status status;
    decltype(&cs_open) open = nullptr;
    decltype(&cs_close) close = nullptr;
    decltype(&cs_option) option = nullptr;
    decltype(&cs_disasm_iter) next = nullptr;
};

const Capstone& capstone() {
    static const Capstone kLibrary;
    return kLibrary;
}

class Handle {
public:
    Handle() {
        if (capstone().status && capstone().open(CS_ARCH_ARM64, CS_MODE_ARM, &handle_) == CS_ERR_OK)
            capstone().option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    }
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {
        if (handle_ != 0) capstone().close(&handle_);
    }

    const cs_insn* disassemble(uint32_t word, uint64_t address) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(&word);
        size_t size = sizeof word;
        result_.detail = &detail_;
        const bool is_known =
            handle_ != 0 && capstone().next(handle_, &bytes, &size, &address, &result_);
        return is_known ? &result_ : nullptr;
    }

private:
    csh handle_ = 0;
    cs_insn result_{};
    cs_detail detail_{};
};

}  // namespace

const Status& decoder_status() {
    return capstone().status;
}

const cs_insn* disassemble(uint32_t word, LinkAddress address) {
    thread_local const auto kHandle = std::make_unique<Handle>();
    return kHandle->disassemble(word, raw(address));
}

}  // namespace numatop::sym::arm64
