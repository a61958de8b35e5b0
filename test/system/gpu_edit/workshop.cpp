#include "test/system/gpu_edit/workshop.h"

#include "common/base/text.h"

namespace numatop::test {

void Workshop::SetUp() {
    for (const char* tool : {"clang-19", "ld.lld-19", "llvm-objdump-19"})
        SKIP_WITHOUT_PROGRAM(tool);
}

void Gfx1250::SetUp() {
    llvm_ = 22;
    for (const char* tool : {"clang-22", "llvm-objdump-22"}) SKIP_WITHOUT_PROGRAM(tool);
    Workshop::SetUp();
}

Ran Workshop::attempt(const std::string& script) const {
    return run(fmt::format("set -e; cd {}; codeobj() {{ {} codeobj \"$@\"; }}; {}", scratch_.path(),
                           numatop_path(), script));
}

std::string Workshop::shell(const std::string& script) const {
    const Ran ran = attempt(script);
    EXPECT_EQ(ran.status, 0) << script;
    EXPECT_EQ(ran.err, "") << script;
    return ran.out;
}

void Workshop::compile(const std::string& target, const std::string& flags) const {
    scratch_.write("in.cl", R"(
        global int counter[4] = {1, 2, 3, 4};
        __attribute__((noinline)) int helper(int x) { return x * counter[x & 3]; }
        kernel void scale(global int* p, int n) {
            const int i = __builtin_amdgcn_workitem_id_x();
            for (int k = 0; k < n; k++) p[i + k] = helper(p[i]);
        }
        kernel void copy(global int* p, global int* q) {
            local int tile[64];
            const int i = __builtin_amdgcn_workitem_id_x();
            tile[i] = q[i];
            __builtin_amdgcn_s_barrier();
            p[i] = tile[63 - i];
        })");
    shell(
        fmt::format("clang-{} -target amdgcn-amd-amdhsa -mcpu={} -cl-std=CL2.0 -nogpulib -O2 -g -w "
                    "--ld-path=$(which ld.lld-19) {} in.cl -o in.co",
                    llvm_, target, flags));
}

void Workshop::assemble(const std::string& target, const std::string& body,
                        const std::string& after) const {
    scratch_.write(
        "in.s",
        fmt::format(R"(
.globl k
.p2align 8
.type k,@function
k:
{}
.size k,.-k
{}
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 2
.amdhsa_user_sgpr_kernarg_segment_ptr 1
{}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- {{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8, .sgpr_count: 2,
   .vgpr_count: 4, .group_segment_fixed_size: 0, .private_segment_fixed_size: 0,
   .wavefront_size: 64, .max_flat_workgroup_size: 1024}}
.end_amdgpu_metadata
)",
                    body, after,
                    target == "gfx90a" || target == "gfx942" ? ".amdhsa_accum_offset 4" : ""));
    shell(
        fmt::format("llvm-mc-{} -triple amdgcn-amd-amdhsa -mcpu={} -filetype=obj in.s -o in.o; "
                    "ld.lld-19 -shared in.o -o in.co",
                    llvm_, target));
}

std::string Workshop::edit(const std::string& options) const {
    const std::string report = shell("codeobj edit in.co -o out.co " + options);
    EXPECT_THAT(shell(fmt::format("llvm-readelf-{} --all out.co", llvm_)),
                Not(testing::HasSubstr("Invalid")));
    return report;
}

void Workshop::expect_refusal(const std::string& options, const std::string& cause) const {
    const Ran ran = attempt("codeobj edit in.co -o refused.co " + options);
    EXPECT_NE(ran.status, 0) << options;
    EXPECT_THAT(ran.err, testing::HasSubstr(cause)) << options;
    EXPECT_EQ(scratch_.read("refused.co"), "") << options;
}

std::map<std::string, uint64_t> Workshop::symbols_of(const std::string& file) const {
    std::map<std::string, uint64_t> symbols;
    const std::string listed = shell("llvm-nm-19 --defined-only " + file);
    for (const std::string_view line : lines_of(listed)) {
        symbols.emplace(words_of(line).at(2), parse_hex(words_of(line)[0]).value());
    }
    return symbols;
}

// "  s_branch 3    // 000000001AE4: BFA00003 <k+0x80>"
Workshop::Listing Workshop::listing_of(const std::string& file, const std::string& options) const {
    Listing listing;
    const std::string listed = shell(fmt::format("llvm-objdump-{} -d {} {}", llvm_, options, file));
    for (const std::string_view line : lines_of(listed)) {
        const size_t comment = line.find("// ");
        if (comment == std::string_view::npos) continue;
        const auto words = split(line.substr(comment + 3, line.find('<') - comment - 3), ": ");
        listing[parse_hex(words[0]).value()] = {std::string(trimmed(line.substr(0, comment))),
                                                4 * (words.size() - 1)};
    }
    return listing;
}

std::string Workshop::encoding_of(const std::string& target, const std::string& assembly) const {
    scratch_.write("patch.s", assembly);
    return shell(
        fmt::format("llvm-mc-{} -triple amdgcn-amd-amdhsa -mcpu={} -show-encoding patch.s | "
                    "sed -n 's/.*encoding: //p' | tr -d '\\n'",
                    llvm_, target));
}

uint64_t Workshop::find(const Listing& listing, std::string_view mnemonic) {
    for (const auto& [address, instruction] : listing) {
        if (instruction.text.starts_with(mnemonic)) return address;
    }
    ADD_FAILURE() << "no " << mnemonic;
    return 0;
}

uint64_t Workshop::destination(const Listing& listing, uint64_t address) {
    auto at = listing.find(address);
    const auto last_operand = [&] {
        std::string_view word = words_of(at->second.text).back();
        if (word.starts_with("lit(")) word = word.substr(4, word.size() - 5);
        return word.starts_with('-') ? parse_integer<int64_t>(word).value()
                                     : parse_number(word).value();
    };
    if (listing.at(address).text.starts_with("s_branch")) {
        return address + 4 + 4 * static_cast<int16_t>(last_operand());
    }
    EXPECT_THAT(at->second.text, testing::ContainsRegex("^s_(getpc_b64|get_pc_i64)"));
    EXPECT_THAT((++at)->second.text, testing::ContainsRegex("^s_add(_co)?_u32"));
    const uint64_t low = static_cast<uint32_t>(last_operand());
    EXPECT_THAT((++at)->second.text, testing::ContainsRegex("^s_add(c|_co_ci)_u32"));
    return address + 4 + low + (last_operand() << 32);
}

}  // namespace numatop::test
