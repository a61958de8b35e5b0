// The parts of the JVM reader, on bytes that are written here. Real JVMs are in test/system.
#include <gmock/gmock.h>

#include "sym/hotspot/code_cache.h"
#include "sym/hotspot/compressed.h"
#include "sym/hotspot/methods.h"

namespace numatop::sym::hotspot {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

// A process whose memory starts at address 0.
struct MadeUpProcess {
    std::string bytes = std::string(4096, '\0');
    bool has_exited = false;
    Memory memory{[this](VirtualAddress from, std::span<std::byte> into) -> Result<size_t> {
        if (has_exited) return Failure(Error{.code = ESRCH});
        return bytes.copy(reinterpret_cast<char*>(into.data()), into.size(),
                          std::min(raw(from), bytes.size()));
    }};

    void put(size_t at, std::string_view text) { bytes.replace(at, text.size(), text); }
    void put(size_t at, std::initializer_list<uint64_t> words) {
        put(at, text_of(std::as_bytes(std::span(words))));
    }
};

TEST(HotSpot, NumbersAreReadWithAndWithoutTheZeroByte) {
    const auto number = [](std::string_view bytes, uint8_t excluded) {
        ByteCursor in(bytes_of(bytes));
        const uint32_t value = read_unsigned5(in, excluded);
        return in.ok() && in.at_end() ? int64_t{value} : -1;
    };
    EXPECT_EQ(number("\xbf", 0), 191);
    EXPECT_EQ(number("\xc0\x01", 0), 256);
    // The largest of one, two and three bytes, as HotSpot's unsigned5.hpp states them.
    EXPECT_EQ(number("\xbf", 1), 0xbe);
    EXPECT_EQ(number("\xff\xbf", 1), 0x307e);
    EXPECT_EQ(number("\xff\xff\xbf", 1), 0xc207e);
    EXPECT_EQ(number("\0"sv, 1), -1);
    EXPECT_EQ(number("\xc0", 1), -1);
}

TEST(HotSpot, ALineTableMayStepBackAndMustEnd) {
    // Line 50 at 0, 51 at 4, and 49 at 44.
    constexpr auto kTable = "\xff\x00\x64\x21\xff\x50\x03\0"sv;
    EXPECT_THAT(decode_line_table(bytes_of(kTable), 0),
                ElementsAre(LineStart{0, 50}, LineStart{4, 51}, LineStart{44, 49}));
    EXPECT_THAT(decode_line_table(bytes_of(kTable.substr(0, 7)), 0), ElementsAre());
}

TEST(HotSpot, MethodsAreNamedAsInSource) {
    EXPECT_EQ(java_name_of({"a/B$C", "get", "(I[[Ljava/lang/String;Z)V"}),
              "a.B$C.get(int, String[][], boolean)");
    EXPECT_EQ(java_name_of({"a/B$$Lambda+0x00007f0012345000", "run", "()V"}), "a.B$$Lambda.run()");
    for (const char* signature : {"", "I", "(", "([", "(La/B", "(Q)V"})
        EXPECT_EQ(java_name_of({"A", "b", signature}), std::nullopt) << signature;
}

TEST(HotSpot, EachInstructionOfAMethodLeadsToItsCaller) {
    MadeUpProcess process;
    // 0: push rbp; 1: sub rsp, 16; 5: call; 10: add rsp, 16; 14: pop rbp; 15: ret
    process.put(0, "\x55\x48\x83\xec\x10\xe8\0\1\0\0\x48\x83\xc4\x10\x5d\xc3"sv);
    const ScannedCode code{.range = {VirtualAddress{0}, VirtualAddress{16}},
                           .is_recorded_call = [](VirtualAddress end) { return raw(end) == 10; },
                           .frame_bytes = 32};
    for (const auto& [pc, depth] :
         {std::pair(0U, 0), {1, 8}, {5, 24}, {10, 24}, {14, 8}, {15, 0}}) {
        const auto exit = scan_to_exit(process.memory, code, VirtualAddress{pc});
        ASSERT_TRUE(exit) << pc;
        EXPECT_EQ(exit->return_address, Recovery::load(kRsp, depth)) << pc;
        EXPECT_EQ(exit->stack_pointer, Recovery::sum(kRsp, depth + 8)) << pc;
        EXPECT_EQ(exit->frame_pointer,
                  depth == 0 ? Recovery::sum(kRbp, 0) : Recovery::load(kRsp, depth - 8))
            << pc;
    }
}

TEST(HotSpot, AStubThatJumpsAwayWithItsFrameIsLeftByItsReturn) {
    MadeUpProcess process;
    // jz 7; jmp far away; 7: leave; ret
    process.put(0, "\x74\x05\xe9\0\1\0\0\xc9\xc3"sv);
    const auto exit = scan_to_exit(process.memory, {{VirtualAddress{0}, VirtualAddress{9}}}, {});
    EXPECT_EQ(exit.value().return_address, Recovery::load(kRbp, 8));
}

TEST(HotSpot, TheNearestRecordsAreThoseAlongTheFlow) {
    // 0: nop; 1: jmp 9; 3: call; 8: ret; 9: a loop of nop, a poll, nop and jnz 9; 14: jmp 3
    const NearestRecords nearest(
        bytes_of("\x90\xeb\x06\xe8\0\1\0\0\xc3\x90\x90\x90\x75\xfb\xeb\xf3"sv),
        std::array{Record{.offset = 8, .scope = 1}, Record{.offset = 10, .scope = 2}});
    using Scopes = NearestRecords::Scopes;
    EXPECT_EQ(nearest.around(1), (Scopes{0, 2}));
    EXPECT_EQ(nearest.around(3), (Scopes{1, 1}));
    EXPECT_EQ(nearest.around(10), (Scopes{2, 2}));
    EXPECT_EQ(nearest.around(14), (Scopes{2, 1}));
}

TEST(HotSpot, CodeThatTookOtherCodesPlaceNamesNoEarlierSample) {
    Layout layout{.version = 17};
    layout.code_cache = {.heaps = VirtualAddress{8},
                         .array_data = 8,
                         .segment_map = 16,
                         .log2_segment_size = 24,
                         .space_high_boundary = 8,
                         .block_size = 8};
    layout.blob = {.size = 8, .frame_size = 12, .code_begin = 16, .code_end = 24};
    layout.nmethod.size = 32;
    MadeUpProcess process;
    process.put(8, {16, 1, 32, 40, 1024, 2048, 72, 6, 0x0100});  // one heap, and its map
    process.put(200, "first\0second"sv);
    process.put(1024, {1, 200, 120, 1064, 1152});
    Unloading unloading(process.memory, layout);
    CodeCache cache(process.memory, layout, unloading);
    const auto kind_at = [&](Time time) {
        const auto blob = cache.find(VirtualAddress{1100}, true, time);
        return blob ? blob->kind : "";
    };
    const auto now = [] { return monotonic_now() + Time{1}; };

    const Time early = monotonic_now();
    EXPECT_EQ(kind_at(early), "first");
    const Time in_between = now();
    process.put(1032, {206});
    EXPECT_EQ(kind_at(early), "first");
    EXPECT_EQ(kind_at(in_between), "");
    EXPECT_EQ(kind_at(now()), "second");
    process.put(1024, {0});  // freed
    EXPECT_EQ(kind_at(now() + std::chrono::seconds(60)), "");
    process.put(1024, {1, 200});
    EXPECT_EQ(kind_at(now() + std::chrono::seconds(60)), "first");
    process.has_exited = true;
    EXPECT_EQ(kind_at(now()), "first");
}

}  // namespace
}  // namespace numatop::sym::hotspot
