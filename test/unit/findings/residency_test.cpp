#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "common/base/unique_fd.h"
#include "profile/run/placement.h"

namespace numatop {
namespace {

constexpr uint64_t kMiB = 1 << 20;

class OwnResidency : public testing::Test {
protected:
    void SetUp() override {
#ifdef NUMATOP_SANITIZED
        GTEST_SKIP() << "a sanitizer's terabytes of mappings hide these from random probes";
#endif
        ASSERT_EQ(::ftruncate(heap_.get(), 256 * kMiB), 0);
    }
    void TearDown() override {
        for (const std::span<char> view : views_) ::munmap(view.data(), view.size());
    }

    std::span<char> map(uint64_t offset, uint64_t bytes, int protection = PROT_READ | PROT_WRITE) {
        void* start = ::mmap(nullptr, bytes, protection, MAP_SHARED, heap_.get(), offset);
        return views_.emplace_back(static_cast<char*>(start), bytes);
    }

    static void touch(std::span<char> memory) { std::memset(memory.data(), 1, memory.size()); }

    static double resident_mebibytes() {
        Process self{.key = {ProcessId{::getpid()}}};
        PlacementReader(os::Root()).describe(self, Time{});
        uint64_t sum = 0;
        for (const NodeBytes& entry : self.residency.value().nodes) sum += entry.bytes;
        return static_cast<double>(sum) / kMiB;
    }

    UniqueFd heap_{::memfd_create("heap", MFD_CLOEXEC)};
    std::vector<std::span<char>> views_;
};

TEST_F(OwnResidency, counts_a_page_once_however_many_views_have_it) {
    const double before = resident_mebibytes();
    for (int view = 0; view < 3; ++view) touch(map(0, 64 * kMiB));
    EXPECT_NEAR(resident_mebibytes() - before, 64, 6);

    // Two more views, which have touched different halves.
    touch(map(64 * kMiB, 32 * kMiB).first(16 * kMiB));
    touch(map(64 * kMiB, 32 * kMiB).last(16 * kMiB));
    EXPECT_NEAR(resident_mebibytes() - before, 96, 6);
}

TEST_F(OwnResidency, does_so_with_too_many_mappings_to_walk) {
    for (int index = 0; index < 8200; ++index) map(0, 4096, PROT_NONE);
    const double before = resident_mebibytes();
    for (int view = 0; view < 20; ++view) touch(map(0, 16 * kMiB));
    EXPECT_NEAR(resident_mebibytes() - before, 16, 6);
}

}  // namespace
}  // namespace numatop
