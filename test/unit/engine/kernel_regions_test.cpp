#include "profile/engine/kernel_regions.h"

#include <gtest/gtest.h>

#include "profile/run/live_probe.h"
#include "test/support/scratch.h"

namespace numatop {
namespace {

TEST(KernelRegions, ADescriptorNamesOnlyWhatItStoodForBeforeAndAfterTheSample) {
    const test::Scratch scratch;
    scratch.write("first", "");
    scratch.write("second", "");
    const UniqueFd file = open_for_reading(scratch / "first").value();
    LiveProbe probe{os::Root()};
    KernelRegions regions;
    const auto name_at = [&](Time time) {
        const RecoveredAccess copy{.operand = Operand{},
                                   .other_side = Operand{},
                                   .descriptor = FileDescriptor{file.get()}};
        return regions.region_of({}, {.tid = ThreadId{::gettid()}, .time = time}, copy, &probe)
            .name;
    };
    EXPECT_EQ(name_at(monotonic_now()), "[kernel buffer]");
    EXPECT_EQ(name_at(monotonic_now()), scratch / "first");

    const Time during_first = monotonic_now();
    ::dup2(open_for_reading(scratch / "second").value().get(), file.get());
    EXPECT_EQ(name_at(during_first), "[kernel buffer]");
    EXPECT_EQ(name_at(monotonic_now()), scratch / "second");

    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const UniqueFd read_end(ends[0]), write_end(ends[1]);
    ::dup2(read_end.get(), file.get());
    name_at(monotonic_now());
    EXPECT_EQ(name_at(monotonic_now()), "[pipe]");
}

}  // namespace
}  // namespace numatop
