#include "profile/snapshot/objects.h"

#include <gmock/gmock.h>

#include "profile/snapshot/call_site.h"
#include "test/unit/engine/replay.h"

namespace numatop::test {
namespace {

constexpr uint64_t kMiB = 1 << 20;

AddressRange mebibytes(uint64_t start, uint64_t end) {
    return {VirtualAddress{start * kMiB}, VirtualAddress{end * kMiB}};
}

Blocks two_neighbours(Block::Evidence evidence = Block::Evidence::mapped) {
    Blocks blocks;
    blocks.add({.range = mebibytes(100, 110), .evidence = evidence, .origin = StackId{1}});
    blocks.add({.range = mebibytes(110, 120), .evidence = evidence, .origin = StackId{2}});
    return blocks;
}

TEST(Blocks, outlast_a_small_neighbour_that_the_kernel_joins_on) {
    Blocks blocks = two_neighbours();
    blocks.note_mapping(mebibytes(99, 120), false);
    EXPECT_EQ(blocks.all().size(), 2U);
}

TEST(Blocks, end_when_a_small_mapping_is_made_in_their_place) {
    Blocks blocks = two_neighbours();
    blocks.note_mapping(mebibytes(109, 120), false);
    EXPECT_EQ(blocks.find(VirtualAddress{101 * kMiB}), nullptr);
    EXPECT_NE(blocks.find(VirtualAddress{111 * kMiB}), nullptr);
}

TEST(Blocks, lose_their_sites_when_an_allocation_may_have_been_missed) {
    Blocks blocks = two_neighbours();
    blocks.note_mapping(mebibytes(100, 120), true);
    EXPECT_THAT(blocks.all(), testing::IsEmpty());
}

TEST(Blocks, of_a_pool_end_when_they_are_filled_again) {
    using namespace std::chrono_literals;
    Blocks blocks = two_neighbours(Block::Evidence::pooled);
    for (uint64_t part = 100; part < 120; ++part)
        blocks.note_fault(VirtualAddress{part * kMiB}, 1s, kMiB);
    EXPECT_EQ(blocks.all().size(), 2U);
    blocks.note_fault(VirtualAddress{101 * kMiB}, 2s, 1);
    EXPECT_EQ(blocks.find(VirtualAddress{101 * kMiB}), nullptr);
    EXPECT_EQ(blocks.all().size(), 1U);
}

struct NamedFrame {
    std::string function, file;
    std::vector<sym::SourceFrame> source;
};

std::string site_in(const std::vector<NamedFrame>& frames) {
    Code code;
    for (uint32_t id = 0; const NamedFrame& frame : frames) {
        code.modules.push_back({frame.file});
        code.functions.push_back({frame.function, ModuleId{id}});
        code.frames.push_back({FunctionId{id}, FileOffset{0x10}, frame.source});
        code.stack_frames.push_back(FrameId{id++});
    }
    code.stacks.push_back({0, static_cast<uint32_t>(frames.size())});
    const auto site = own_call(code, StackId{});
    return site ? site->function + " " + site->place : "none";
}

TEST(CallSite, is_the_first_outside_the_allocator_and_the_runtime) {
    const NamedFrame mmap{"mmap", "/lib/libc.so.6"}, malloc{"malloc", "/lib/libc.so.6"};
    EXPECT_EQ(site_in({mmap, malloc, {"xmalloc", "/app"}, {"allocate_grid", "/app"}}),
              "allocate_grid app+0x10");
    EXPECT_EQ(site_in({mmap, {"extent_grow", "/app"}, {"je_malloc", "/app"}, {"load", "/app"}}),
              "load app+0x10");
    EXPECT_EQ(site_in({malloc,
                       {"void std::vector<int>::_M_realloc_insert<int>(int&&)", "/app"},
                       {"std::vector<int> load(int)", "/app"}}),
              "std::vector<int> load app+0x10");
    EXPECT_EQ(site_in({malloc,
                       {"std::thread::_State_impl<F>::_M_run()",
                        "/app",
                        {{"resize", "/usr/include/c++/12/bits/stl_vector.h", 1011},
                         {"work", "/src/app.cc", 9},
                         {"_M_run", "/usr/include/c++/12/bits/std_thread.h", 210}}}}),
              "work app.cc:9");
    EXPECT_EQ(site_in({mmap, malloc, {"_start", "/app"}}), "none");
}

Region object_at(AddressRange block, const std::string& name, Naming naming, uint32_t origin) {
    return {.serial = raw(block.start),
            .range = block,
            .name = name,
            .object = ObjectFacts{.named_by = naming,
                                  .origin = StackId{origin},
                                  .site = "app.c:9",
                                  .blocks = {block},
                                  .bytes = block.size()}};
}

TEST(Objects, of_one_site_are_joined_unless_their_variables_differ) {
    Process process{.objects = {object_at(mebibytes(0, 8), "app.c:9", Naming::allocation_site, 0),
                                object_at(mebibytes(8, 16), "app.c:9", Naming::allocation_site, 1),
                                object_at(mebibytes(16, 24), "app.c:9", Naming::allocation_site, 2),
                                object_at(mebibytes(16, 24), "u", Naming::pointer, 2),
                                object_at(mebibytes(24, 32), "v", Naming::pointer, 3)}};
    for (uint32_t row = 0; row < process.objects.size(); ++row)
        process.tallies.push_back({{.object = ObjectIndex{row}}, {1}});
    join_objects(process);
    std::map<std::string, std::pair<uint64_t, uint64_t>> rows;
    for (const auto& [index, counts] : by_data(process)) {
        const Region& object = data_at(process, index);
        rows[object.name] = {object.object->bytes / kMiB, counts.samples};
    }
    EXPECT_EQ(rows, (decltype(rows){{"app.c:9", {16, 2}}, {"u", {8, 2}}, {"v", {8, 1}}}));
}

TEST(Footprint, has_only_the_slices_and_placers_of_its_samples) {
    Region heap{.range = mebibytes(0, 64),
                .strip = {{0, NodeId{0}, 8, 0}, {63, NodeId{1}, 8, 0}},
                .first_touches = {{.stack = StackId{1}, .slices = 1},
                                  {.stack = StackId{2}, .slices = uint64_t{1} << 63}}};
    const Process process{.regions = {heap}};
    const Tally tally{{.region = RegionIndex{0}, .cpu_node = NodeId{0}},
                      {.samples = 5, .slices = uint64_t{1} << 63}};
    const Region footprint = footprint_of(process, std::array{&tally});
    EXPECT_EQ(footprint.strip,
              (std::vector<SliceUse>{{63, NodeId{0}, 0, 5}, {63, NodeId{1}, 8, 0}}));
    EXPECT_THAT(footprint.first_touches,
                testing::ElementsAre(testing::Field(&FirstTouch::stack, StackId{2})));
}

}  // namespace
}  // namespace numatop::test
