// The input is a JVM's memory from address 0. It starts with libjvm.so's exports, in the order
// below, and then rip, rsp and rbp. The stack is in it too.
#include <algorithm>

#include "sym/hotspot/jvm.h"
#include "sym/hotspot/names.h"
#include "sym/unwinder.h"

namespace {

constexpr std::array kExports{"Structs",
                              "StructEntryArrayStride",
                              "StructEntryTypeNameOffset",
                              "StructEntryFieldNameOffset",
                              "StructEntryIsStaticOffset",
                              "StructEntryOffsetOffset",
                              "StructEntryAddressOffset",
                              "Types",
                              "TypeEntryArrayStride",
                              "TypeEntryTypeNameOffset",
                              "TypeEntrySizeOffset",
                              "IntConstants",
                              "IntConstantEntryArrayStride",
                              "IntConstantEntryNameOffset",
                              "IntConstantEntryValueOffset"};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace numatop;
    const std::string_view memory(reinterpret_cast<const char*>(data), size);
    const auto jvm = sym::hotspot::open_jvm(
        [&](VirtualAddress at, std::span<std::byte> into) -> Result<size_t> {
            return memory.copy(reinterpret_cast<char*>(into.data()), into.size(),
                               std::min(raw(at), size));
        },
        [](std::string_view name) {
            name.remove_prefix(std::string_view("gHotSpotVM").size());
            return std::optional(
                VirtualAddress(8 * (std::ranges::find(kExports, name) - kExports.begin())));
        },
        std::make_shared<sym::hotspot::JavaNames>());
    (void)jvm->heap();

    ByteCursor in(bytes_of(memory));
    in.skip(8 * kExports.size());
    sym::StackSample sample{.pc = in.read<VirtualAddress>(),
                            .stack_pointer = in.read<VirtualAddress>(),
                            .frame_pointer = in.read<VirtualAddress>(),
                            .known_registers = UINT16_MAX};
    sample.registers = in.read<decltype(sample.registers)>();
    sample.stack = bytes_of(memory.substr(std::min(raw(sample.stack_pointer), size)));
    if (!jvm->holds(sample.pc)) return 0;
    // The second time, what is known is checked again.
    for (const Time time : {Time{}, monotonic_now() + std::chrono::hours(1)}) {
        sample.time = time;
        std::vector<sym::Location> frames{jvm->innermost_at(sample.pc, time)};
        jvm->cross(sample, {sample.pc, sample.stack_pointer, sample.frame_pointer, true}, frames);
        if (frames.size() < 2 || frames.size() > sym::Unwinder::kMaxFrames) __builtin_trap();
        for (const sym::Location frame : frames) {
            if (!frame.module->function_at(frame.offset)) __builtin_trap();
            frame.module->source_at(frame.offset);
        }
    }
    return 0;
}
