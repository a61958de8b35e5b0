#include "sym/hotspot/frame_scan.h"

#include <absl/container/flat_hash_set.h>

#include <bit>

#include "sym/types/machine_code.h"

namespace numatop::sym::hotspot {
namespace {

using types::Operation;

constexpr size_t kMaxScannedInstructions = 4096, kMaxStoredSlots = 256;
constexpr uint64_t kScanWindowBytes = 256, kLongestInstruction = 15;
constexpr Recovery kUnknownValue{Recovery::Kind::unsupported};
// Stands for rsp after it has been rounded down, which no register at the start gives.
constexpr uint8_t kAlignedStack = 16;

bool is_known(Recovery value) {
    return value != kUnknownValue && value.base != kAlignedStack;
}

Recovery plus(Recovery value, int64_t bytes) {
    if (bytes == 0) return value;
    if (value.kind != Recovery::Kind::sum || bytes != static_cast<int32_t>(bytes))
        return kUnknownValue;
    return Recovery::sum(value.base, value.offset + bytes);
}

// The registers and the stack along one path, in terms of the registers at its start.
class PathState {
public:
    PathState() {
        for (uint8_t number = 0; number < kRegisters; ++number)
            registers_[number] = Recovery::sum(number, 0);
    }

    Recovery operator[](uint8_t number) const {
        return number < kRegisters ? registers_[number] : kUnknownValue;
    }

    Recovery load(Recovery address) const {
        if (address.kind != Recovery::Kind::sum || slots_.size() > kMaxStoredSlots)
            return kUnknownValue;
        const auto stored = std::ranges::find(slots_, address, &Slot::address);
        return stored != slots_.end() ? stored->value
                                      : Recovery::load(address.base, address.offset);
    }

    // `code` starts with the instruction.
    void run(const Operation& operation, std::string_view code) {
        auto after = registers_;
        for (uint8_t number = 0; number < kRegisters; ++number) {
            if ((operation.written >> number & 1) != 0) after[number] = kUnknownValue;
        }
        for (const types::Assignment& assignment : operation.assignments) {
            using enum types::Assignment::Kind;
            if (assignment.kind == sum) after[assignment.to] = value_of(assignment.of);
            if (assignment.kind == multiple && assignment.to == kRsp)
                after[kRsp] = Recovery::sum(kAlignedStack, 0);
            if (assignment.kind == load) after[assignment.to] = this->load(value_of(assignment.of));
        }
        const Recovery top = registers_[kRsp];
        const auto opcode = static_cast<uint8_t>(code[code[0] == '\x41' ? 1 : 0]);
        if (opcode >> 3 == 0x58 >> 3) {  // pop
            const int popped = std::countr_zero(operation.written & ~(1U << kRsp));
            after[popped < kRegisters ? popped : kRsp] = load(top);
        } else if (opcode == 0xc9) {  // leave
            // A stub that saves every register brings back the rbp that it has had all along.
            const bool was_restored = registers_[kRbp].kind == Recovery::Kind::load;
            const Recovery base = was_restored ? Recovery::sum(kRbp, 0) : registers_[kRbp];
            after[kRsp] = plus(base, 8);
            after[kRbp] = load(base);
        } else if (opcode == 0x9c || opcode == 0x9d) {  // pushf, popf
            after[kRsp] = plus(top, opcode == 0x9c ? -8 : 8);
        }
        for (const types::Access& access : operation.accesses) {
            if (access.is_store) store(value_of(access.address), (*this)[access.stored]);
        }
        registers_ = after;
    }

private:
    static constexpr uint8_t kRegisters = 16;
    struct Slot {
        Recovery address, value;
    };

    Recovery value_of(const types::Sum& sum) const {
        return sum.index == kNoRegister ? plus((*this)[sum.base], sum.constant) : kUnknownValue;
    }

    void store(Recovery address, Recovery value) {
        const bool is_on_stack =
            address.kind == Recovery::Kind::sum &&
            (address.base == kRsp || address.base == kRbp || address.base == kAlignedStack);
        if (!is_on_stack || slots_.size() > kMaxStoredSlots) return;
        std::erase_if(slots_, [&](const Slot& slot) { return slot.address == address; });
        slots_.push_back({address, value});
    }

    std::array<Recovery, kRegisters> registers_;
    std::vector<Slot> slots_;
};

class Scan {
public:
    Scan(Memory& memory, const ScannedCode& code) : memory_(memory), code_(code) {}

    std::optional<FrameExit> from(VirtualAddress pc) {
        std::optional<FrameExit> by_jump;
        for (paths_.emplace_back(pc, PathState()); !paths_.empty();) {
            auto [start, state] = std::move(paths_.back());
            paths_.pop_back();
            const auto exit = follow(start, state);
            if (!exit || !is_known(exit->stack_pointer) || !is_known(exit->return_address))
                continue;
            if (!exit->is_by_jump) return exit;
            if (!by_jump) by_jump = exit;
        }
        return by_jump;
    }

private:
    // Leaves the branches that it does not take for later.
    std::optional<FrameExit> follow(VirtualAddress pc, PathState& state) {
        using enum Operation::Flow;
        while (code_.range.contains(pc) && seen_.size() < kMaxScannedInstructions &&
               seen_.insert(pc).second) {
            const Operation* operation = decode(pc);
            if (operation == nullptr) break;
            const std::string_view bytes =
                text_of(window_).substr(pc - window_start_, operation->size);
            const VirtualAddress target{raw(operation->target)};
            const auto exit_here = [&] {
                return FrameExit{plus(state[kRsp], 8), state.load(state[kRsp]), state[kRbp],
                                 operation->flow != stop};
            };
            pc = pc + operation->size;
            switch (operation->flow) {
            case stop: return bytes == "\xc3" ? std::optional(exit_here()) : std::nullopt;
            case computed_jump:
                if (code_.is_recorded_call) return std::nullopt;
                return exit_by_computed_jump(state, bytes);
            case jump:
                if (!code_.range.contains(target)) return exit_here();
                pc = target;
                break;
            case branch: paths_.emplace_back(target, state); break;
            case call:
                if (code_.is_recorded_call && code_.is_recorded_call(pc)) {
                    const Recovery top = plus(state[kRsp], code_.frame_bytes);
                    return FrameExit{top, state.load(plus(top, -8)), state.load(plus(top, -16))};
                }
                [[fallthrough]];
            case next:
                if (bytes == "\xf4") return std::nullopt;  // hlt
                state.run(*operation, bytes);
                break;
            case padding: break;
            }
        }
        return std::nullopt;
    }

    FrameExit exit_by_computed_jump(const PathState& state, std::string_view jump) const {
        // On the way to a handler, the return address has been popped.
        const Recovery slot =
            plus(state[kRsp], code_.role == ScannedCode::Role::exception ? -8 : 0);
        FrameExit exit{plus(slot, 8), state.load(slot), state[kRbp], true};
        // The interpreter is entered through rcx, and told its caller's rsp in r13. The other way
        // leads to compiled code, from a caller that hangs from rbp.
        if (code_.role == ScannedCode::Role::adapter)
            exit.stack_pointer = jump == "\xff\xe1" ? state[kR13] : Recovery::sum(kRsp, 0);
        return exit;
    }

    const Operation* decode(VirtualAddress pc) {
        const LinkAddress address{raw(pc)};
        ++next_;
        if (next_ < operations_.size() && operations_[next_].address == address)
            return &operations_[next_];
        if (pc < window_start_ || pc - window_start_ + kLongestInstruction > window_.size()) {
            window_start_ = pc;
            window_ = memory_.some_bytes(pc, kScanWindowBytes);
        }
        const Bytes rest = Bytes(window_).subspan(pc - window_start_);
        operations_.clear();
        next_ = 0;
        types::decode_x86_64(address, rest.first(std::min(rest.size(), 2 * kLongestInstruction)),
                             operations_);
        return operations_.empty() ? nullptr : operations_.data();
    }

    Memory& memory_;
    const ScannedCode& code_;
    std::vector<std::pair<VirtualAddress, PathState>> paths_;
    absl::flat_hash_set<VirtualAddress> seen_;
    VirtualAddress window_start_{};
    std::vector<std::byte> window_;
    std::vector<Operation> operations_;  // within the window
    size_t next_ = 0;
};

}  // namespace

FrameExit FrameExit::of_whole_frame(uint32_t frame_bytes) {
    return {Recovery::sum(kRsp, frame_bytes), Recovery::load(kRsp, int64_t{frame_bytes} - 8),
            Recovery::load(kRsp, int64_t{frame_bytes} - 16)};
}

std::optional<FrameExit> scan_to_exit(Memory& memory, const ScannedCode& code, VirtualAddress pc) {
    return Scan(memory, code).from(pc);
}

}  // namespace numatop::sym::hotspot
