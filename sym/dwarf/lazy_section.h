#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "common/base/byte_cursor.h"
#include "sym/dwarf/limits.h"
#include "sym/elf/byte_source.h"

namespace numatop::sym::dwarf {

// A section that is read piece by piece, as lookups need it. Bytes stay where they are for the
// section's life.
class LazySection {
public:
    using ReadPiece = std::function<Result<Buffer>(uint64_t offset, uint64_t count)>;

    static LazySection in_pieces(uint64_t size, ReadPiece read);
    // For one that must be relocated.
    static LazySection whole(std::function<Result<Buffer>()> read);
    // For a compressed one. `fill_to` makes a start of `contents` valid, and says how long it is.
    using FillTo = std::function<Result<uint64_t>(uint64_t wanted)>;
    static LazySection from_start(Buffer contents, FillTo fill_to);

    uint64_t size() {
        if (open_) open();
        return size_;
    }
    size_t loaded_bytes() const { return loaded_bytes_; }

    // Fewer where the section ends, and none where they cannot be read.
    Bytes bytes(uint64_t offset, uint64_t count);

    // The same, for bytes that are about to be parsed into tables: see kMaxPassesOverSection.
    Bytes bytes_to_parse(uint64_t offset, uint64_t count);

    // For a parser that may stop anywhere: it asks first, and says afterwards what it read.
    bool may_parse() { return size() > 0 && allowance_ > 0; }
    void count_parsed(uint64_t count) { allowance_ -= static_cast<int64_t>(count); }

    std::string_view string_at(uint64_t offset);

    // Parses something whose length shows only at its end. `parse` is called afresh with more
    // bytes each time that it runs out, up to `limit`.
    template <typename Parse>
    bool parse_at(uint64_t offset, uint64_t limit, Parse parse) {
        for (uint64_t window = kFirstWindow; offset < size() && allowance_ > 0; window *= 8) {
            const uint64_t count = std::min({window, limit, size_ - offset});
            ByteCursor in(bytes(offset, count));
            parse(in);
            allowance_ -= static_cast<int64_t>(in.position());
            if (in.ok()) return true;
            if (count < window) break;
        }
        return false;
    }

private:
    static constexpr uint64_t kFirstWindow = 4096;

    void open();
    bool load(size_t first_piece, size_t end_piece);

    std::function<Result<Buffer>()> open_;
    ReadPiece read_piece_;
    FillTo fill_to_;
    Buffer data_;
    uint64_t size_ = 0, loaded_bytes_ = 0;
    int64_t allowance_ = 0;
    std::vector<bool> is_loaded_;
};

// The sections of one file. Those that it lacks stay empty.
struct Sections {
    LazySection info, abbrev, aranges, line, str, line_str, str_offsets, addr, ranges, rnglists;
    LazySection loc, loclists;
    LinkAddress code_start{};

    // Linkers keep the DWARF of the code that they discard, and move it to about address 0 or -1.
    // Taken at its word, a long discarded function would cover real code.
    bool is_linked(Range<LinkAddress> code) const {
        return code_start <= code.start && code.start < code.end;
    }

    size_t loaded_bytes() const {
        size_t total = 0;
        for_each(*this, [&](auto /*name*/, const LazySection& it) { total += it.loaded_bytes(); });
        return total;
    }

    // Calls `visit(name, section)` for each, with the name that follows ".debug_".
    static void for_each(auto& sections, auto visit) {
        visit("info", sections.info);
        visit("abbrev", sections.abbrev);
        visit("aranges", sections.aranges);
        visit("line", sections.line);
        visit("str", sections.str);
        visit("line_str", sections.line_str);
        visit("str_offsets", sections.str_offsets);
        visit("addr", sections.addr);
        visit("ranges", sections.ranges);
        visit("rnglists", sections.rnglists);
        visit("loc", sections.loc);
        visit("loclists", sections.loclists);
    }
};

}  // namespace numatop::sym::dwarf
