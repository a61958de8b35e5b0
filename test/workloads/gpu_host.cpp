// Loads the real HSA runtime and fills its list of code objects as its loader would on a GPU.
//   gpu_host [churn|cycle] ENTRY...
//   gpu_host reuse|reload FILE OTHER_FILE
// An entry is a URI, or the path of a code object to load from memory, where only "sized:" before
// it puts its size in the URI. Entry N, from 0, is loaded at (N + 1) << 32. Prints "ready".
// `reuse` then puts the other file in the first one's buffer. `reload` waits for SIGUSR1, loads the
// other file from that buffer to the same address, and prints "ready" again.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

namespace gpu_host {

constexpr size_t kLargestObject = 1 << 20;
constexpr uint64_t kLoadStep = uint64_t{1} << 32;

size_t fill(char* buffer, const std::string& path) {
    return std::ifstream(path, std::ios::binary).read(buffer, kLargestObject).gcount();
}

// The process itself cannot read GPU memory that lies outside the PCI window.
void load_segments(const char* file, uint64_t address) {
    auto* image =
        static_cast<char*>(mmap(reinterpret_cast<void*>(address), kLargestObject, PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file);
    for (int index = 0; index < header->e_phnum; ++index) {
        const auto& segment = reinterpret_cast<const Elf64_Phdr*>(file + header->e_phoff)[index];
        if (segment.p_type == PT_LOAD)
            std::memcpy(image + segment.p_vaddr, file + segment.p_offset, segment.p_filesz);
    }
    mprotect(image, kLargestObject, PROT_NONE);
}

// Yields the URI.
std::string load(const std::string& entry, char* buffer, uint64_t address) {
    if (entry.find("://") != std::string::npos) return entry;
    const bool sized = entry.starts_with("sized:");
    const size_t size = fill(buffer, sized ? entry.substr(std::strlen("sized:")) : entry);
    load_segments(buffer, address);
    const std::string uri = "memory://" + std::to_string(getpid()) +
                            "#offset=" + std::to_string(reinterpret_cast<uintptr_t>(buffer));
    return sized ? uri + "&size=" + std::to_string(size) : uri;
}

void say_ready() {
    std::puts("ready");
    std::fflush(stdout);
}

template <typename Change>
void announced(r_debug& list, decltype(r_debug::r_state) state, Change change) {
    list.r_state = state;
    std::atomic_thread_fence(std::memory_order_seq_cst);
    change();
    std::atomic_thread_fence(std::memory_order_seq_cst);
    list.r_state = r_debug::RT_CONSISTENT;
}

link_map* append(r_debug& list, link_map* last, const std::string& uri) {
    auto* entry = new link_map{.l_addr = (last ? last->l_addr : 0) + kLoadStep,
                               .l_name = strdup(uri.c_str()),
                               .l_prev = last};
    announced(list, r_debug::RT_ADD, [&] { (last ? last->l_next : list.r_map) = entry; });
    return entry;
}

[[noreturn]] void churn(r_debug& list, link_map* last) {
    while (true) {
        link_map* extra = append(list, last, last->l_name);
        usleep(100);
        announced(list, r_debug::RT_DELETE, [&] {
            last->l_next = nullptr;
            free(extra->l_name);
            explicit_bzero(extra, sizeof *extra);
        });
        delete extra;
        usleep(100);
    }
}

void share_buffer(r_debug& list, bool reloads, const std::string& first,
                  const std::string& second) {
    static char buffer[kLargestObject];
    append(list, nullptr, load("sized:" + first, buffer, kLoadStep));
    if (reloads) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, SIGUSR1);
        sigprocmask(SIG_BLOCK, &wanted, nullptr);
        say_ready();
        sigwaitinfo(&wanted, nullptr);
    }
    fill(buffer, second);
    if (reloads) load_segments(buffer, kLoadStep);
}

}  // namespace gpu_host

int main(int argc, char** argv) {
    void* runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
    auto* list = runtime ? static_cast<r_debug*>(dlsym(runtime, "_amdgpu_r_debug")) : nullptr;
    if (list == nullptr) return 1;
    const std::string mode = argc > 1 ? argv[1] : "";
    link_map* last = nullptr;
    const bool shares_buffer = (mode == "reuse" || mode == "reload") && argc == 4;
    if (shares_buffer) gpu_host::share_buffer(*list, mode == "reload", argv[2], argv[3]);
    for (int index = mode == "churn" || mode == "cycle" ? 2 : 1; index < argc && !shares_buffer;
         ++index) {
        const uint64_t address = (last ? last->l_addr : 0) + gpu_host::kLoadStep;
        auto* buffer = new char[gpu_host::kLargestObject];
        last = gpu_host::append(*list, last, gpu_host::load(argv[index], buffer, address));
    }
    if (mode == "cycle" && last) last->l_next = list->r_map;
    gpu_host::say_ready();
    if (mode == "churn" && last) gpu_host::churn(*list, last);
    pause();
}
