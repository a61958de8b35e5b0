#pragma once

#include <string>
#include <vector>

#include "sym/dwarf/unit.h"

namespace numatop::sym::dwarf {

struct SourceLine {
    uint32_t file = 0;
    uint32_t line = 0;
    bool operator==(const SourceLine&) const = default;
};

// One unit's line program, run once into sorted rows.
class LineTable {
public:
    // Of a damaged program, the sequences that were complete remain.
    explicit LineTable(const Unit& unit);

    std::optional<SourceLine> find(LinkAddress address) const;

    // Empty where there is no such file.
    std::string path_of(uint32_t file) const;

    size_t memory_bytes() const;

private:
    struct Header;
    struct File {
        std::string_view name;
        uint64_t directory = 0;
    };
    struct Row {
        uint32_t offset = 0;  // from the start of its sequence
        SourceLine source;
    };
    struct Sequence {
        LinkAddress start{};
        uint32_t first_row = 0, end_row = 0;
    };

    static std::optional<Header> read_header(ByteCursor& in, Encoding encoding);
    static std::vector<File> read_version_5_names(ByteCursor& in, const Unit& unit,
                                                  Encoding encoding);
    void read_version_4_names(ByteCursor& in);
    void run(ByteCursor in, const Header& header, const Sections& sections);

    std::string_view unit_directory_;
    std::vector<File> directories_, files_;
    std::vector<Row> rows_;
    std::vector<Sequence> sequences_;
    IntervalIndex sequence_index_;
};

}  // namespace numatop::sym::dwarf
