#include "sym/store/vdso.h"

#include <link.h>
#include <sys/auxv.h>

#include "common/os/process_memory.h"
#include "sym/store/file_finder.h"

namespace numatop::sym {

Result<ElfImage::Ptr> VdsoReader::own() {
    if (own_) return own_;
    const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(::getauxval(AT_SYSINFO_EHDR));
    if (!header) return fail("this kernel has no vDSO");
    const size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;
    own_ = TRY(ElfImage::from_bytes({reinterpret_cast<const char*>(header), size}, "[vdso]"));
    return own_;
}

Result<ElfImage::Ptr> VdsoReader::read_live(const os::MemoryMapping& mapping, ProcessId pid,
                                            StallGuard& guard) {
    if (raw(mapping.range.start) > UINT32_MAX) return own();
    if (narrow_) return narrow_;
    static constexpr uint64_t kMaxBytes = 1 << 20;
    // The read waits for the process's memory lock.
    narrow_ = TRY(guard.run(0, [pid, range = mapping.range]() -> Result<ElfImage::Ptr> {
        std::string bytes(std::min(range.size(), kMaxBytes), '\0');
        TRY(os::read_process_memory(pid, range.start, std::as_writable_bytes(std::span(bytes))));
        return ElfImage::from_bytes(std::move(bytes), "[vdso]");
    }));
    return narrow_;
}

Result<ElfImage::Ptr> VdsoReader::read_recorded(const os::MemoryMapping& mapping) {
    ElfImage::Ptr image = TRY(own());
    if (raw(mapping.range.start) <= UINT32_MAX ||
        !is_same_build(mapping.build_id, image->build_id())) {
        return fail("it is another kernel's");
    }
    return image;
}

}  // namespace numatop::sym
