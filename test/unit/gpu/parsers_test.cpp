#include <gmock/gmock.h>
#include <zlib.h>
#include <zstd.h>

#include <nlohmann/json.hpp>

#include "amd/gpu/loader_list.h"
#include "amd/gpu/object/container.h"
#include "amd/gpu/object/parts.h"
#include "amd/gpu/uri.h"

namespace numatop::gpu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename T>
std::string problem_of(const Result<T>& result) {
    return result ? "none" : result.error().message;
}

template <typename... Numbers>
std::string packed(Numbers... numbers) {
    return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

TEST(Uri, reads_every_spelling) {
    const Uri expected{.path = "/a b/\xc3\xa9#.so", .offset = 4096, .size = 64};
    for (const char* text : {"file:///a%20b/%C3%a9%23.so#offset=4096&size=64",
                             " FILE:///a b/\xc3\xa9%23.so?SIZE=0100&offset=0X1000\r\n"}) {
        EXPECT_EQ(parse_uri(text).value(), expected);
    }
    EXPECT_EQ(parse_uri(format_uri(expected)).value(), expected);
    EXPECT_EQ(parse_uri("file://k.co#agent=gpu1&offset=8&lazy").value(), (Uri{"k.co", {}, 8}));
    EXPECT_EQ(parse_uri("file://k.co#size=0").value(), Uri{"k.co"});
    EXPECT_EQ(parse_uri("memory://12#offset=0x10").value(), (Uri{"", ProcessId{12}, 16}));
}

TEST(Uri, refusal_names_the_cause) {
    const std::pair<const char*, const char*> cases[] = {
        {"/a.co", "neither file:// nor"},
        {"http://a/b", "neither file:// nor"},
        {"file://", "no path"},
        {"file:///a%2", "two hexadecimal"},
        {"file:///a%00", "NUL"},
        {"file:///a#offset", "no value"},
        {"file:///a#size=-1", "not a number"},
        {"file:///a#offset=09", "not a number"},
        {"memory://x#offset=1", "process id"},
        {"memory://1#size=1", "no address"},
        {"file:///a#offset=0xffffffffffffffff&size=2", "overflows"}};
    for (const auto& [text, cause] : cases)
        EXPECT_THAT(problem_of(parse_uri(text)), HasSubstr(cause));
}

// The head is at 8, and entries at 64 and 128.
class LoaderList : public testing::Test {
protected:
    LoaderList() {
        put(16, packed(64UL));
        put(64, packed(0x1000UL, 200UL, 0UL, 128UL, 0UL));
        put(128, packed(0x2000UL, 220UL, 0UL, 0UL, 64UL));
        put(200, "file://a");
        put(220, "file://b");
    }
    void put(size_t address, const std::string& bytes) {
        memory.replace(address, bytes.size(), bytes);
    }
    Result<std::vector<LoaderEntry>> walk(Time patience = {}) {
        const ReadMemory read = [&](VirtualAddress at,
                                    std::span<std::byte> into) -> Result<size_t> {
            before_read();
            return memory.copy(reinterpret_cast<char*>(into.data()), into.size(),
                               std::min(raw(at), memory.size()));
        };
        return walk_loader_list(read, VirtualAddress{8}, patience);
    }

    std::string memory = std::string(256, '\0');
    std::function<void()> before_read = [] {};
};

TEST_F(LoaderList, is_read_in_order) {
    EXPECT_THAT(walk().value(),
                ElementsAre(LoaderEntry{"file://a", 0x1000}, LoaderEntry{"file://b", 0x2000}));
}

TEST_F(LoaderList, damage_is_named) {
    const std::tuple<size_t, std::string, const char*> cases[] = {
        {152, packed(64UL), "does not point back"},
        {152, packed(9999UL), "outside"},
        {220, std::string(36, 'x'), "has no end"},
        {32, packed(1), "in the middle of changing"}};
    const std::string whole = memory;
    for (const auto& [address, bytes, cause] : cases) {
        memory = whole;
        put(address, bytes);
        EXPECT_THAT(problem_of(walk()), HasSubstr(cause));
    }
}

TEST_F(LoaderList, entry_freed_at_any_moment_is_never_half_read) {
    const std::string whole = memory;
    for (int moment = 0; moment < 10; ++moment) {
        memory = whole;
        before_read = [&, reads = 0]() mutable {
            if (reads++ != moment) return;
            put(88, packed(0UL));
            put(128, std::string(40, '\0'));
            put(220, "garbage!");
        };
        EXPECT_THAT(walk(std::chrono::minutes(1)).value(),
                    ElementsAre(LoaderEntry{"file://a", 0x1000}));
    }
}

std::string message_pack_of(const char* json) {
    std::string bytes;
    nlohmann::ordered_json::to_msgpack(nlohmann::ordered_json::parse(json), bytes);
    return bytes;
}

TEST(Metadata, malformed_field_leaves_the_others) {
    const std::string note =
        message_pack_of(R"({"other": [{".name": "no"}], "amdhsa.kernels": [7, [{".name": "no"}],
        {".args": [{".name": "argument", ".sgpr_count": 1}], ".vgpr_count": "many", ".agpr_count": -1,
         ".wavefront_size": 4294967360, ".reqd_workgroup_size": [1, "x", 3], ".cluster_dims": [2, 3, 4],
         ".sgpr_spill_count": {".name": "no"}, ".name": "k", ".group_segment_fixed_size": 512}]})");
    std::vector<KernelMetadata> kernels;
    EXPECT_TRUE(parse_kernel_metadata(bytes_of(note), kernels));
    ASSERT_EQ(kernels.size(), 1U);
    EXPECT_EQ(kernels[0].name, "k");
    EXPECT_EQ(kernels[0].needs,
              (KernelNeeds{.lds_bytes = 512, .cluster_dimensions = Dimensions{2, 3, 4}}));

    EXPECT_FALSE(parse_kernel_metadata(bytes_of(note).first(note.size() - 1), kernels));
    EXPECT_EQ(kernels.at(1).name, "k");
    EXPECT_FALSE(parse_kernel_metadata(bytes_of(std::string(1 << 20, '\x91')), kernels));
}

TEST(Target, features_are_spelled_as_clang_does) {
    EXPECT_EQ(target_of(0xb3f, 4).name, "gfx90a:sramecc-:xnack+");
    EXPECT_EQ(target_of(0x53f, 5).name, "gfx90a");
    EXPECT_EQ(target_of(0x12f, 3).name, "gfx906:xnack+");
    EXPECT_EQ(target_of(0xfe, 6).name, "unknown-0xfe");
    EXPECT_TRUE(target_matches("gfx90a:sramecc-:xnack+", "GFX90A:xnack+"));
    EXPECT_EQ(target_of(0, 5).name, "none");
    EXPECT_TRUE(target_matches("gfx90a:xnack+", "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+"));
    EXPECT_FALSE(target_matches("gfx90a:xnack+", "gfx90"));
}

TEST(Target, those_after_llvm_22_have_their_names) {
    for (const auto& [machine, name] : {std::pair(0x5d, "gfx1170"),
                                        {0x5e, "gfx1171"},
                                        {0x5c, "gfx1172"},
                                        {0x5b, "gfx12-5-generic"},
                                        {0x50, "gfx1310"}}) {
        EXPECT_EQ(target_of(machine, 6).name, name);
    }
}

// Each size would fit once more, were it not rounded up.
TEST(Occupancy, lds_is_handed_out_in_units) {
    for (const auto& [target, wave, lds, waves] : {std::tuple("gfx950", 64U, 32768U, 4U),
                                                   {"gfx942", 64, 21800, 2},
                                                   {"gfx1100", 32, 26000, 4},
                                                   {"gfx1250", 32, 54600, 5}}) {
        const KernelNeeds needs{
            .vgprs = 8, .lds_bytes = lds, .wavefront_size = wave, .max_workgroup_size = 4 * wave};
        EXPECT_EQ(occupancy_of(needs, processor_named(target)), (Occupancy{waves, Limit::lds}))
            << target;
    }
}

TEST(Parts, file_name_is_safe) {
    EXPECT_EQ(safe_file_name("../x/-rf $(a)\n", 2, {nullptr, "gfx90a:xnack+"}),
              "_rf___a__.2.gfx90a_xnack+.co");
    EXPECT_EQ(safe_file_name("a/..", 0, {nullptr, "none"}), "_..0.none.co");
}

std::string bare_header(uint16_t machine, uint32_t flags) {
    return packed(Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1, 64, 3},
                             .e_type = ET_DYN,
                             .e_machine = machine,
                             .e_flags = flags});
}

std::string plain_bundle(uint32_t flags) {
    return "__CLANG_OFFLOAD_BUNDLE__" + packed(1UL, 59UL, sizeof(Elf64_Ehdr), 3UL) + "hip" +
           bare_header(EM_AMDGPU, flags);
}

std::string compressed_bundle(uint16_t version, uint16_t method, const std::string& plain) {
    std::string data(1024, '\0');
    uLongf size = data.size();
    if (method == 1) {
        size = ZSTD_compress(data.data(), size, plain.data(), plain.size(), 1);
    } else {
        compress(reinterpret_cast<Bytef*>(data.data()), &size,
                 reinterpret_cast<const Bytef*>(plain.data()), plain.size());
    }
    const std::string sizes = version == 1   ? packed(uint32_t(plain.size()))
                              : version == 2 ? packed(uint32_t(24 + size), uint32_t(plain.size()))
                                             : packed(32 + size, plain.size());
    return "CCOB" + packed(version, method) + sizes + packed(0UL) + data.substr(0, size);
}

Result<std::string> targets_in(const std::string& file) {
    std::string targets;
    TRY(for_each_code_object(sym::source_in_memory(sym::Buffer(file)), "f",
                             [&](const Found& found) -> Status {
                                 targets += TRY(found.object).target.name + " ";
                                 return {};
                             }));
    return targets;
}

TEST(Bundle, every_version_and_method_is_followed_by_the_next_bundle) {
    for (const uint16_t version : {1, 2, 3}) {
        for (const uint16_t method : {0, 1}) {
            std::string file = compressed_bundle(version, method, plain_bundle(0x3f));
            file.resize(4096);
            file += compressed_bundle(version, method, plain_bundle(0x41));
            EXPECT_EQ(targets_in(file).value_or("failed"), "gfx90a gfx1100 ") << version << method;
        }
    }
}

// Version 2, with an image for another kind of device between two of ours.
std::string offload_binary() {
    std::string entries, images;
    for (const auto& [machine, flags] :
         {std::pair<uint16_t, uint32_t>(EM_AMDGPU, 0x3f), {EM_CUDA, 0}, {EM_AMDGPU, 0x41}}) {
        entries += packed(1UL, 0UL, 0UL, 152 + images.size(), sizeof(Elf64_Ehdr));
        images += bare_header(machine, flags);
    }
    return "\x10\xff\x10\xad" + packed(2U, 152 + images.size(), 32UL, 3UL) + entries + images;
}

TEST(Bundle, offload_binary_may_have_several_images) {
    EXPECT_EQ(targets_in(offload_binary()).value_or("failed"), "gfx90a gfx1100 ");
}

TEST(Bundle, any_cut_is_an_error) {
    for (const std::string& file :
         {offload_binary(), plain_bundle(0x3f), compressed_bundle(1, 1, plain_bundle(0x3f)),
          compressed_bundle(3, 0, plain_bundle(0x3f))}) {
        ASSERT_TRUE(targets_in(file));
        for (size_t size = 0; size < file.size(); ++size)
            EXPECT_FALSE(targets_in(file.substr(0, size))) << size;
    }
}

TEST(Bundle, false_claims_are_refused) {
    const auto problem_with = [](std::string file, size_t at, uint64_t claim) {
        return problem_of(targets_in(file.replace(at, sizeof claim, packed(claim))));
    };
    EXPECT_THAT(problem_with(plain_bundle(0x3f), 24, UINT64_MAX), HasSubstr("entries; the limit"));
    EXPECT_THAT(problem_with(plain_bundle(0x3f), 32, UINT64_MAX), HasSubstr("past its end"));
    EXPECT_THAT(problem_with(compressed_bundle(3, 1, plain_bundle(0x3f)), 16, 1UL << 31),
                HasSubstr("over the limit"));
    EXPECT_THAT(problem_with(compressed_bundle(3, 1, plain_bundle(0x3f)), 8, 0),
                HasSubstr("fewer bytes"));
}

}  // namespace
}  // namespace numatop::gpu
