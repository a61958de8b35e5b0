#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "sym/elf/entries.h"
#include "sym/location.h"

namespace numatop::sym {

// The functions, or the variables, of one or more symbol tables, by address.
class SymbolTable {
public:
    enum class Kind : uint8_t { functions, variables };

    SymbolTable(std::vector<SymbolEntries> tables, Kind kind)
        : tables_(std::move(tables)), kind_(kind) {}

    // Of the symbols that cover the address: the nearest start, then the nearest end, then global
    // before weak before local, then the plainest name. The name is demangled.
    std::optional<Symbol> find(LinkAddress address);

    // The ifunc that this is the resolver of; empty where there is none.
    std::string ifunc_name(LinkAddress resolver);

    // Why the table is incomplete; else empty.
    const std::string& problem() const { return problem_; }
    size_t memory_bytes() const;

private:
    struct Row {
        LinkAddress start;
        uint64_t size : 48;
        uint64_t rank : 4;  // higher wins among aliases
        uint64_t table : 4;
        uint64_t sizeless : 1;  // `size` is only an upper bound
        uint32_t name;
        uint32_t enclosing;  // the nearest earlier row that ends later

        LinkAddress end() const { return start + size; }
        bool contains(LinkAddress address) const { return address - start < size; }
    };
    static_assert(sizeof(Row) == 24);

    std::optional<Row> row_for(const SymbolEntry& entry, size_t table) const;
    std::vector<Row> read_rows(std::optional<LinkAddress> only_around);
    static void arrange(std::vector<Row>& rows);
    static uint32_t row_around(const std::vector<Row>& rows, LinkAddress address);
    std::string best_name(const std::vector<Row>& rows, uint32_t index);
    const std::string& remembered_name(uint32_t index);
    std::string name_of(const Row& row);

    std::vector<SymbolEntries> tables_;
    Kind kind_;
    bool asked_before_ = false;
    std::optional<std::vector<Row>> rows_;
    absl::flat_hash_map<uint32_t, std::string> names_;  // by row; demangling is most of a lookup
    size_t name_bytes_ = 0;
    std::string problem_;
};

}  // namespace numatop::sym
