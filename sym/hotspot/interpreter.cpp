#include "sym/hotspot/interpreter.h"

namespace numatop::sym::hotspot {
namespace {

constexpr uint32_t kMaxInterpreterBytes = 1 << 20;
constexpr size_t kLongestReturn = 64;

constexpr Recovery in_register(uint8_t number) {
    return Recovery::sum(number, 0);
}

// leave; pop the return address; mov the caller's rsp to rsp; and at last a jump.
struct ReturnCode {
    std::string_view leave_and_pop, move, jump;
    uint8_t return_address, stack_pointer;
};
constexpr std::array kReturnCodes{
    ReturnCode{"\xc9\x41\x5d", "\x48\x8b\xe3", "\x41\xff\xe5", kR13, kRbx},
    ReturnCode{"\xc9\x5f", "\x49\x8b\xe3", "\xff\xe7", kRdi, kR11},  // of a native method
};

}  // namespace

// The caller's rsp comes in r13. An intrinsic, such as Math.sqrt, builds no frame at all.
void InterpreterEdges::add_entry(VirtualAddress start, std::string_view code) {
    constexpr std::string_view kBuildFrame = "\x50\x55\x48\x8b\xec";  // push rax, rbp; mov rbp, rsp
    const auto with_pushed = [](int bytes) {
        return Edge{{in_register(kR13), Recovery::load(kRsp, bytes), in_register(kRbp)}, true};
    };
    const size_t at = code.find(kBuildFrame);
    if (at == code.npos) return edges_.assign({start, start + code.size()}, with_pushed(0));
    const VirtualAddress pushed = start + at + 2, built = start + at + kBuildFrame.size();
    edges_.assign({start, pushed}, with_pushed(0));
    edges_.assign({pushed, built + 1}, with_pushed(8));
}

void InterpreterEdges::add_returns(VirtualAddress start, std::string_view code) {
    for (const ReturnCode& how : kReturnCodes) {
        const std::string head = std::string(how.leave_and_pop).append(how.move);
        for (size_t at = code.find(head); at != code.npos; at = code.find(head, at + 1)) {
            const size_t jump = code.substr(at, kLongestReturn).find(how.jump);
            const VirtualAddress left = start + at + 1,
                                 popped = start + at + how.leave_and_pop.size(),
                                 end = start + at + (jump != code.npos ? jump : head.size()) + 1;
            FrameExit exit{in_register(how.stack_pointer), Recovery::load(kRsp, 0),
                           in_register(kRbp)};
            edges_.assign({left, popped}, {exit});
            exit.return_address = in_register(how.return_address);
            edges_.assign({popped, end}, {exit});
        }
    }
}

std::optional<InterpreterEdges> InterpreterEdges::read(Memory& memory, const Layout& layout) {
    const auto& fields = layout.interpreter;
    const VirtualAddress queue = memory.get(fields.queue),
                         start = memory.get(queue + fields.buffer);
    const auto size = memory.get<uint32_t>(queue + fields.end);
    const auto all = size - 1 < kMaxInterpreterBytes ? memory.object(start, size) : std::nullopt;
    if (!all) return std::nullopt;
    InterpreterEdges edges;
    const std::string_view code = text_of(all->bytes);
    for (uint32_t at = 0; at < size;) {
        const auto bytes = all->get<uint32_t>(at + fields.codelet_size);
        const auto description =
            memory.c_string(all->get<VirtualAddress>(at + fields.codelet_description));
        if (bytes == 0 || bytes > size - at || memory.has_failed()) return std::nullopt;
        if (description.starts_with("method entry point"))
            edges.add_entry(start + at, code.substr(at, bytes));
        at += bytes;
    }
    edges.add_returns(start, code);
    return edges;
}

}  // namespace numatop::sym::hotspot
