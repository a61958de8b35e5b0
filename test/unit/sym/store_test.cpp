#include <absl/strings/escaping.h>
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/mount.h>

#include <filesystem>
#include <thread>

#include "sym/elf/debug_files.h"
#include "sym/elf_module.h"
#include "sym/source_file.h"
#include "test/unit/sym/built_programs.h"

namespace numatop::sym {
namespace {

using testing::HasSubstr;

class Store : public BuildsPrograms {
protected:
    Store() {
        scratch.write("main.c", R"(
            #include <stdio.h>
            #include <unistd.h>
            long filled[600] = {1}, zeroed[1 << 20];
            const long constant[9] = {1};
            static void hot(void) { pause(); }
            int main(void) { printf("%p %p %p %p\n", hot, filled, zeroed, constant); fflush(0); hot(); })");
    }

    // Starts main.c's program, and reads the addresses that it prints.
    pid_t start(const std::string& command) {
        running = std::make_unique<test::Background>(command);
        const std::string line = running->read_line();
        const auto words = words_of(line);
        for (size_t i = 0; const auto address : {&hot, &filled, &zeroed, &constant}) {
            *address = VirtualAddress{parse_hex(words.at(i++)).value()};
        }
        return running->pid();
    }

    pid_t build_and_start(const std::string& flags = "") {
        shell("gcc main.c -o program " + flags);
        return start(scratch / "program");
    }

    // The program's code, after its process has gone.
    os::MemoryMapping recorded_mapping() {
        auto mappings = os::read_memory_maps({}, ProcessId{build_and_start()}).value();
        running.reset();
        return *std::ranges::find_if(mappings,
                                     [&](const auto& m) { return m.range.contains(hot); });
    }

    Location locate_in(ModuleStore& in, const os::MemoryMapping& mapping,
                       int pid = kNoSuchProcess) {
        AddressSpace& space = spaces.emplace_back(in, ProcessId{pid});
        space.map(mapping);
        return space.locate(hot);
    }

    std::string name_with(StoreOptions options, const os::MemoryMapping& mapping,
                          int pid = kNoSuchProcess) {
        ModuleStore own(std::move(options));
        std::string name = name_of(locate_in(own, mapping, pid));
        spaces.clear();
        return name;
    }

    void replace_program() const { shell("gcc -Dhot=other main.c -o new; mv new program"); }
    std::string build_id() const { return ElfImage::open(scratch / "program").value()->build_id(); }

    static constexpr int kNoSuchProcess = INT32_MAX;
    ModuleStore store{{}};
    std::deque<AddressSpace> spaces;
    std::unique_ptr<test::Background> running;
    VirtualAddress hot{}, filled{}, zeroed{}, constant{};
};

TEST_F(Store, EveryLinkersLayoutHasTheSameFunctionsAndVariables) {
    SKIP_WITHOUT_PROGRAM("ld.lld-19");
    SKIP_WITHOUT_PROGRAM("mold");
    shell("mkdir lld; ln -s $(which ld.lld-19) lld/ld; gcc -c -fPIE main.c");
    for (const std::string flags :
         {"", "-no-pie", "-static", "-fuse-ld=gold", "-fuse-ld=gold -no-pie", "-Blld",
          "-Blld -no-pie", "-fuse-ld=mold", "-fuse-ld=mold -no-pie", "-Wl,-z,noseparate-code",
          "-Wl,-Ttext-segment=0x30000000"}) {
        SCOPED_TRACE(flags);
        shell("gcc main.o -o program " + flags);
        AddressSpace space = space_of(store, start(scratch / "program"));
        EXPECT_EQ(name_of(space.locate(hot)), "hot");
        EXPECT_EQ(space.variable_at(filled + 4799).value().name, "filled");
        EXPECT_EQ(space.variable_at(constant).value().name, "constant");
        for (const uint64_t offset : {0, (8 << 20) - 1}) {
            EXPECT_EQ(space.variable_at(zeroed + offset).value().range,
                      (AddressRange{zeroed, zeroed + (8 << 20)}));
        }
        EXPECT_FALSE(space.variable_at(zeroed + (9 << 20)));
        EXPECT_EQ(space.locate(filled).module, nullptr);
    }
}

TEST_F(Store, LibraryWithANonzeroBase) {
    shell(
        "gcc -shared -fPIC main.c -Wl,-Ttext-segment=0x30000000 -o based.so; gcc $PWD/based.so -o "
        "program");
    EXPECT_EQ(name_of(space_of(store, start(scratch / "program")).locate(hot)), "hot");
}

TEST_F(Store, ForkSharesModulesAndLaterMappingsStayApart) {
    AddressSpace parent = space_of(store, build_and_start());
    AddressSpace child = parent.forked(ProcessId{kNoSuchProcess});
    EXPECT_EQ(child.locate(hot), space_of(store, running->pid()).locate(hot));
    child.map({.range = {hot, zeroed}});
    EXPECT_EQ(child.locate(hot).module, nullptr);
    EXPECT_FALSE(child.variable_at(filled));
    EXPECT_EQ(name_of(parent.locate(hot)), "hot");
}

TEST_F(Store, ReplacedProgramKeepsItsNames) {
    const pid_t pid = build_and_start();
    replace_program();
    AddressSpace space = space_of(store, pid);
    EXPECT_EQ(space.locate(hot).module->path(), scratch / "program");
    running.reset();
    EXPECT_EQ(name_of(space.locate(hot)), "hot");
}

TEST_F(Store, ExitedProcessHasItsOwnNamesOrNone) {
    const os::MemoryMapping mapping = recorded_mapping();
    EXPECT_EQ(name_with({}, mapping), "hot");
    replace_program();
    const Location location = locate_in(store, mapping);
    EXPECT_EQ(name_of(location), "");
    EXPECT_THAT(location.module->problem(), HasSubstr("another file has taken its place"));
}

TEST_F(Store, FilesAreLetGoAfterTheirLastUserAndKeepTheirNames) {
    ModuleStore own({.look_for_users_every = {}});
    const auto files_held = [&] {
        for (int look = 0; look < 4; ++look) own.let_go_of_files();
        return std::ranges::count_if(list_directory("/proc/self/fd").value(), [&](auto& fd) {
            return os::Root()
                .read_link("proc/self/fd/" + fd)
                .value_or("")
                .starts_with(scratch.path());
        });
    };
    shell(
        "gcc -g main.c -o program; objcopy --only-keep-debug program program.debug; "
        "objcopy --strip-all --add-gnu-debuglink=program.debug program");
    AddressSpace first = space_of(own, start(scratch / "program"));
    const Location location = first.locate(hot);
    auto first_process = std::move(running);
    AddressSpace second = space_of(own, start(scratch / "program"));
    ASSERT_EQ(second.locate(hot).module, location.module);
    first_process.reset();
    EXPECT_EQ(files_held(), 1);
    running.reset();
    EXPECT_EQ(files_held(), 0);
    // Nothing has been named so far, as in a long interval.
    shell("rm program program.debug");
    EXPECT_EQ(name_of(location), "hot");
    EXPECT_TRUE(location.module->unnamed_function_start(location.offset));
}

TEST_F(Store, LibraryInAMemfdWhoseMappingHasSinceBeenSplit) {
    SKIP_UNLESS_ROOT();
    SKIP_WITHOUT_PROGRAM("python3");
    shell("gcc -shared -fPIC main.c -o library.so");
    scratch.write("load.py",
                  "import ctypes, os, sys\nfd = os.memfd_create('code')\n"
                  "os.write(fd, open(sys.argv[1], 'rb').read())\n"
                  "library = ctypes.CDLL(f'/proc/self/fd/{fd}')\nos.close(fd)\nlibrary.main()\n");
    const pid_t pid =
        start(fmt::format("python3 {} {}", scratch / "load.py", scratch / "library.so"));
    auto mappings = os::read_memory_maps({}, ProcessId{pid}).value();
    auto& code =
        *std::ranges::find_if(mappings, [&](const auto& m) { return m.range.contains(hot); });
    if (::access(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid, raw(code.range.start),
                             raw(code.range.end))
                     .c_str(),
                 R_OK) != 0) {
        GTEST_SKIP() << "needs CAP_SYS_ADMIN";
    }
    code.range.end = code.range.end + 4096;
    EXPECT_EQ(name_with({}, code, pid), "hot");
}

TEST_F(Store, ContainerWithItsOwnDeviceNumberLinksAndDebugFiles) {
    os::MemoryMapping mapping = recorded_mapping();
    shell(fmt::format(
        "mkdir -p proc/7/root/opt; d=proc/7/root/usr/lib/debug/.build-id/{}.debug; mkdir -p "
        "$(dirname $d);"
        "objcopy --only-keep-debug program $d; strip program -o stripped; cat stripped >program;"
        "ln program proc/7/root/opt/program; ln -s /opt proc/7/root/bin",
        build_id_path(build_id())));
    mapping.path = "/bin/program";
    ++mapping.device;
    EXPECT_EQ(name_with({.root = os::Root(scratch.path())}, mapping, 7), "hot");
    {
        // Process 8 of the same container has exited, and runs a file that we have not seen.
        ModuleStore own({.live = true, .root = os::Root(scratch.path())});
        shell("mkdir proc/7/ns; ln -s 'mnt:[1]' proc/7/ns/mnt; cp program proc/7/root/opt/short");
        locate_in(own, mapping, 7);
        os::MemoryMapping other = mapping;
        --other.device;
        other.path = "/opt/short";
        other.inode = parse_integer(shell("stat -c %i proc/7/root/opt/short")).value();
        EXPECT_EQ(name_of(locate_in(own, other, 8)), "hot");
        spaces.clear();
    }
    ++mapping.inode;
    EXPECT_EQ(name_with({.root = os::Root(scratch.path())}, mapping, 7), "");
}

TEST_F(Store, RecordingNeedsABuildIdTheSameInodeOrSymfs) {
    os::MemoryMapping mapping = recorded_mapping();
    EXPECT_EQ(name_with({.live = false}, mapping), "hot");
    mapping.device = mapping.inode = 0;
    EXPECT_EQ(name_with({.live = false}, mapping), "");
    EXPECT_EQ(name_with({.live = false, .symfs = "/"}, mapping), "hot");
    mapping.build_id = build_id();
    EXPECT_EQ(name_with({.live = false}, mapping), "hot");
    shell("mkdir -p copy/$PWD; cp program copy/$PWD");
    replace_program();
    EXPECT_EQ(name_with({.live = false, .symfs = "/"}, mapping), "");
    EXPECT_EQ(name_with({.live = false, .symfs = scratch / "copy"}, mapping), "hot");
}

TEST_F(Store, ReusedInodeNumberIsToldByItsGeneration) {
    os::MemoryMapping mapping = recorded_mapping();
    const auto generation = parse_integer<uint32_t>(
        test::run("lsattr -v " + scratch / "program" + " | cut -d' ' -f1").out);
    if (generation.value_or(0) == 0) GTEST_SKIP() << "needs a file system with inode generations";
    mapping.inode_generation = *generation;
    EXPECT_EQ(name_with({.live = false}, mapping), "hot");
    mapping.inode_generation ^= 2;
    EXPECT_EQ(name_with({.live = false}, mapping), "");
}

TEST_F(Store, RecordedVdsoIsOursOnlyIfItsBuildIs) {
    hot = VirtualAddress{::getauxval(AT_SYSINFO_EHDR)};
    if (raw(hot) == 0) GTEST_SKIP() << "needs a vDSO";
    os::MemoryMapping mapping{.range = {hot, hot + 8192}, .executable = true, .path = "[vdso]"};
    ModuleStore recorded({.live = false});
    EXPECT_FALSE(locate_in(recorded, mapping).module->as_elf());
    mapping.build_id = locate_in(store, mapping).module->build_id();
    EXPECT_EQ(locate_in(recorded, mapping).module->as_elf() != nullptr, !mapping.build_id.empty());
    spaces.clear();
}

TEST_F(Store, FileTruncatedOrRewrittenInUseHasNoNames) {
    const os::MemoryMapping mapping = recorded_mapping();
    const Location location = locate_in(store, mapping);
    shell("gcc -Dhot=hit main.c -o new; cat new >program; touch -d yesterday program");
    EXPECT_EQ(name_of(location), "");
    EXPECT_THAT(location.module->problem(), HasSubstr("changed while in use"));
    const Location again = locate_in(store, mapping);
    shell(": >program");
    EXPECT_EQ(name_of(again), "");
    EXPECT_FALSE(again.module->code_around(again.offset));
}

TEST_F(Store, SectionOverTheLimitIsNotInflated) {
    const os::MemoryMapping mapping = recorded_mapping();
    shell(
        "head -c 2000000 /dev/zero >zeros; objcopy --add-section .debug_big=zeros program big;"
        "objcopy --compress-debug-sections big; cat big >program");
    ModuleStore small({.largest_table = 1 << 20});
    const ElfImage::Ptr image = locate_in(small, mapping).module->as_elf()->image();
    EXPECT_THAT(image->read(*image->section(".debug_big")).error().message,
                HasSubstr("the limit is 1048576"));
    spaces.clear();
}

TEST_F(Store, FifoIsAPromptMiss) {
    const os::MemoryMapping mapping = recorded_mapping();
    shell("rm program; mkfifo program");
    EXPECT_THAT(locate_in(store, mapping).module->problem(), HasSubstr("not a regular file"));
}

TEST_F(Store, StalledFileSystemIsLeftBehind) {
    const os::MemoryMapping good = recorded_mapping();
    bool is_mounted = false;
    // The mount is private to this thread, and its daemon never answers.
    std::jthread([&] {
        const UniqueFd daemon(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
        const std::string options =
            fmt::format("fd={},rootmode=40000,user_id=0,group_id=0", daemon.get());
        std::filesystem::create_directory(scratch / "dead");
        is_mounted = daemon && ::unshare(CLONE_NEWNS) == 0 &&
                     ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                     ::mount("dead", (scratch / "dead").c_str(), "fuse", 0, options.c_str()) == 0;
        if (!is_mounted) return;
        ModuleStore own({.stall_limit = std::chrono::seconds(2)});
        os::MemoryMapping stalled = good;
        ++stalled.device;
        for (int file = 0; file < 200; ++file) {  // only the first one waits
            stalled.path = fmt::format("{}/dead/{}", scratch.path(), file);
            EXPECT_THAT(locate_in(own, stalled).module->problem(), HasSubstr("does not answer"));
        }
        EXPECT_EQ(name_of(locate_in(own, good)), "hot");
        for (int file = 0; file < 200; ++file) {
            EXPECT_EQ(read_source_file(scratch / "dead/main.c", 0).error().code, ETIMEDOUT);
        }
        spaces.clear();
        ::umount2((scratch / "dead").c_str(), MNT_FORCE | MNT_DETACH);
    }).join();
    if (!is_mounted) GTEST_SKIP() << "needs root and FUSE";
}

TEST_F(Store, DescriptorsAndTablesStayWithinTheirBudgets) {
    os::MemoryMapping mapping = recorded_mapping();
    shell("for n in $(seq 40); do cp program copy$n; done");
    const auto open_files = [] { return list_directory("/proc/self/fd").value().size(); };
    const size_t before = open_files();
    ModuleStore small(
        {.live = false, .symfs = scratch.path(), .table_bytes = 2000, .open_files = 8});
    std::vector<Location> locations;
    for (int n = 1; n <= 40; ++n) {
        mapping.path = fmt::format("/copy{}", n);
        locations.push_back(locate_in(small, mapping));
    }
    for (int round = 0; round < 2; ++round) {
        for (const Location location : locations) EXPECT_EQ(name_of(location), "hot");
        EXPECT_LE(open_files(), before + 8);
        EXPECT_GT(small.memory_bytes(), 2000U);
        small.maintain();
        small.maintain();
        EXPECT_LE(small.memory_bytes(), 2000U);
    }
    spaces.clear();
    for (int round = 0; round < 10; ++round) small.maintain();
    EXPECT_EQ(open_files(), before);
}

TEST_F(Store, JitMapIsNamedForTheInnermostPidAndReadAsItGrows) {
    scratch.write("proc/7/status",
                  fmt::format("Uid:\t{0}\t{0}\t{0}\t{0}\nNSpid:\t7\t40\t1\n", ::getuid()));
    scratch.write("proc/7/stat", read_file("/proc/self/stat").value());
    scratch.write("proc/7/root/tmp/perf-7.map", "1000 10 wrong\n");
    scratch.write("proc/7/root/tmp/perf-1.map", "1000 10 first\n1000 10 sec");
    hot = VirtualAddress{0x1008};
    const os::MemoryMapping mapping{.range = {VirtualAddress{0x1000}, VirtualAddress{0x2000}},
                                    .executable = true};
    ModuleStore own({.root = os::Root(scratch.path())});
    const Location location = locate_in(own, mapping, 7);
    EXPECT_EQ(name_of(location), "first");
    shell("echo ond >>proc/7/root/tmp/perf-1.map");
    own.maintain();
    EXPECT_EQ(name_of(location), "second");
    shell("touch -d yesterday proc/7/root/tmp/perf-1.map");
    EXPECT_EQ(name_of(locate_in(own, mapping, 7)), "") << "an earlier process wrote it";
    shell("touch proc/7/root/tmp/perf-1.map");
    if (::chown((scratch / "proc/7/root/tmp/perf-1.map").c_str(), 4242, 0) == 0) {
        const Location foreign = locate_in(own, mapping, 7);
        EXPECT_EQ(name_of(foreign), "");
        EXPECT_THAT(foreign.module->problem(), HasSubstr("belongs to user 4242"));
    }
    spaces.clear();
}

TEST_F(Store, KernelNamesLiveRecordedAndHidden) {
    const VirtualAddress text{0xffffffff81000000}, xfs{0xffffffffc0000000};
    scratch.write("proc/kallsyms",
                  "ffffffff81000000 T _text\nffffffff81000100 T schedule\n"
                  "ffffffff81000200 T _etext\nffffffffc0000000 t xfs_read\t[xfs]\n");
    scratch.write("proc/modules", "xfs 4096 1 - Live 0xffffffffc0000000\n");
    scratch.write("sys/kernel/notes", std::string("\4\0\0\0\4\0\0\0\3\0\0\0GNU\0same", 20));
    const os::Root root(scratch.path());
    ModuleStore live({.root = root});
    EXPECT_EQ(name_of(live.locate_kernel(text + 0x180)), "schedule");
    EXPECT_EQ(name_of(live.locate_kernel(xfs + 8)), "xfs_read");
    EXPECT_EQ(live.locate_kernel(xfs + 8).module->path(), "[xfs]");
    EXPECT_EQ(name_of(live.locate_kernel(xfs + 4096)), "");

    const VirtualAddress then = text + 0x200000;  // in an earlier boot
    for (const std::string build : {"same", "else", ""}) {
        ModuleStore recorded({.live = false, .root = root});
        recorded.map_kernel({.range = {then, then + 0x200},
                             .offset = FileOffset{raw(then)},
                             .build_id = build,
                             .path = "[kernel.kallsyms]_text"});
        EXPECT_EQ(name_of(recorded.locate_kernel(then + 0x180)), build == "same" ? "schedule" : "");
    }

    // Recorded mappings can reach past their own code, to where this boot has something else.
    scratch.write("sys/module/xfs/notes/.note.gnu.build-id", scratch.read("sys/kernel/notes"));
    ModuleStore wide({.live = false, .root = root});
    const VirtualAddress xfs_then = xfs + 0x400000;
    wide.map_kernel({.range = {then, xfs_then},
                     .offset = FileOffset{raw(then)},
                     .build_id = "same",
                     .path = "[kernel.kallsyms]_text"});
    wide.map_kernel({.range = {xfs_then, xfs_then + 0x9000}, .build_id = "same", .path = "[xfs]"});
    EXPECT_EQ(name_of(wide.locate_kernel(xfs + 0x200008)), "");
    EXPECT_EQ(name_of(wide.locate_kernel(xfs_then + 8)), "xfs_read");
    EXPECT_EQ(name_of(wide.locate_kernel(xfs_then + 0x5000)), "");

    scratch.write("proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n");
    scratch.write("proc/sys/kernel/kptr_restrict", "2\n");
    ModuleStore hidden({.root = root});
    EXPECT_EQ(name_of(hidden.locate_kernel(text)), "");
    EXPECT_THAT(hidden.locate_kernel(text).module->problem(), HasSubstr("kptr_restrict is 2"));
}

TEST_F(Store, DebuginfodIsAskedOnlyOnRequestAndNeverWaitedFor) {
    const os::MemoryMapping mapping = recorded_mapping();
    shell(
        "objcopy --only-keep-debug program debug; strip program -o stripped; cat stripped "
        ">program");
    const UniqueFd server(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    ASSERT_EQ(::bind(server.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ::listen(server.get(), 4);
    ::getsockname(server.get(), reinterpret_cast<sockaddr*>(&address), &size);
    ::setenv("DEBUGINFOD_URLS", fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port)).c_str(),
             1);
    ::setenv("DEBUGINFOD_CACHE_PATH", (scratch / "cache").c_str(), 1);
    ::setenv("no_proxy", "127.0.0.1", 1);
    pollfd caller{.fd = server.get(), .events = POLLIN};
    EXPECT_EQ(name_with({}, mapping), "");
    EXPECT_EQ(::poll(&caller, 1, 50), 0);

    ModuleStore asking({.debuginfod = true});
    if (!asking.problem().empty()) GTEST_SKIP() << asking.problem();
    const Location location = locate_in(asking, mapping);
    EXPECT_EQ(name_of(location), "");
    ASSERT_EQ(::poll(&caller, 1, 30'000), 1);
    const UniqueFd client(::accept(server.get(), nullptr, nullptr));
    std::string request(4096, '\0');
    ASSERT_GT(::read(client.get(), request.data(), request.size()), 0);
    EXPECT_THAT(request, HasSubstr(absl::BytesToHexString(build_id())));
    const std::string debug = scratch.read("debug");
    ASSERT_TRUE(write_all(client.get(),
                          bytes_of(fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{}",
                                               debug.size(), debug))));
    EXPECT_TRUE(test::eventually([&] {
        asking.maintain();
        return name_of(location) == "hot";
    }));
    spaces.clear();
}

}  // namespace
}  // namespace numatop::sym
