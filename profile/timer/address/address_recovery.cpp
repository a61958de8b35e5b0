#include "profile/timer/address/address_recovery.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <map>

#include "profile/timer/address/instruction_set.h"
#include "sym/arm64/instruction.h"
#include "sym/module.h"

namespace numatop {
namespace {

using timer::CodePosition;
using timer::InstructionSet;
using timer::Recipe;

// A cache that reaches its limit starts afresh; what is hot is back within a few samples.
constexpr size_t kMaxRecipes = 48 << 10;  // of about 200 bytes
constexpr size_t kMaxMappedCodeBytes = 2 << 20;

// Code without a known start, or in a function too large to sweep, is read around the pc.
constexpr size_t kMaxFunctionBytes = 256 << 10;
constexpr size_t kBytesBehind = 128;
constexpr size_t kBytesAhead = 256;

constexpr uint64_t kSmallestPageBytes = 4096;

// A JIT compiler may put other code at the same address.
constexpr Time kLiveCodeLifetime = std::chrono::milliseconds(500);

Recipe recipe_from_window(Bytes code, size_t pc, const InstructionSet& instructions) {
    const size_t behind = std::min(pc, kBytesBehind);
    const Bytes window =
        code.subspan(pc - behind, behind + std::min(code.size() - pc, kBytesAhead));
    return instructions.recipe_in_window(window, static_cast<CodePosition>(behind));
}

// Recipes for code in files, shared by every process that maps them.
class FileRecipes {
public:
    // Null where the module does not have the code.
    const Recipe* find(sym::Location code, const InstructionSet& instructions) {
        if (recipes_.size() >= kMaxRecipes) *this = {};
        const ModuleKey module{code.module->serial(), &instructions};
        const auto [it, is_new] = recipes_.try_emplace({module, code.offset});
        if (is_new) it->second = work_out(functions_[module], code, instructions);
        return it->second ? &*it->second : nullptr;
    }

private:
    // A module's code differs by the mode that it runs in.
    using ModuleKey = std::pair<uint32_t, const InstructionSet*>;
    struct Function {
        size_t bytes = 0;
        InstructionSet::Function recipe_at;
    };
    using Functions = std::map<FileOffset, Function, std::greater<>>;  // by start

    std::optional<Recipe> work_out(Functions& functions, sym::Location code,
                                   const InstructionSet& instructions) {
        auto function = functions.lower_bound(code.offset);
        if (function == functions.end() ||
            code.offset - function->first >= function->second.bytes) {
            const auto block = code.module->code_around(code.offset);
            if (!block || code.offset - block->start >= block->bytes.size()) return std::nullopt;
            if (block->bytes.size() > kMaxFunctionBytes) {
                return recipe_from_window(block->bytes, code.offset - block->start, instructions);
            }
            make_room_for(block->bytes.size() + sizeof(Function));
            Function read{block->bytes.size(), instructions.read_function(block->bytes)};
            function = functions.insert_or_assign(block->start, std::move(read)).first;
        }
        return function->second.recipe_at(static_cast<CodePosition>(code.offset - function->first));
    }

    void make_room_for(size_t bytes) {
        mapped_bytes_ += bytes;
        if (mapped_bytes_ <= kMaxMappedCodeBytes) return;
        for (auto& [module, functions] : functions_) functions.clear();
        mapped_bytes_ = bytes;
    }

    absl::flat_hash_map<std::pair<ModuleKey, FileOffset>, std::optional<Recipe>> recipes_;
    absl::flat_hash_map<ModuleKey, Functions> functions_;
    size_t mapped_bytes_ = 0;
};

// Recipes for code that only a running process has.
class LiveRecipes {
public:
    const Recipe& find(const perf::Sample& sample, const CodeReader& read,
                       const InstructionSet& instructions) {
        if (entries_.size() >= kMaxRecipes) entries_.clear();
        Entry& entry = entries_[{sample.pid, sample.ip, &instructions}];
        if (sample.time >= entry.expiry) {
            entry.expiry = sample.time + kLiveCodeLifetime;
            refresh(entry, sample.ip, read, instructions);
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
    static void refresh(Entry& entry, VirtualAddress pc, const CodeReader& read,
                        const InstructionSet& instructions) {
        std::array<std::byte, kBytesBehind + kBytesAhead> buffer{};
        size_t behind = kBytesBehind;
        size_t size = read(pc - behind, buffer);
        if (size == 0 && raw(pc) % kSmallestPageBytes < behind) {
            behind = raw(pc) % kSmallestPageBytes;  // the page before may not be mapped
            size = read(pc - behind, buffer);
        }
        if (size <= behind) return;

        const Bytes code = Bytes(buffer).first(size);
        const size_t hash = absl::HashOf(text_of(code));
        if (std::exchange(entry.code_hash, hash) == hash) return;
        entry.recipe = recipe_from_window(code, behind, instructions);
    }

    absl::flat_hash_map<std::tuple<ProcessId, VirtualAddress, const InstructionSet*>, Entry>
        entries_;
};

const InstructionSet* instruction_set_of(sym::Architecture architecture, bool is_32_bit,
                                         Skid skid) {
    switch (architecture) {
    case sym::Architecture::x86_64:
    case sym::Architecture::i386: return &timer::x86_instructions(is_32_bit, skid);
    case sym::Architecture::arm64: return is_32_bit ? nullptr : timer::arm64_instructions(skid);
    default: return nullptr;
    }
}

}  // namespace

Status can_recover_addresses(sym::Architecture architecture) {
    if (architecture == sym::Architecture::arm64) return sym::arm64::decoder_status();
    return architecture == sym::Architecture::other ? fail("it needs an x86 or arm64 CPU")
                                                    : Status();
}

struct AddressRecovery::State {
    sym::Architecture architecture;
    Skid skid;
    uint32_t line_bytes;
    FileRecipes files;
    LiveRecipes live;
    timer::ExpectedHits hits;

    const Recipe* recipe_for(const perf::Sample& sample, sym::Location code,
                             const CodeReader& read_code, const InstructionSet* set) {
        if (set == nullptr || sample.mode != perf::CpuMode::user || sample.registers.mask == 0)
            return nullptr;
        const Recipe* recipe = code.module != nullptr ? files.find(code, *set) : nullptr;
        return recipe == nullptr && read_code ? &live.find(sample, read_code, *set) : recipe;
    }
};

AddressRecovery::AddressRecovery(sym::Architecture architecture, Skid skid, uint32_t line_bytes)
    : state_(std::make_unique<State>(architecture, skid, line_bytes)) {}
AddressRecovery::~AddressRecovery() = default;

RecoveredAccess AddressRecovery::recover(const perf::Sample& sample, sym::Location code,
                                         const CodeReader& read_code) {
    const auto* set =
        instruction_set_of(state_->architecture, sample.registers.is_32_bit, state_->skid);
    if (set != nullptr && sample.mode == perf::CpuMode::kernel) return set->kernel_copy_in(sample);
    const Recipe* recipe = state_->recipe_for(sample, code, read_code, set);
    if (recipe == nullptr) return {.instruction = sample.ip};
    return follow(*recipe, *set, sample, state_->line_bytes, state_->hits);
}

std::optional<bool> AddressRecovery::writes(const perf::Sample& fault, sym::Location code,
                                            const CodeReader& read_code) {
    const auto* set =
        instruction_set_of(state_->architecture, fault.registers.is_32_bit, Skid::none);
    const Recipe* recipe = state_->recipe_for(fault, code, read_code, set);
    return recipe != nullptr ? writes_data_address(*recipe, fault) : std::nullopt;
}

}  // namespace numatop
