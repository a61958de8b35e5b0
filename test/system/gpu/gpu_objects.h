#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {

// `scale` is on line 6, and calls `twice` on line 7.
constexpr std::string_view kHipSource = R"(#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__attribute__((device, noinline)) float twice(float x) { return x + x; }
__global__ void fill(int* to) { to[__builtin_amdgcn_workitem_id_x()] = 7; }
__global__ void scale(float* data, int count) {
    for (int i = __builtin_amdgcn_workitem_id_x(); i < count; i += 64) data[i] = twice(data[i]);
}
)";

// Builds real GPU code with clang, and runs commands in a folder of its own.
class GpuObjects : public testing::Test {
protected:
    void SetUp() override {
        SKIP_WITHOUT_PROGRAM("clang-19");
        SKIP_WITHOUT_PROGRAM("ld.lld-19");
        SKIP_WITHOUT_PROGRAM("llvm-objdump-19");
    }

    Ran in_folder(const std::string& command) const {
        return run(fmt::format("cd {} && {}", folder.path(), command));
    }
    std::string output_of(const std::string& command) const {
        const Ran ran = in_folder(command);
        EXPECT_EQ(ran.status, 0) << command << "\n" << ran.err;
        return ran.out;
    }
    std::string numatop(const std::string& arguments) const {
        return output_of(numatop_path() + " " + arguments);
    }
    std::string refusal_of(const std::string& arguments) const {
        const Ran ran = in_folder(numatop_path() + " " + arguments);
        EXPECT_EQ(ran.status, 1) << arguments;
        return ran.err;
    }
    nlohmann::json objects(const std::string& arguments) const {
        return nlohmann::json::parse(
            numatop("codeobj " + arguments + " --format json"))["code_objects"];
    }

    void compile_hip(const std::string& options) const {
        folder.write("k.hip", kHipSource);
        output_of("clang-19 -x hip -nogpulib -nogpuinc -O2 -g k.hip " + options);
    }
    // k.co, linked, for gfx90a.
    void compile_object() const {
        compile_hip("--offload-arch=gfx90a --cuda-device-only --no-gpu-bundle-output -o k.co");
    }
    uint64_t address_of(const std::string& symbol, const std::string& file = "k.co") const {
        return std::stoull(output_of(fmt::format("llvm-nm-19 {} | grep ' {}$'", file, symbol)),
                           nullptr, 16);
    }

    Scratch folder;
};

}  // namespace numatop::test
