#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "amd/gpu/loaded_objects.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "profile/recording/recording.h"
#include "test/system/gpu/gpu_objects.h"

namespace numatop::test {
namespace {

using testing::HasSubstr;

class LiveObjects : public GpuObjects {
protected:
    void SetUp() override {
        GpuObjects::SetUp();
        if (IsSkipped()) return;
        SKIP_UNLESS_ROOT();
        if (run("/sbin/ldconfig -p | grep libhsa-runtime64.so.1").status != 0)
            GTEST_SKIP() << "needs libhsa-runtime64";
        compile_object();
    }

    // Yields the options that name the process.
    std::string start(const std::string& entries, const std::string& wrapper = "") {
        host.emplace(fmt::format("env -C {} {} {} {}", folder.path(), wrapper,
                                 workload_path("gpu_host"), entries));
        EXPECT_EQ(host->read_line(), "ready");
        return fmt::format("-p {} ", host->pid());
    }

    // other.co is as large as k.co, and has `shift` where that has `scale`.
    void compile_twin() const {
        compile_hip(
            "--offload-arch=gfx90a --cuda-device-only --no-gpu-bundle-output -Dscale=shift -o "
            "other.co");
    }

    std::optional<Background> host;
};

TEST_F(LiveObjects, are_read_by_file_and_by_memory) {
    const std::string bytes = folder.read("k.co");
    folder.write("a b#.bin", std::string(4096, 'x') + bytes + "trailer");
    const std::string in_file = "file://" + folder / "a%20b%23.bin#offset=0x1000";
    const std::string process = start(
        fmt::format("'{0}&size={1}' '{0}' file://k.co sized:k.co k.co", in_file, bytes.size()));
    const nlohmann::json expected = objects("kernels k.co")[0]["kernels"];
    const nlohmann::json loaded = objects("kernels " + process);
    ASSERT_EQ(loaded.size(), 5U);
    const uint64_t address = address_of("_Z5scalePfi") + 4;
    const std::string theirs =
        output_of(fmt::format("llvm-symbolizer-19 --output-style=GNU -e k.co {:#x}", address));
    for (uint64_t index = 0; index < loaded.size(); ++index) {
        const uint64_t bias = (index + 1) << 32;
        EXPECT_EQ(loaded[index]["kernels"], expected);
        EXPECT_EQ(loaded[index]["bytes"], bytes.size());
        EXPECT_EQ(loaded[index]["load_address"], fmt::format("{:#x}", bias));
        EXPECT_EQ(numatop(fmt::format("symbolize {} {:x}", process, bias + address)),
                  fmt::format("0x{:016x}\n{}", bias + address, theirs));
        EXPECT_THAT(numatop(fmt::format("symbolize --uri '{}' {:x}",
                                        loaded[index]["uri"].get<std::string>(), address)),
                    HasSubstr(theirs));
    }
    EXPECT_THAT(numatop(fmt::format("codeobj disasm {} {:#x}", process, (4UL << 32) + address)),
                HasSubstr("=> 0x4000"));
    EXPECT_EQ(numatop("codeobj extract --object 4 " + process), "memory.4.gfx90a.co\n");
    EXPECT_EQ(folder.read("memory.4.gfx90a.co"), bytes);
}

TEST_F(LiveObjects, reused_buffer_gives_the_kernels_that_were_loaded) {
    compile_twin();
    const uint64_t address = (uint64_t{1} << 32) + address_of("_Z5scalePfi");
    for (const std::string later : {"other.co", "k.hip"}) {
        const std::string process = start("reuse k.co " + later);
        EXPECT_EQ(objects("kernels " + process)[0]["kernels"],
                  objects("kernels k.co")[0]["kernels"]);
        const Ran named =
            in_folder(fmt::format("{} symbolize {} {:x}", numatop_path(), process, address));
        EXPECT_THAT(named.out, HasSubstr("\nscale(float*, int)\n"));
        EXPECT_THAT(named.err, HasSubstr("no longer holds the object that was loaded"));
        EXPECT_THAT(numatop("codeobj disasm " + process + "scale"), HasSubstr("s_endpgm"));
    }
}

TEST_F(LiveObjects, object_that_takes_the_place_of_another_is_read_anew) {
    compile_twin();
    start("reload k.co other.co");
    const ProcessId pid{host->pid()};
    gpu::LoadedSummaries summaries;
    const gpu::LoadedCodeObject before = summaries.refresh({}, pid).at(0);
    EXPECT_EQ(before.kernels.at(1).name, "scale(float*, int)");
    EXPECT_EQ(before.problem, "");
    const gpu::CodeObject held = gpu::open_uri(before.uri, pid).value();

    ::kill(host->pid(), SIGUSR1);
    ASSERT_EQ(host->read_line(), "ready");
    EXPECT_EQ(summaries.refresh({}, pid).at(0).kernels.at(1).name, "shift(float*, int)");
    EXPECT_FALSE(held.image->read(FileOffset{}, held.image->size()));
}

TEST_F(LiveObjects, library_is_read_as_loaded_after_its_link_has_moved_on) {
    compile_hip("--offload-arch=gfx90a -fPIC -c -o old.o");
    compile_hip("--offload-arch=gfx90a -fPIC -c -Dscale=shift -o new.o");
    // These stand in for HIP's own functions, which the libraries call as they are loaded.
    output_of(
        "for name in $(llvm-nm-19 -uj old.o | grep -i hip); do echo \"void $name() {}\"; done "
        ">hip.c && "
        "gcc -shared -fPIC hip.c old.o -o lib.so.1.0 && gcc -shared -fPIC hip.c new.o -o "
        "lib.so.1.1 && "
        "ln -s lib.so.1.0 lib.so.1");
    const std::string uri = objects("kernels lib.so.1")[0]["uri"];
    ASSERT_THAT(uri, HasSubstr("lib.so.1#"));
    const std::string process = start("'" + uri + "'", "LD_PRELOAD=" + folder / "lib.so.1");
    output_of("ln -sf lib.so.1.1 lib.so.1 && rm lib.so.1.0");
    EXPECT_EQ(objects("kernels " + process)[0]["kernels"][1]["name"], "scale(float*, int)");
}

TEST_F(LiveObjects, paths_are_those_of_the_process) {
    if (run("unshare -m mount -t tmpfs none /mnt").status != 0)
        GTEST_SKIP() << "needs mount namespaces";
    const std::string process = start(
        "file:///mnt/link",
        R"(unshare -m sh -c 'mount -t tmpfs none /mnt && cp k.co /mnt && ln -s /mnt/k.co /mnt/link && exec "$@"' -)");
    EXPECT_EQ(objects("kernels " + process)[0]["kernels"].size(), 2U);
}

TEST_F(LiveObjects, bad_entry_does_not_hide_the_others) {
    const std::string process =
        start("file:///dev/zero 'memory://1#offset=8' junk:// file://gone file://k.co");
    const Ran ran = in_folder(numatop_path() + " codeobj kernels " + process);
    EXPECT_EQ(ran.status, 1);
    EXPECT_THAT(ran.out, HasSubstr("Code object 4: gfx90a"));
    EXPECT_EQ(lines_of(ran.err).size(), 4U) << ran.err;
}

TEST_F(LiveObjects, are_kept_in_a_recording) {
    numatop("record -t 0.2 -o run " + start("k.co"));
    const auto reader =
        RecordingReader::open(open_for_reading(folder / "run").value(), {}, "run").value();
    const Snapshot last = reader.read(reader.size() - 1).value();
    EXPECT_EQ(last.processes.at(0).code_objects.at(0).kernels.at(1).name, "scale(float*, int)");
}

TEST_F(LiveObjects, cycle_is_refused) {
    EXPECT_THAT(refusal_of("codeobj list " + start("cycle k.co k.co")),
                HasSubstr("does not point back"));
}

TEST_F(LiveObjects, changing_list_is_read_whole_or_not_at_all) {
    const std::string command = numatop_path() + " codeobj kernels " + start("churn file://k.co");
    int whole = 0;
    EXPECT_TRUE(eventually([&] {
        const Ran ran = in_folder(command);
        if (ran.status != 0) {
            EXPECT_THAT(ran.err, HasSubstr("list of GPU code objects"));
        }
        return ran.status == 0 && ++whole == 10;
    }));
}

}  // namespace
}  // namespace numatop::test
