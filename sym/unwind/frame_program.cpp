#include "sym/unwind/frame_program.h"

#include <absl/container/inlined_vector.h>
#include <dwarf.h>

#include "sym/unwind/expression.h"

namespace numatop::sym {
namespace {

constexpr size_t kMaxRememberedStates = 64;

class FrameProgram {
public:
    FrameProgram(const CommonFrameEntry& common, const UnwindRegisters& registers,
                 LinkAddress start, LinkAddress pc)
        : common_(common), registers_(registers), location_(start), pc_(pc) {
        // Where no rule speaks of it, the return address is still in its register.
        rule_.return_address = from_register(common.return_address_column, 0);
        rule_.is_signal_frame = common.is_signal_frame;
    }

    bool run(Bytes instructions) {
        ByteCursor in(instructions);
        while (!in.at_end() && location_ <= pc_) step(in);
        return in.ok();
    }

    void keep_as_initial() { initial_ = rule_; }
    const UnwindRule& rule() const { return rule_; }

private:
    static Recovery from_register(uint64_t number, int64_t offset) {
        return number < kCfaRegister ? Recovery::sum(number, offset)
                                     : Recovery{Recovery::Kind::unsupported};
    }

    // Only the columns that lead to the next frame are followed.
    Recovery& column(UnwindRule& rule, uint64_t number) {
        if (number == common_.return_address_column) return rule.return_address;
        if (number == registers_.frame_pointer) return rule.frame_pointer;
        return number == registers_.base_pointer ? rule.base_pointer : ignored_;
    }

    int64_t scaled(uint64_t factor) const {
        return static_cast<int64_t>(factor * static_cast<uint64_t>(common_.data_alignment));
    }
    Recovery saved_at(uint64_t factor) const {
        return Recovery::load(kCfaRegister, scaled(factor));
    }
    void advance(uint64_t delta) { location_ = location_ + delta * common_.code_alignment; }
    void restore(uint64_t number) { column(rule_, number) = column(initial_, number); }

    Recovery read_expression(ByteCursor& in, bool starts_with_cfa) const {
        return fold_expression(in.take(in.read_uleb128()), registers_, pc_, starts_with_cfa);
    }

    void set_cfa(uint64_t number, int64_t offset) {
        cfa_register_ = number;
        cfa_offset_ = offset;
        rule_.cfa = from_register(number, offset);
    }

    void step(ByteCursor& in) {
        const auto operation = in.read<uint8_t>();
        const uint8_t operand = operation & 0x3f;
        switch (operation & 0xc0) {
        case DW_CFA_advance_loc: return advance(operand);
        case DW_CFA_offset: column(rule_, operand) = saved_at(in.read_uleb128()); return;
        case DW_CFA_restore: return restore(operand);
        default: break;
        }
        switch (operation) {
        case DW_CFA_nop:
        case DW_CFA_AARCH64_negate_ra_state: return;  // signatures are always stripped
        case DW_CFA_GNU_args_size: in.read_uleb128(); return;
        case DW_CFA_advance_loc1: return advance(in.read<uint8_t>());
        case DW_CFA_advance_loc2: return advance(in.read<uint16_t>());
        case DW_CFA_advance_loc4: return advance(in.read<uint32_t>());
        case DW_CFA_def_cfa_register: return set_cfa(in.read_uleb128(), cfa_offset_);
        case DW_CFA_def_cfa_offset:
            return set_cfa(cfa_register_, static_cast<int64_t>(in.read_uleb128()));
        case DW_CFA_def_cfa_offset_sf: return set_cfa(cfa_register_, scaled(in.read_sleb128()));
        case DW_CFA_def_cfa_expression: rule_.cfa = read_expression(in, false); return;
        case DW_CFA_remember_state:
            if (remembered_.size() == kMaxRememberedStates) return in.invalidate();
            return remembered_.push_back({rule_, cfa_register_, cfa_offset_});
        case DW_CFA_restore_state:
            if (remembered_.empty()) return in.invalidate();
            std::tie(rule_, cfa_register_, cfa_offset_) = remembered_.back();
            return remembered_.pop_back();
        default: return step_with_register(operation, in.read_uleb128(), in);
        }
    }

    void step_with_register(uint8_t operation, uint64_t number, ByteCursor& in) {
        Recovery& target = column(rule_, number);
        switch (operation) {
        case DW_CFA_def_cfa: return set_cfa(number, static_cast<int64_t>(in.read_uleb128()));
        case DW_CFA_def_cfa_sf: return set_cfa(number, scaled(in.read_sleb128()));
        case DW_CFA_restore_extended: return restore(number);
        case DW_CFA_undefined: target = {Recovery::Kind::undefined}; return;
        case DW_CFA_same_value: target = from_register(number, 0); return;
        case DW_CFA_register: target = from_register(in.read_uleb128(), 0); return;
        case DW_CFA_offset_extended: target = saved_at(in.read_uleb128()); return;
        case DW_CFA_offset_extended_sf: target = saved_at(in.read_sleb128()); return;
        case DW_CFA_GNU_negative_offset_extended: target = saved_at(-in.read_uleb128()); return;
        case DW_CFA_val_offset:
            target = Recovery::sum(kCfaRegister, scaled(in.read_uleb128()));
            return;
        case DW_CFA_val_offset_sf:
            target = Recovery::sum(kCfaRegister, scaled(in.read_sleb128()));
            return;
        case DW_CFA_expression: target = dereferenced(read_expression(in, true)); return;
        case DW_CFA_val_expression: target = read_expression(in, true); return;
        default: return in.invalidate();
        }
    }

    const CommonFrameEntry& common_;
    const UnwindRegisters& registers_;
    LinkAddress location_, pc_;
    UnwindRule rule_, initial_;
    uint64_t cfa_register_ = kNoRegister;
    int64_t cfa_offset_ = 0;
    Recovery ignored_;
    absl::InlinedVector<std::tuple<UnwindRule, uint64_t, int64_t>, 2> remembered_;
};

}  // namespace

std::optional<UnwindRule> run_frame_program(const CommonFrameEntry& common, Bytes instructions,
                                            const UnwindRegisters& registers, LinkAddress start,
                                            LinkAddress pc) {
    FrameProgram program(common, registers, start, pc);
    if (!program.run(bytes_of(common.instructions))) return std::nullopt;
    program.keep_as_initial();
    if (!program.run(instructions)) return std::nullopt;
    return program.rule();
}

}  // namespace numatop::sym
