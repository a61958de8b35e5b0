// Code whose names change, come late, or lie elsewhere than it does.
#include <fcntl.h>
#include <sys/stat.h>

#include "test/unit/sym/built_programs.h"

namespace numatop::sym {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr VirtualAddress kGenerated{0x1000};

// Process 7 of a made-up machine, with a page of generated code.
class JitNames : public BuildsPrograms {
protected:
    JitNames() {
        scratch.write("proc/7/status", fmt::format("Uid:\t{0}\t{0}\t{0}\t{0}\n", ::getuid()));
        scratch.write("proc/7/stat", read_file("/proc/self/stat").value());
        scratch.write("proc/7/root/tmp/other", "");
        space.map({.range = {kGenerated, kGenerated + 0x1000}, .executable = true});
    }

    // In place, and with a time of its own however coarse the clock is.
    void write_map(const std::string& text) {
        const std::string path = scratch.write("proc/7/root/tmp/perf-7.map", text);
        const timespec times[2]{{0, UTIME_OMIT}, {::time(nullptr) + ++writes, 0}};
        ASSERT_EQ(::utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
        store.maintain();
    }
    std::string name_at(uint64_t offset) { return name_of(space.locate(kGenerated + offset)); }

    ModuleStore store{{.root = os::Root(scratch.path()), .look_for_users_every = {}}};
    AddressSpace space{store, ProcessId{7}};
    int writes = 0;
};

TEST_F(JitNames, AMapThatIsWrittenAnewIsNotTakenForOneThatGrew) {
    const std::string filler = "1800 8 " + std::string(900'000, 'x') + "\n";
    for (const auto& [name, fillers] : {std::pair("one", 0), {"two", 0}, {"six", 2}, {"ten", 3}}) {
        std::string text = fmt::format("1000 8 {}\n", name);
        for (int count = 0; count < fillers; ++count) text += filler;
        write_map(text);
        EXPECT_EQ(name_at(0), name);
    }
    write_map("1008 8 other\n");
    EXPECT_EQ(name_at(0), "");
}

TEST_F(JitNames, AMapThatIsWrittenAtExitNamesWhatWasAskedFor) {
    EXPECT_EQ(name_at(4), "");
    EXPECT_EQ(name_at(0x800), "");
    EXPECT_THAT(store.take_late_names(), IsEmpty());
    write_map("1000 8 without a line end");
    shell("mv proc/7 gone");
    store.let_go_of_files();
    EXPECT_THAT(store.take_late_names(),
                ElementsAre(LateName{"[jit 7]", FileOffset{0x1004}, "without a line end"}));
    EXPECT_THAT(store.take_late_names(), IsEmpty());
}

TEST_F(JitNames, UnnamedCodeIsItsMappingAndTheRuntimeHasItsSwitch) {
    for (const auto& [file, remedy] : {std::pair("/usr/bin/node", "--perf-basic-prof"),
                                       {"/opt/dotnet/libcoreclr.so", "DOTNET_PerfMapEnabled=1"},
                                       {"/usr/lib/libpython3.12.so.1.0", "-X perf"},
                                       {"/usr/bin/nodetool", "/tmp/perf-PID.map"}}) {
        AddressSpace own = space.forked(ProcessId{7});
        own.map({.range = {kGenerated + 0x8000, kGenerated + 0x9000},
                 .executable = true,
                 .path = file});
        const Location code = own.locate(kGenerated + 0x123);
        EXPECT_EQ(name_of(code), "");
        EXPECT_EQ(code.module->unnamed_function_start(code.offset), FileOffset{raw(kGenerated)});
        EXPECT_THAT(store.take_unnamed_code(),
                    ElementsAre(testing::Field(&UnnamedCode::remedy, HasSubstr(remedy))));
    }
}

TEST_F(JitNames, ARecordingHasTheMapsOfItsOwnMachineOnly) {
    scratch.write("proc/sys/kernel/hostname", "here\n");
    scratch.write("tmp/perf-8.map", "1000 8 local\n");
    for (const std::string host : {"here", "", "elsewhere"}) {
        ModuleStore recorded(
            {.live = false, .root = os::Root(scratch.path()), .recorded_host = host});
        EXPECT_EQ(name_of({recorded.jit_module_of(ProcessId{8}).get(), FileOffset{0x1000}}),
                  host == "elsewhere" ? "" : "local");
    }
}

class KernelNames : public BuildsPrograms {
protected:
    static constexpr VirtualAddress kModules{0xffffffffc0000000};

    void boot(const std::string& modules, const std::string& symbols) {
        scratch.write("proc/modules", modules);
        scratch.write("proc/kallsyms",
                      "ffffffff81000000 T schedule\nffffffff81000200 T _etext\n" + symbols);
    }
    // As the batches of a live run would, until that module is there.
    Location locate_in(const std::string& module, VirtualAddress address) {
        Location location;
        EXPECT_TRUE(test::eventually([&] {
            store.look_for_kernel_modules();
            location = store.locate_kernel(address);
            if (location.module->path() == module) return true;
            seen_meanwhile.insert(location.module->path());
            return false;
        }));
        kept.push_back(location.module->shared_from_this());
        return location;
    }

    ModuleStore store{{.root = os::Root(scratch.path())}};
    std::vector<std::shared_ptr<Module>> kept;
    std::set<std::string> seen_meanwhile;
};

TEST_F(KernelNames, AModuleInThePlaceOfAnotherHasItsOwnNames) {
    boot("old 4096 0 - Live 0xffffffffc0000000\n", "ffffffffc0000000 t old_read\t[old]\n");
    const Location before = locate_in("[old]", kModules + 8);
    EXPECT_EQ(name_of(store.locate_kernel(kModules + 0x2008)), "") << "one that was never listed";
    boot("new 4096 0 - Live 0xffffffffc0000000\n", "ffffffffc0000000 t new_read\t[new]\n");
    const Location after = locate_in("[new]", kModules + 8);
    EXPECT_EQ(name_of(before), "old_read");
    EXPECT_EQ(name_of(after), "new_read");
    EXPECT_THAT(seen_meanwhile, testing::Contains("[kernel]")) << "while it may be either";
}

TEST_F(KernelNames, ABpfProgramFromBeforeTheRunKeepsItsNameWhenItIsReplaced) {
    boot("", "ffffffffc0000000 t bpf_prog_new\t[bpf]\n");  // by the time that it is read
    const AddressRange range{kModules, kModules + 0x40};
    const Location before = store.locate_kernel(kModules + 8);
    store.note_kernel_code(range, "bpf_prog_old", true);
    store.note_kernel_code(range, "bpf_prog_new", false);
    EXPECT_EQ(name_of(before), "bpf_prog_old");
    EXPECT_EQ(name_of(store.locate_kernel(kModules + 8)), "bpf_prog_new");
}

class MovedText : public BuildsPrograms {
protected:
    // `hot` lies in the one huge page of the text, over which the program puts a copy, or zeros.
    pid_t start(const std::string& flags, const std::string& how) {
        scratch.write("main.c", R"(
            #define _GNU_SOURCE
            #include <stdio.h>
            #include <string.h>
            #include <sys/mman.h>
            #include <unistd.h>
            __asm__(".pushsection .text.hot; .p2align 21; .type hot, @function;"
                    "hot: .fill 1 << 21, 1, 0x90; .size hot, .-hot; .popsection");
            extern char hot[];
            int main(int count, char **words) {
                const size_t size = 1 << 21;
                const int file = *words[1] == 'f' ? memfd_create("text", 0) : -1;
                if (file >= 0 && ftruncate(file, size)) return 1;
                char *copy = mmap(0, size, 7, file < 0 ? MAP_PRIVATE | MAP_ANON : MAP_SHARED, file, 0);
                if (*words[1] != 'z') memcpy(copy, hot, size);
                printf("%p\n", mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, hot));
                fflush(0);
                pause();
            })");
        shell("gcc main.c -o program " + flags);
        running = std::make_unique<test::Background>(scratch / "program " + how);
        hot = VirtualAddress{parse_hex(running->read_line()).value()};
        return running->pid();
    }

    std::unique_ptr<test::Background> running;
    VirtualAddress hot{};
};

TEST_F(MovedText, KeepsItsFilesNamesIfItHasItsBytes) {
    for (const auto& [flags, how, name] : {std::tuple("-no-pie", "anonymous", "hot"),
                                           {"-pie", "file", "hot"},
                                           {"-no-pie", "zeros", ""}}) {
        ModuleStore store({});
        AddressSpace space = space_of(store, start(flags, how));
        EXPECT_EQ(name_of(space.locate(hot + 0x12345)), name) << how;
    }
}

TEST_F(MovedText, IsKnownInARecordingByItsHugePages) {
    const auto mappings =
        os::read_memory_maps({}, ProcessId{start("-no-pie", "anonymous")}).value();
    for (const uint64_t short_by : {0, 4096}) {
        ModuleStore store({.live = false});
        AddressSpace space(store, ProcessId{INT32_MAX});
        for (os::MemoryMapping mapping : mappings) {
            if (mapping.range.start == hot) mapping.range.end = mapping.range.end - short_by;
            if (mapping.executable) space.map(mapping);
        }
        EXPECT_EQ(name_of(space.locate(hot)), short_by == 0 ? "hot" : "");
    }
}

}  // namespace
}  // namespace numatop::sym
