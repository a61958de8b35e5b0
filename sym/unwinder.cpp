#include "sym/unwinder.h"

#include "sym/arm64/frames.h"
#include "sym/unwind/untabled_code.h"

namespace numatop::sym {
namespace {

constexpr int kRuleCacheBits = 14;
constexpr int kMaxUnrecordedWords = 2;

// GCC passes a std::optional through memory, which stalls the CPU at every frame.
struct MaybeWord {
    uint64_t value = 0;
    bool is_known = false;
};

const UnwindRegisters& registers_of(Architecture architecture) {
    return architecture == Architecture::arm64  ? kArm64Unwind
           : architecture == Architecture::i386 ? kI386Unwind
                                                : kX64Unwind;
}

// On arm64 the saved frame pointer lies anywhere in its frame, so following it gives no true stack
// pointer. The caller's frame can then be found only if it keeps a frame pointer too.
Recovery cfa_by_frame_pointer(const UnwindRule& rule) {
    const Recovery saved = rule.frame_pointer;
    const bool keeps_one =
        saved == Recovery::load(kCfaRegister, saved.offset) &&
        rule.return_address == Recovery::load(kCfaRegister, int64_t{saved.offset} + 8);
    return keeps_one ? Recovery::sum(kArm64Unwind.frame_pointer, -int64_t{saved.offset})
                     : Recovery{Recovery::Kind::unsupported};
}

}  // namespace

// The registers of one frame, as far as they are known, over the sampled stack.
class Unwinder::FrameState {
public:
    FrameState(const StackSample& sample, const UnwindRegisters& numbers)
        : stack_(sample.stack),
          stack_start_(raw(sample.stack_pointer)),
          numbers_(numbers),
          known_(sample.known_registers) {
        std::ranges::copy(sample.registers, values_.begin());
        set(numbers.stack_pointer, raw(sample.stack_pointer));
        set(numbers.frame_pointer, raw(sample.frame_pointer));
        if (sample.link_register) set(kArm64LinkRegister, raw(*sample.link_register));
    }

    MaybeWord get(uint8_t number) const {
        if (number >= values_.size() || (known_ >> number & 1) == 0) return {};
        return {values_[number], true};
    }

    VirtualAddress stack_pointer() const { return VirtualAddress{values_[numbers_.stack_pointer]}; }

    const UnwindRegisters& numbers() const { return numbers_; }

    // What a return would take if no frame had been made, or only the frame pointer been pushed.
    MaybeWord return_address_without_frame() const {
        const MaybeWord top = recover(Recovery::load(numbers_.stack_pointer, 0));
        return top.is_known && top.value == values_[numbers_.frame_pointer]
                   ? recover(Recovery::load(numbers_.stack_pointer, numbers_.word_bytes))
                   : top;
    }

    // Becomes the caller's frame, and yields the return address.
    MaybeWord step(const UnwindRule& rule, bool was_interrupted) {
        const uint64_t stack_pointer = values_[numbers_.stack_pointer];
        const auto [cfa, has_cfa] = recover(rule.cfa);
        if (!has_cfa) return {};
        // Stacks grow down, except across a signal's own stack. Only a leaf takes none at all.
        const bool progresses = cfa > stack_pointer || (cfa == stack_pointer && was_interrupted);
        if (!progresses && !rule.is_signal_frame) return {};
        if (rule.is_guess && cfa % numbers_.word_bytes != 0) return {};
        set(kCfaRegister, cfa);
        const MaybeWord return_address = recover(rule.return_address);
        const MaybeWord frame_pointer = recover_saved(rule.frame_pointer, numbers_.frame_pointer);
        const MaybeWord base_pointer = recover_saved(rule.base_pointer, numbers_.base_pointer);
        known_ = 0;
        set(numbers_.stack_pointer, cfa);
        if (frame_pointer.is_known) set(numbers_.frame_pointer, frame_pointer.value);
        if (base_pointer.is_known) {
            set(numbers_.base_pointer == kNoRegister ? kArm64LinkRegister : numbers_.base_pointer,
                base_pointer.value);
        }
        return return_address;
    }

    Runtime::Frame as_frame(VirtualAddress pc, bool is_exact) const {
        const auto [frame_pointer, is_known] = get(numbers_.frame_pointer);
        return {pc, stack_pointer(),
                is_known ? std::optional(VirtualAddress{frame_pointer}) : std::nullopt, is_exact};
    }

    void become(const Runtime::Frame& frame) {
        known_ = 0;
        set(numbers_.stack_pointer, raw(frame.stack_pointer));
        if (frame.frame_pointer) set(numbers_.frame_pointer, raw(*frame.frame_pointer));
    }

private:
    void set(uint8_t number, uint64_t value) {
        if (number >= values_.size()) return;
        values_[number] = value;
        known_ |= uint64_t{1} << number;
    }

    [[gnu::always_inline]] MaybeWord recover(Recovery how) const {
        const MaybeWord base = get(how.base);
        if (!base.is_known) return {};
        const uint64_t address = base.value + how.offset;
        if (how.kind == Recovery::Kind::sum) return {address, true};
        const uint64_t position = address - stack_start_;
        if (how.kind != Recovery::Kind::load || position > stack_.size() ||
            stack_.size() - position < numbers_.word_bytes) {
            return {};
        }
        ByteCursor in(stack_.subspan(position));
        const uint64_t word = numbers_.word_bytes == 8 ? in.read<uint64_t>() : in.read<uint32_t>();
        return {word + how.addend, true};
    }

    [[gnu::always_inline]] MaybeWord recover_saved(Recovery how, uint8_t number) const {
        // In an epilogue the rule still names the slot, below the stack pointer, that the register
        // has just been popped from.
        const bool was_popped = how.kind == Recovery::Kind::load && how.base == kCfaRegister &&
                                values_[kCfaRegister] + how.offset < stack_start_;
        return how.kind == Recovery::Kind::unchanged || was_popped ? get(number) : recover(how);
    }

    Bytes stack_;
    uint64_t stack_start_;
    UnwindRegisters numbers_;
    std::array<uint64_t, kCfaRegister + 1> values_;  // as far as known_ says
    uint64_t known_;
};

Unwinder::CachedRule& Unwinder::cached_at(Location location, bool is_exact,
                                          const UnwindRegisters& registers) {
    if (cache_.empty()) cache_.resize(size_t{1} << kRuleCacheBits);
    const uint32_t module = location.module->code_serial();
    const uint64_t key = raw(location.offset) + (uint64_t{module} << 32);
    CachedRule& cached = cache_[key * 0x9e3779b97f4a7c15 >> (64 - kRuleCacheBits)];
    if (cached.module != module || cached.offset != location.offset ||
        cached.is_exact != is_exact) {
        cached = {module, is_exact, std::nullopt, location.offset,
                  location.module->unwind_rule_at(location.offset, is_exact, registers)};
        // The frame pointer would skip a caller, and on arm64 no rule is worked out in its place.
        if (cached.rule.is_guess && is_exact && &registers == &kArm64Unwind) {
            std::array<std::byte, 128> code{};
            const size_t size = location.module->read_code(location.offset, code);
            if (arm64::is_outside_its_frame(Bytes(code).first(size))) cached.rule = {};
        }
    }
    return cached;
}

bool Unwinder::is_outermost(Location caller, Architecture architecture) {
    return caller.module != nullptr && architecture != Architecture::other &&
           cached_at(caller, false, registers_of(architecture)).rule.return_address.kind ==
               Recovery::Kind::undefined;
}

bool Unwinder::may_return_to(AddressSpace& space, VirtualAddress address,
                             const UnwindRegisters& registers) {
    const Location caller = space.locate(address - 1);
    if (caller.module == nullptr) return false;
    if (space.runtime_at(caller) != nullptr) return true;
    CachedRule& cached = cached_at(caller, false, registers);
    if (!cached.may_be_caller) {
        cached.may_be_caller = cached.rule.is_signal_frame ||
                               frame_analysis_for(registers)->follows_call(
                                   caller.module->code_reader(), caller.offset + 1) != false;
    }
    return *cached.may_be_caller;
}

UnwindRule Unwinder::checked(AddressSpace& space, const FrameState& state, const UnwindRule& rule,
                             bool is_exact) {
    const UnwindRegisters& numbers = state.numbers();
    if (rule.is_inferred) {
        const auto [address, is_known] = FrameState(state).step(rule, is_exact);
        if (!is_known || may_return_to(space, VirtualAddress{address}, numbers)) return rule;
    }
    // Where there may be no frame, the frame pointer would skip a caller.
    if (is_exact && frame_analysis_for(numbers) != nullptr) {
        const auto [address, is_known] = state.return_address_without_frame();
        if (is_known && may_return_to(space, VirtualAddress{address}, numbers)) return {};
    }
    return frame_pointer_rule(numbers);
}

bool Unwinder::unwind(AddressSpace& space, const StackSample& sample,
                      std::vector<Location>& frames) {
    stack_top_.reset();
    frames.push_back(space.locate(sample.pc));
    if (sample.architecture == Architecture::other) return false;
    const size_t leaf_only = frames.size();
    const End end = walk(space, sample, 0, frames);
    if (end == End::outermost || frames.size() > leaf_only) return end != End::cut;
    if (space.runtime_at(space.locate(sample.pc)) != nullptr) return false;
    // Assembly may push without telling its table, as the C library's i386 memcpy does. A return
    // address that is found further up counts only if tables lead from it to the outermost frame.
    for (int words = 1; words <= kMaxUnrecordedWords; ++words) {
        if (walk(space, sample, words, frames) == End::outermost) return true;
        frames.resize(leaf_only);
    }
    return false;
}

Unwinder::End Unwinder::walk(AddressSpace& space, const StackSample& sample, int unrecorded_words,
                             std::vector<Location>& frames) {
    Location location = frames.back();
    const bool is_arm = sample.architecture == Architecture::arm64;
    const UnwindRegisters& numbers = registers_of(sample.architecture);
    const uint64_t address_mask = is_arm ? space.code_address_bits() : UINT64_MAX;
    FrameState state(sample, numbers);
    bool is_exact = true, followed_frame_pointer = false;
    for (size_t depth = 1; location.module && depth < kMaxFrames; ++depth) {
        if (Runtime* runtime = space.runtime_at(location)) {
            if (unrecorded_words != 0) return End::cut;
            const VirtualAddress pc{raw(location.offset) + (is_exact ? 0 : 1)};
            frames.pop_back();
            const auto caller = runtime->cross(sample, state.as_frame(pc, is_exact), frames);
            if (!caller) return End::cut;
            state.become(*caller);
            is_exact = followed_frame_pointer = false;
            location = space.locate(caller->pc - 1);
            if (location.module) frames.push_back(location);
            continue;
        }
        UnwindRule rule = cached_at(location, is_exact, numbers).rule;
        if (rule.is_guess || rule.is_inferred) {
            if (unrecorded_words != 0) return End::cut;
            rule = checked(space, state, rule, is_exact);
        }
        if (is_arm && followed_frame_pointer && !rule.is_guess)
            rule.cfa = cfa_by_frame_pointer(rule);
        if (unrecorded_words != 0 && depth == 1) {
            if (rule.cfa.kind != Recovery::Kind::sum || rule.cfa.base != numbers.stack_pointer)
                return End::cut;
            rule.cfa =
                Recovery::sum(rule.cfa.base, int64_t{rule.cfa.offset} +
                                                 int64_t{unrecorded_words} * numbers.word_bytes);
        }
        // A signal handler returns to the first instruction of its trampoline, not from a call.
        if (rule.is_signal_frame && !is_exact) frames.back().offset = location.offset + 1;
        if (rule.return_address.kind == Recovery::Kind::undefined) {
            // A coroutine's stack may lie within its thread's.
            if (!rule.is_signal_frame) stack_top_ = state.stack_pointer();
            return End::outermost;
        }
        const MaybeWord frame_pointer = state.get(numbers.frame_pointer);
        if (rule.is_guess && frame_pointer.is_known && frame_pointer.value == 0)
            return followed_frame_pointer ? End::null : End::cut;
        const auto [return_address, returns] = state.step(rule, is_exact);
        if (!returns) return End::cut;
        if (return_address == 0)
            return !rule.is_guess || followed_frame_pointer ? End::null : End::cut;
        followed_frame_pointer =
            rule.is_guess || (rule.is_inferred && rule.cfa.base == numbers.frame_pointer);
        // A return address may already lie in the next function.
        is_exact = rule.is_signal_frame;
        location = space.locate(VirtualAddress{return_address & address_mask} - (is_exact ? 0 : 1));
        if (location.module) frames.push_back(location);
    }
    return End::cut;
}

}  // namespace numatop::sym
