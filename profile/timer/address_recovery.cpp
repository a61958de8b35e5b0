#include "profile/timer/address_recovery.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>

#include "common/os/process_memory.h"
#include "profile/timer/blame.h"
#include "sym/module.h"

namespace numatop {
namespace {

using timer::CodeMap;
using timer::CodePosition;
using timer::Decoder;
using timer::Recipe;

// A cache that reaches its limit starts afresh; what is hot is back within a few samples.
constexpr size_t kMaxRecipes = 48 << 10;  // of about 200 bytes
constexpr size_t kMaxMappedCodeBytes = 2 << 20;

// Code without a known start, or in a function too large to sweep, is read around the pc.
constexpr size_t kMaxFunctionBytes = 256 << 10;
constexpr size_t kBytesBehind = 128;
constexpr size_t kBytesAhead = 256;

constexpr uint64_t kX86PageBytes = 4096;

// A JIT compiler may put other code at the same address.
constexpr Time kLiveCodeLifetime = std::chrono::milliseconds(500);

Recipe recipe_from_window(Bytes code, size_t pc, Decoder& decoder) {
    const size_t behind = std::min(pc, kBytesBehind);
    const Bytes window =
        code.subspan(pc - behind, behind + std::min(code.size() - pc, kBytesAhead));
    const auto position = static_cast<CodePosition>(behind);
    return assign_blame(CodeMap::around(decoder, window, position), position);
}

// Recipes for code in files, shared by every process that maps them.
class FileRecipes {
public:
    // Null where the module does not have the code.
    const Recipe* find(sym::Location code, Decoder& decoder) {
        if (recipes_.size() >= kMaxRecipes) *this = {};
        const uint64_t module =
            uint64_t{code.module->serial()} << 1 | (decoder.is_32_bit() ? 1 : 0);
        const auto [it, is_new] = recipes_.try_emplace({module, code.offset});
        if (is_new) it->second = work_out(functions_[module], code, decoder);
        return it->second ? &*it->second : nullptr;
    }

private:
    using Functions = std::map<FileOffset, CodeMap, std::greater<>>;  // by start

    std::optional<Recipe> work_out(Functions& functions, sym::Location code, Decoder& decoder) {
        auto function = functions.lower_bound(code.offset);
        if (function == functions.end() ||
            code.offset - function->first >= function->second.size()) {
            const auto block = code.module->code_around(code.offset);
            if (!block || code.offset - block->start >= block->bytes.size()) return std::nullopt;
            if (block->bytes.size() > kMaxFunctionBytes) {
                return recipe_from_window(block->bytes, code.offset - block->start, decoder);
            }
            make_room_for(block->bytes.size() + sizeof(CodeMap));
            function =
                functions.insert_or_assign(block->start, CodeMap(decoder, block->bytes)).first;
        }
        return assign_blame(function->second,
                            static_cast<CodePosition>(code.offset - function->first));
    }

    void make_room_for(size_t bytes) {
        mapped_bytes_ += bytes;
        if (mapped_bytes_ <= kMaxMappedCodeBytes) return;
        for (auto& [module, functions] : functions_) functions.clear();
        mapped_bytes_ = bytes;
    }

    // A module's code differs by the mode that it runs in.
    absl::flat_hash_map<std::pair<uint64_t, FileOffset>, std::optional<Recipe>> recipes_;
    absl::flat_hash_map<uint64_t, Functions> functions_;
    size_t mapped_bytes_ = 0;
};

// Recipes for code that only a running process has.
class LiveRecipes {
public:
    const Recipe& find(ProcessId pid, VirtualAddress pc, Decoder& decoder) {
        if (entries_.size() >= kMaxRecipes) entries_.clear();
        Entry& entry = entries_[{pid, pc}];
        const Time now = monotonic_now();
        if (now >= entry.expiry) {
            entry.expiry = now + kLiveCodeLifetime;
            refresh(entry, pid, pc, decoder);
        }
        return entry.recipe;
    }

private:
    struct Entry {
        Time expiry{};
        size_t code_hash = 0;
        Recipe recipe;
    };

    // A process that has exited since the sample keeps the recipe it had.
    static void refresh(Entry& entry, ProcessId pid, VirtualAddress pc, Decoder& decoder) {
        std::array<std::byte, kBytesBehind + kBytesAhead> buffer{};
        size_t behind = kBytesBehind;
        auto size = os::read_process_memory(pid, pc - behind, buffer);
        if (!size && raw(pc) % kX86PageBytes < behind) {
            behind = raw(pc) % kX86PageBytes;  // the page before may not be mapped
            size = os::read_process_memory(pid, pc - behind, buffer);
        }
        if (!size || *size <= behind) return;

        const Bytes code = Bytes(buffer).first(*size);
        const size_t hash = absl::HashOf(text_of(code), decoder.is_32_bit());
        if (std::exchange(entry.code_hash, hash) == hash) return;
        entry.recipe = recipe_from_window(code, behind, decoder);
    }

    absl::flat_hash_map<std::pair<ProcessId, VirtualAddress>, Entry> entries_;
};

}  // namespace

struct AddressRecovery::State {
    Decoder decoder_64{false}, decoder_32{true};
    FileRecipes files;
    LiveRecipes live;
};

AddressRecovery::AddressRecovery() : state_(std::make_unique<State>()) {}
AddressRecovery::~AddressRecovery() = default;

std::optional<RecoveredAccess> AddressRecovery::recover(sym::Location code,
                                                        const perf::UserRegisters& registers,
                                                        std::optional<ProcessId> live_pid) {
    const auto pc = registers.get(perf::kX86Registers.pc);
    if (!pc) return std::nullopt;
    Decoder& decoder = registers.is_32_bit ? state_->decoder_32 : state_->decoder_64;
    const Recipe* recipe = code.module != nullptr ? state_->files.find(code, decoder) : nullptr;
    if (recipe == nullptr && live_pid) {
        recipe = &state_->live.find(*live_pid, VirtualAddress{*pc}, decoder);
    }
    return recipe != nullptr ? follow(*recipe, registers) : std::nullopt;
}

}  // namespace numatop
