#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sym/location.h"
#include "sym/unwind/frame_analysis.h"

namespace numatop::sym {

class ElfModule;

// Machine code that starts at a known instruction boundary.
struct CodeBlock {
    FileOffset start{};
    std::vector<std::byte> bytes;
};

// One body of code or data with names: an ELF file, the kernel, a JIT map or a GPU code object.
// Every process that maps it shares one. It loads its tables on first use and may drop them again;
// where its file cannot be read, every question has an empty answer. One thread uses it.
class Module : public std::enable_shared_from_this<Module> {
public:
    virtual ~Module() = default;

    virtual const std::string& path() const = 0;
    virtual std::string build_id() = 0;  // raw bytes; empty where there is none

    virtual std::optional<Symbol> function_at(FileOffset offset) = 0;

    // Innermost inlined frame first, the function itself last. Empty without line information.
    virtual std::vector<SourceFrame> source_at(FileOffset offset) = 0;

    // The function around `offset`, bounded by its symbol or else by its unwind entry. Nothing
    // for code that may change or has no file.
    virtual std::optional<CodeBlock> code_around(FileOffset offset) = 0;

    // For code without a name: the start of its function or, if it is generated, of its mapping.
    virtual std::optional<FileOffset> unnamed_function_start(FileOffset /*offset*/) { return {}; }

    // `is_exact` is false for a return address that was stepped back.
    virtual UnwindRule unwind_rule_at(FileOffset /*offset*/, bool /*is_exact*/,
                                      const UnwindRegisters& /*registers*/) {
        return {};
    }

    // Says how many bytes there were.
    virtual size_t read_code(FileOffset /*offset*/, std::span<std::byte> /*into*/) { return 0; }
    ReadCode code_reader() { return std::bind_front(&Module::read_code, this); }

    // Why names are missing, where the user can do something about it; else empty.
    virtual std::string problem() const = 0;

    // Null for a module without an ELF image.
    virtual ElfModule* as_elf() { return nullptr; }

    // For the store: what the tables take, dropping them, and a chance to notice what has changed.
    virtual size_t memory_bytes() const { return 0; }
    virtual void evict() {}
    virtual void refresh() {}
    bool take_used_flag() { return std::exchange(used_, false); }

    // Unlike its address, never that of an earlier module.
    uint32_t serial() const { return serial_; }
    // The same, and it changes whenever the code may have.
    uint32_t code_serial() const { return code_serial_; }

protected:
    void note_use() { used_ = true; }
    void note_new_code() { code_serial_ = ++last_serial_; }

private:
    static inline std::atomic<uint32_t> last_serial_ = 0;
    uint32_t serial_ = ++last_serial_, code_serial_ = serial_;
    bool used_ = false;
};

}  // namespace numatop::sym
