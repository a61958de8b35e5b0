// Loads the real HSA runtime and fills its list of code objects as its loader would on a GPU.
//   gpu_host [churn|cycle] ENTRY...
// An entry is a URI, or the path of a code object to copy into memory, where only "sized:" before
// it puts its size in the URI. Entry N, from 0, is loaded at (N + 1) << 32. Prints "ready".
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>

namespace gpu_host {

std::string uri_for(std::string entry) {
    if (entry.find("://") != std::string::npos) return entry;
    const bool sized = entry.starts_with("sized:");
    std::ifstream file(sized ? entry.substr(std::strlen("sized:")) : entry, std::ios::binary);
    const auto* bytes = new std::string(std::istreambuf_iterator<char>(file), {});
    entry = "memory://" + std::to_string(getpid()) +
            "#offset=" + std::to_string(reinterpret_cast<uintptr_t>(bytes->data()));
    return sized ? entry + "&size=" + std::to_string(bytes->size()) : entry;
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
    auto* entry = new link_map{.l_addr = (last ? last->l_addr : 0) + (uint64_t{1} << 32),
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

}  // namespace gpu_host

int main(int argc, char** argv) {
    void* runtime = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
    auto* list = runtime ? static_cast<r_debug*>(dlsym(runtime, "_amdgpu_r_debug")) : nullptr;
    if (list == nullptr) return 1;
    const std::string mode = argc > 1 ? argv[1] : "";
    link_map* last = nullptr;
    for (int index = mode == "churn" || mode == "cycle" ? 2 : 1; index < argc; ++index) {
        last = gpu_host::append(*list, last, gpu_host::uri_for(argv[index]));
    }
    if (mode == "cycle" && last) last->l_next = list->r_map;
    std::puts("ready");
    std::fflush(stdout);
    if (mode == "churn" && last) gpu_host::churn(*list, last);
    pause();
}
