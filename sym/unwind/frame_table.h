#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "sym/elf/image_range.h"
#include "sym/unwind/frame_program.h"

namespace numatop::sym {

// The call frame information of one section, by address. Where the linker wrote .eh_frame_hdr, that
// is searched in place; otherwise the first lookup makes an index.
class FrameTable {
public:
    // Both are empty where the image lacks the section.
    static FrameTable eh_frame_of(const ElfImage::Ptr& image);
    static FrameTable debug_frame_of(const ElfImage::Ptr& image);

    std::optional<Range<LinkAddress>> function_at(LinkAddress address);
    std::optional<UnwindRule> rule_at(LinkAddress address, const UnwindRegisters& registers);

    size_t memory_bytes() const;

private:
    // An FDE. Its views last until the next one is read.
    struct FunctionEntry {
        Range<LinkAddress> range;
        const CommonFrameEntry* common = nullptr;
        Bytes instructions;
    };
    // The start of a CIE or an FDE.
    struct Record {
        uint64_t body = 0, end = 0;
        std::optional<uint64_t> common;  // where an FDE's CIE is
    };
    struct IndexRow {
        LinkAddress start;
        uint64_t offset;
    };

    bool use_header(const ElfImage::Ptr& image);
    void build_index();
    std::optional<uint64_t> search(LinkAddress address);
    std::optional<Record> record_at(uint64_t offset);
    const CommonFrameEntry* common_at(uint64_t offset);
    std::optional<CommonFrameEntry> parse_common(Bytes body) const;
    std::optional<FunctionEntry> entry_at(uint64_t offset);
    std::optional<FunctionEntry> entry_around(LinkAddress address);
    uint64_t read_pointer(ByteCursor& in, uint8_t encoding, LinkAddress cursor_start) const;

    bool is_eh_frame_ = true, is_64_bit_ = true;
    ImageRange entries_;
    LinkAddress entries_address_{}, header_address_{};
    ImageRange header_rows_;
    std::optional<std::vector<IndexRow>> index_;
    absl::flat_hash_map<uint64_t, std::optional<CommonFrameEntry>> commons_;
};

}  // namespace numatop::sym
