#include <elf.h>

#include <filesystem>

#include "common/base/text.h"
#include "test/system/gpu/gpu_objects.h"

namespace numatop::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kRocrand = "/usr/lib/x86_64-linux-gnu/librocrand.so.1";

class Codeobj : public GpuObjects {
protected:
    // Each kernel's ".key: value" lines, from llvm-readelf.
    std::vector<std::map<std::string, std::string>> noted_kernels(const std::string& file) const {
        std::vector<std::map<std::string, std::string>> kernels;
        const std::string notes = output_of("llvm-readelf-19 --notes " + file);
        for (const std::string_view line : lines_of(notes)) {
            if (line.starts_with("  - .")) kernels.emplace_back();
            if (!line.starts_with("  - .") && !line.starts_with("    .")) continue;
            const auto words = words_of(line.substr(4));
            kernels.back()[std::string(words.front())] = words.back();
        }
        return kernels;
    }

    size_t expect_kernels_as_noted(const json& object, const std::string& file) const {
        const auto noted = noted_kernels(file);
        EXPECT_EQ(object["kernels"].size(), noted.size());
        for (size_t index = 0; index < noted.size(); ++index) {
            const json& kernel = object["kernels"].at(index);
            EXPECT_EQ(kernel["symbol"], noted[index].at(".name:"));
            for (const auto& [ours, theirs] :
                 {std::pair("vgprs", ".vgpr_count:"),
                  {"agprs", ".agpr_count:"},
                  {"sgprs", ".sgpr_count:"},
                  {"vgpr_spills", ".vgpr_spill_count:"},
                  {"sgpr_spills", ".sgpr_spill_count:"},
                  {"lds_bytes", ".group_segment_fixed_size:"},
                  {"scratch_bytes", ".private_segment_fixed_size:"},
                  {"kernarg_bytes", ".kernarg_segment_size:"},
                  {"wavefront_size", ".wavefront_size:"},
                  {"max_workgroup_size", ".max_flat_workgroup_size:"}}) {
                if (std::string_view(ours) == "agprs" && !noted[index].contains(theirs)) continue;
                EXPECT_EQ(kernel[ours].dump(), noted[index].at(theirs)) << file << " " << ours;
            }
        }
        return noted.size();
    }

    // Both as "ADDRESS INSTRUCTION" lines. llvm-objdump also lists the padding between functions.
    size_t expect_disassembly_as_llvm(const std::string& file,
                                      const std::string& options = "") const {
        // We decode with the newest LLVM, and releases spell some operands differently.
        const char* objdump = installed("llvm-objdump-22") ? "llvm-objdump-22" : "llvm-objdump-19";
        output_of(fmt::format(
            R"({} codeobj disasm {} | awk -F ' <[^>]*> *' '/^   0x/ {{print substr($1, 6), $2}}' | LC_ALL=C sort >ours)",
            numatop_path(), file));
        output_of(fmt::format(
            R"({} -dz {} {} | awk -F ' *// 0*' '/^\t/ {{sub(/:.*/, "", $2); print tolower($2 == "" ? 0 : $2), substr($1, 2)}}' | LC_ALL=C sort >theirs)",
            objdump, options, file));
        EXPECT_EQ(output_of("LC_ALL=C comm -23 ours theirs | head -5"), "") << file;
        EXPECT_EQ(output_of("LC_ALL=C comm -13 ours theirs | awk '!/s_nop "
                            "0|s_code_end|v_illegal|v_cndmask_b32_e32 "
                            "v0, s0, v0/' | head -5"),
                  "")
            << file;
        return lines_of(folder.read("ours")).size();
    }

    // The assembly for k.cl has clang's own figure for each kernel. Yields the kernels.
    json expect_occupancy_as_clang(int version, const std::string& target) const {
        const std::string theirs =
            output_of(fmt::format("c='clang-{} -target amdgcn-amd-amdhsa -nogpulib -w -mcpu={}'; "
                                  "$c -cl-no-stdinc -O1 -S k.cl -o k.s && $c -c k.s -o k.o && "
                                  "sed -n 's/^; Occupancy: //p' k.s",
                                  version, target));
        const json kernels = objects("kernels k.o")[0]["kernels"];
        std::string ours;
        for (const json& kernel : kernels) ours += kernel["occupancy"].dump() + "\n";
        EXPECT_EQ(ours, theirs) << target;
        return kernels;
    }

    void patch(const std::string& file, size_t offset, std::string_view bytes) const {
        folder.write(file, folder.read(file).replace(offset, bytes.size(), bytes));
    }

    void assemble(const std::string& text) const {
        folder.write("k.s", text);
        output_of("clang-19 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib k.s -o k.co");
    }
};

TEST_F(Codeobj, rocrand_agrees_with_llvm) {
    if (!std::filesystem::exists(kRocrand)) GTEST_SKIP() << "needs librocrand1";
    const std::string names = numatop(fmt::format("codeobj extract {} -o out", kRocrand));
    const auto files = lines_of(names);
    const json all = objects(fmt::format("kernels {}", kRocrand));
    ASSERT_EQ(files.size(), 7U);
    size_t kernels = 0;
    for (size_t index = 0; index < files.size(); ++index) {
        const std::string file(files[index]);
        kernels += expect_kernels_as_noted(all[index], file);
        EXPECT_GT(expect_disassembly_as_llvm(file), 10'000U);
    }
    EXPECT_EQ(kernels, 560U);
}

// OpenCL kernels that take a chosen amount of each resource.
struct HungryKernels {
    void add(int vgprs, int sgprs, int lds, int group, std::string_view attribute = "") {
        source += fmt::format(R"(__attribute__((amdgpu_flat_work_group_size({}, {}){}))
            kernel void k{}(global int* out) {{
                {} volatile int shared[{}];
                shared[*out] = 1;
                __asm volatile("" ::: "v{}", "s{}");
            }})",
                              group, group, attribute, source.size(), lds ? "local" : "",
                              std::max(lds / 4, 1), vgprs - 1, sgprs - 1);
    }
    std::string source;
};

// These releases of clang do not round LDS up as the hardware does, so the sizes are whole units.
TEST_F(Codeobj, occupancy_agrees_with_clang) {
    HungryKernels hungry;
    for (const int vgprs : {24, 25, 64, 65, 96, 97, 129, 256}) hungry.add(vgprs, 20, 0, 256);
    for (const int sgprs : {74, 79, 83, 87, 95, 99}) hungry.add(8, sgprs, 0, 64);
    for (const int group : {32, 64, 128, 320, 768, 1024}) {
        for (const int lds : {0, 5120, 19456, 65536}) hungry.add(8, 20, lds, group);
    }
    hungry.add(8, 20, 0, 64, ", amdgpu_waves_per_eu(1, 3)");
    folder.write("k.cl", hungry.source);
    for (const char* target :
         {"gfx803", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030 -mcumode", "gfx1100",
          "gfx1100 -mwavefrontsize64", "gfx1201"}) {
        const json kernels = expect_occupancy_as_clang(19, target);
        EXPECT_EQ(kernels[7]["limited_by"], "vgprs");
        EXPECT_EQ(kernels[17]["limited_by"], "lds");
    }
}

TEST_F(Codeobj, newest_targets_agree_with_llvm_22) {
    SKIP_WITHOUT_PROGRAM("clang-22");
    SKIP_WITHOUT_PROGRAM("llvm-objdump-22");
    for (const std::string target : {"gfx950", "gfx1250", "gfx1251"}) {
        HungryKernels hungry;
        for (const int vgprs : {64, 65, 81, 129, 256}) hungry.add(vgprs, 20, 0, 128);
        if (target != "gfx950") {
            // Source cannot name the VGPRs above 255, but these reserve them.
            for (const int waves : {1, 2, 3})
                hungry.add(8, 20, 0, 128, fmt::format(", amdgpu_waves_per_eu(1, {})", waves));
            hungry.add(8, 20, 320 << 10, 256);
        }
        for (const int group : {32, 64, 96, 256, 1024}) {
            for (const int lds : {0, 10240, 30720, 163840}) hungry.add(8, 20, lds, group);
        }
        folder.write("k.cl", hungry.source);
        expect_occupancy_as_clang(22, target);
        const json object = objects("kernels k.o")[0];
        EXPECT_EQ(object["target"], target);
        std::string reserved;
        for (const json& kernel : object["kernels"])
            reserved += kernel["reserved_vgprs"].dump() + "\n";
        EXPECT_EQ(reserved,
                  output_of("llvm-objdump-22 -D -j .rodata k.o | sed -n 's/.*next_free_vgpr //p'"));
        output_of("ld.lld-19 -shared k.o -o k.co");
        EXPECT_GT(expect_disassembly_as_llvm("k.co"), 100U);
    }
}

TEST_F(Codeobj, high_vgprs_are_named_as_llvm_22_names_them) {
    SKIP_WITHOUT_PROGRAM("clang-22");
    SKIP_WITHOUT_PROGRAM("llvm-objdump-22");
    const std::string body = R"(
        v_fma_f64 v[0:1], -|v[2:3]|, v[4:5], v[6:7] clamp
        v_add_co_u32 v0, vcc_lo, v1, v2
        v_cmp_lt_f32 vcc_lo, v1, v2
        v_cmpx_lt_f32 v1, v2
        v_fmamk_f32 v0, v1, 0x1234, v2
        v_dual_mov_b32 v0, v1 :: v_dual_add_f32 v3, v2, v4
        ds_store_b32 v0, v1 offset:8
        ds_add_rtn_u32 v0, v1, v2
        global_load_b64 v[0:1], v2, s[0:1]
        global_store_addtid_b32 v1, s[0:1]
        global_atomic_add_u32 v[0:1], v2, off
        global_atomic_add_u32 v3, v[0:1], v2, off th:TH_ATOMIC_RETURN
        buffer_store_b32 v0, v1, s[0:3], null offen
    )";
    folder.write(
        "k.s", fmt::format(
                   ".type k, @function\nk: s_set_vgpr_msb 0xe4{0}s_set_vgpr_msb 0x39{0}s_endpgm{0}",
                   body));
    output_of("clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx1250 -c k.s");
    EXPECT_EQ(expect_disassembly_as_llvm("k.o"), 42U);
    EXPECT_THAT(folder.read("ours"), HasSubstr("-|v[2:3] /*v[258:259]*/|"));
}

TEST_F(Codeobj, registers_that_the_metadata_leaves_out_are_counted) {
    for (const auto& [stated, vgprs] : {std::pair(".vgpr_count: 128", 256),
                                        {".vgpr_count: 126, .agpr_count: 125", 253},
                                        {".vgpr_count: 253, .agpr_count: 125", 253},
                                        {".vgpr_count: 250", 250}}) {
        assemble(fmt::format(R"(.globl k
            .type k, @function
            .p2align 8
            k: s_endpgm
            .rodata
            .p2align 6
            .amdhsa_kernel k
                .amdhsa_accum_offset 128
                .amdhsa_next_free_vgpr 256
                .amdhsa_next_free_sgpr 14
            .end_amdhsa_kernel
            .amdgpu_metadata
            {{amdhsa.version: [1, 2], amdhsa.kernels: [{{.name: k, .symbol: k.kd, {}, .sgpr_count: 14,
              .kernarg_segment_size: 0, .kernarg_segment_align: 8, .group_segment_fixed_size: 0,
              .private_segment_fixed_size: 0, .wavefront_size: 64, .max_flat_workgroup_size: 256}}]}}
            .end_amdgpu_metadata
            )",
                             stated));
        const json kernel = objects("kernels k.co")[0]["kernels"][0];
        EXPECT_EQ(kernel["vgprs"], vgprs) << stated;
        EXPECT_EQ(kernel["reserved_vgprs"], 256);
        EXPECT_EQ(kernel["sgprs"], 24);
        EXPECT_EQ(kernel["reserved_sgprs"], 24);
        EXPECT_EQ(kernel["occupancy"], 2);
        numatop("codeobj edit k.co -o same.co --vgprs 200");
        EXPECT_EQ(folder.read("same.co"), folder.read("k.co"));
    }
}

TEST_F(Codeobj, zeros_are_folded_as_llvm_folds_them) {
    assemble(
        ".type k, @function\nk: s_nop 1\n.long 0\ns_mov_b32 s0, 0x100\n.zero 600\ns_endpgm\n.zero "
        "8");
    const std::string ours = numatop("codeobj disasm k.co | sed -nE 's/^   0x[^>]*> *//p'");
    EXPECT_EQ(ours, output_of(R"(llvm-objdump-19 -d k.co | sed -nE 's| *//.*||; s/^\t+//p')"));
    EXPECT_THAT(numatop(fmt::format("codeobj disasm k.co {:#x} -C 0", address_of("k") + 400)),
                ContainsRegex("\n=> [^\n]*<\\+0x10> +\\.\\.\\.\n"));
}

TEST_F(Codeobj, openmp_library_has_an_object_for_each_target) {
    SKIP_WITHOUT_PROGRAM("clang-linker-wrapper-19");
    folder.write("omp.c", R"(
        #pragma omp declare target
        int __kmpc_target_init(void* kernel, void* launch) { return -1; }
        void __kmpc_target_deinit(void) {}
        #pragma omp end declare target
        void set(int* flag) {
            #pragma omp target map(flag[0:1])
            *flag = 1;
        })");
    output_of(
        "c='clang-19 -fopenmp --offload-arch=gfx90a,gfx1100 -nogpulib'; "
        "$c -nogpuinc -O2 -fPIC -c omp.c && $c -nostdlib -shared omp.o -o lib.so");
    const json all = objects("kernels lib.so");
    std::string targets;
    for (const json& object : all) {
        targets += object["target"].get<std::string>() + "\n";
        EXPECT_THAT(object["kernels"].at(0)["symbol"].dump(),
                    ContainsRegex("__omp_offloading_.*_set_"));
        EXPECT_EQ(objects("kernels --uri '" + object["uri"].get<std::string>() + "'")[0]["kernels"],
                  object["kernels"]);
    }
    EXPECT_EQ(targets, output_of("llvm-objdump-19 --offloading lib.so | sed -n 's/^arch *//p'"));
    EXPECT_THAT(refusal_of("codeobj list omp.o"), HasSubstr("not linked yet"));
}

std::string message_pack(const json& value) {
    std::string bytes;
    json::to_msgpack(value, bytes);
    return bytes;
}

template <typename Number>
std::string stored(Number number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
}

TEST_F(Codeobj, library_without_its_code_is_followed_to_its_kpack_archives) {
    SKIP_WITHOUT_PROGRAM("zstd");
    compile_object();
    const std::string object = folder.read("k.co"), frame = output_of("zstd -c k.co");
    const auto write_archive = [&](const std::string& name, const std::string& contents,
                                   json table) {
        const json entry{{"gfx90a", {{"ordinal", 0}, {"original_size", object.size()}}}};
        table["toc"] = {{"lib/k.so#0", entry}, {"lib/k.so.other#0", entry}};
        folder.write(name, "KPAK" + stored(1U) + stored(16 + contents.size()) + contents +
                               message_pack(table));
    };
    folder.write("reference",
                 message_pack({{"kernel_name", "lib/k.so"},
                               {"kpack_search_paths", {"../.kpack/k_@GFXARCH@.kpack"}}}));
    output_of(
        "mkdir -p '[a]/lib' && llvm-objcopy-19 --add-section .rocm_kpack_ref=reference /bin/true "
        "'[a]/lib/k.so' && ln -s '[a]/lib/k.so' link");
    EXPECT_THAT(refusal_of("codeobj kernels link"), HasSubstr("/[a]/.kpack/k_@GFXARCH@.kpack"));

    write_archive("[a]/.kpack/k_gfx90a.kpack", stored(1U) + stored<uint32_t>(frame.size()) + frame,
                  {{"compression_scheme", "zstd-per-kernel"}, {"zstd_offset", 16}});
    write_archive(
        "[a]/.kpack/k_gfx90a:xnack+.kpack", object,
        {{"compression_scheme", "none"}, {"blobs", {{{"offset", 16}, {"size", object.size()}}}}});
    const json all = objects("kernels link");
    ASSERT_EQ(all.size(), 2U);
    for (const json& found : all) {
        EXPECT_EQ(found["bundle_id"], "lib/k.so#0:gfx90a");
        EXPECT_EQ(found["kernels"], objects("kernels k.co")[0]["kernels"]);
    }
    EXPECT_EQ(objects("kernels '[a]/.kpack/k_gfx90a.kpack'").size(), 2U);
    output_of("head -c -1 '[a]/.kpack/k_gfx90a.kpack' >cut");
    EXPECT_THAT(refusal_of("codeobj kernels cut"), HasSubstr("malformed or cut short"));
}

TEST_F(Codeobj, versions_linked_and_not_agree_with_llvm) {
    folder.write("k.cl",
                 "kernel void a(global int* p) { if (*p > 1) p[1] = 2; }\n"
                 "kernel void b(global int* p) { int i = __builtin_amdgcn_workitem_id_x(); if "
                 "(p[i]) p[i] = i; }");
    for (const auto& [version, options] : {std::pair(4, "-mcpu=gfx906"),
                                           {5, "-mcpu=gfx942 -c"},
                                           {5, "-mcpu=gfx1100 -mwavefrontsize64"},
                                           {6, "-mcpu=gfx1200"}}) {
        output_of(
            fmt::format("clang-19 -target amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc -O2 -w "
                        "-mcode-object-version={} {} k.cl -o k.co",
                        version, options));
        const json object = objects("kernels k.co")[0];
        EXPECT_EQ(object["version"], version);
        EXPECT_EQ(expect_kernels_as_noted(object, "k.co"), 2U);
        EXPECT_EQ(object["kernels"][1]["address"], fmt::format("{:#x}", address_of("b")));
        const bool wave64 = std::string_view(options).ends_with("64");
        EXPECT_GT(expect_disassembly_as_llvm("k.co", wave64 ? "--mattr=+wavefrontsize64" : ""),
                  10U);
    }
    patch("k.co", EI_ABIVERSION, "\1");
    EXPECT_EQ(objects("kernels k.co")[0]["version"], 3);
    patch("k.co", EI_ABIVERSION, {"\0", 1});
    EXPECT_THAT(refusal_of("codeobj kernels k.co"), HasSubstr("version 2"));
}

TEST_F(Codeobj, library_holds_plain_and_compressed_bundles) {
    compile_hip("--offload-arch=gfx90a:xnack+ --offload-arch=gfx1100 -fPIC -c -o a.o");
    compile_hip(
        "--offload-arch=gfx942 --offload-compress -Dfill=fill2 -Dscale=scale2 -fPIC -c -o b.o");
    output_of("ld.lld-19 -shared a.o b.o -o lib.so");
    const json all = objects("kernels lib.so");
    ASSERT_EQ(all.size(), 3U);
    EXPECT_EQ(all[1]["target"], "gfx90a:xnack+");
    EXPECT_EQ(all[1]["kernels"][1]["name"], "scale(float*, int)");
    EXPECT_EQ(all[2]["kernels"][0]["symbol"], "_Z5fill2Pi");
    EXPECT_EQ(objects("kernels --uri '" + all[1]["uri"].get<std::string>() + "'")[0]["kernels"],
              all[1]["kernels"]);

    EXPECT_EQ(numatop("codeobj extract lib.so --target gfx90a"), "lib.so.1.gfx90a_xnack+.co\n");
    output_of(
        "llvm-objcopy-19 --dump-section .hip_fatbin=a.fb a.o && clang-offload-bundler-19 "
        "--unbundle --type=o "
        "--input=a.fb --output=theirs --targets=hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+ && cmp "
        "theirs *.co");
    EXPECT_EQ(output_of("stat -c %a *.co"), "600\n");
    EXPECT_THAT(refusal_of("codeobj extract lib.so --object 1"), HasSubstr("exists"));
    EXPECT_THAT(refusal_of("codeobj extract lib.so --section .text"),
                HasSubstr("--target or --object"));
    EXPECT_THAT(refusal_of("codeobj list lib.so --target gfx803"), HasSubstr("gfx1100"));
    EXPECT_THAT(refusal_of("symbolize --uri file://lib.so 0"), HasSubstr("code objects inside"));
    compile_hip("--offload-arch=gfx90a -fgpu-rdc -c -o unlinked.o");
    EXPECT_THAT(refusal_of("codeobj list unlinked.o"), HasSubstr("not linked yet"));

    patch("a.fb", 4096, "junk");
    const Ran damaged = in_folder(numatop_path() + " codeobj kernels a.fb --format json");
    EXPECT_EQ(damaged.status, 1);
    EXPECT_EQ(json::parse(damaged.out)["code_objects"][0]["target"], "gfx90a:xnack+");
}

TEST_F(Codeobj, address_is_marked_among_source_and_named_branches) {
    compile_object();
    const std::string whole = numatop("codeobj disasm k.co scale");
    EXPECT_THAT(whole, ContainsRegex("; k.hip:7  for \\(int i"));
    EXPECT_THAT(whole, Not(HasSubstr("<fill")));
    const std::string theirs = output_of(
        "llvm-objdump-19 -d k.co | sed -nE 's/^\\t(s_cbranch[^ ]* [0-9]+).*(\\+0x.*>)/\\1 <\\2/p'");
    ASSERT_FALSE(theirs.empty());
    for (const std::string_view branch : lines_of(theirs))
        EXPECT_THAT(whole, HasSubstr(std::string(branch)));

    const uint64_t start = address_of("_Z5scalePfi");
    const std::string around = numatop(fmt::format("codeobj disasm k.co {:#x} -C 1", start + 1));
    EXPECT_THAT(around, HasSubstr(fmt::format("\n=> {:#x} ", start)));
    EXPECT_THAT(around, ContainsRegex("\n=> [^\n]*\n   0x[^\n]*\n\n$"));
    EXPECT_THAT(refusal_of("codeobj disasm k.co 0x10"), HasSubstr("no GPU function lies at 0x10"));
    EXPECT_THAT(refusal_of("codeobj disasm k.co scal"), HasSubstr("no GPU function is called"));

    // No LLVM disassembles gfx7; it ends its process instead.
    patch("k.co", offsetof(Elf64_Ehdr, e_flags), "\x22");
    EXPECT_THAT(refusal_of("codeobj disasm k.co"), HasSubstr("cannot disassemble gfx700"));
}

TEST_F(Codeobj, parts_come_out_byte_for_byte) {
    compile_object();
    folder.write("program.cl", "kernel void k() {}");
    output_of(
        "llvm-objcopy-19 --add-section .source=program.cl --add-section .spirv=program.cl k.co && "
        "llvm-objcopy-19 --dump-section .rodata=rodata --dump-section .note=note k.co");
    EXPECT_THAT(numatop("codeobj list k.co"), HasSubstr(".spirv (SPIR-V)"));
    EXPECT_EQ(objects("list k.co")[0]["notes"][0]["role"], "kernel metadata");
    EXPECT_EQ(numatop("codeobj extract k.co --section .source"), "kernel void k() {}");
    EXPECT_EQ(numatop("codeobj extract k.co --symbol _Z4fillPi.kd"),
              folder.read("rodata").substr(0, 64));
    const std::string note = numatop("codeobj extract k.co --note AMDGPU:32");
    EXPECT_EQ(json::from_msgpack(note)["amdhsa.kernels"].size(), 2U);
    EXPECT_THAT(refusal_of("codeobj extract k.co --note AMDGPU:1"), HasSubstr("has no note"));
    EXPECT_THAT(refusal_of("codeobj extract k.co --section .text -o k.co"),
                HasSubstr("input itself"));
}

TEST_F(Codeobj, descriptor_serves_without_metadata_and_first_entry_wins) {
    compile_object();
    const json exact = objects("kernels k.co")[0]["kernels"];
    // The second entry takes the first one's name, with a longer header to fill the same room.
    patch("k.co", folder.read("k.co").find("\xab_Z5scalePfi"), {"\xda\0\x09_Z4fillPi", 12});
    const json kernels = objects("kernels k.co")[0]["kernels"];
    ASSERT_EQ(kernels.size(), 2U);
    EXPECT_EQ(kernels[0], exact[0]);
    EXPECT_EQ(kernels[1]["vgprs"], (exact[1]["vgprs"].get<int>() + 7) / 8 * 8);
    EXPECT_EQ(kernels[1]["address"], exact[1]["address"]);
    EXPECT_TRUE(kernels[1]["vgpr_spills"].is_null());
}

TEST_F(Codeobj, odd_symbols_follow_the_rules) {
    assemble(R"(.text
        .macro descriptor name, entry
            .globl \name
            .type \name, @object
            \name: .quad 0, 0, \entry, 0, 0, 0, 0, 0
        .endm
        .irp name, sizeless, small, large, last.stub
            .globl \name
            .type \name, @function
        .endr
        .size small, 4
        .size large, 8
        sizeless: .long 0, 0
        small:
        large: .long 0, 0
        last.stub: .long 0, 0
        .rodata
        descriptor sizeless.kd, 0
        descriptor overflowing.kd, -0x7fffffffffffffff
    )");
    const uint64_t start = address_of("sizeless");
    const std::string names = output_of(
        fmt::format("{} symbolize --uri file://k.co {:x} {:x} {:x} {:x} | awk 'NR % 3 == 2'",
                    numatop_path(), start + 4, start + 8, start + 20, start + 24));
    EXPECT_EQ(names, "sizeless\nlarge\nlast.stub\n??\n");
    const json kernels = objects("kernels k.co")[0]["kernels"];
    ASSERT_EQ(kernels.size(), 1U);
    EXPECT_EQ(kernels[0]["symbol"], "sizeless");
}

TEST_F(Codeobj, bad_input_is_named) {
    compile_object();
    output_of("head -c -1 k.co >cut.co && mkfifo pipe && : >empty");
    for (const auto& [arguments, cause] : {std::pair("cut.co", "cut short"),
                                           {"k.hip", "neither an ELF file nor"},
                                           {"empty", "neither an ELF file nor"},
                                           {"pipe", "not a regular file"},
                                           {"/bin/sh", "holds no AMD GPU code"},
                                           {"missing", "No such file"},
                                           {"", "FILE, --uri or -p"},
                                           {"--uri 'file://k.co#offset=99999999'", "past its end"},
                                           {"--uri 'file://k.co#size=999'", "cut short"},
                                           {"-p $$", "has not loaded the GPU runtime"}}) {
        EXPECT_THAT(refusal_of(std::string("codeobj kernels ") + arguments), HasSubstr(cause));
    }
}

}  // namespace
}  // namespace numatop::test
