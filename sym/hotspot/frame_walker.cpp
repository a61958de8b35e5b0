#include "sym/hotspot/frame_walker.h"

#include <algorithm>

#include "sym/unwinder.h"

namespace numatop::sym::hotspot {
namespace {

constexpr std::string_view kInterpreterBlob = "Interpreter";
constexpr size_t kBytesPerKnownPc = 64;

// The return address of a frame that has been deoptimized is replaced by a handler's.
bool is_deopt_handler(const Blob& blob, VirtualAddress pc) {
    return std::ranges::count(blob.deopt_handlers, pc) != 0;
}

ScannedCode::Role role_of(std::string_view kind) {
    using enum ScannedCode::Role;
    if (kind.starts_with("I2C/C2I")) return adapter;
    return kind.find("xception") != kind.npos || kind.find("rethrow") != kind.npos ? exception
                                                                                   : other;
}

}  // namespace

// One frame over the sampled stack. Only the sampled frame has more registers than rsp and rbp.
class FrameWalker::Registers : public Runtime::Frame {
public:
    Registers(const StackSample& sample, const Frame& frame) : Frame(frame), sample_(sample) {}

    Time time() const { return sample_.time; }
    bool is_sampled() const {
        return is_exact && pc == sample_.pc && stack_pointer == sample_.stack_pointer;
    }
    VirtualAddress blamed_in(const Blob& blob) const {
        const bool has_it = is_sampled() && sample_.blamed && blob.code.contains(*sample_.blamed);
        return has_it ? *sample_.blamed : pc - (is_exact ? 0 : 1);
    }

    std::optional<VirtualAddress> operator[](uint8_t number) const {
        if (number == kRsp) return stack_pointer;
        if (number == kRbp) return frame_pointer;
        if (!is_sampled() || number >= sample_.registers.size() ||
            (sample_.known_registers >> number & 1) == 0) {
            return std::nullopt;
        }
        return VirtualAddress{sample_.registers[number]};
    }

    std::optional<VirtualAddress> operator()(Recovery how) const {
        const auto base = (*this)[how.base];
        if (!base) return std::nullopt;
        const VirtualAddress address = *base + how.offset;
        if (how.kind == Recovery::Kind::sum) return address;
        ByteCursor in(sample_.stack);
        in.seek(address - sample_.stack_pointer);
        const auto value = in.read<VirtualAddress>();
        return in.ok() ? std::optional(value) : std::nullopt;
    }

    // Whether the frame that hangs from rbp has yet to push this slot.
    bool lacks(int slot) const {
        return is_sampled() && frame_pointer && *frame_pointer >= stack_pointer &&
               *frame_pointer + slot < stack_pointer;
    }

private:
    const StackSample& sample_;
};

bool FrameWalker::follows_call(Blob& blob, VirtualAddress pc) {
    if (const auto it = blob.follows_call.find(pc); it != blob.follows_call.end())
        return it->second;
    const auto code = blob.is_dropped ? std::nullopt : memory_.object(pc - 5, 5);
    if (!code) return false;
    const bool is_direct = code->get<uint8_t>(0) == 0xe8,
               is_by_register = (code->get<uint16_t>(3) & 0xf8ff) == 0xd0ff;
    code_cache_.charge(kBytesPerKnownPc);
    return blob.follows_call[pc] = is_direct || is_by_register;
}

FrameWalker::Caller FrameWalker::leave(const Registers& frame, const FrameExit& exit,
                                       Callee callee) {
    const auto pc = frame(exit.return_address), stack_pointer = frame(exit.stack_pointer);
    if (!pc || !stack_pointer || *stack_pointer < frame.stack_pointer + (frame.is_exact ? 0 : 1))
        return std::nullopt;
    const Runtime::Frame caller{*pc, *stack_pointer, frame(exit.frame_pointer)};
    // Native code enters Java only through a stub.
    if (!holds(*pc))
        return callee == Callee::stub && !exit.is_by_jump ? Caller(caller) : std::nullopt;
    const auto blob = code_cache_.find(*pc, false, frame.time());
    if (!blob) return std::nullopt;
    // The interpreter pushes its return addresses itself; its frame is checked in the next step.
    if (blob->kind == kInterpreterBlob || blob->record_at(*pc) || is_deopt_handler(*blob, *pc))
        return caller;
    const bool needs_record = callee == Callee::method && !blob->record_list.empty();
    return !needs_record && follows_call(*blob, *pc) ? Caller(caller) : std::nullopt;
}

std::optional<FrameExit> FrameWalker::exit_at(Blob& blob, VirtualAddress pc) {
    if (const auto it = blob.exits.find(pc); it != blob.exits.end()) return it->second;
    if (blob.is_dropped) return std::nullopt;
    ScannedCode code{
        .range = blob.code, .frame_bytes = blob.frame_bytes, .role = role_of(blob.kind)};
    if (blob.kind == "nmethod")
        code.is_recorded_call = [&](VirtualAddress end) { return blob.record_at(end) != nullptr; };
    const auto exit = scan_to_exit(memory_, code, pc);
    if (!memory_.has_failed()) {
        blob.exits[pc] = exit;
        code_cache_.charge(kBytesPerKnownPc);
    }
    return exit;
}

FrameWalker::Caller FrameWalker::step_over_edge(const Registers& frame,
                                                const InterpreterEdges::Edge& edge,
                                                std::vector<Location>& frames) {
    const auto address = edge.is_entry ? frame[kRbx] : std::nullopt;
    const Method* method = address ? methods_.find(*address, frame.time()) : nullptr;
    frames.push_back(method != nullptr ? method->at(0) : names_.of_stub(kInterpreterBlob));
    FrameExit exit = edge.exit;
    if (auto caller = leave(frame, exit, Callee::method); caller || !edge.is_entry) return caller;
    exit.return_address = Recovery::sum(kRax, 0);
    return leave(frame, exit, Callee::method);
}

FrameWalker::Caller FrameWalker::step_interpreted(const Registers& frame,
                                                  std::vector<Location>& frames) {
    if (!edges_) edges_ = InterpreterEdges::read(memory_, layout_);
    if (const auto* edge = edges_ ? edges_->at(frame.pc) : nullptr; edge && frame.is_exact)
        return step_over_edge(frame, *edge, frames);
    const auto address =
        frame.lacks(kMethodSlot) ? frame[kRbx] : frame(Recovery::load(kRbp, kMethodSlot));
    const Method* method = address && edges_ ? methods_.find(*address, frame.time()) : nullptr;
    // While a method runs, r13 is ahead of the slot.
    auto bytecode = frame[kR13];
    if (method != nullptr && !(bytecode && method->bytecodes.contains(*bytecode)))
        bytecode = frame(Recovery::load(kRbp, kBytecodeSlot));
    if (method == nullptr || !(frame.lacks(kBytecodeSlot) || method->bytecodes.size() == 0 ||
                               (bytecode && method->bytecodes.contains(*bytecode)))) {
        frames.push_back(names_.of_stub(kInterpreterBlob));
        return std::nullopt;
    }
    frames.push_back(method->at(bytecode ? *bytecode - method->bytecodes.start : 0));
    FrameExit exit = kInterpretedExit;
    if (frame.lacks(kCallerStackSlot)) exit.stack_pointer = Recovery::sum(kR13, 0);
    return leave(frame, exit, Callee::method);
}

FrameWalker::Caller FrameWalker::step_compiled(Blob& blob, const Registers& frame,
                                               std::vector<Location>& frames) {
    const FrameExit whole = FrameExit::of_whole_frame(blob.frame_bytes);
    if (!frame.is_exact) {
        const auto pc = is_deopt_handler(blob, frame.pc)
                            ? frame(Recovery::load(kRsp, blob.original_pc_slot))
                            : frame.pc;
        if (const Record* record = pc ? blob.record_at(*pc) : nullptr) {
            if (inlining_.add_recorded(blob, *record, frames))
                return leave(frame, whole, Callee::method);
            frames.push_back(names_.unknown());
            return std::nullopt;
        }
    }
    const size_t callees = frames.size();
    if (!inlining_.add_between_records(blob, frame.blamed_in(blob), frames)) {
        frames.push_back(names_.unknown());
        return std::nullopt;
    }
    if (const auto exit = exit_at(blob, frame.pc)) {
        const Caller caller = leave(frame, *exit, Callee::method);
        // A call of an interpreted method goes through a stub at the end of the caller's code.
        if (caller && exit->is_by_jump && blob.code.contains(caller->pc)) frames.resize(callees);
        if (caller || frame.is_exact) return caller;
    }
    const bool is_past_prologue = blob.frame_complete >= 0 && blob.frame_bytes != 0 &&
                                  frame.pc >= blob.code.start + blob.frame_complete;
    return is_past_prologue ? leave(frame, whole, Callee::method) : std::nullopt;
}

FrameWalker::Caller FrameWalker::step_stub(Blob& blob, const Registers& frame,
                                           std::vector<Location>& frames) {
    frames.push_back(names_.of_stub(blob.kind));
    const FrameExit whole = FrameExit::of_whole_frame(blob.frame_bytes);
    const bool is_calling = !frame.is_exact && blob.frame_bytes != 0;
    // A poll is interrupted rather than calls, and on a method's way out its frame is gone.
    if (is_calling && blob.kind == "SafepointBlob") {
        const auto pc = frame(whole.return_address);
        if (!pc || !holds(*pc)) return std::nullopt;
        return Runtime::Frame{*pc, *frame(whole.stack_pointer), frame(whole.frame_pointer), true};
    }
    const auto exit = exit_at(blob, frame.pc);
    if (auto caller = exit ? leave(frame, *exit, Callee::stub) : std::nullopt) return caller;
    const Caller caller = is_calling ? leave(frame, whole, Callee::stub) : std::nullopt;
    return caller && holds(caller->pc) ? caller : std::nullopt;
}

std::optional<Runtime::Frame> FrameWalker::cross(const StackSample& sample, Runtime::Frame frame,
                                                 std::vector<Location>& frames) {
    if (!unloading_.look_past(sample.time)) {
        frames.push_back(names_.unknown());
        return std::nullopt;
    }
    do {
        const auto blob = code_cache_.find(frame.pc, frame.is_exact, sample.time);
        if (!blob) {
            frames.push_back(names_.unknown());
            return std::nullopt;
        }
        const Registers registers(sample, frame);
        const Caller caller = blob->is_method() ? step_compiled(*blob, registers, frames)
                              : blob->kind == kInterpreterBlob
                                  ? step_interpreted(registers, frames)
                                  : step_stub(*blob, registers, frames);
        if (frames.size() >= Unwinder::kMaxFrames) {
            frames.resize(Unwinder::kMaxFrames);
            return std::nullopt;
        }
        if (!caller) return std::nullopt;
        frame = *caller;
    } while (holds(frame.pc));
    return frame;
}

Location FrameWalker::innermost_at(VirtualAddress pc, Time time) {
    if (!unloading_.look_past(time)) return names_.unknown();
    const auto blob = code_cache_.find(pc, true, time);
    if (blob && !blob->is_method()) return names_.of_stub(blob->kind);
    std::vector<Location> frames;
    return blob && inlining_.add_between_records(*blob, pc, frames) ? frames.front()
                                                                    : names_.unknown();
}

}  // namespace numatop::sym::hotspot
