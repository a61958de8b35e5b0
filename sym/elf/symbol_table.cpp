#include "sym/elf/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "common/base/radix_sort.h"
#include "sym/demangle.h"

namespace numatop::sym {
namespace {

constexpr uint32_t kNoRow = UINT32_MAX;
constexpr uint64_t kMaxSymbolSize = (uint64_t{1} << 48) - 1;
constexpr int kMaxNesting = 64;
constexpr int kMaxAliases = 16;
constexpr size_t kMaxRememberedNameBytes = 16 << 20;
constexpr uint8_t kIfuncRank = 1;

uint8_t rank_of(const SymbolEntry& entry) {
    // An ifunc's symbol lies on its resolver, whose own name is the truer one.
    if (entry.type == STT_GNU_IFUNC) return kIfuncRank;
    if (entry.type == STT_NOTYPE) return 0;
    return entry.binding == STB_LOCAL ? 2 : entry.binding == STB_WEAK ? 3 : 4;
}

// malloc before __libc_malloc.
bool is_plainer(std::string_view name, std::string_view other) {
    const auto key = [](std::string_view text) {
        return std::tuple(text.find_first_not_of('_'), text.size(), text);
    };
    return key(name) < key(other);
}

}  // namespace

std::optional<SymbolTable::Row> SymbolTable::row_for(const SymbolEntry& entry, size_t table) const {
    if (!entry.is_defined_here() || entry.name == 0) return std::nullopt;
    const ElfImage& image = tables_[table].image();
    Row row{entry.address,  std::min(entry.size, kMaxSymbolSize),
            rank_of(entry), table & 15,
            false,          entry.name,
            kNoRow};
    if (row.end() < row.start) return std::nullopt;
    if (kind_ == Kind::variables) {
        return entry.type == STT_OBJECT && entry.size != 0 ? std::optional(row) : std::nullopt;
    }
    const Section* section =
        entry.section < image.sections().size() ? &image.sections()[entry.section] : nullptr;
    if (entry.type == STT_NOTYPE) {
        // Assembly often leaves the type out. Elsewhere, local labels only mark code from data.
        const bool is_x86 = image.machine() == EM_X86_64 || image.machine() == EM_386;
        if (!section || (section->flags & SHF_EXECINSTR) == 0) return std::nullopt;
        if (!section->contains(entry.address)) return std::nullopt;
        if (entry.binding == STB_LOCAL && !is_x86) return std::nullopt;
    } else if (entry.type != STT_FUNC && entry.type != STT_GNU_IFUNC) {
        return std::nullopt;
    }
    if (image.machine() == EM_ARM) row.start = LinkAddress{raw(row.start) & ~uint64_t{1}};  // Thumb
    if (entry.size == 0) {
        // Code that .dynsym leaves out may follow an exported symbol, but every GPU kernel is in
        // it.
        const bool lists_all = !tables_[table].is_dynamic() || image.machine() == EM_AMDGPU;
        row.sizeless = true;
        row.size = lists_all && section && section->contains(row.start)
                       ? std::min(section->size - (row.start - section->address), kMaxSymbolSize)
                       : 1;
    }
    return row;
}

std::vector<SymbolTable::Row> SymbolTable::read_rows(std::optional<LinkAddress> only_around) {
    std::vector<Row> rows;
    for (size_t table = 0; table < tables_.size(); ++table) {
        const Status status = tables_[table].for_each(
            [&](const SymbolEntry& entry) {
                const auto row = row_for(entry, table);
                if (row && (!only_around || row->contains(*only_around))) rows.push_back(*row);
            },
            only_around);
        if (!status) problem_ = status.error().message;
    }
    // In GPU code the larger of two symbols at one address wins.
    if (!tables_.empty() && tables_[0].image().machine() == EM_AMDGPU) {
        absl::flat_hash_map<LinkAddress, uint64_t> largest;
        for (const Row& row : rows) {
            if (!row.sizeless)
                largest[row.start] = std::max(largest[row.start], uint64_t{row.size});
        }
        std::erase_if(rows, [&](const Row& row) { return row.size < largest[row.start]; });
    }
    arrange(rows);
    return rows;
}

// Sorts so that the best of the rows with one start comes last, settles the sizes that were not
// stated, and links each row to the one around it.
void SymbolTable::arrange(std::vector<Row>& rows) {
    radix_sort(rows, [](const Row& row) { return raw(row.start); });
    for (auto first = rows.begin(); first != rows.end();) {
        const auto end = std::find_if(first, rows.end(),
                                      [&](const Row& row) { return row.start != first->start; });
        std::ranges::sort(first, end, {}, [](const Row& row) {
            return std::tuple<bool, uint64_t, int, int, uint32_t>(
                row.sizeless, kMaxSymbolSize - row.size, row.rank, row.table, row.name);
        });
        first = end;
    }
    LinkAddress covered_to{};
    size_t kept = 0;
    for (const Row& row : rows) {
        if (!row.sizeless) covered_to = std::max(covered_to, row.end());
        if (!row.sizeless || row.start >= covered_to) rows[kept++] = row;
    }
    rows.resize(kept);
    rows.shrink_to_fit();
    LinkAddress next_start{UINT64_MAX};
    for (size_t i = rows.size(); i-- > 0;) {
        Row& row = rows[i];
        if (i + 1 < rows.size() && rows[i + 1].start != row.start) next_start = rows[i + 1].start;
        if (row.sizeless) row.size = std::min<uint64_t>(row.size, next_start - row.start);
    }
    for (uint32_t i = 1; i < rows.size(); ++i) {
        uint32_t outer = i - 1;
        while (outer != kNoRow && rows[outer].end() <= rows[i].end()) outer = rows[outer].enclosing;
        rows[i].enclosing = outer;
    }
}

uint32_t SymbolTable::row_around(const std::vector<Row>& rows, LinkAddress address) {
    auto index = static_cast<uint32_t>(std::ranges::upper_bound(rows, address, {}, &Row::start) -
                                       rows.begin() - 1);
    for (int depth = 0; index != kNoRow && !rows[index].contains(address); ++depth) {
        index = depth < kMaxNesting ? rows[index].enclosing : kNoRow;
    }
    return index;
}

std::string SymbolTable::best_name(const std::vector<Row>& rows, uint32_t index) {
    const Row& found = rows[index];
    std::string best;
    for (int aliases = 0; index != kNoRow && aliases < kMaxAliases; --index, ++aliases) {
        const Row& row = rows[index];
        if (row.start != found.start || row.size != found.size || row.rank != found.rank) break;
        std::string name = name_of(row);
        if (best.empty() || is_plainer(name, best)) best = std::move(name);
    }
    return demangle(std::move(best));
}

const std::string& SymbolTable::remembered_name(uint32_t index) {
    if (name_bytes_ > kMaxRememberedNameBytes) {
        names_.clear();
        name_bytes_ = 0;
    }
    std::string& name = names_[index];
    if (name.empty()) {
        name = best_name(*rows_, index);
        name.shrink_to_fit();
        name_bytes_ += name.size();
    }
    return name;
}

std::optional<Symbol> SymbolTable::find(LinkAddress address) {
    const auto symbol_of = [](const Row& row, std::string name) {
        return name.empty() ? std::nullopt
                            : std::optional(Symbol{std::move(name), row.start, row.size});
    };
    // One question may be all there is, and a pass over the file answers it without a table.
    if (!std::exchange(asked_before_, true)) {
        const std::vector<Row> around = read_rows(address);
        // Only its neighbours tell how far a symbol without a size reaches.
        if (around.empty() || !around.back().sizeless) {
            const uint32_t index = row_around(around, address);
            return index == kNoRow ? std::nullopt
                                   : symbol_of(around[index], best_name(around, index));
        }
    }
    if (!rows_) rows_ = read_rows(std::nullopt);
    const uint32_t index = row_around(*rows_, address);
    return index == kNoRow ? std::nullopt : symbol_of((*rows_)[index], remembered_name(index));
}

std::string SymbolTable::ifunc_name(LinkAddress resolver) {
    if (!rows_) rows_ = read_rows(std::nullopt);
    std::string best;
    for (const Row& row : std::ranges::equal_range(*rows_, resolver, {}, &Row::start)) {
        std::string name = row.rank == kIfuncRank ? name_of(row) : "";
        if (!name.empty() && (best.empty() || is_plainer(name, best))) best = std::move(name);
    }
    return best;
}

std::string SymbolTable::name_of(const Row& row) {
    std::string name = tables_[row.table].name(row.name);
    name.resize(std::min(name.find('@', 1), name.size()));  // the version
    return name;
}

size_t SymbolTable::memory_bytes() const {
    size_t bytes = rows_ ? rows_->capacity() * sizeof(Row) : 0;
    bytes += name_bytes_ + names_.capacity() * sizeof(decltype(names_)::value_type);
    for (const SymbolEntries& table : tables_) bytes += table.memory_bytes();
    return bytes;
}

}  // namespace numatop::sym
